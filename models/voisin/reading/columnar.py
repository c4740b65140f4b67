"""Reads Parquet and Arrow, whose columns come with their types.

pyarrow decodes them, because a damaged file can make polars abort the whole process.
"""

import struct

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from . import limits, unpacked
from .errors import POLARS_ERRORS, TableError, first_line
from .names import clean_name, select_names
from .options import Format, ReadAs
from .table import Expected, RawTable

PARQUET_START = b"PAR1\x15"
ARROW_FILE_START = b"ARROW1\0\0"
ARROW_STREAM_START = b"\xff\xff\xff\xff"
_DAMAGE = (
    *POLARS_ERRORS,
    pa.ArrowException,
    OSError,
    EOFError,
    ValueError,
    IndexError,
    struct.error,
)


def read_columnar(data: bytes, expected: Expected | None) -> RawTable:
    format: Format = "parquet" if data.startswith(PARQUET_START) else "arrow"
    try:
        table = _read_parquet(data) if format == "parquet" else _read_arrow(data)
        columns = _columns(table, expected)
    except TableError:
        raise
    except _DAMAGE as error:
        raise TableError(
            f"The {format.title()} file cannot be read ({first_line(error)}); write it again, "
            "and send it unchanged, as curl's --data-binary does."
        ) from error
    return RawTable(columns, ReadAs(format=format))


def _read_parquet(data: bytes) -> pa.Table:
    metadata = pq.read_metadata(pa.BufferReader(data))
    groups = [metadata.row_group(position) for position in range(metadata.num_row_groups)]
    limits.check_shape(sum(group.num_rows for group in groups), metadata.num_columns)
    limits.check_unpacked(unpacked.parquet_size(data, metadata))
    schema = pq.ParquetSchema(metadata)  # `metadata.schema` makes a cycle, which is freed late
    # As a dictionary, a long text that every row repeats takes no more room than in the file.
    text = [column.path for column in schema if column.physical_type == "BYTE_ARRAY"]
    table = pq.ParquetFile(pa.BufferReader(data), metadata=metadata, read_dictionary=text).read()
    table.validate(full=True)
    return table


def _read_arrow(data: bytes) -> pa.Table:
    if data.startswith(ARROW_FILE_START):
        reader = pa.ipc.open_file(data)
        limits.check_unpacked(unpacked.arrow_file_size(data))
        stream = map(reader.get_batch, range(reader.num_record_batches))
    else:
        limits.check_unpacked(unpacked.arrow_stream_size(data))
        reader = stream = pa.ipc.open_stream(data)
    batches, n_rows = [], 0
    for batch in stream:
        n_rows += batch.num_rows
        limits.check_shape(n_rows, batch.num_columns)
        batch.validate(full=True)
        batches.append(batch)
    return pa.Table.from_batches(batches, reader.schema)


def _columns(table: pa.Table, expected: Expected | None) -> list[pl.Series]:
    # pandas stores an index with no name under this one; in CSV it leaves the header empty.
    headers = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    names = [clean_name(name, position) for position, name in enumerate(headers)]
    positions = select_names(names, expected)
    columns = [_series(name, table.column(position)) for name, position in positions.items()]
    # Repeated text is stored once, so it is small only until something works on every cell.
    lengths = (column.str.len_bytes() for column in columns if column.dtype == pl.String)
    limits.check_unpacked(sum(int(length.cast(pl.Int64).sum()) for length in lengths))
    return columns


def _series(name: str, column: pa.ChunkedArray) -> pl.Series:
    return pl.concat(list(map(_from_arrow, column.chunks)) or [pl.Series()]).alias(name)


def _from_arrow(array: pa.Array) -> pl.Series:
    if pa.types.is_dictionary(array.type):
        if pa.types.is_nested(array.type.value_type):
            raise ValueError("a dictionary holds lists or records")  # each row would get a copy
        # polars would put these values among the categories that the whole process shares.
        return _from_arrow(array.dictionary).gather(pl.Series(array.indices))
    values = pl.Series(array)
    if values.dtype in (pl.String, pl.Binary) and values.has_nulls():
        # Arrow does not check what a null text cell points to, and polars would follow it.
        present = values.is_not_null()
        positions = (present.cum_sum().cast(pl.Int64) - 1).set(~present, None)
        return values.drop_nulls().gather(positions)
    return values
