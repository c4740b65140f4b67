"""Reads many rows that come as JSON lists or columns, with no Python object for each cell.

A body that is turned down may still be a table, and `json_rows` then reads it or says what is
wrong.
"""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .json_cells import LONG, CellArray, parse_around_arrays
from .json_records import may_have_long_integers
from .names import positions_in_lists, select_fields
from .options import ReadAs
from .table import Expected, RawTable
from .threads import each_column

Place = tuple[CellArray, int]  # a column's array, and its position there

_START = re.compile(rb'\s*(\{\s*"columns"|(\{\s*"rows"\s*:\s*)?\[\s*\[)')


def read_arrays(data: bytes, expected: Expected | None) -> RawTable | None:
    """The table, if the cells of each column are of one kind; or None."""
    if not _START.match(data):
        return None
    try:
        places = _find_columns(data, expected, LONG)
        n_rows = min(array.n_rows for array, _ in places.values())
        if n_rows < LONG:
            return None
        columns = each_column(_read_column, list(places.items()), n_rows)
    except ValueError:
        return None
    return None if may_have_long_integers(columns) else RawTable(columns, ReadAs(format="json"))


def read_floats(data: bytes, expected: Expected) -> dict[str, NDArray[np.float64]] | None:
    """The columns, if every cell of them is a number; or None."""
    if not _START.match(data) or b"null" in data:
        return None
    try:
        places = _find_columns(data, expected, least_cells=0)
    except ValueError:
        return None
    floats = {name: a.floats[:, at] for name, (a, at) in places.items() if a.floats is not None}
    return floats if len(floats) == len(places) else None


def _read_column(named: tuple[str, Place]) -> pl.Series:
    name, (array, position) = named
    return array.column(position).alias(name)


def _find_columns(data: bytes, expected: Expected | None, least_cells: int) -> dict[str, Place]:
    document = parse_around_arrays(data, None, least_cells)
    match {"rows": document} if isinstance(document, CellArray) else document:
        case {"rows": CellArray() as rows, **others} if expected and not others:
            if rows.shape[1:] == (len(expected.in_lists),):
                return {name: (rows, at) for name, at in positions_in_lists(expected).items()}
        case {"columns": dict(fields), **others} if not others:
            arrays = select_fields(fields, expected)
            shapes = {a.shape if isinstance(a, CellArray) else () for a in arrays.values()}
            are_equal, are_flat = len(shapes) == 1, all(len(shape) == 1 for shape in shapes)
            if are_equal and are_flat:
                return {name: (array, 0) for name, array in arrays.items()}
    raise ValueError("the body is not a table of arrays")
