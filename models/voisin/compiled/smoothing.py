"""Kernel-weighted sums over the points within reach, a tile of 512 at a time."""

from typing import NamedTuple

import numpy as np

from voisin.compiled.jit import inlined, kernel
from voisin.compiled.kdtree import Queries, Tree, block_distances, box_distances
from voisin.compiled.lanes import LANES, Lanes, first_lane, load, splat, store, total
from voisin.compiled.profiles import GAUSSIAN, LAPLACE, Place, Window, placed, weigh
from voisin.support.arrays import Floats

Pair = tuple[Lanes, Lanes]


class Summands(NamedTuple):
    values: Floats  # (blocks, values, 32): each point's weight, then its weighted targets
    slopes: Floats  # (blocks, slopes, 32): its coordinates for a local line; none at degree 0
    anchors: Floats  # (queries, slopes): where each query centres them, so that no sum cancels


TILE = 16  # blocks in hand at a time: half a node, which stays in the fastest cache
# Rows of the scratch array, each with a vector for each block of the tile. From RIGHT on come
# the values, then the centred slopes.
SQUARES, WEIGHTS, LEFT, RIGHT = 0, 1, 2, 6


@inlined
def _dot(scratch: Floats, row: int, blocks: Floats, first: int, column: int, mask: int) -> float:
    result = splat(0.0)
    while mask:
        lane = first_lane(mask)
        mask &= mask - 1
        result += load(scratch, (row, lane)) * load(blocks, (first + lane, column))
    return total(result)


@inlined
def _in_reach(scratch: Floats, mask: int, limit: float) -> int:
    """Those blocks of the mask that have a row within the limit."""
    reached = 0
    while mask:
        lane = first_lane(mask)
        mask &= mask - 1
        reached |= ((load(scratch, (SQUARES, lane)) <= limit) != 0) << lane
    return reached


@inlined
def _keep_weights(
    weights: Lanes, values: Floats, first: int, lane: int, scratch: Floats, sums: Pair
) -> Pair:
    """Store the weights, and sum the two values that every model has while they are at hand."""
    store(scratch, (WEIGHTS, lane), weights)
    masses, targets = load(values, (first + lane, 0)), load(values, (first + lane, 1))
    return sums[0] + weights * masses, sums[1] + weights * targets


@inlined
def _weigh_blocks(
    profile: int, place: Place, values: Floats, first: int, mask: int, scratch: Floats
) -> Pair:
    sums = splat(0.0), splat(0.0)
    while mask:
        lane = first_lane(mask)
        mask &= mask - 1
        weights = weigh(profile, place, load(scratch, (SQUARES, lane)))
        sums = _keep_weights(weights, values, first, lane, scratch, sums)
    return sums


@inlined
def _measure_and_weigh(
    tree: Tree, first: int, queries: Queries, q: int, place: Place, values: Floats, scratch: Floats
) -> Pair:
    """A Gaussian on a whole tile. The next block is measured while this one waits for its exp."""
    sums, ahead = (splat(0.0), splat(0.0)), block_distances(tree, first, queries, q)
    for lane in range(TILE):
        squares = ahead
        if lane + 1 < TILE:
            ahead = block_distances(tree, first + lane + 1, queries, q)
        store(scratch, (SQUARES, lane), squares)
        sums = _keep_weights(weigh(GAUSSIAN, place, squares), values, first, lane, scratch, sums)
    return sums


