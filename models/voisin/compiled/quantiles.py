"""Quantiles of the held-out scores that share a row's leaves in a forest."""

from typing import NamedTuple

import numpy as np

from voisin.compiled.jit import inlined, kernel
from voisin.support.arrays import Array, Floats, Ints

_BLOCK = 64  # ranks whose weights are summed, so that a search can step over them
_ROUNDING = 1e-10


class Forest(NamedTuple):
    """Trees as in `compiled.trees`. Their last input is the prediction."""

    columns: Ints  # the table's column for each other input
    starts: Ints  # (columns + 1,): its part of `lookups`, which is empty for a number
    lookups: Floats  # a category's value for each level, and last for any other
    links: Array
    thresholds: Floats
    roots: Ints
    spans: Array  # (nodes, 2): a leaf's part of `members`
    members: Array  # ranks among the scores


class Scores(NamedTuple):
    values: Floats  # in rising order, with one more at each end
    weights: Floats  # (ranks,)
    portions: Floats  # (nodes,): what a leaf multiplies its members' weights by
    shares: Floats  # (ranks,): the part of a row's distribution that is the same for all, summed
    places: Floats  # where each held-out row fell in its own distribution, in rising order
    place_shares: Floats  # the share of the weight at or below each place


@inlined
def _calibrated(scores: Scores, level: float) -> float:
    """The place that a new row passes no more often than its tail allows; ±2 if there is none."""
    n = len(scores.places)
    tail = min(level, 1 - level) * (n + 1) / n + _ROUNDING
    limit = tail if level < 0.5 else 1 + 1 / n - tail
    low, high = 0, n
    while low < high:
        middle = (low + high) // 2
        if scores.place_shares[middle] <= limit:
            low = middle + 1
        else:
            high = middle
    if level < 0.5:
        return scores.places[low - 1] if low > 0 else -2.0
    return scores.places[low] if low < n else 2.0


@inlined
def _leaf(forest: Forest, node: int, row: Floats) -> int:
    while forest.links[node, 0] >= 0:
        node = forest.links[node, 1 + (row[forest.links[node, 0]] > forest.thresholds[node])]
    return node


@inlined
def _spread(forest: Forest, scores: Scores, leaf: int, weights: Floats, blocks: Floats) -> None:
    portion = scores.portions[leaf]
    for m in range(forest.spans[leaf, 0], forest.spans[leaf, 1]):
        rank = np.uint64(forest.members[np.uint64(m)])
        weight = scores.weights[rank] * portion
        weights[rank] += weight
        blocks[rank // np.uint64(_BLOCK)] += weight


@inlined
def _clear(forest: Forest, leaf: int, weights: Floats) -> None:
    for m in range(forest.spans[leaf, 0], forest.spans[leaf, 1]):
        weights[np.uint64(forest.members[np.uint64(m)])] = 0.0


@inlined
def _rank(place: float, shares: Floats, weights: Floats, blocks: Floats) -> int:
    """The first rank at which the distribution reaches this place."""
    rank, below, last = 0, _ROUNDING, len(shares) - 1
    while rank + _BLOCK <= last:
        if below + blocks[rank // _BLOCK] + shares[rank + _BLOCK - 1] >= place:
            break
        below += blocks[rank // _BLOCK]
        rank += _BLOCK
    while rank < last and below + weights[rank] + shares[rank] < place:
        below += weights[rank]
        rank += 1
    return rank


@kernel
def fill_quantiles(
    forest: Forest,
    scores: Scores,
    limits: tuple[float, float],
    values: Floats,
    predictions: Floats,
    scales: Floats,
    levels: Floats,
    out: Floats,
) -> None:
    """Write `prediction + scale × score` for each row and level, within the limits."""
    floor, ceiling = limits
    n, n_trees = len(scores.shares), len(forest.roots)
    weights, blocks = np.zeros(n), np.zeros(n // _BLOCK + 1)
    row, leaves = np.empty(len(forest.columns) + 1), np.empty(n_trees, np.int64)
    places = np.empty(len(levels))
    for at in range(len(levels)):
        places[at] = _calibrated(scores, levels[at])
    for i in range(len(values)):
        for a in range(len(forest.columns)):
            value, start, stop = (
                values[i, forest.columns[a]],
                forest.starts[a],
                forest.starts[a + 1],
            )
            if start < stop:
                value = forest.lookups[
                    start + int(value) if 0 <= value < stop - start else stop - 1
                ]
            row[a] = value
        row[-1] = prediction = predictions[i, 0]
        for tree in range(n_trees):
            leaves[tree] = _leaf(forest, forest.roots[tree], row)
            _spread(forest, scores, leaves[tree], weights, blocks)
        for at in range(len(levels)):
            if abs(places[at]) > 1.5:
                score = scores.values[0 if places[at] < 0 else n + 1]
            else:
                score = scores.values[1 + _rank(places[at], scores.shares, weights, blocks)]
            out[i, at] = min(max(prediction + scales[i] * score, floor), ceiling)
        blocks[:] = 0.0
        for tree in range(n_trees if i + 1 < len(values) else 0):
            _clear(forest, leaves[tree], weights)
