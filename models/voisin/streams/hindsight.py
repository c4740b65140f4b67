"""The fixed convex weights that would have done best."""

import numpy as np

from voisin.aggregation.simplex import simplex_least_squares
from voisin.compiled.online_state import PERCENTAGE, PINBALL, SQUARED, Rule
from voisin.support.arrays import Floats
from voisin.support.supervision import checkpoint

_MOST_ROUNDS = 200
_LEAST_GAIN = 1e-7


def best_weights(rule: Rule, forecasts: Floats, truths: Floats) -> Floats:
    """Exact for the squared loss. `forecasts` is (rows, members, width), with none missing."""
    F, y = forecasts.transpose(0, 2, 1).reshape(truths.size, -1), truths.ravel()
    if rule.loss == SQUARED:
        return simplex_least_squares(F, y).weights
    errors = (F - y[:, None]) / (np.abs(y)[:, None] if rule.loss == PERCENTAGE else 1.0)
    return _least_pinball(errors, rule.level if rule.loss == PINBALL else 0.5)


def _least_pinball(errors: Floats, level: float) -> Floats:
    """Solve again and again for a parabola that touches each row's loss from above.

    Twice the loss of an error e is |e| + (1 − 2 level) e, and |e| ≤ e² / 2a + a / 2 for any a > 0.
    """
    weights, tilt, least = np.full(errors.shape[1], 1 / errors.shape[1]), 1 - 2 * level, np.inf
    for _ in range(_MOST_ROUNDS):
        checkpoint()
        combined = errors @ weights
        sizes = np.abs(combined)
        loss = float(np.mean(sizes + tilt * combined))
        if loss > least * (1 - _LEAST_GAIN) or not loss > 0:
            break
        roots, least = np.sqrt(np.maximum(sizes, 1e-5 * loss)), loss
        weights = simplex_least_squares(errors / roots[:, None], -tilt * roots).weights
    return weights
