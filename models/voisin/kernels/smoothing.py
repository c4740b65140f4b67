"""Kernel-weighted sums over the points within reach, a node of 1,024 at a time."""

from typing import NamedTuple

import numpy as np

from voisin.arrays import Floats
from voisin.kernels.jit import inlined, kernel
from voisin.kernels.kdtree import Queries, Tree, block_distances, box_distances
from voisin.kernels.lanes import LANES, first_lane, load, splat, store, total
from voisin.kernels.profiles import Window, weigh


class Summands(NamedTuple):
    values: Floats  # (blocks, values, 32): each point's weight, then its weighted targets
    slopes: Floats  # (blocks, slopes, 32): its coordinates for a local line; none at degree 0
    anchors: Floats  # (queries, slopes): where each query centres them, so that no sum cancels


# Rows of the scratch array, each with one vector for each block of the node in hand.
SQUARES, WEIGHTS, PRODUCTS, CENTRED = range(4)


@inlined
def _dot(scratch: Floats, row: int, blocks: Floats, first: int, column: int, mask: int) -> float:
    result = splat(0.0)
    while mask:
        lane = first_lane(mask)
        mask &= mask - 1
        result += load(scratch, (row, lane)) * load(blocks, (first + lane, column))
    return total(result)


@inlined
def _weigh_blocks(window: Window, q: int, b: int, mask: int, scratch: Floats) -> int:
    """Weigh the blocks of the mask, and return the mask of those with a row in reach."""
    reached = 0
    while mask:
        lane = first_lane(mask)
        mask &= mask - 1
        squares = load(scratch, (SQUARES, lane))
        if squares <= window.limits[q, b]:
            store(scratch, (WEIGHTS, lane), weigh(window, q, b, squares))
            reached |= 1 << lane
    return reached


@inlined
def _add_moments(
    summands: Summands, first: int, q: int, b: int, mask: int, scratch: Floats, out: Floats
) -> None:
    """Add, for each centred slope u, the sums of u × value and of u × weight × earlier slopes."""
    n_values = summands.values.shape[1]
    for a in range(summands.slopes.shape[1]):
        remaining = mask
        while remaining:
            lane = first_lane(remaining)
            remaining &= remaining - 1
            centred = load(summands.slopes, (first + lane, a)) - summands.anchors[q, a]
            store(scratch, (PRODUCTS, lane), centred * load(scratch, (WEIGHTS, lane)))
            store(scratch, (CENTRED + a, lane), centred * load(summands.values, (first + lane, 0)))
        for v in range(n_values):
            out[q, b, a + 1, v] += _dot(scratch, PRODUCTS, summands.values, first, v, mask)
        for c in range(a + 1):
            result, remaining = splat(0.0), mask
            while remaining:
                lane = first_lane(remaining)
                remaining &= remaining - 1
                result += load(scratch, (PRODUCTS, lane)) * load(scratch, (CENTRED + c, lane))
            out[q, b, a + 1, n_values + c] += total(result)


@inlined
def _add_node(
    tree: Tree,
    node: int,
    summands: Summands,
    queries: Queries,
    q: int,
    window: Window,
    scratch: Floats,
    out: Floats,
) -> None:
    widest, first = len(window.rates) - 1, node * LANES
    mask = remaining = box_distances(tree, node, queries, q) <= window.limits[q, widest]
    while remaining:
        lane = first_lane(remaining)
        remaining &= remaining - 1
        store(scratch, (SQUARES, lane), block_distances(tree, first + lane, queries, q))
    for b in range(widest, -1, -1):
        mask = _weigh_blocks(window, q, b, mask, scratch)
        if not mask:
            return
        for v in range(summands.values.shape[1]):
            out[q, b, 0, v] += _dot(scratch, WEIGHTS, summands.values, first, v, mask)
        _add_moments(summands, first, q, b, mask, scratch, out)


@kernel
def kernel_sums(
    tree: Tree, summands: Summands, queries: Queries, window: Window, scratch: Floats, out: Floats
) -> None:
    """Fill `out`, of shape (queries, bandwidths, 1 + slopes, values + slopes).

    All the queries take a node in turn, while it is in cache.
    """
    masks = np.empty(len(queries.points), np.int64)
    n_nodes = tree.levels[1]
    for node in range(n_nodes):
        if node % LANES == 0:
            for q in range(len(masks)):
                squares = box_distances(tree, n_nodes + node // LANES, queries, q)
                masks[q] = squares <= window.limits[q, len(window.rates) - 1]
        for q in range(len(masks)):
            if masks[q] >> (node % LANES) & 1:
                _add_node(tree, node, summands, queries, q, window, scratch, out)


@kernel
def kernel_weights(tree: Tree, queries: Queries, window: Window, out: Floats) -> None:
    """The weight of every point, by blocks, for the first query and the first bandwidth."""
    for block in range(len(out)):
        store(out, (block,), weigh(window, 0, 0, block_distances(tree, block, queries, 0)))
