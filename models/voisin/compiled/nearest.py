"""Exact nearest neighbours, ties included, by walking the tree or by screening every block."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voisin.compiled.jit import inlined, kernel
from voisin.compiled.kdtree import Queries, Tree, block_distances, box_distances, tie_margin
from voisin.compiled.lanes import (
    LANES,
    Lanes,
    first_lane,
    least,
    load,
    maximum,
    minimum,
    shifted,
    splat,
    store,
    where,
)
from voisin.support.arrays import Floats, Ints

FINITE = float(np.finfo(np.float64).max)
OVERFLOW = -1


class Found(NamedTuple):
    """For each query, the points within a tie of its k-th nearest row, in no order."""

    points: Ints  # (queries, width)
    squares: Floats  # (queries, width): their squared distances
    sizes: Ints  # how many there are, or OVERFLOW when the ties do not fit in the width
    kth: Floats  # the squared distance of the k-th row; infinite if fewer are in sight


class Screen(NamedTuple):
    """The points in float32, whose products give a lower bound on each distance."""

    points: NDArray[np.float32]  # (blocks, features, 32), centred and multiplied by `factors`
    norms: NDArray[np.float32]  # (blocks, 32): squared norms, less their share of the rounding
    centre: Floats
    factors: Floats  # 1 / unit for a number, and 0 for a category
    unit: float
    rounding: float  # bounds the error of a float32 distance, as a share of ‖x‖² + ‖q‖²
    blocks: Ints  # the order of the scan, shuffled so that the bound tightens early


@inlined
def _inserted(lanes: Lanes, square: float) -> Lanes:
    """Sorted distances with one more, less the largest."""
    return minimum(maximum(shifted(0.0, lanes), square), lanes)


@inlined
def _insert(best: Floats, slot: int, square: float, seen: int) -> None:
    """Insert into the sorted distances `best[slot]`, of which `seen` are finite so far."""
    at = min(seen // LANES, best.shape[1] - 1)
    while at > 0 and best[slot, at - 1, LANES - 1] > square:
        store(best, (slot, at), shifted(load(best, (slot, at - 1)), load(best, (slot, at))))
        at -= 1
    store(best, (slot, at), _inserted(load(best, (slot, at)), square))


@inlined
def _prune(found: Found, q: int, bound: float) -> None:
    size = 0
    for i in range(found.sizes[q]):
        square = found.squares[q, i]
        found.points[q, size], found.squares[q, size] = found.points[q, i], square
        size += square <= bound
    found.sizes[q] = min(size, found.sizes[q])


class _Search(NamedTuple):
    """The working memory of searches in progress, one slot for each."""

    k: int
    counts: Ints  # the number of rows at each point
    best: Floats  # (slots, k / 32, 32): the least squared distances so far, sorted
    seen: Ints
    bounds: Floats  # no farther point can be a neighbour
    block: Floats  # (1, 32)


@kernel
def _search(k: int, counts: Ints, slots: int) -> _Search:
    best = np.empty((slots, (k + LANES - 1) // LANES, LANES))
    return _Search(
        k, counts, best, np.empty(slots, np.int64), np.empty(slots), np.empty((1, LANES))
    )


@inlined
def _start(search: _Search, slot: int, found: Found, q: int) -> None:
    for at in range(search.best.shape[1]):
        store(search.best, (slot, at), splat(np.inf))
    search.seen[slot], search.bounds[slot] = 0, FINITE
    found.sizes[q], found.kth[q] = 0, np.inf


@inlined
def _kth(search: _Search, slot: int) -> float:
    return search.best[slot, (search.k - 1) // LANES, (search.k - 1) % LANES]


@inlined
def _rank(search: _Search, slot: int, block: int, mask: int) -> None:
    """Enter the masked distances of the block among the best, once for each of a point's rows."""
    k, seen = search.k, search.seen[slot]
    while mask:
        lane = first_lane(mask)
        mask &= mask - 1
        square, copies = search.block[0, lane], 1
        if len(search.counts):  # testing a lone row would cost more than inserting it
            copies = min(search.counts[block * LANES + lane], k) * (square < _kth(search, slot))
        for _ in range(copies):
            _insert(search.best, slot, square, seen)
            seen += 1
    search.seen[slot] = seen


@inlined
def _rank_in_registers(search: _Search, slot: int, block: int, mask: int) -> None:
    """The same for few neighbours, where no step need wait for memory."""
    best = load(search.best, (slot, 0))
    while mask:
        lane = first_lane(mask)
        mask &= mask - 1
        square = search.block[0, lane]
        best = _inserted(best, square)
        if len(search.counts):
            room = search.k - first_lane((splat(square) < best) | 1 << LANES)
            for _ in range(min(search.counts[block * LANES + lane] - 1, room)):
                best = _inserted(best, square)
    store(search.best, (slot, 0), best)


