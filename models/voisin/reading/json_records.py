"""Reads many JSON records on every core, with no Python object for each cell.

pyarrow's reader is strict: each field holds numbers, booleans or texts, and never a mixture. A
body that it turns down may still be a table, and `json_rows` then reads it or says what is wrong.
"""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import json

from . import limits
from .counting import PART_BYTES, count_bytes, count_in_cells
from .names import clean_name, is_usable
from .options import ReadAs
from .table import Expected, RawTable

LEAST_BYTES = 1 << 18  # a smaller body is read as quickly into Python objects
_HEAD_BYTES = 1 << 16  # the records that give the types
_BLOCK_BYTES_PER_FIELD = 1 << 13  # each block has a cost for each field
_ARRAY_START = re.compile(rb'\s*(\{\s*"rows"\s*:\s*)?\[\s*(?=\{)')
_BETWEEN_LINES = re.compile(rb"\}\r?\n(?=\s*\{)")
_ARRAY_END = re.compile(rb"(?<=\})\s*\]\s*(\}\s*)?\Z")


def read_records(data: bytes, expected: Expected | None) -> RawTable | None:
    """Read JSON Lines, or an array of records that stands alone or in `rows`; or return None."""
    if len(data) < LEAST_BYTES:
        return None
    start = _ARRAY_START.match(data)
    try:
        frame = _read_array(data, start) if start else _read_lines(data)
    except pa.ArrowException:
        return None
    if frame is None or may_have_long_integers(frame):
        return None
    if expected and _may_lack_fields(frame, data, expected, is_in_rows=bool(start and start[1])):
        return None
    return RawTable(frame.get_columns(), ReadAs(format="json" if start else "jsonl"))


def _read_array(data: bytes, start: re.Match[bytes]) -> pl.DataFrame | None:
    """Put each record on a line. Done within a text, that breaks it, so nothing is misread."""
    end = _ARRAY_END.search(data, len(data) - 256)
    if end is None or bool(start[1]) != bool(end[1]):
        return None
    lines = np.frombuffer(data, np.uint8)[start.end() : end.start()].copy()
    n_breaks = 0
    for at in range(0, len(lines), PART_BYTES):
        part = lines[at : at + PART_BYTES + 1]
        after = np.flatnonzero(part[:-1] == ord("}")) + 1
        commas = after[part[after] == ord(",")]
        part[commas] = ord("\n")
        n_breaks += len(commas)
    frame = _read_lines(lines, is_indented=data.find(b"\n", start.end(), end.start()) >= 0)
    return frame if frame is not None and frame.height == n_breaks + 1 else None


def _read_lines(lines: bytes | NDArray[np.uint8], is_indented: bool = False) -> pl.DataFrame | None:
    # Each record is padded to the full width, so few bytes of sparse ones could take any memory.
    most_fields = min(len(lines), limits.MAX_CELLS) // max(count_bytes(lines, "}"), 1)
    table = _read_part(pa.py_buffer(lines), is_indented, most_fields)
    return pl.DataFrame(table) if 1 < table.num_rows <= 1 + count_bytes(lines, "\n") else None


def _read_part(lines: pa.Buffer, is_indented: bool, most_fields: int) -> pa.Table:
    """Read with the types of the first records, and in halves if later ones need wider types."""
    options = json.ParseOptions(newlines_in_values=is_indented)
    with json.open_json(lines, json.ReadOptions(False, _HEAD_BYTES), options) as head:
        _check_plain(head.schema, most_fields)
        options.explicit_schema = _without_dates(head.schema)
    options.unexpected_field_behavior = "error"
    block_size = max(PART_BYTES, _BLOCK_BYTES_PER_FIELD * len(options.explicit_schema))
    try:
        return json.read_json(lines, json.ReadOptions(block_size=block_size), options)
    except pa.ArrowInvalid:
        cut = _BETWEEN_LINES.search(memoryview(lines), len(lines) // 2)
        if cut is None or len(lines) < _HEAD_BYTES:
            raise
    halves = lines[: cut.end()], lines[cut.end() :]
    tables = [_read_part(half, is_indented, most_fields) for half in halves]
    fields = pa.unify_schemas([table.schema for table in tables], promote_options="permissive")
    _check_plain(fields, most_fields)
    return pa.concat_tables(tables, promote_options="permissive")


def _check_plain(fields: pa.Schema, most_fields: int) -> None:
    is_flat = not any(pa.types.is_nested(field.type) for field in fields)
    has_clean_names = all(name == clean_name(name, 0) and is_usable(name) for name in fields.names)
    if not (is_flat and has_clean_names and 0 < len(fields) <= most_fields):
        raise pa.ArrowInvalid("the records are not plain rows")


def _without_dates(fields: pa.Schema) -> pa.Schema:
    """pyarrow takes some texts for dates, and that is for the typing of columns to decide."""
    return pa.schema(
        field.with_type(pa.string()) if pa.types.is_temporal(field.type) else field
        for field in fields
    )


def may_have_long_integers(columns: Iterable[pl.Series]) -> bool:
    """The quick parsers round a whole number past 63 bits, which would spoil an identifier."""
    floats = [column for column in columns if column.dtype == pl.Float64 and column.count()]
    return not all(-(2**63) < column.min() <= column.max() < 2**63 for column in floats)  # type: ignore[operator]


def _may_lack_fields(
    frame: pl.DataFrame, data: bytes, expected: Expected, is_in_rows: bool
) -> bool:
    """An absent field is read as null; counting the colons shows whether one was."""
    if not any(column.has_nulls() and expected.needs(column.name) for column in frame):
        return False
    in_names = frame.height * "".join(frame.columns).count(":")
    n_fields = count_bytes(data, ":") - is_in_rows - in_names - count_in_cells(frame, ":")
    return n_fields != frame.height * frame.width
