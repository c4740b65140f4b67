"""Local lines from their moments, for 32 ridges at once."""

import numpy as np

from voisin.compiled.jit import inlined, kernel
from voisin.compiled.lanes import LANES, load, maximum, splat, store
from voisin.support.arrays import Floats


@inlined
def _covariance(sums: Floats, n_values: int, offset: Floats, a: int, c: int) -> float:
    """Row a of the system, at slope c. The slopes' rows come first, then the query's offset from
    their mean, then the targets'."""
    n_slopes, mass = len(offset), sums[0, 0]
    mean = sums[c + 1, 0] / mass
    if a < n_slopes:
        return (sums[a + 1, n_values + c] - sums[a + 1, 0] * mean) / mass
    if a == n_slopes:
        return offset[c] - mean
    return (sums[c + 1, a - n_slopes] - sums[0, a - n_slopes] * mean) / mass


@kernel
def line_corrections(sums: Floats, offsets: Floats, penalties: Floats, out: Floats) -> None:
    """What the slopes add to each local mean: `(query − mean)ᵀ (covariance + penalty)⁻¹ cross`.

    `sums` is what `kernel_sums` gives, `offsets` are the queries less their anchors, `penalties`
    has shape (bandwidths, 32) and `out` (queries, bandwidths, targets, 32). One LDLᵀ
    elimination runs over the covariance and, below it, the two sides of the product.
    """
    n_slopes, n_targets = offsets.shape[1], out.shape[2]
    lower = np.empty((n_slopes + 1, n_slopes, LANES))
    row = np.empty((n_slopes, LANES))
    inverse = np.empty((n_slopes, LANES))
    for q in range(len(sums)):
        for b in range(len(penalties)):
            moments, offset, penalty = sums[q, b], offsets[q], load(penalties, (b,))
            for a in range(n_slopes + 1 + n_targets if moments[0, 0] > 0 else 0):
                for c in range(min(a, n_slopes)):
                    entry = splat(_covariance(moments, n_targets + 1, offset, a, c))
                    for e in range(c):
                        entry -= load(row, (e,)) * load(lower, (c, e))
                    store(row, (c,), entry)
                    if a <= n_slopes:
                        store(lower, (a, c), entry * load(inverse, (c,)))
                if a == n_slopes:
                    continue
                product = splat(0.0)
                for c in range(min(a, n_slopes)):
                    product += load(row, (c,)) * load(lower, (min(a, n_slopes), c))
                if a > n_slopes:
                    store(out, (q, b, a - n_slopes - 1), product)
                else:
                    variance = _covariance(moments, n_targets + 1, offset, a, a)
                    # What is left of a collinear slope is rounding, and may be negative.
                    pivot = maximum(variance - product, 1e-14 * abs(variance) + 1e-300)
                    store(inverse, (a,), 1.0 / (pivot + penalty))
