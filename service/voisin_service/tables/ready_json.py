"""The usual bodies sent to predict, whose values have training's types already.

They skip the data frame, which costs more than predicting a few rows, and a large array of
numbers is parsed with no Python object for each cell. Any other body is left to `read_table`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import simdjson
from numpy.typing import NDArray

from . import limits
from .json_rows import typed_columns
from .table import Expected

SMALL_BYTES = 4096

ReadyRows = Mapping[str, list[Any] | NDArray[np.float64]]


def read_ready(data: bytes, expected: Expected) -> ReadyRows | None:
    """The same columns as `read_table` would give with no options; or None."""
    if not data.startswith((b"{", b"[")) or (expected.read_as and expected.read_as.missing):
        return None
    if len(data) <= SMALL_BYTES:
        return typed_columns(data, expected)
    if set(expected.types.values()) != {"number"}:
        return None
    try:
        columns, n_arrays = _number_columns(simdjson.Parser().parse(data), expected)
    except (ValueError, TypeError, LookupError, RuntimeError):
        return None
    lengths = set(map(len, columns.values()))
    # simdjson flattens nested arrays, so that only their brackets tell of them.
    if len(lengths) != 1 or 0 in lengths or data.count(b"[") != n_arrays:
        return None
    limits.check_shape(lengths.pop(), len(columns))
    return columns


def _number_columns(document: Any, expected: Expected) -> tuple[ReadyRows, int]:
    """The columns, and the number of arrays that they came from."""

    def floats(array: Any) -> NDArray[np.float64]:
        if not isinstance(array, simdjson.Array):
            raise TypeError
        return np.frombuffer(array.as_buffer(of_type="d"))

    if not isinstance(document, simdjson.Object) or len(document) != 1:
        raise TypeError
    if "columns" in document:
        columns: Any = document["columns"]
        if len(columns) != len(expected.types):
            raise LookupError
        return {name: floats(columns[name]) for name in expected.types}, len(columns)
    names = expected.positional or tuple(expected.types)
    rows: Any = document["rows"]
    matrix = floats(rows).reshape(len(rows), len(names))
    if set(map(len, rows)) != {len(names)}:
        raise ValueError
    return dict(zip(names, matrix.T, strict=True)), len(rows) + 1
