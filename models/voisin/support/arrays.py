"""Array types, and the few numerical habits that every module shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Array = NDArray[Any]

# Squares of numbers up to this size can be summed without overflow.
LARGEST = 1e150


def exact_origin(low: Floats, high: Floats) -> Floats:
    """An offset to subtract from values in [low, high] that costs no digit.

    Floats within a factor of two subtract exactly. Those that spread wider have no large
    offset to lose, so their origin stays at 0.
    """
    return np.where((high <= 2 * low) | (low >= 2 * high), low, 0.0)


def power_of_two(size: float) -> float:
    """The power of two just above `size`: dividing by it changes no digit."""
    return float(np.ldexp(1.0, np.frexp(size)[1]))


def deviation(values: Floats) -> float:
    """The standard deviation, with no overflow or underflow in its squares."""
    unit = power_of_two(np.abs(values).max())
    return float(np.std(values / unit) * unit)


def one_hot(size: int, position: int) -> Floats:
    return np.eye(1, size, position)[0]


def read_only(array: Array) -> Array:
    """A view that cannot be written. numba would compile a kernel once more for each kind."""
    view = array.view()
    view.flags.writeable = False
    return view
