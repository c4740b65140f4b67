"""Local lines: which coordinates they run along, and how one straight line would do."""

import numpy as np

from voisin.data import splits
from voisin.local.smoother import Slopes
from voisin.local.space import Space
from voisin.support.arrays import LARGEST

# Under learned scales, a line runs along the strongest coordinates only. Its cost grows with
# their number squared, so large tables get fewer.
_LEARNED_SLOPES, _FEWEST_SLOPES, _ROWS_FOR_ALL_SLOPES = 28, 12, 4000
_LEVEL_SLOPES = 100  # otherwise along every number, and this many of the commonest levels
_STRAIGHT_SLOPES = 64  # more would make local lines along them all too slow to offer unasked


def choose_slopes(space: Space) -> Slopes:
    """Rank numbers and categories' levels by what they add to squared distances."""
    sample, caps = space.sample, space.metric.caps
    points = space.metric.queries(sample.table.take(sample.some_rows(200_000))).points
    numbers, levels = [], []
    for axis, (cap, values) in enumerate(zip(caps, points.T, strict=True)):
        if np.isinf(cap):
            numbers.append((values.var(), axis, np.nan))
        else:
            seen, counts = np.unique(values, return_counts=True)
            variances = cap / 2 * counts * (len(values) - counts) / len(values) ** 2
            levels += [(v, axis, level) for v, level in zip(variances, seen, strict=True)]
    chosen = numbers + sorted(levels, reverse=True)[:_LEVEL_SLOPES]
    if space.metric.scaling in ("learned", "embedding"):
        n_slopes = _LEARNED_SLOPES * min(1, _ROWS_FOR_ALL_SLOPES / len(sample)) ** 0.5
        chosen = sorted(chosen, reverse=True)[: max(_FEWEST_SLOPES, int(n_slopes))]
    return Slopes(np.array([c[1] for c in chosen]), np.array([c[2] for c in chosen]))


def straight_line_risk(space: Space) -> float:
    """The cross-validated risk of one least-squares line through all the rows."""
    slopes, sample = choose_slopes(space), space.sample.take(space.sample.some_rows())
    folds = splits.folds(sample, 5, "line")
    if len(slopes.axes) > _STRAIGHT_SLOPES or not folds:
        return np.inf
    rows = slopes.of(space.metric.queries(sample.table).points, space.metric.caps)
    roots = np.sqrt(sample.row_weights)[:, None]
    design = np.column_stack([np.ones(len(rows)), rows - rows.mean(axis=0)]) * roots
    targets = (sample.targets - sample.mean) * roots
    loss = mass = 0.0
    for train, test in folds:
        coefficients = np.linalg.lstsq(design[train], targets[train], rcond=1e-9)[0]
        errors = (design[test] @ coefficients - targets[test]).clip(-LARGEST, LARGEST)
        loss, mass = loss + (errors**2).sum(), mass + sample.row_weights[test].sum()
    return loss / mass * sample.target.loss_factor
