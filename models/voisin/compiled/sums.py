"""Adding rows up by id, and turning such sums into averages and classes."""

import numpy as np

from voisin.compiled.jit import kernel
from voisin.support.arrays import Floats, Ints


@kernel
def add_rows(ids: Ints, values: Floats, sums: Floats) -> None:
    """Add each row of `values` to the row of `sums` that its id names."""
    for i in range(len(ids)):
        for c in range(values.shape[1]):
            sums[ids[i], c] += values[i, c]


@kernel
def add_targets(ids: Ints, y: Floats, weights: Floats, origin: float, sums: Floats) -> None:
    """Add each row's weight and weighted target to the row of `sums` that its id names.

    `weights` may be empty, for all ones. An `origin` of NaN says that `y` holds class positions.
    """
    for i in range(len(ids)):
        row, weight = np.uint64(ids[i]), weights[i] if len(weights) else 1.0
        sums[row, 0] += weight
        if origin == origin:
            sums[row, 1] += weight * (y[i] - origin)
        else:
            sums[row, 1 + int(y[i])] += weight


@kernel
def divide_sums(
    sums: Floats, origin: float, low: float, high: float, out: Floats, empty: Ints
) -> int:
    """Divide each row by its first column. List the rows of no weight, and return how many."""
    n_empty = 0
    for i in range(len(sums)):
        if sums[i, 0] <= 0:
            empty[n_empty] = i
            n_empty += 1
        for c in range(out.shape[1]):
            # Rounding must not push an average past the values averaged.
            out[i, c] = min(max(sums[i, c + 1] / sums[i, 0] + origin, low), high)
    return n_empty


@kernel
def last_largest(values: Floats, tie: float, out: Ints) -> None:
    """For each row, the last column that is within `tie` of its largest value."""
    for i in range(len(values)):
        largest, chosen = -np.inf, 0
        for c in range(values.shape[1]):
            # A later, larger value takes the place, so the largest so far decides as well.
            largest = max(largest, values[i, c])
            chosen = c if values[i, c] >= largest - tie else chosen
        out[i] = chosen
