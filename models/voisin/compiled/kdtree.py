"""A k-d tree whose nodes have 32 children, so that one vector operation measures them all.

The points lie in k-d order, in blocks of 32, feature by feature. 32 blocks make a node, 32
nodes make a node of the next level, and so on up to the root. A node holds its children's boxes.

A squared distance is `sum_j min(gap_j², cap_j)`. A number has no cap. A category is stored as
its code times its scale and capped at that scale squared, which equals one-hot encoding at any
number of levels.
"""

from typing import NamedTuple

import numpy as np

from voisin.compiled.jit import inlined, kernel
from voisin.compiled.lanes import (
    LANES,
    Lanes,
    first_lane,
    least,
    load,
    maximum,
    minimum,
    splat,
    where,
)
from voisin.support.arrays import Floats, Ints

NO_TAGS = np.zeros((0, 2))


class Tree(NamedTuple):
    points: Floats  # (blocks, features, 32); the padding of the last block is at infinity
    caps: Floats  # (features,)
    n_numbers: int  # these come first; there is always one, so that the padding is out of reach
    boxes: Floats  # (nodes, 2 * features, 32): lows, then highs
    levels: Ints  # the first node of each level, from the bottom up; the last one is the root
    tags: Floats  # (blocks, 2, 32): each point's group and time, or no blocks at all


class Queries(NamedTuple):
    points: Floats  # (queries, features)
    slack: Floats  # the rounding that each query's distances carry
    tags: Floats  # (queries, 2): points of this group, or from this time on, are out of sight


@inlined
def block_distances(tree: Tree, block: int, queries: Queries, q: int) -> Lanes:
    """Squared distances from a query to a block, infinite for the points that it may not see."""
    squares = splat(0.0)
    for j in range(tree.n_numbers):
        gap = load(tree.points, (block, j)) - queries.points[q, j]
        squares += gap * gap
    for j in range(tree.n_numbers, len(tree.caps)):
        gap = load(tree.points, (block, j)) - queries.points[q, j]
        squares += minimum(gap * gap, tree.caps[j])
    if len(tree.tags):
        other = load(tree.tags, (block, 0)) != queries.tags[q, 0]
        earlier = load(tree.tags, (block, 1)) < queries.tags[q, 1]
        squares = where(other & earlier, squares, np.inf)
    return squares


@inlined
def box_distances(tree: Tree, node: int, queries: Queries, q: int) -> Lanes:
    """The least squared distance from a query to each child of a node."""
    n_features = len(tree.caps)
    squares = splat(0.0)
    for j in range(n_features):
        below = load(tree.boxes, (node, j)) - queries.points[q, j]
        above = queries.points[q, j] - load(tree.boxes, (node, n_features + j))
        gap = maximum(maximum(below, above), 0.0)
        squares += minimum(gap * gap, tree.caps[j])
    return squares


@inlined
def tie_margin(distance: float, slack: float) -> float:
    """How far from `distance` another distance still counts as equal."""
    return 1e-12 * distance + slack


@kernel
def arrange(points: Floats, caps: Floats, order: Ints, once: bool) -> int:
    """Put `order` in k-d order; or, with `once`, only cut it in two and return where."""
    keys = np.empty(len(order))
    spreads = np.empty(len(caps))
    pending = [(0, len(order))]
    while pending:
        start, stop = pending.pop()
        size = stop - start
        if size <= LANES:
            continue
        unit = LANES
        while unit * LANES < size:
            unit *= LANES
        # Cutting between whole children keeps every node a box of the k-d subdivision.
        middle = start + (size + unit - 1) // unit // 2 * unit
        axis = np.uint64(_widest(points, caps, order, start, stop, spreads))
        for i in range(np.uint64(start), np.uint64(stop)):
            keys[i] = points[np.uint64(order[i]), axis]
        _select(keys, order, start, stop, middle)
        if once:
            return middle
        pending.append((middle, stop))
        pending.append((start, middle))
    return 0


@inlined
def _widest(points: Floats, caps: Floats, order: Ints, start: int, stop: int, out: Floats) -> int:
    """The feature that adds most to the distances between a few pairs of the points."""
    for j in range(len(caps)):
        out[j] = 0.0
    half = (stop - start) // 2
    for i in range(start, start + half, max(1, half // 32)):
        for j in range(len(caps)):
            gap = points[order[i], j] - points[order[i + half], j]
            out[j] += min(gap * gap, caps[j])
    axis = 0
    for j in range(len(caps)):
        if out[j] > out[axis]:
            axis = j
    return axis


@inlined
def _select(keys: Floats, order: Ints, start: int, stop: int, middle: int) -> None:
    """Reorder a run so that no key before `middle` exceeds one from `middle` on."""
    seed = stop
    while start < middle < stop:
        # A pseudo-random pivot: sorted or periodic rows must not make this quadratic.
        seed = (seed * 48271 + 1) % 2147483647
        third = (stop - start) // 3
        at = start + seed % (stop - start - 2 * third)
        a, b, c = keys[at], keys[at + third], keys[at + 2 * third]
        pivot = max(min(a, b), min(max(a, b), c))
        split = _partition(keys, order, start, stop, pivot)
        if split == start:  # the pivot is the least key: step over all its copies
            start = _partition(keys, order, start, stop, np.nextafter(pivot, np.inf))
        elif split <= middle:
            start = split
        else:
            stop = split


@inlined
def _partition(keys: Floats, order: Ints, start: int, stop: int, pivot: float) -> int:
    # Unsigned indices spare the test for a negative one, and no branch depends on the data.
    split = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(stop)):
        key, row = keys[i], order[i]
        keys[i], order[i] = keys[split], order[split]
        keys[split], order[split] = key, row
        split += np.uint64(key < pivot)
    return np.int64(split)  # type: ignore[return-value]


@kernel
def fill_blocks(rows: Floats, order: Ints, blocks: Floats) -> None:
    """Copy `rows[order]` into blocks of 32, column by column."""
    for start in range(0, len(order), LANES):
        for j in range(rows.shape[1]):
            for lane in range(min(LANES, len(order) - start)):
                row = np.uint64(order[np.uint64(start + lane)])
                blocks[np.uint64(start // LANES), j, lane] = rows[row, j]


@kernel
def fill_boxes(children: Floats, n_features: int, boxes: Floats) -> None:
    """Bound each child, a block of points or a node of boxes, ignoring its padding."""
    for child in range(len(children)):
        for j in range(n_features):
            lows = load(children, (child, j))
            highs = load(children, (child, children.shape[1] - n_features + j))
            boxes[child // LANES, j, child % LANES] = least(lows)
            highest = -least(where(highs < np.inf, 0.0 - highs, np.inf))
            boxes[child // LANES, n_features + j, child % LANES] = highest


@kernel
def home_blocks(tree: Tree, queries: Queries, out: Ints) -> None:
    """A block near each query. Queries sorted by it find the tree's memory still in cache."""
    for q in range(len(out)):
        child = 0
        for level in range(len(tree.levels) - 1, -1, -1):
            squares = box_distances(tree, tree.levels[level] + child, queries, q)
            child = child * LANES + first_lane(squares <= least(squares))
        out[q] = child
