"""The gradient of the Gaussian's leave-one-out loss with respect to the features' scales."""

import numpy as np

from voisin.compiled.jit import kernel
from voisin.compiled.kdtree import Queries, Tree, block_distances
from voisin.compiled.lanes import least, load, minimum, splat, store, total, where
from voisin.compiled.profiles import decay
from voisin.support.arrays import Floats

_REACH = 25.0  # rows lighter than exp(−25) of the nearest are left out


@kernel
def add_gradient(
    tree: Tree, values: Floats, queries: Queries, truth: Floats, scratch: Floats, gradient: Floats
) -> float:
    """Add the gradient for the logs of the coordinates' lengths, at bandwidth 1; return the loss.

    `tree` needs no boxes. `values` has its rows' weights and weighted targets by blocks, `truth`
    each query's weight and targets, and `scratch` a vector for each block and each coordinate.
    """
    n_blocks, n_values = values.shape[:2]
    n_axes = len(tree.caps)
    means = np.empty(n_values)
    scratch[n_blocks:] = 0.0
    loss = 0.0
    for q in range(len(truth)):
        lowest = splat(np.inf)
        for block in range(n_blocks):
            squares = block_distances(tree, block, queries, q)
            store(scratch, (block,), squares)
            lowest = minimum(lowest, squares)
        nearest = least(lowest)
        if nearest == np.inf:
            continue
        for block in range(n_blocks):
            excess = load(scratch, (block,)) - nearest
            store(scratch, (block,), where(excess <= _REACH, decay(excess, 1.0), 0.0))
        for v in range(n_values):
            sums = splat(0.0)
            for block in range(n_blocks):
                sums += load(scratch, (block,)) * load(values, (block, v))
            means[v] = total(sums) / (means[0] if v else 1.0)
        along_mean = 0.0
        for v in range(1, n_values):
            along_mean += (means[v] - truth[q, v]) * means[v]
            loss += truth[q, 0] * (means[v] - truth[q, v]) ** 2
        for block in range(n_blocks):
            # How the loss moves with each row's squared distance.
            pull = load(values, (block, 0)) * along_mean
            for v in range(1, n_values):
                pull -= load(values, (block, v)) * (means[v] - truth[q, v])
            pull = pull * load(scratch, (block,)) * (4 * truth[q, 0] / means[0])
            for j in range(n_axes):
                gap = load(tree.points, (block, j)) - queries.points[q, j]
                share = pull * minimum(gap * gap, min(tree.caps[j], 1e300))
                store(scratch, (n_blocks + j,), load(scratch, (n_blocks + j,)) + share)
    for j in range(n_axes):
        gradient[j] += total(load(scratch, (n_blocks + j,)))
    return loss
