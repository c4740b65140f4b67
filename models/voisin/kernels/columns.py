"""Passes over the columns of a row-major table, which NumPy makes slowly when they are few."""

from typing import NamedTuple

import numpy as np

from voisin.arrays import LARGEST, Floats, Ints
from voisin.kernels.jit import inlined, kernel

NUMBER, HOLE, CATEGORY = range(3)


class Axes(NamedTuple):
    """How each coordinate comes from a column: `(curve(value) − origin) / scale`."""

    columns: Ints
    kinds: Ints  # a NUMBER, whether a number is a HOLE, or a CATEGORY's code
    fills: Floats  # the value of a missing number
    origins: Floats
    scales: Floats
    knot_starts: Ints  # (axes + 1,): an axis without knots has no curve
    knots: Floats  # (knots, 3): a value, its image, and the slope from there on


@kernel
def column_ranges(values: Floats, out: Floats) -> None:
    """Write each column's least and greatest value, and its number of NaN, in three rows."""
    for start in range(0, len(values), 512):
        for j in range(values.shape[1]):
            low, high, holes = out[0, j], out[1, j], 0
            for i in range(start, min(start + 512, len(values))):
                value = values[np.uint64(i), j]
                low = value if value < low else low
                high = value if value > high else high
                holes += value != value
            out[0, j], out[1, j] = low, high
            out[2, j] += holes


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
def coordinate(axes: Axes, a: int, values: Floats, i: int) -> float:
    """The coordinate of a row before its origin and scale."""
    value: float = values[i, axes.columns[a]]
    if axes.kinds[a] == HOLE:
        return 1.0 if value != value else 0.0
    if value != value:
        value = axes.fills[a]
    if axes.knot_starts[a] < axes.knot_starts[a + 1]:
        value = _curve(axes.knots, axes.knot_starts[a], axes.knot_starts[a + 1], value)
    return value


@kernel
def embed(axes: Axes, values: Floats, points: Floats, slack: Floats) -> None:
    """Write the rows' coordinates in the last columns of `points`, and the rounding they carry."""
    first = points.shape[1] - len(axes.columns)
    for i in range(len(values)):
        norm = 0.0
        for a in range(len(axes.columns)):
            value = coordinate(axes, a, values, i)
            scaled = (value - axes.origins[a]) / axes.scales[a]
            points[i, first + a] = min(max(scaled, -LARGEST), LARGEST)
            if axes.kinds[a] == NUMBER:
                norm += min(abs(value / axes.scales[a]), LARGEST) ** 2
        slack[i] = 2e-15 * np.sqrt(norm)


@kernel
def grid_cells(axes: Axes, values: Floats, widths: Floats, cells: Floats) -> None:
    """The cell of each row on each axis: `floor(coordinate / width)`, exact at decimal edges."""
    for a in range(len(axes.columns)):
        for i in range(len(values)):
            cells[i, a] = coordinate(axes, a, values, i)
    for i in range(len(values)):
        for a in range(len(widths)):
            position = min(max(cells[i, a] / widths[a], -1e300), 1e300)
            edge = np.rint(position)
            on_edge = abs(position - edge) <= 1e-15 * abs(position)
            cells[i, a] = edge if on_edge else np.floor(position)
