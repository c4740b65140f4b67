"""Passes over the columns of a row-major table, which NumPy makes slowly when they are few."""

from typing import NamedTuple

import numpy as np

from voisin.compiled.jit import inlined, kernel
from voisin.support.arrays import LARGEST, Floats, Ints

NUMBER, MISSING, CATEGORY = range(3)
_RUN = 256


class Axes(NamedTuple):
    """How each coordinate comes from a column: `(curve(value) − origin) / scale`."""

    columns: Ints
    kinds: Ints  # a NUMBER, whether a number is a MISSING, or a CATEGORY's code
    fills: Floats  # the value of a missing number
    origins: Floats
    scales: Floats
    knot_starts: Ints  # (axes + 1,): an axis without knots has no curve
    knots: Floats  # (knots, 3): a value, its image, and the slope from there on


@kernel
def column_ranges(values: Floats, low: Floats, high: Floats, missing: Floats) -> None:
    """Update each column's least and greatest value, and its number of NaN."""
    for i in range(len(values)):
        for j in range(values.shape[1]):
            value = values[i, j]
            low[j] = value if value < low[j] else low[j]
            high[j] = value if value > high[j] else high[j]
            missing[j] += value != value


@inlined
def _curve(knots: Floats, start: int, stop: int, value: float) -> float:
    """Piecewise linear. Below the first knot, it has the slope that it has above the last."""
    if value < knots[start, 0]:
        return knots[start, 1] + (value - knots[start, 0]) * knots[stop - 1, 2]
    size = stop - start
    while size > 1:
        half = size // 2
        start += half * (knots[start + half, 0] <= value)
        size -= half
    return knots[start, 1] + (value - knots[start, 0]) * knots[start, 2]


@inlined
def _coordinates(axes: Axes, a: int, values: Floats, start: int, out: Floats) -> int:
    """Fill `out` with one coordinate, before its origin and scale, of the rows from `start`.

    Returns how many there are. Short runs stay in cache, and each loop over one vectorises.
    """
    size, column, fill = min(len(out), len(values) - start), axes.columns[a], axes.fills[a]
    for i in range(size):
        out[i] = values[np.uint64(start + i), np.uint64(column)]
    is_indicator = axes.kinds[a] == MISSING
    for i in range(size):
        missing = out[i] != out[i]
        out[i] = (1.0 if missing else 0.0) if is_indicator else (fill if missing else out[i])
    if axes.knot_starts[a] < axes.knot_starts[a + 1]:
        for i in range(size):
            out[i] = _curve(axes.knots, axes.knot_starts[a], axes.knot_starts[a + 1], out[i])
    return size


@kernel
def embed(axes: Axes, values: Floats, points: Floats, slack: Floats) -> None:
    """Write the rows' coordinates in the last columns of `points`, and the rounding they carry."""
    first = points.shape[1] - len(axes.columns)
    run, norms = np.empty(_RUN), np.empty(_RUN)
    for start in range(0, len(values), _RUN):
        norms[:] = 0.0
        for a in range(len(axes.columns)):
            size = _coordinates(axes, a, values, start, run)
            origin, scale, counts = axes.origins[a], axes.scales[a], axes.kinds[a] == NUMBER
            for i in range(size):
                norms[i] += counts * min(abs(run[i] / scale), LARGEST) ** 2
                run[i] = min(max((run[i] - origin) / scale, -LARGEST), LARGEST)
            for i in range(size):
                points[np.uint64(start + i), np.uint64(first + a)] = run[i]
        for i in range(min(_RUN, len(values) - start)):
            slack[np.uint64(start + i)] = 2e-15 * np.sqrt(norms[i])


class Digits(NamedTuple):
    """How the axes' cells are packed, as the digits of a few whole numbers."""

    words: Ints  # the number that each axis goes into
    places: Floats  # what its cell is multiplied by there
    lows: Floats  # cells outside these limits are all empty, and count as the nearest limit
    highs: Floats


@kernel
def grid_cells(axes: Axes, values: Floats, widths: Floats, digits: Digits, keys: Floats) -> None:
    """Add each row's cells, `floor(coordinate / width)`, to `keys`, which has a row a word."""
    run = np.empty(_RUN)
    for start in range(0, len(values), _RUN):
        for a in range(len(widths)):
            word, width = keys[digits.words[a], start:], widths[a]
            place, low, high = digits.places[a], digits.lows[a], digits.highs[a]
            zero = low if low > -1e300 else 0.0
            for i in range(_coordinates(axes, a, values, start, run)):
                position = min(max(run[i] / width, low), high)
                edge = np.rint(position)
                on_edge = abs(position - edge) <= 1e-15 * abs(position)  # as 0.3 is, at width 0.1
                word[i] += ((edge if on_edge else np.floor(position)) - zero) * place
