"""Walking and pruning binary decision trees that are held in flat arrays.

`links[node]` is the node's feature and its two children, which come after it; a leaf's feature
is −1. A row goes left when its value is at most the node's threshold.
"""

import numpy as np

from voisin.compiled.jit import inlined, kernel
from voisin.support.arrays import Bools, Floats, Ints

_ABREAST = 16  # rows walk in step, so that their waits for memory overlap


@inlined
def _walk(links: Ints, thresholds: Floats, rows: Floats, start: int, nodes: Ints) -> None:
    """Move each of `nodes` down to the leaf of its row, counting rows from `start`."""
    moving = True
    while moving:
        moving = False
        for i in range(min(len(nodes), len(rows) - start)):
            node = np.uint64(nodes[i])
            feature = links[node, 0]
            right = rows[np.uint64(start + i), np.uint64(max(feature, 0))] > thresholds[node]
            child = links[node, np.uint64(1 + right)]
            nodes[i] = child if feature >= 0 else nodes[i]
            moving |= feature >= 0


@kernel
def find_leaves(links: Ints, thresholds: Floats, rows: Floats, leaves: Ints) -> None:
    leaves[:] = 0
    for start in range(0, len(rows), _ABREAST):
        _walk(links, thresholds, rows, start, leaves[start : start + _ABREAST])


@kernel
def sum_leaves(
    links: Ints, thresholds: Floats, values: Floats, roots: Ints, rows: Floats, out: Floats
) -> None:
    """Add to each row of `out` the values of its leaf in every tree.

    Where a leaf has fewer values than `out` has columns, the trees take the columns in turn.
    """
    nodes = np.empty(_ABREAST, np.int64)
    for tree, root in enumerate(roots):
        first = tree * values.shape[1] % out.shape[1]
        for start in range(0, len(rows), _ABREAST):
            for i in range(_ABREAST):
                nodes[i] = root
            _walk(links, thresholds, rows, start, nodes)
            for i in range(min(_ABREAST, len(rows) - start)):
                for c in range(values.shape[1]):
                    out[start + i, first + c] += values[nodes[i], c]


@kernel
def sum_upwards(links: Ints, sums: Floats) -> None:
    """Give each inner node the sum of its children's rows."""
    for node in range(len(links) - 1, -1, -1):
        if links[node, 0] >= 0:
            for c in range(sums.shape[1]):
                sums[node, c] = sums[links[node, 1], c] + sums[links[node, 2], c]


@kernel
def prune(links: Ints, losses: Floats, price: float, cut: Bools) -> float:
    """Mark the nodes that become leaves when each leaf costs `price`.

    `losses` has each node's training loss as a leaf, then its test loss. Returns the test loss
    of the pruned tree.
    """
    best = np.empty((len(links), 2))
    for node in range(len(links) - 1, -1, -1):
        cost, test = losses[node, 0] + price, losses[node, 1]
        feature, left, right = links[node, 0], links[node, 1], links[node, 2]
        cut[node] = feature < 0 or cost <= best[left, 0] + best[right, 0]
        if not cut[node]:
            cost, test = best[left, 0] + best[right, 0], best[left, 1] + best[right, 1]
        best[node, 0], best[node, 1] = cost, test
    return best[0, 1]
