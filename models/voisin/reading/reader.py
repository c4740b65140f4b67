"""Tells a table's format from its content, and takes it through to a typed frame."""

import re

import polars as pl

from voisin.support.errors import quote_all

from . import limits
from .columnar import ARROW_FILE_START, ARROW_STREAM_START, PARQUET_START, read_columnar
from .columns import type_table
from .delimited import read_delimited
from .encoding import to_utf8, wrong_encoding
from .errors import POLARS_ERRORS, TableError, first_line
from .json_rows import JSON_START, read_json
from .layout import check_no_totals
from .names import select_names
from .options import ReadAs, ReadOptions
from .table import Concat, DatasetReference, Expected, RawTable, TypedTable
from .workbook import WORKBOOK_START, read_workbook

_NO_OPTIONS = ReadOptions()
_MARKUP_START = re.compile(rb"\s*(<\?xml|<!doctype|<html|<table|```)", re.IGNORECASE)
_COMMENTED_JSON = re.compile(rb'\s*+((//|#)[^\n]*+\s*+|/\*(?>[\s\S]*?\*/)\s*+)++(\[\s*+)?\{\s*+"')


def read_table(
    data: bytes, options: ReadOptions | None = None, expected: Expected | None = None
) -> TypedTable | DatasetReference | Concat:
    """Read CSV, TSV, JSON, JSON Lines, Parquet, Arrow or xlsx, or raise `TableError`.

    With `expected`, only the columns that it names are read, each as its type in training.
    """
    options = options or _NO_OPTIONS
    try:
        raw = _read_raw(data, options, expected)
        if isinstance(raw, RawTable):
            return _finish(raw, options, expected)
    except POLARS_ERRORS as error:
        raise TableError(
            f"The table cannot be read ({first_line(error)}); write it again, or send it as CSV."
        ) from error
    if given := [name for name in ReadOptions.model_fields if getattr(options, name) is not None]:
        raise TableError(
            f"A stored dataset has been read already, so {quote_all(given)} cannot apply to it; "
            "upload its file again with that, or leave it out."
        )
    return raw


def conform(frame: pl.DataFrame, expected: Expected) -> pl.DataFrame:
    """Give a stored dataset the columns and types that a model wants."""
    raw = RawTable(frame.get_columns(), ReadAs(format="parquet"))
    return _finish(raw, _NO_OPTIONS, expected).frame


def _read_raw(
    data: bytes, options: ReadOptions, expected: Expected | None
) -> RawTable | DatasetReference | Concat:
    if options.encoding is None and JSON_START.match(data):
        return read_json(data, expected)  # UTF-8 by its standard
    if data.startswith((PARQUET_START, ARROW_FILE_START, ARROW_STREAM_START)):
        return read_columnar(data, expected)
    if data.startswith(WORKBOOK_START):
        return read_workbook(data, options)
    if not data:
        raise TableError("The body is empty; send a table, as with curl --data-binary @file.")
    data, encoding = to_utf8(data, options.encoding)
    if JSON_START.match(data):
        return read_json(data, expected)
    if _MARKUP_START.match(data):
        raise TableError("The body is HTML, XML or a Markdown code fence; send the table alone.")
    if _COMMENTED_JSON.match(data):
        raise TableError("The JSON starts with a comment, which JSON does not allow; remove it.")
    try:
        return read_delimited(data, encoding, options, expected)
    except UnicodeDecodeError as error:
        raise wrong_encoding(encoding, error) from error


def _finish(raw: RawTable, options: ReadOptions, expected: Expected | None) -> TypedTable:
    if not raw.columns or raw.columns[0].is_empty():
        raise TableError("The table has no rows; send at least one, with the names of its columns.")
    columns = raw.columns
    if len(raw.typed) < len(columns):
        positions = select_names([column.name for column in columns], expected)
        columns = [columns[position] for position in positions.values()]
    if not columns:
        raise TableError("The table has none of the model's columns; send at least one of them.")
    limits.check_shape(len(columns[0]), len(columns))
    table = type_table(raw, columns, options, expected)
    if raw.read_as.header_row is not None:
        check_no_totals(raw.columns, table.frame)
    return table
