"""Reads JSON and JSON Lines into columns."""

import re
from itertools import chain
from operator import itemgetter
from typing import Any

import orjson
import polars as pl

from voisin.reading.frames import ColumnType
from voisin.support.errors import quote, quote_all

from . import limits
from .errors import TableError
from .json_arrays import read_arrays
from .json_records import may_have_long_integers, read_records
from .json_syntax import FORMS, parse, parse_exactly
from .names import check_present, clean_name, positions_in_lists, select_fields, select_names
from .options import ReadAs
from .table import Concat, DatasetReference, Expected, RawTable

# A CSV header may start with a name in brackets, such as [id].
JSON_START = re.compile(rb"\s*(\{|\[\s*+(?![A-Za-z_]))")

Columns = dict[str, list[Any]]

_NATIVE: dict[frozenset[type], tuple[pl.DataType, ColumnType]] = {
    frozenset({int}): (pl.Int64(), "number"),
    frozenset({float}): (pl.Float64(), "number"),
    frozenset({int, float}): (pl.Float64(), "number"),
    frozenset({bool}): (pl.Boolean(), "boolean"),
    frozenset({str}): (pl.String(), "category"),
}
_TEXT = (pl.String(), None)
_EMPTY: dict[ColumnType | None, pl.DataType] = {
    "number": pl.Int64(),
    "boolean": pl.Boolean(),
    "category": pl.String(),
    "datetime": pl.Date(),
    None: pl.String(),
}
_NULL = frozenset({type(None)})


def read_json(data: bytes, expected: Expected | None) -> RawTable | DatasetReference | Concat:
    if large := read_records(data, expected) or read_arrays(data, expected):
        return large
    document, read_as = parse(data)
    if isinstance(document, dict) and (reference := _reference(document)):
        return reference
    raw = _raw_table(document, read_as, expected)
    if may_have_long_integers([*raw.columns, *raw.stored_numbers.values()]):
        raw = _raw_table(parse_exactly(data, read_as), read_as, expected)
    return raw


def _raw_table(document: Any, read_as: ReadAs, expected: Expected | None) -> RawTable:
    raw = RawTable([], read_as)
    for name, values in _columns(document, expected).items():
        _add_column(raw, name, values, expected.types.get(name) if expected else None)
    return raw


def typed_columns(data: bytes, expected: Expected) -> Columns | None:
    """The model's columns as lists, if they hold rows and none needs any more reading."""
    document = parse(data)[0] if JSON_START.match(data) else []
    if isinstance(document, dict) and _reference(document):
        return None
    columns = _columns(document, expected)
    for name, values in columns.items():
        wanted = expected.types.get(name)
        if not (values and _is_final(values, _native(values, wanted)[1], wanted)):
            return None
    return columns or None


def _reference(document: dict[str, Any]) -> DatasetReference | Concat | None:
    if len(document) != 1:
        return None
    if "dataset" in document:
        if not isinstance(document["dataset"], str):
            raise TableError('dataset must be an id, as in {"dataset": "ds_..."}.')
        return DatasetReference(document["dataset"])
    if "concat" in document:
        ids = document["concat"]
        if not (ids and isinstance(ids, list) and all(isinstance(one, str) for one in ids)):
            raise TableError('concat must list dataset ids, as in {"concat": ["ds_1", "ds_2"]}.')
        return Concat(ids)
    return None


def _columns(document: Any, expected: Expected | None) -> Columns:
    if isinstance(document, list):
        return _from_rows(document, expected)
    if len(document) == 1 and "rows" in document:
        return _from_rows(document["rows"], expected)
    if len(document) == 1 and "columns" in document:
        return _from_columns(document["columns"], expected)
    nested = [key for key, value in document.items() if isinstance(value, list | dict)]
    if nested and (expected is None or not expected.required <= document.keys() - nested):
        raise TableError(f"The JSON object has the fields {quote_all(document)}; send {FORMS}.")
    return _from_rows([document], expected)  # JSON Lines with a single line


