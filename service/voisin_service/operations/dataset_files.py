"""A dataset's file: Parquet in small row groups, so that a few rows can be read alone.

pyarrow decodes it, because it verifies checksums, and because a damaged file can make polars abort
the whole process.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, chain
from typing import IO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from voisin.support.supervision import need
from voisin_service.errors import DamagedFile
from voisin_service.storage.files import Files

GROUP_CELLS = 2**21
GROUP_ROWS = range(2**8, 2**14 + 1)


def group_rows(n_columns: int) -> int:
    return min(max(GROUP_CELLS // n_columns, GROUP_ROWS[0]), GROUP_ROWS[-1])


def row_width(frame: pl.DataFrame) -> int:
    """The number of values in a row, with each of a vector's."""
    return sum(getattr(dtype, "size", 1) for dtype in frame.dtypes)


def encode(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    write([frame], buffer)
    return buffer.getvalue()


def write(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    """Write frames of one schema end to end, holding one at a time."""
    tables = (frame.to_arrow(compat_level=pl.CompatLevel.oldest()) for frame in frames)
    first = next(tables)
    width = row_width(pl.DataFrame(first.slice(0, 0)))
    text = [field.name for field in first.schema if pa.types.is_large_string(field.type)]
    with pq.ParquetWriter(
        file, first.schema, use_dictionary=text, write_statistics=False, write_page_checksum=True
    ) as writer:
        for table in chain([first], tables):
            writer.write_table(table, row_group_size=group_rows(width))


def read(files: Files, key: str, columns: Sequence[str] | None = None) -> pl.DataFrame:
    with _opened(files.open(key), key) as file:
        need(key, _room(file, range(file.num_row_groups), columns))
    with _opened(pa.BufferReader(files.read(key)), key) as file:
        return _frame(file.read(columns), columns)


def read_groups(files: Files, key: str) -> Iterator[pl.DataFrame]:
    """All the rows, holding one group at a time."""
    with _opened(files.open(key), key) as file:
        for group in range(file.num_row_groups):
            need(key, 2 * _room(file, [group]))  # and as much again to write it out
            yield _frame(file.read_row_group(group))


def read_slice(files: Files, key: str, start: int, length: int) -> pl.DataFrame:
    """Some rows, fetching only the groups that hold them. `start` must be one of the rows."""
    with _opened(files.open(key), key) as file:
        sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
        edges = [0, *accumulate(sizes)]
        groups = [
            g for g in range(len(sizes)) if edges[g] < start + length and start < edges[g + 1]
        ]
        need(key, _room(file, groups))
        table = file.read_row_groups(groups)
        return _frame(table.slice(start - edges[groups[0]], length))


def _room(file: pq.ParquetFile, groups: Iterable[int], columns: Sequence[str] | None = None) -> int:
    """The memory that these groups take as bytes of the file, and then as a frame in use."""
    width = len(columns) if columns else file.metadata.num_columns
    parts = map(file.metadata.row_group, groups)
    return sum(part.total_byte_size + 16 * width * part.num_rows for part in parts)


def _frame(table: pa.Table, columns: Sequence[str] | None = None) -> pl.DataFrame:
    frame = pl.DataFrame(table)
    # Not `select`, which would take a name such as `*` for a pattern.
    return frame if columns is None else pl.DataFrame([frame[name] for name in columns])


@contextmanager
def _opened(source: object, key: str) -> Iterator[pq.ParquetFile]:
    try:
        yield pq.ParquetFile(source, page_checksum_verification=True)
    except MemoryError:
        raise
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError, UnicodeError) as error:
        raise DamagedFile(f"The stored file {key} is damaged.") from error
