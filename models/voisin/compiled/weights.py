"""The weights behind one prediction: a kernel's on its points, and several members' together."""

import heapq
from typing import NamedTuple

import numpy as np

from voisin.compiled.jit import inlined, kernel
from voisin.compiled.kdtree import Queries, Tree, block_distances, box_distances
from voisin.compiled.lanes import (
    LANES,
    Lanes,
    first_lane,
    least,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
    where,
)
from voisin.compiled.profiles import Window, placed, weigh
from voisin.compiled.smoothing import Summands
from voisin.support.arrays import LARGEST, Floats, Ints


class Tilts(NamedTuple):
    """A line multiplies the kernel by `1 + gradient · (slopes − centre)`, and a mean by 1."""

    masses: Floats  # (queries,): the sum of the kernel's weights, which divides them
    centres: Floats  # (queries, slopes): the weighted mean, from the query's anchor
    gradients: Floats  # (queries, slopes)


class Listed(NamedTuple):
    points: Ints
    weights: Floats  # that of a row whose own weight is 1
    squares: Floats


@inlined
def _tilt(summands: Summands, block: int, tilts: Tilts, q: int) -> Lanes:
    tilt = splat(1.0)
    for a in range(summands.slopes.shape[1]):
        centred = load(summands.slopes, (block, a)) - summands.anchors[q, a] - tilts.centres[q, a]
        tilt += centred * tilts.gradients[q, a]
    return maximum(minimum(tilt, LARGEST), -LARGEST)


@kernel
def list_weights(
    tree: Tree,
    summands: Summands,
    heaviest: Floats,
    queries: Queries,
    window: Window,
    tilts: Tilts,
    q: int,
    top: int,
    out: Listed,
) -> tuple[int, float]:
    """List the points that may hold one of the `top` heaviest rows, or with 0 all in reach.

    `heaviest` has the weight of each point's heaviest row, in blocks. Returns the number of
    points listed, and the weight of the rest.
    """
    place, limit, share = placed(window, q, 0), window.limits[q, 0], 1 / tilts.masses[q]
    size, others, scratch = 0, splat(0.0), np.empty((2, LANES))
    peaks = [0.0] * max(top, 1)  # a heap of the blocks' heaviest rows: `top` reach its least
    for node in range(tree.levels[1]):
        blocks = box_distances(tree, node, queries, q) <= limit
        while blocks:
            block = node * LANES + first_lane(blocks)
            blocks &= blocks - 1
            squares = block_distances(tree, block, queries, q)
            heights = weigh(window.profile, place, squares)
            weights = heights * share * _tilt(summands, block, tilts, q)
            sizes = maximum(weights, 0.0 - weights) * load(heaviest, (block,))
            listed = (splat(0.0) < heights) & (peaks[0] * (1 - 1e-12) <= sizes)
            others += where(~listed, weights, 0.0) * load(summands.values, (block, 0))
            if listed and top:
                heapq.heappushpop(peaks, -least(0.0 - sizes))
            store(scratch, (0,), weights)
            store(scratch, (1,), squares)
            while listed:
                lane = first_lane(listed)
                listed &= listed - 1
                out.points[size] = block * LANES + lane
                out.weights[size], out.squares[size] = scratch[0, lane], scratch[1, lane]
                size += 1
    return size, total(others)


@kernel
def merge_rows(rows: Ints, weights: Floats, distances: Floats, places: Ints) -> int:
    """Add up the copies of each row at the front of the arrays, and return how many rows differ.

    A row keeps the distance of its heaviest copy. `places` is scratch, with room for every
    training row, and may hold anything.
    """
    size, largest = 0, np.empty(len(rows))
    for i in range(len(rows)):
        row, weight = rows[i], weights[i]
        at = places[row]
        if not (0 <= at < size and rows[at] == row):
            at = places[row] = size
            rows[at], weights[at], largest[at] = row, 0.0, -1.0
            size += 1
        weights[at] += weight
        if abs(weight) > largest[at]:
            largest[at], distances[at] = abs(weight), distances[i]
    return size
