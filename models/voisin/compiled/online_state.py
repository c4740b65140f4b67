"""What the loops of a stream work on. A member that is NaN in a row is asleep there."""

from typing import NamedTuple

import numpy as np

from voisin.compiled.jit import inlined
from voisin.support.arrays import Floats

SQUARED, ABSOLUTE, PERCENTAGE, PINBALL = range(4)
# Whose prediction each entry of `Steps.made` is. The rule `mlpol` has only the first.
STREAM, BLEND, MLPOL, EXACT = range(4)
# The entries of `State.totals`.
(
    N_STEPS,
    LEAD,
    LARGEST_REGRET,
    LAST_ERROR,
    RECENT_ERROR,
    USUAL_ERROR,
    MEAN_SCALED_ERROR,
    MEAN_GRADIENT,
    LOG_WIDENING,
    N_NEGATIVE,
    BLEND_REGRET,
    BLEND_VARIATION,
    USUAL_LOSS,
    SHOCK,
) = range(14)
N_TOTALS = 14


class Rule(NamedTuple):
    is_auto: bool
    has_classes: bool
    loss: int
    level: float
    delay: float
    coverage: float
    normal_radius: float
    """The half-width that covers normal errors, over their mean size."""


class Steps(NamedTuple):
    """The rows of one series in order of time, and what was answered for each."""

    times: Floats
    truths: Floats
    """(rows, width): the target, or its class's indicator. NaN until it is known."""
    forecasts: Floats
    """(rows, members, width)"""
    weights: Floats
    """(rows, members)"""
    made: Floats
    """(rows, makers, width): the stream's prediction, and then those that it was made of."""
    bounds: Floats
    """(rows, 2). For classes, the set holds those whose probability is within them."""
    ages: Floats
    """How many times had been learned from when the row was answered."""


class State(NamedTuple):
    """All that was learned. Zeros mean nothing yet, so a new member starts as if it had slept.

    A gap is a member's forecast less the stream's, and an error is the truth less the stream's.
    """

    totals: Floats
    regrets: Floats
    variations: Floats
    gap_products: Floats
    """(memories, members, members)"""
    gap_errors: Floats
    """(memories, members)"""
    presence: Floats
    """(memories, members): the discounted count of the times at which each was awake."""
    error_squares: Floats
    """(memories,)"""
    recent_gaps: Floats
    """(lags, members, width), as a ring."""
    recent_errors: Floats
    """(lags, width)"""
    recent_gradients: Floats
    """(lags, members)"""
    likeness: Floats
    """(lags + 1,): the sums of the products of gradients, by their distance in steps."""
    recent_losses: Floats
    """Of `mlpol` and of each exact aggregate."""


@inlined
def is_awake(steps: Steps, i: int, j: int) -> bool:
    return not np.isnan(steps.forecasts[i, j, 0])


@inlined
def is_scored(steps: Steps, i: int) -> bool:
    return not (np.isnan(steps.truths[i, 0]) or np.isnan(steps.made[i, STREAM, 0]))


@inlined
def count_scored(steps: Steps, start: int, stop: int) -> int:
    n_scored = 0
    for i in range(start, stop):
        n_scored += is_scored(steps, i)
    return n_scored


@inlined
def loss_of(loss: int, level: float, prediction: float, truth: float) -> float:
    error = prediction - truth
    if loss == SQUARED:
        return error * error
    if loss == PINBALL:
        return ((error > 0) - level) * error
    return np.abs(error / truth if loss == PERCENTAGE else error)


@inlined
def slope_of(loss: int, level: float, prediction: float, truth: float) -> float:
    """The derivative of the loss in the prediction."""
    if loss == SQUARED:
        return 2 * (prediction - truth)
    if loss == PINBALL:
        return (truth < prediction) - level
    return np.sign(prediction - truth) / (np.abs(truth) if loss == PERCENTAGE else 1.0)


@inlined
def toward(mean: float, value: float, rate: float, n_before: float) -> float:
    """A running mean: a plain one at first, and then one that forgets at this rate."""
    return mean + (value - mean) * max(rate, 1 / (n_before + 1))
