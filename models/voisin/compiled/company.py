"""Finding the rows that have too few others within a distance."""

import numpy as np

from voisin.compiled.jit import kernel
from voisin.support.arrays import Floats, Ints


@kernel
def find_lonely(
    values: Floats,
    columns: Ints,
    axes: Floats,
    points: Floats,
    limit: float,
    wanted: int,
    out: Ints,
) -> int:
    """List the rows with fewer than `wanted` points within the squared distance `limit`.

    `axes` has four rows: each column's origin, its scale, and the least and the greatest value
    that it can count as. A missing value adds no distance. The points are in no order, so a usual
    row finds its company among the first few. Returns the number of rows listed.
    """
    size, place = 0, np.empty(len(columns))
    for i in range(len(values)):
        for a in range(len(columns)):
            value = values[i, columns[a]]
            value = (
                axes[2, a] if value < axes[2, a] else axes[3, a] if value > axes[3, a] else value
            )
            place[a] = (value - axes[0, a]) / axes[1, a]
        found = 0
        for p in range(len(points)):
            square = 0.0
            for a in range(len(columns)):
                gap = place[a] - points[p, a]
                square += gap * gap if gap == gap else 0.0
            found += square <= limit
            if found == wanted:
                break
        if found < wanted:
            out[size] = i
            size += 1
    return size
