"""The usual bodies sent to predict, whose values have training's types already.

They skip the data frame, which costs more than predicting a few rows, and a large array of
numbers is parsed with no Python object for each cell. Any other body is left to `read_table`.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import simdjson
from numpy.typing import NDArray

from . import limits
from .json_rows import typed_columns
from .table import Expected

# Up to this size, reading JSON costs less than handing it to a thread.
QUICK_BYTES = 4096
_ARRAYS_START = re.compile(rb'\{\s*("columns"|"rows"\s*:\s*\[\s*\[)')
_NOT_MARKS = bytes(set(range(256)) - set(b"[],"))

ReadyRows = Mapping[str, list[Any] | NDArray[np.float64]]


def read_ready(data: bytes, expected: Expected) -> ReadyRows | None:
    """The same columns as `read_table` would give with no options; or None."""
    if not data.startswith((b"{", b"[")) or expected.has_markers:
        return None
    if len(data) <= QUICK_BYTES:
        return typed_columns(data, expected)
    if not (expected.takes_plain_numbers and _ARRAYS_START.match(data)):
        return None
    try:
        columns = _number_columns(data, expected)
    except (ValueError, TypeError, LookupError, RuntimeError):
        return None
    lengths = set(map(len, columns.values()))
    if len(lengths) != 1 or 0 in lengths:
        return None
    limits.check_shape(lengths.pop(), len(columns))
    return columns


def _number_columns(data: bytes, expected: Expected) -> ReadyRows:
    """simdjson flattens nested arrays, so their shape is checked on the brackets and commas."""
    document: Any = simdjson.Parser().parse(data)
    if not isinstance(document, simdjson.Object) or len(document) != 1:
        raise TypeError
    marks = data.translate(None, _NOT_MARKS)
    if "columns" in document:
        columns: Any = document["columns"]
        if not len(columns) == marks.count(b"[") == len(expected.types):
            raise ValueError
        return {name: _floats(columns[name]) for name in expected.types}
    names = expected.positional or tuple(expected.types)
    matrix = _floats(document["rows"]).reshape(-1, len(names))
    if marks != b"[" + b",".join([b"[" + b"," * (len(names) - 1) + b"]"] * len(matrix)) + b"]":
        raise ValueError
    return dict(zip(names, matrix.T, strict=True))


def _floats(array: Any) -> NDArray[np.float64]:
    if not isinstance(array, simdjson.Array):
        raise TypeError
    return np.frombuffer(array.as_buffer(of_type="d"))
