"""Finds the columns in a JSON document: ours, pandas' or MLflow's."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

import polars as pl

from voisin.support.errors import quote, quote_all

from . import limits
from .errors import POLARS_ERRORS, TableError
from .json_syntax import FORMS
from .names import check_present, clean_names, select_names
from .table import Concat, DatasetReference, Expected

# A CSV header may start with a name in brackets, such as [id].
JSON_START = re.compile(rb"\s*(\{|\[\s*+(?![A-Za-z_]))")

_NUMBER_ROWS = re.compile(rb'\s*\{\s*"rows"\s*:\s*\[\s*\[')

Columns = dict[str, list[Any]]

_MLFLOW = {"dataframe_split", "dataframe_records", "instances", "inputs"}


def read_number_rows(data: bytes, expected: Expected) -> dict[str, Any] | None:
    """The one quick path: full rows of numbers, with no Python object for each; or None."""
    start, names = _NUMBER_ROWS.match(data), expected.in_lists(len(expected.types))
    if not start or data.find(b'"', start.end()) >= 0 or not expected.takes_plain_numbers:
        return None
    with suppress(*POLARS_ERRORS):
        rows = pl.read_json(data, schema={"rows": pl.List(pl.List(pl.Float64))}).item()
        if not rows.has_nulls() and len(names) > 1:  # polars takes 3 for [3]
            limits.check_shape(len(rows), len(names))
            return dict(zip(names, rows.list.to_array(len(names)).to_numpy().T, strict=True))
    return None


def find_reference(document: Any) -> DatasetReference | Concat | None:
    match document:
        case {"dataset": str(dataset)} if len(document) == 1:
            return DatasetReference(dataset)
        case {"concat": [_, *_] as ids} if len(document) == 1 and set(map(type, ids)) == {str}:
            return Concat(list(ids))
        case {"dataset": _} | {"concat": _} if len(document) == 1:
            raise TableError("dataset must be an id or a name, and concat must list ids or names.")
    return None


def find_columns(document: Any, expected: Expected | None) -> Columns:
    """The columns to read, each a list of the same length."""
    match document:
        case list(rows):
            return _from_rows(rows, expected)
        case {"rows": rows} if len(document) == 1:
            return _from_rows(rows, expected)
        case {"columns": columns} if len(document) == 1:
            return _from_columns(columns, expected)
        case {"columns": list(names), "data": list(rows), **rest} if rest.keys() <= {"index"}:
            return _from_lists(rows, list(map(str, names)), expected)
        case {"schema": {"fields": _} as schema, "data": list(rows)}:
            columns = _from_rows(rows, expected)
            if expected is None and schema.get("primaryKey") == ["index"]:
                columns.pop("index", None)
            return columns
    return _from_object(document, expected)


def _from_object(document: dict[str, Any], expected: Expected | None) -> Columns:
    required = expected.required if expected else None
    nested = {key: value for key, value in document.items() if isinstance(value, list | dict)}
    vectors = {key for key in nested if expected and expected.types.get(key) == "vector"}
    cells = (document.keys() - nested) | {key for key in vectors if _is_flat(nested[key])}
    if not nested or (required and required <= cells):
        return _from_rows([document], expected)  # JSON Lines with a single line
    wrappers = nested.keys() & _MLFLOW
    if len(wrappers) == 1 and document.keys() - {"params"} == wrappers:
        return find_columns(document[wrappers.pop()], expected)
    values = list(document.values())
    if all(isinstance(value, dict) for value in values):
        # pandas nests its row labels in its columns or the other way round, and does not say which.
        labels = list(dict.fromkeys(chain.from_iterable(values)))
        if _are_row_labels(labels) or (required and required <= document.keys()):
            limits.check_shape(len(labels), len(values))
            columns = {name: list(map(cells.get, labels)) for name, cells in document.items()}
            return _from_columns(columns, expected)
        if expected or _are_row_labels(document):
            return _from_rows(values, expected)
    elif all(isinstance(value, list) for value in values):
        may_hold_rows = {key for key in document if document[key] and not _is_flat(document[key])}
        # Lists of lists are vectors only beside other columns, or where a model expects them.
        if may_hold_rows - vectors < document.keys() and not may_hold_rows & {"rows", "data"}:
            return _from_columns(document, expected)
    raise TableError(f"The JSON object has the fields {quote_all(document)}; send {FORMS}.")


def _are_row_labels(keys: Iterable[str]) -> bool:
    return all(key[:1].isdigit() for key in keys)


def _is_flat(values: Any) -> bool:
    return isinstance(values, list) and not set(map(type, values)) & {list, dict}


def _from_columns(columns: Any, expected: Expected | None) -> Columns:
    if not isinstance(columns, Mapping):
        raise TableError(f"columns must map each name to a list of values; send {FORMS}.")
    lists = list(columns.values())
    selected = {name: lists[at] for name, at in _positions(columns, expected).items()}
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


def _positions(names: Iterable[str], expected: Expected | None) -> dict[str, int]:
    header, memory = tuple(names), expected.last_match if expected else []
    known, positions = memory[:] or (None, {})
    if known != header:
        memory[:] = header, (positions := select_names(clean_names(header), expected))
    return positions


def _from_rows(rows: Any, expected: Expected | None) -> Columns:
    if not isinstance(rows, list):
        raise TableError(f"rows must be a list; send {FORMS}.")
    if not rows:
        return {}
    if not isinstance(rows[0], list):
        return _from_records(rows, expected)
    if expected is None:
        raise TableError(f"Rows sent as lists do not name their columns; send {FORMS}.")
    if list(expected.types.values()) == ["vector"] and len(rows[0]) > 1 and _is_flat(rows[0]):
        return dict.fromkeys(expected.types, rows)
    return _from_lists(rows, expected.in_lists(len(rows[0])), expected)


def _check_rows(rows: list[Any], kind: type) -> None:
    if not set(map(type, rows)) <= {kind}:
        number = next(at for at, row in enumerate(rows) if not isinstance(row, kind))
        raise TableError(
            f"Row {number} is {quote(rows[number])}; every row must be a record such as "
            '{"a": 1}, or, for a model, every row a list such as [1, 2].'
        )


def _from_lists(rows: list[Any], names: Sequence[str], expected: Expected | None) -> Columns:
    _check_rows(rows, list)
    if not set(map(len, rows)) <= {len(names)}:
        number = next(at for at, row in enumerate(rows) if len(row) != len(names))
        raise TableError(
            f"Row {number} has {len(rows[number])} values; send {len(names)}, "
            f"in the order {quote_all(names)}."
        )
    cells = list(chain.from_iterable(rows))
    return {name: cells[at :: len(names)] for name, at in _positions(names, expected).items()}


def _from_records(records: list[Any], expected: Expected | None) -> Columns:
    _check_rows(records, dict)
    if len(keys := list(records[0])) > 1 and set(map(len, records)) == {len(keys)}:
        with suppress(KeyError):  # the usual records, all with the same fields, are rows
            cells = list(chain.from_iterable(map(itemgetter(*keys), records)))
            return {name: cells[at :: len(keys)] for name, at in _positions(keys, expected).items()}
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    selected = {name: keys[at] for name, at in _positions(keys, expected).items()}
    limits.check_shape(len(records), len(selected))
    if expected is not None:
        needed = {key for name, key in selected.items() if expected.needs(name)}
        for number, record in enumerate(records):
            if not needed <= record.keys():
                present = [name for name, key in selected.items() if key in record]
                check_present(present, expected, f"Row {number}")
    return {name: [record.get(key) for record in records] for name, key in selected.items()}
