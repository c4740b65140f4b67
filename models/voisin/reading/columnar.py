"""Reads Parquet and Arrow, whose columns come with their types.

pyarrow decodes them, because a damaged file can make polars abort the whole process.
"""

import re
from functools import partial
from itertools import accumulate

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from . import limits, unpacked
from .arrow_columns import from_arrow
from .errors import DAMAGE, POLARS_ERRORS, unreadable
from .names import clean_names, select_names
from .options import Format, ReadAs
from .stored_columns import as_category
from .table import Expected, RawTable

# The first name of a CSV file may start with the same letters.
COLUMNAR_START = re.compile(rb"PAR1\x15|ARROW1\0|\xff{4}|(PAR1|ARROW1)(?![^\0]*?[\r\n])")
_DAMAGE = (*DAMAGE, *POLARS_ERRORS, pa.ArrowException, TypeError)


def read_columnar(data: bytes, expected: Expected | None) -> RawTable:
    format: Format = "parquet" if data.startswith(b"PAR1") else "arrow"
    remedy = "write it again, and send it unchanged, as curl's --data-binary does"
    with unreadable(f"The {format.title()} file cannot be read", remedy, *_DAMAGE):
        table, schema = _read_parquet(data) if format == "parquet" else _read_arrow(data)
        return RawTable(_columns(table, schema, expected), ReadAs(format=format))


def _read_parquet(data: bytes) -> tuple[pa.Table, pa.Schema]:
    """The table, and the types that the file declares for it."""
    # Spark's timestamps reach the year 9999, which nanoseconds do not.
    open_ = partial(pq.ParquetFile, pa.BufferReader(data), coerce_int96_timestamp_unit="us")
    metadata = (declared := open_(pre_buffer=True)).metadata
    groups = [metadata.row_group(position) for position in range(metadata.num_row_groups)]
    limits.check_shape(sum(group.num_rows for group in groups), metadata.num_columns)
    if metadata.num_columns:  # reading no row refuses metadata on which `column()` would abort
        next(declared.reader.iter_batches(0, range(len(groups))), None)
    size, largest_page = unpacked.parquet_sizes(data, metadata)
    limits.check_unpacked(size)
    chunks = [group.column(at) for group in groups for at in range(metadata.num_columns)]
    text = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}
    delta = text & {chunk.path_in_schema for chunk in chunks if "DELTA" in str(chunk.encodings)}
    # As a dictionary, a long text that every row repeats takes no more room than in the file.
    # Delta-encoded text cannot be read so, and is measured first, a few rows at a time.
    file = open_(metadata=metadata, read_dictionary=list(text - delta))
    few_rows = min(1 + limits.MAX_UNPACKED_BYTES // (1 + largest_page), 1 << 16)
    batches = file.iter_batches(few_rows, columns=list(delta)) if delta else ()
    for size in accumulate(batch.nbytes for batch in batches):
        limits.check_unpacked(size)
    table = file.read()
    table.validate(full=True)
    return table, declared.schema_arrow


def _read_arrow(data: bytes) -> tuple[pa.Table, pa.Schema]:
    if data.startswith(b"ARROW1"):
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
    return pa.Table.from_batches(batches, reader.schema), reader.schema


def _columns(table: pa.Table, schema: pa.Schema, expected: Expected | None) -> list[pl.Series]:
    # pandas stores an index with no name under this one; in CSV it leaves the header empty.
    names = clean_names("" if name.startswith("__index_level_") else name for name in schema.names)
    # Parquet keeps a category of numbers only in pandas' own notes.
    notes = (schema.pandas_metadata or {}).get("columns", [])
    categories = {note["name"] for note in notes if note["pandas_type"] == "categorical"}
    columns, size = [], 0
    for name, position in select_names(names, expected).items():
        field = schema.field(position)
        column = from_arrow(name, table.column(position), field.metadata)
        if column.dtype == pl.String:
            # Repeated text is stored once, so it is small only until something works on every cell.
            size += int(column.str.len_bytes().cast(pl.Int64).sum())
            limits.check_unpacked(size)
        is_category = pa.types.is_dictionary(field.type) or field.name in categories
        columns.append(as_category(column) if is_category else column)
    return columns
