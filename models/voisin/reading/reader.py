"""Tells a table's format from its content, and takes it through to a typed frame."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from voisin.support.errors import quote_all
from voisin.support.supervision import apart

from .columnar import COLUMNAR_START, read_columnar
from .columns import keep_categories, type_table
from .compressed import unpack
from .delimited import read_delimited
from .encoding import decoding, to_utf8
from .errors import POLARS_ERRORS, TableError, unreadable
from .json_rows import JSON_START, find_columns, find_reference, read_number_rows
from .json_syntax import parse_table
from .layout import check_no_totals
from .options import ReadAs, ReadOptions
from .python_values import from_lists, is_ready
from .table import Concat, DatasetReference, Expected, RawTable, TypedTable
from .workbook import WORKBOOK_STARTS, read_workbook
from .workbook_size import unpacked_size

# Up to this size, reading JSON costs less than handing it to a thread.
QUICK_BYTES = 4096

_NO_OPTIONS = ReadOptions()
_MARKUP_START = re.compile(rb"\s*(<\?xml|<!doctype|<html|<table|```)", re.IGNORECASE)
_COMMENTED_JSON = re.compile(rb'\s*+((//|#)[^\n]*+\s*+|/\*(?>[\s\S]*?\*/)\s*+)++(\[\s*+)?\{\s*+"')


def read_table(source: str | PathLike[str] | bytes, **options: Any) -> pl.DataFrame:
    """Read a CSV, TSV, JSON, JSON Lines, Parquet, Arrow or Excel file, as the service does.

    `source` is a path, or the file's bytes. The options are those of an upload: `encoding`,
    `separator`, `decimal`, `date_order`, `missing`, `types`, `header_row` and `sheet`. A file that
    is faulty or ambiguous raises `Refusal`, which names the cell and the option that settles it.

    >>> read_table(b"town;area\\nLyon;12,5\\nNice;n/a\\n").rows()
    [('Lyon', 12.5), ('Nice', None)]
    """
    if not isinstance(source, str | PathLike | bytes):
        raise TableError(f"read_table takes a path or bytes, got {type(source).__name__}.")
    data = source if isinstance(source, bytes) else Path(source).expanduser().read_bytes()
    table = read_body(data, ReadOptions.of(options))
    if not isinstance(table, TypedTable):
        raise TableError("This JSON names stored datasets, which only the service can read.")
    return keep_categories(table.frame)


def read_body(
    data: bytes, options: ReadOptions | None = None, expected: Expected | None = None
) -> TypedTable | DatasetReference | Concat:
    """Read the body of a request, or raise `TableError`.

    With `expected`, only the columns that it names are read, each as its type in training.
    """
    options = options or _NO_OPTIONS
    with unreadable("The table cannot be read", "write it again, or send CSV", *POLARS_ERRORS):
        raw = _read_raw(unpack(data), options, expected)
        if isinstance(raw, RawTable):
            table = type_table(raw, options, expected)
            if raw.is_grid:
                check_no_totals(raw.columns, table.frame)
            return table
    names = [name for name in ReadOptions.model_fields if name != "encoding"]
    if given := [name for name in names if getattr(options, name) is not None]:
        raise TableError(
            f"A stored dataset has been read already, so {quote_all(given)} cannot apply to it; "
            "upload its file again with that, or leave it out."
        )
    return raw


def read_ready(data: bytes, expected: Expected) -> Mapping[str, Any] | None:
    """The columns of JSON rows that are sent with no options; None for any other body.

    Values that have training's types stay lists: a frame costs more than a few predictions.
    """
    if not JSON_START.match(data):
        return None
    if len(data) > QUICK_BYTES and (numbers := read_number_rows(data, expected)):
        return numbers
    return apart(len(data), _ready_columns, data, expected)


def _ready_columns(data: bytes, expected: Expected) -> Mapping[str, Any] | None:
    document, format = parse_table(data)
    if find_reference(document):
        return None
    columns = find_columns(document, expected)
    is_short = len(data) <= QUICK_BYTES and columns and not expected.has_markers
    if is_short and all(v and is_ready(v, expected.types.get(k)) for k, v in columns.items()):
        return columns
    raw = from_lists(columns.items(), ReadAs(format=format))
    return type_table(raw, _NO_OPTIONS, expected).frame.to_dict()


def conform(frame: pl.DataFrame, expected: Expected, read_as: ReadAs | None = None) -> pl.DataFrame:
    """Give typed columns, such as a stored dataset's, the names and types that a model wants."""
    raw = RawTable(frame.get_columns(), ReadAs(format="parquet"), earlier=read_as)
    return type_table(raw, _NO_OPTIONS, expected).frame


def _read_raw(
    data: bytes, options: ReadOptions, expected: Expected | None
) -> RawTable | DatasetReference | Concat:
    if options.encoding is None and JSON_START.match(data):
        return apart(len(data), _read_json, data, expected)  # UTF-8 by its standard
    if COLUMNAR_START.match(data):
        return read_columnar(data, expected)
    if data.startswith(WORKBOOK_STARTS):
        return apart(unpacked_size(data), read_workbook, data, options, expected)
    if not data:
        raise TableError("The body is empty; send a table, as with curl --data-binary @file.")
    data, encoding = to_utf8(data, options.encoding, expected)
    if JSON_START.match(data):
        return apart(len(data), _read_json, data, expected)
    if _MARKUP_START.match(data):
        raise TableError("The body is HTML, XML or a Markdown code fence; send the table alone.")
    if _COMMENTED_JSON.match(data):
        raise TableError("The JSON starts with a comment, which JSON does not allow; remove it.")
    with decoding(encoding, UnicodeDecodeError):
        return read_delimited(data, encoding, options, expected)


def _read_json(data: bytes, expected: Expected | None) -> RawTable | DatasetReference | Concat:
    document, format = parse_table(data)
    reference = find_reference(document)
    return reference or from_lists(find_columns(document, expected).items(), ReadAs(format=format))