def _from_columns(columns: Any, expected: Expected | None) -> Columns:
    if not isinstance(columns, dict):
        raise TableError(f"columns must map each name to a list of values; send {FORMS}.")
    selected = select_fields(columns, expected)
    first = next(iter(selected), "")
    for name, values in selected.items():
        if not isinstance(values, list):
            raise TableError(f"Column {quote(name)} is {quote(values)}; send a list of values.")
        if len(values) != len(selected[first]):
            raise TableError(
                f"Column {quote(name)} has {len(values)} values and {quote(first)} has "
                f"{len(selected[first])}; give them the same length, with null for missing values."
            )
    return selected


def _from_rows(rows: Any, expected: Expected | None) -> Columns:
    if not isinstance(rows, list):
        raise TableError(f"rows must be a list; send {FORMS}.")
    if not rows:
        return {}
    kind = list if isinstance(rows[0], list) else dict
    if set(map(type, rows)) != {kind}:
        number = next(at for at, row in enumerate(rows) if not isinstance(row, kind))
        raise TableError(
            f"Row {number} is {quote(rows[number])}; every row must be a record such as "
            '{"a": 1}, or, for a model, every row a list such as [1, 2].'
        )
    return _from_lists(rows, expected) if kind is list else _from_records(rows, expected)


def _from_lists(rows: list[list[Any]], expected: Expected | None) -> Columns:
    if expected is None:
        raise TableError(f"Rows sent as lists do not name their columns; send {FORMS}.")
    names = expected.in_lists
    if set(map(len, rows)) != {len(names)}:
        number = next(at for at, row in enumerate(rows) if len(row) != len(names))
        raise TableError(
            f"Row {number} has {len(rows[number])} values; send {len(names)}, "
            f"in the order {quote_all(names)}."
        )
    cells = list(chain.from_iterable(rows))
    return {name: cells[at :: len(names)] for name, at in positions_in_lists(expected).items()}


def _from_records(records: list[dict[str, Any]], expected: Expected | None) -> Columns:
    if expected is not None:
        try:
            return {name: list(map(itemgetter(name), records)) for name in expected.names}
        except KeyError:
            pass  # an optional column, a name with spaces around it, or a fault to point out
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    names = [clean_name(key, position) for position, key in enumerate(keys)]
    selected = {name: keys[at] for name, at in select_names(names, expected).items()}
    limits.check_shape(len(records), len(selected))
    if expected is not None:
        needed = {key for name, key in selected.items() if expected.needs(name)}
        for number, record in enumerate(records):
            if not needed <= record.keys():
                present = [name for name, key in zip(names, keys, strict=True) if key in record]
                check_present(present, expected, f"Row {number}")
    return {name: [record.get(key) for record in records] for name, key in selected.items()}


def _native(values: list[Any], wanted: ColumnType | None) -> tuple[pl.DataType, ColumnType | None]:
    kinds = frozenset(map(type, values)) - _NULL
    # A column of nulls can be of any type.
    return _NATIVE.get(kinds, _TEXT) if kinds else (_EMPTY[wanted], wanted)


def _is_final(values: list[Any], found: ColumnType | None, wanted: ColumnType | None) -> bool:
    return found is not None and found == wanted and (found != "category" or _is_plain_text(values))


def _add_column(raw: RawTable, name: str, values: list[Any], wanted: ColumnType | None) -> None:
    dtype, type_ = _native(values, wanted)
    try:
        column = pl.Series(name, values if type_ else _as_text(name, values), dtype)
    except (OverflowError, TypeError):  # whole numbers past 64 bits are read from their digits
        column, type_ = pl.Series(name, _as_text(name, values), pl.String), None
    raw.columns.append(column)
    if _is_final(values, type_, wanted):
        raw.typed.add(name)
    elif type_ is None and float in map(type, values):
        numbers = [value if type(value) is float else None for value in values]
        raw.stored_numbers[name] = pl.Series(name, numbers, pl.Float64)


def _is_plain_text(values: list[str | None]) -> bool:
    return all(value is None or (value.isascii() and value.strip()) for value in set(values))


def _as_text(name: str, values: list[Any]) -> list[str | None]:
    for row, value in enumerate(values):
        if isinstance(value, list | dict):
            raise TableError(
                f"Column {quote(name)} has a list or an object in row {row}; "
                "a cell is a number, text, true, false or null."
            )
    return [
        value if value is None or isinstance(value, str) else _spelled(value) for value in values
    ]


def _spelled(value: bool | int | float) -> str:
    return str(value) if type(value) is int else orjson.dumps(value).decode()
