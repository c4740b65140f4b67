"""Writes a frame as CSV, Parquet or Arrow."""

import io
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import Literal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

TableFormat = Literal["csv", "parquet", "arrow", "arrow_stream"]

_WRITERS = {
    "parquet": partial(pq.ParquetWriter, compression="zstd"),
    "arrow": pa.ipc.new_file,
    "arrow_stream": pa.ipc.new_stream,
}
_FORMULA = r"^(?:\s*[-+=@]|[\t\r])"
_SIGN_OR_NUMBER = r"^[-+](?:[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?)?$"


def write_table(frame: pl.DataFrame, format: TableFormat) -> bytes:
    """Give the bytes of a file. In CSV, text that a spreadsheet would run starts with a `'`."""
    return b"".join(write_frames([frame], format))


def write_frames(frames: Iterable[pl.DataFrame], format: TableFormat) -> Iterator[bytes]:
    """Write frames of one schema end to end, giving the file's next bytes after each."""
    buffer = io.BytesIO()
    for _ in (
        _write_csv(frames, buffer) if format == "csv" else _write_typed(frames, format, buffer)
    ):
        yield buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()


def _write_typed(
    frames: Iterable[pl.DataFrame], format: TableFormat, buffer: io.BytesIO
) -> Iterator[None]:
    writer = None
    for frame in frames:
        # Older readers do not know the string views that polars prefers.
        table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
        writer = writer or _WRITERS[format](buffer, table.schema)
        writer.write_table(table)
        yield
    if writer:
        writer.close()
        yield


def _write_csv(frames: Iterable[pl.DataFrame], buffer: io.BytesIO) -> Iterator[None]:
    for position, frame in enumerate(frames):
        if not position:
            buffer.write(_header(tuple(frame.columns)))
        _write_rows(frame, buffer)
        yield


def _write_rows(frame: pl.DataFrame, buffer: io.BytesIO) -> None:
    body = pl.DataFrame([_escape(_flatten(column)) for column in frame.iter_columns()])
    body.write_csv(
        buffer,
        include_header=False,
        datetime_format="%Y-%m-%dT%H:%M:%S%.f",
        # Alone on its line, a missing value would be an empty line, which most readers skip.
        null_value='""' if frame.width == 1 else "",
    )


@lru_cache(maxsize=16)
def _header(names: tuple[str, ...]) -> bytes:
    """Written as a row, since two names may become the same once they are escaped."""
    return _escape(pl.Series(names)).to_frame().transpose().write_csv(include_header=False).encode()


def _flatten(column: pl.Series) -> pl.Series:
    """CSV has no lists, so a vector is written as `[0.1, 0.2]`, and a set of classes as `a|b`."""
    if isinstance(column.dtype, pl.Array):
        return ("[" + column.cast(pl.List(pl.String)).list.join(", ") + "]").alias(column.name)
    if isinstance(column.dtype, pl.List):
        return column.cast(pl.List(pl.String)).list.join("|")
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column


def _escape(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String or not column.count():
        return column
    text = pl.first()
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_SIGN_OR_NUMBER)
    escaped = pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)
    return column.to_frame().select(escaped).to_series()