@inlined
def _visit(
    tree: Tree, block: int, queries: Queries, q: int, search: _Search, slot: int, found: Found
) -> None:
    """Measure a block exactly, tighten the query's bound, and keep the points within it."""
    squares = block_distances(tree, block, queries, q)
    mask = squares <= search.bounds[slot]
    if not mask:
        return
    store(search.block, (0,), squares)
    if search.k <= LANES:
        _rank_in_registers(search, slot, block, mask)
    else:
        _rank(search, slot, block, mask)
    found.kth[q] = _kth(search, slot)
    distance = np.sqrt(found.kth[q])
    bound = min((distance + tie_margin(distance, queries.slack[q])) ** 2, FINITE)
    search.bounds[slot] = bound
    _keep(found, q, block, search.block, squares <= bound, bound)


@inlined
def _keep(found: Found, q: int, block: int, squares: Floats, mask: int, bound: float) -> None:
    room = found.points.shape[1] - LANES
    if found.sizes[q] > room:
        _prune(found, q, bound)
        if found.sizes[q] > room * 3 // 4:
            found.sizes[q] = OVERFLOW
    size = found.sizes[q]
    while mask and size != OVERFLOW:
        lane = first_lane(mask)
        mask &= mask - 1
        found.points[q, size], found.squares[q, size] = block * LANES + lane, squares[0, lane]
        size += 1
    found.sizes[q] = size


@kernel
def walk(tree: Tree, counts: Ints, queries: Queries, k: int, found: Found) -> int:
    """Search depth first, nearest box first. Returns the number of blocks that it measured."""
    search = _search(k, counts, 1)
    top = len(tree.levels) - 1
    waiting = np.empty((top + 1, LANES))  # distances to the children still to visit, by level
    visits = 0
    for q in range(len(queries.points)):
        _start(search, 0, found, q)
        level, node = top, 0
        store(waiting, (top,), box_distances(tree, tree.levels[top], queries, q))
        while level <= top:
            squares = load(waiting, (level,))
            square = least(squares)
            if square > search.bounds[0]:
                level, node = level + 1, node // LANES
                continue
            lane = first_lane(squares <= square)
            store(waiting, (level,), where(~(1 << lane), squares, np.inf))
            if level == 0:
                _visit(tree, node * LANES + lane, queries, q, search, 0, found)
                visits += 1
            else:
                level, node = level - 1, node * LANES + lane
                store(waiting, (level,), box_distances(tree, tree.levels[level] + node, queries, q))
        _prune(found, q, search.bounds[0])
    return visits


@inlined
def _limit(screen: Screen, bound: float, norm: float) -> float:
    """The largest screened value of a point within `bound`; 1e-30 covers float32's underflow."""
    return bound / screen.unit**2 * (1 + screen.rounding) - norm * (1 - screen.rounding) + 1e-30


@kernel
def scan(tree: Tree, screen: Screen, counts: Ints, queries: Queries, k: int, found: Found) -> None:
    """Screen every block against four queries at a time, and measure those that may matter."""
    n_queries, n_features = queries.points.shape
    slots = (n_queries + 3) // 4 * 4
    search = _search(k, counts, slots)
    doubled = np.zeros((slots, n_features), np.float32)
    norms = np.zeros(slots)
    limits = np.full(slots, -np.inf, np.float32)
    for q in range(n_queries):
        _start(search, q, found, q)
        limits[q] = np.inf
        for j in range(n_features):
            # Pulling a far query in only shortens its distances, so the bound still holds.
            value = (queries.points[q, j] - screen.centre[j]) * screen.factors[j]
            value = min(max(value, -1e15), 1e15)
            doubled[q, j] = -2 * value
            norms[q] += value * value
    for block in screen.blocks:
        for q in range(0, slots, 4):
            a = b = c = d = load(screen.norms, (block,))
            for j in range(n_features):
                column = load(screen.points, (block, j))
                a += column * doubled[q, j]
                b += column * doubled[q + 1, j]
                c += column * doubled[q + 2, j]
                d += column * doubled[q + 3, j]
            passed = a <= limits[q], b <= limits[q + 1], c <= limits[q + 2], d <= limits[q + 3]
            if not (passed[0] | passed[1] | passed[2] | passed[3]):
                continue
            for hit in range(q, q + 4):
                if passed[hit - q]:
                    _visit(tree, block, queries, hit, search, hit, found)
                    limits[hit] = _limit(screen, search.bounds[hit], norms[hit])
    for q in range(n_queries):
        _prune(found, q, search.bounds[q])
