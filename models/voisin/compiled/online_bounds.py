"""Intervals and sets of classes that widen after a miss, and narrow a little after each hit.

This is adaptive conformal inference (Gibbs and Candès, 2021), on the logarithm of a factor that
multiplies the recent mean error.
"""

import numpy as np

from voisin.compiled.jit import inlined
from voisin.compiled.online_state import (
    LAST_ERROR,
    LEAD,
    LOG_WIDENING,
    N_NEGATIVE,
    N_STEPS,
    RECENT_ERROR,
    STREAM,
    USUAL_ERROR,
    Rule,
    State,
    Steps,
    is_scored,
    toward,
)
from voisin.support.arrays import Floats

RECENT_RATE, USUAL_RATE, USUAL_SHARE = 0.25, 0.01, 0.3
# A short series cannot afford many misses, so the first steps move the factor most.
FIRST_GAIN, LAST_GAIN, FIRST_STEPS = 0.15, 0.036, 30
MOST_WIDENING = 4.0
# A lone error counts as at most this many usual ones, so that a typing slip is soon forgotten.
MOST_ERRORS = 30.0
# After this many times with no negative target, the intervals stop at 0.
NON_NEGATIVE_STEPS = 20


@inlined
def write_bounds(rule: Rule, state: State, steps: Steps, i: int) -> None:
    n_steps, widening = state.totals[N_STEPS], np.exp(state.totals[LOG_WIDENING])
    made, lower, upper = steps.made[i, STREAM, 0], np.nan, np.nan
    if rule.has_classes and not np.isnan(made):
        likeliest = 0.0
        for c in range(steps.truths.shape[1]):
            likeliest = max(likeliest, steps.made[i, STREAM, c])
        least = (1 - rule.coverage) / widening**2
        is_widest = state.totals[LOG_WIDENING] >= MOST_WIDENING
        lower, upper = 0.0 if is_widest else min(least, likeliest), 1.0
    elif n_steps:
        recent, usual = state.totals[RECENT_ERROR], state.totals[USUAL_ERROR]
        error = recent ** (1 - USUAL_SHARE) * usual**USUAL_SHARE
        # The mean of a few errors may be far too small.
        radius = rule.normal_radius * widening * error * (1 + 2 / n_steps)
        lower, upper = made - radius, made + radius
        if n_steps >= NON_NEGATIVE_STEPS and not state.totals[N_NEGATIVE] and made >= 0:
            lower = max(lower, 0.0)
    steps.bounds[i, 0], steps.bounds[i, 1] = lower, upper


@inlined
def learn_bounds(
    rule: Rule, state: State, steps: Steps, start: int, stop: int, n_scored: int
) -> None:
    error, surplus, allowed = 0.0, 0.0, 1 - rule.coverage
    for i in range(start, stop):
        if not is_scored(steps, i):
            continue
        value = steps.truths[i, 0]
        state.totals[N_NEGATIVE] += value < 0
        error += abs(value - steps.made[i, STREAM, 0]) / n_scored
        for c in range(steps.truths.shape[1]):
            if rule.has_classes and steps.truths[i, c]:
                value = steps.made[i, STREAM, c]
        # An interval of one point has no width to adapt.
        if steps.bounds[i, 0] < steps.bounds[i, 1]:
            surplus += (not steps.bounds[i, 0] <= value <= steps.bounds[i, 1]) - allowed
    # Many rows tell more than one; an answer that comes late must move less, or it overshoots.
    strength = min(np.sqrt(n_scored), 3.0) / np.sqrt(state.totals[LEAD])
    gain = max(FIRST_GAIN * FIRST_STEPS / max(state.totals[N_STEPS], FIRST_STEPS), LAST_GAIN)
    step = gain * strength * surplus / n_scored / np.sqrt(allowed * rule.coverage)
    # At this floor a set of classes holds the likeliest alone.
    floor = np.log(2 * allowed) / 2 if rule.has_classes else -MOST_WIDENING
    state.totals[LOG_WIDENING] = min(max(state.totals[LOG_WIDENING] + step, floor), MOST_WIDENING)
    _learn_error(state.totals, error)


@inlined
def _learn_error(totals: Floats, error: float) -> None:
    most = MOST_ERRORS * max(totals[USUAL_ERROR], totals[LAST_ERROR])
    totals[LAST_ERROR], counted = error, min(error, most) if most > 0 else error
    totals[RECENT_ERROR] = toward(totals[RECENT_ERROR], counted, RECENT_RATE, totals[N_STEPS])
    totals[USUAL_ERROR] = toward(totals[USUAL_ERROR], counted, USUAL_RATE, totals[N_STEPS])
