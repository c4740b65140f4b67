"""Playing a series forward: answer each row from what was known by then, and learn from it."""

import numpy as np

from voisin.compiled.jit import inlined, kernel
from voisin.compiled.online_blend import auto_weights, learn_blend, learn_shock
from voisin.compiled.online_bounds import learn_bounds, write_bounds
from voisin.compiled.online_exact import learn_exact, learn_likeness
from voisin.compiled.online_mlpol import learn_mlpol, mean_regrets, mlpol_weights
from voisin.compiled.online_state import (
    LEAD,
    MLPOL,
    N_STEPS,
    STREAM,
    Rule,
    State,
    Steps,
    count_scored,
    is_awake,
)
from voisin.support.arrays import Floats


@kernel
def play(rule: Rule, state: State, steps: Steps, start: int, stop: int, unanswered: int) -> int:
    """Learn from the rows from `start` to `stop`, which hold whole times.

    Before each time, answer the rows from `unanswered` on that may not use it; after the last row,
    answer all that are left. Returns the first row that is still unanswered.
    """
    n_rows, n_members = steps.weights.shape
    weights, work = np.empty((steps.made.shape[1], n_members)), np.empty(n_members)
    while True:
        first = unanswered
        while unanswered < n_rows and (
            start == n_rows or not _may_use(rule, steps.times[unanswered], steps.times[start])
        ):
            if unanswered == first or not _same_members(steps, unanswered):
                if rule.is_auto:
                    auto_weights(rule, state, steps, unanswered, weights)
                else:
                    mlpol_weights(state, steps, unanswered, weights[STREAM])
            _answer(rule, state, steps, unanswered, weights)
            unanswered += 1
        if start == stop:
            return unanswered
        end = start + 1
        while end < stop and steps.times[end] == steps.times[start]:
            end += 1
        _learn(rule, state, steps, start, end, work)
        start = end


@inlined
def _may_use(rule: Rule, time: float, past: float) -> bool:
    # 0.3 − 0.1 falls short of 0.2 by a rounding, which must not count.
    slack = min(4e-16 * (abs(time) + rule.delay), 1e-6 * rule.delay)
    return past < time and past <= time - rule.delay + slack


@inlined
def _same_members(steps: Steps, i: int) -> bool:
    """Whether those that are awake are those of the row before."""
    n_changed = 0
    for j in range(steps.weights.shape[1]):
        n_changed += is_awake(steps, i, j) != is_awake(steps, i - 1, j)
    return n_changed == 0


@inlined
def _answer(rule: Rule, state: State, steps: Steps, i: int, weights: Floats) -> None:
    n_makers, n_members = weights.shape
    for maker in range(n_makers):
        for c in range(steps.truths.shape[1]):
            total, low, high = 0.0, np.inf, -np.inf
            for j in range(n_members):
                if is_awake(steps, i, j):
                    value = steps.forecasts[i, j, c]
                    total += weights[maker, j] * value
                    low, high = min(low, value), max(high, value)
            # Members that agree give exactly their value, or rounding would pass for regret.
            steps.made[i, maker, c] = min(max(total, low), high) if low <= high else np.nan
    for j in range(n_members):
        steps.weights[i, j] = weights[STREAM, j]
    steps.ages[i] = state.totals[N_STEPS]
    write_bounds(rule, state, steps, i)


@inlined
def _learn(rule: Rule, state: State, steps: Steps, start: int, stop: int, work: Floats) -> None:
    """Make one update from the rows of one time."""
    n_scored = count_scored(steps, start, stop)
    if not n_scored:
        return
    state.totals[LEAD] = state.totals[N_STEPS] - steps.ages[start] + 1
    mean_regrets(rule, steps, start, stop, MLPOL if rule.is_auto else STREAM, work)
    learn_mlpol(state, work)
    if rule.is_auto:
        mean_regrets(rule, steps, start, stop, STREAM, work)
        learn_likeness(state, work)
        learn_exact(rule, state, steps, start, stop, n_scored, work)
        learn_blend(rule, state, steps, start, stop, n_scored)
        learn_shock(rule, state, steps, start, stop, n_scored)
    learn_bounds(rule, state, steps, start, stop, n_scored)
    state.totals[N_STEPS] += 1
