"""Makes a column of a list of Python values, from JSON, a sheet or a user's own program."""

from collections.abc import Iterable
from contextlib import suppress
from types import NoneType
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from voisin.support.errors import quote

from .arrow_columns import from_arrow
from .cells import level_text
from .errors import TableError
from .options import ColumnType, ReadAs
from .table import RawTable

_NATIVE: dict[frozenset[type], pl.DataType] = {
    frozenset(): pl.String(),
    frozenset({int}): pl.Int64(),
    frozenset({float}): pl.Float64(),
    frozenset({int, float}): pl.Float64(),
    frozenset({bool}): pl.Boolean(),
    frozenset({str}): pl.String(),
}
_LISTS = {list, tuple, np.ndarray}
_READY: dict[ColumnType | None, set[type]] = {
    "number": {int, float, bool, NoneType},
    "boolean": {bool, NoneType},
    "category": {str, NoneType},
}


def is_ready(values: list[Any], wanted: ColumnType | None) -> bool:
    """Whether the values are of the wanted type as they stand."""
    return set(map(type, values)) <= _READY.get(wanted, set())


def from_values(name: str, values: list[Any], types: set[type] | None = None) -> pl.Series:
    """Values of one kind keep it. A mixture becomes text, to be typed like any other."""
    kinds = frozenset(types or map(type, values)) - {NoneType}
    # Whole numbers past 64 bits are read from their digits.
    with suppress(OverflowError, TypeError, ValueError, pa.ArrowException):
        if kinds in _NATIVE:
            return pl.Series(name, values, _NATIVE[kinds])
        if dict not in kinds and (len(kinds) == 1 or kinds & _LISTS):
            column = from_arrow(name, pa.array(values, from_pandas=True))
            if not kinds & _LISTS or str not in kinds:  # pyarrow would split text into letters
                return column
    if kinds & {dict, *_LISTS}:
        row = next(at for at, value in enumerate(values) if type(value) in {dict, *_LISTS})
        raise TableError(
            f"Column {quote(name)} has a list or an object in row {row}; a cell is a number, "
            "text, true, false or null, or in every row a list of numbers."
        )
    if not all(kind.__module__ == "builtins" for kind in kinds):
        plain = list(map(plain_value, values))
        if set(map(type, plain)) - {NoneType} != kinds:
            return from_values(name, plain)
    return pl.Series(name, list(map(level_text, values)), pl.String)


def plain_value(value: Any) -> Any:
    """Python's own value for a NumPy scalar, and None for any library's missing value."""
    if level_text(value) is None:
        return None
    return value.item() if isinstance(value, np.generic) and value.dtype.kind in "biufU" else value


def from_lists(columns: Iterable[tuple[str, list[Any]]], read_as: ReadAs) -> RawTable:
    raw = RawTable([], read_as)
    for name, values in columns:
        raw.columns.append(column := from_values(name, values, types := set(map(type, values))))
        if column.dtype == pl.String and float in types:
            floats = [value if type(value) is float else None for value in values]
            raw.stored_numbers[name] = pl.Series(floats, dtype=pl.Float64)
    return raw
