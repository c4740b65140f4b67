"""From neighbours to k-NN averages.

`values` holds each point's sums over its rows: their weights first, then the weighted targets.
"""

import numpy as np

from voisin.compiled.jit import inlined, kernel
from voisin.compiled.kdtree import tie_margin
from voisin.compiled.nearest import Found
from voisin.support.arrays import Floats, Ints


@inlined
def _count(counts: Ints, point: int) -> int:
    return counts[point] if len(counts) else 1


@kernel
def share_places(found: Found, counts: Ints, slack: Floats, k: int, shares: Floats) -> None:
    """The share of a place that each row gets: all of one, or its part of those left to ties."""
    for q in range(len(found.sizes)):
        distance = np.sqrt(found.kth[q])
        inner = max(distance - tie_margin(distance, slack[q]), 0.0) ** 2
        inside = tied = 0
        for i in range(found.sizes[q]):
            count = _count(counts, found.points[q, i])
            is_inside = found.squares[q, i] < inner
            inside += count * is_inside
            tied += count * (1 - is_inside)
        share = (k - inside) / tied
        for i in range(found.sizes[q]):
            shares[q, i] = 1.0 if found.squares[q, i] < inner else share


@kernel
def sum_shares(values: Floats, found: Found, shares: Floats, out: Floats) -> None:
    """Add each query's neighbours, by their shares, to its row of `out`."""
    for q in range(len(found.sizes)):
        for i in range(found.sizes[q]):
            for c in range(values.shape[1]):
                out[q, c] += shares[q, i] * values[found.points[q, i], c]


@kernel
def sum_votes(
    starts: Ints, classes: Ints, votes: Floats, found: Found, shares: Floats, out: Floats
) -> None:
    """`sum_shares` for a sparse matrix of the weight that each point has in each class."""
    for q in range(len(found.sizes)):
        for i in range(found.sizes[q]):
            point = found.points[q, i]
            for at in range(starts[point], starts[point + 1]):
                out[q, 0] += shares[q, i] * votes[at]
                out[q, 1 + classes[at]] += shares[q, i] * votes[at]


@kernel
def add_losses(
    found: Found,
    ranks: Ints,
    counts: Ints,
    values: Floats,
    slack: Floats,
    twins: Floats,
    truth: Floats,
    losses: Floats,
) -> None:
    """Add the queries' weighted squared errors for every k to `losses[k - 1]`, by running sums.

    `ranks` sorts each query's neighbours. `twins` has the count and the sums of the query's
    own duplicates, which come first. `truth` has its weight, then its targets.
    """
    width, n_values = found.points.shape[1], values.shape[1]
    distances = np.zeros(width + 1)
    rows = np.zeros(width + 2)
    sums = np.zeros((width + 2, n_values))
    for q in range(len(found.sizes)):
        size = found.sizes[q] + 1
        rows[1] = twins[q, 0]
        for c in range(n_values):
            sums[1, c] = twins[q, c + 1]
        for i in range(1, size):
            point = found.points[q, ranks[q, i - 1]]
            distances[i] = np.sqrt(found.squares[q, ranks[q, i - 1]])
            rows[i + 1] = rows[i] + _count(counts, point)
            for c in range(n_values):
                sums[i + 1, c] = sums[i, c] + values[point, c]
        if size == 0 or rows[size] == 0:
            continue
        first = kth = last = 0  # the ties with the k-th row are at first, ..., last - 1
        for place in range(len(losses)):
            k = min(place + 1, rows[size])
            while rows[kth + 1] < k:
                kth += 1
            margin = tie_margin(distances[kth], slack[q])
            while distances[first] < distances[kth] - margin:
                first += 1
            while last < size and distances[last] <= distances[kth] + margin:
                last += 1
            share = (k - rows[first]) / (rows[last] - rows[first])
            inverse = 1 / (sums[first, 0] * (1 - share) + sums[last, 0] * share)
            for c in range(1, n_values):
                mean = (sums[first, c] * (1 - share) + sums[last, c] * share) * inverse
                error = mean - truth[q, c]
                losses[place] += truth[q, 0] * error * error