@inlined
def _add_moments(
    summands: Summands, first: int, q: int, b: int, mask: int, scratch: Floats, out: Floats
) -> None:
    """Add, for each centred slope u, the sums of u × value and of u × weight × earlier slopes.

    Four slopes go together, so that each vector that is loaded serves four sums.
    """
    n_values, n_slopes = summands.values.shape[1], summands.slopes.shape[1]
    for a in range(0, n_slopes, 4):
        n_left, size, remaining = min(4, n_slopes - a), 0, mask
        while remaining:
            lane = first_lane(remaining)
            remaining &= remaining - 1
            for v in range(n_values if a == 0 else 0):
                store(scratch, (RIGHT + v, size), load(summands.values, (first + lane, v)))
            weights, masses = load(scratch, (WEIGHTS, lane)), load(scratch, (RIGHT, size))
            for i in range(n_left):
                centred = load(summands.slopes, (first + lane, a + i)) - summands.anchors[q, a + i]
                store(scratch, (LEFT + i, size), centred * weights)
                store(scratch, (RIGHT + n_values + a + i, size), centred * masses)
            size += 1
        for c in range(n_values + a + n_left):
            one = two = three = four = splat(0.0)
            for at in range(size):
                right = load(scratch, (RIGHT + c, at))
                one += right * load(scratch, (LEFT, at))
                two += right * load(scratch, (LEFT + 1, at))
                three += right * load(scratch, (LEFT + 2, at))
                four += right * load(scratch, (LEFT + 3, at))
            totals = total(one), total(two), total(three), total(four)
            for i in range(n_left):
                out[q, b, a + i + 1, c] += totals[i]


@inlined
def _add_blocks(
    tree: Tree,
    first: int,
    mask: int,
    summands: Summands,
    queries: Queries,
    q: int,
    window: Window,
    scratch: Floats,
    out: Floats,
) -> None:
    """Add to a query's sums the blocks that the mask picks, counting from `first`."""
    widest, values = len(window.rates) - 1, summands.values
    # Few blocks of a whole tile are out of reach, and looking for them costs more.
    is_whole = mask == 2**TILE - 1 and window.profile == GAUSSIAN
    remaining = 0 if is_whole else mask
    while remaining:
        lane = first_lane(remaining)
        remaining &= remaining - 1
        squares = block_distances(tree, first + lane, queries, q)
        store(scratch, (SQUARES, lane), squares)
        mask ^= ((squares <= window.limits[q, widest]) == 0) << lane
    for b in range(widest, -1, -1):
        if b < widest:
            mask = _in_reach(scratch, mask, window.limits[q, b])
        if not mask:
            return
        place = placed(window, q, b)
        if is_whole and b == widest:
            sums = _measure_and_weigh(tree, first, queries, q, place, values, scratch)
        elif window.profile == GAUSSIAN:  # in a loop of its own, its constants stay in registers
            sums = _weigh_blocks(GAUSSIAN, place, values, first, mask, scratch)
        elif window.profile == LAPLACE:
            sums = _weigh_blocks(LAPLACE, place, values, first, mask, scratch)
        else:
            sums = _weigh_blocks(window.profile, place, values, first, mask, scratch)
        out[q, b, 0, 0] += total(sums[0])
        out[q, b, 0, 1] += total(sums[1])
        for v in range(2, values.shape[1]):
            out[q, b, 0, v] += _dot(scratch, WEIGHTS, values, first, v, mask)
        _add_moments(summands, first, q, b, mask, scratch, out)


@kernel
def kernel_sums(
    tree: Tree, summands: Summands, queries: Queries, window: Window, scratch: Floats, out: Floats
) -> None:
    """Fill `out`, of shape (queries, bandwidths, 1 + slopes, values + slopes).

    All the queries take a tile in turn, while it is in cache.
    """
    n_queries, n_nodes, widest = len(queries.points), tree.levels[1], len(window.rates) - 1
    nodes, blocks = np.empty(n_queries, np.int64), np.empty(n_queries, np.int64)  # masks
    for node in range(n_nodes):
        for q in range(n_queries):
            limit = window.limits[q, widest]
            if node % LANES == 0:
                nodes[q] = box_distances(tree, n_nodes + node // LANES, queries, q) <= limit
            is_near = nodes[q] >> (node % LANES) & 1
            blocks[q] = box_distances(tree, node, queries, q) <= limit if is_near else 0
        for start in range(0, LANES, TILE):
            first = node * LANES + start
            for q in range(n_queries):
                mask = blocks[q] >> start & (2**TILE - 1)
                if mask:
                    _add_blocks(tree, first, mask, summands, queries, q, window, scratch, out)
