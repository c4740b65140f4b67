"""The usual bodies sent to predict, whose values have training's types already.

They skip the data frame, which costs more than predicting a few rows, and a large array of
numbers is parsed with no Python object for each cell. Any other body is left to `read_table`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import limits
from .json_arrays import read_floats
from .json_rows import typed_columns
from .table import Expected

# Up to this size, reading JSON costs less than handing it to a thread.
QUICK_BYTES = 4096

ReadyRows = Mapping[str, list[Any] | NDArray[np.float64]]


def read_ready(data: bytes, expected: Expected) -> ReadyRows | None:
    """The same columns as `read_table` would give with no options; or None."""
    if not data.startswith((b"{", b"[")) or expected.has_markers:
        return None
    if len(data) <= QUICK_BYTES:
        return typed_columns(data, expected)
    columns = read_floats(data, expected) if expected.takes_plain_numbers else None
    if columns:
        limits.check_shape(len(next(iter(columns.values()))), len(columns))
    return columns
