"""Reads Parquet and Arrow, whose columns come with their types."""

import io

import polars as pl

from . import limits
from .errors import POLARS_ERRORS, TableError, first_line
from .names import clean_name, select_names
from .options import Format, ReadAs
from .table import Expected, RawTable

PARQUET_START = b"PAR1\x15"
ARROW_FILE_START = b"ARROW1\0\0"
ARROW_STREAM_START = b"\xff\xff\xff\xff"


def read_columnar(data: bytes, expected: Expected | None) -> RawTable:
    format: Format = "parquet" if data.startswith(b"PAR1") else "arrow"
    try:
        frame = _load(_scan(data, format), expected)
    except (*POLARS_ERRORS, OSError) as error:
        raise TableError(
            f"The {format.title()} file cannot be read ({first_line(error)}); write it again, "
            "and send it unchanged, as curl's --data-binary does."
        ) from error
    return RawTable(frame.get_columns(), ReadAs(format=format))


def _scan(data: bytes, format: Format) -> pl.LazyFrame:
    if format == "parquet":
        return pl.scan_parquet(io.BytesIO(data))
    if data.startswith(ARROW_FILE_START):
        return pl.scan_ipc(io.BytesIO(data))
    return pl.read_ipc_stream(io.BytesIO(data)).lazy()


def _load(scan: pl.LazyFrame, expected: Expected | None) -> pl.DataFrame:
    names = [clean_name(name, position) for position, name in enumerate(scan.collect_schema())]
    positions = select_names(names, expected)
    limits.check_shape(scan.select(pl.len()).collect().item(), len(positions))
    frame = scan.select(pl.nth(list(positions.values()))).collect()
    frame.columns = list(positions)
    # A repeated string is stored once, so it is small until something works on every cell.
    text = frame.select(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String))
    if text.width:
        limits.check_unpacked(sum(text.select(pl.all().str.len_bytes().cast(int).sum()).row(0)))
    return frame
