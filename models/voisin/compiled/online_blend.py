"""The rule `auto`: a blend of `mlpol` and the exact aggregates, led by the lately best of them."""

import numpy as np

from voisin.compiled.jit import inlined, kernel
from voisin.compiled.online_exact import DISCOUNTS, pose, read_solution
from voisin.compiled.online_mlpol import mlpol_weights
from voisin.compiled.online_state import (
    BLEND,
    BLEND_REGRET,
    BLEND_VARIATION,
    EXACT,
    MLPOL,
    N_STEPS,
    SHOCK,
    SQUARED,
    STREAM,
    USUAL_LOSS,
    Rule,
    State,
    Steps,
    is_awake,
    is_scored,
    loss_of,
    slope_of,
    toward,
)
from voisin.compiled.simplex import nonnegative_minimum
from voisin.support.arrays import Floats

# For `mlpol`, and then for each memory.
PRIORS = (0.3, 1.0, 0.05, 0.3)
LOSS_DISCOUNT = 0.95
# When the stream loses this many usual squared losses more than some member, the regime may have
# changed. `mlpol` turns at once, so it takes over until the recent losses can tell.
SHOCKING, SHOCK_DECAY, CALM_STEPS = 12.0, 0.7, 5
N_MAKERS = MLPOL + len(PRIORS)


@kernel
def auto_weights(rule: Rule, state: State, steps: Steps, i: int, out: Floats) -> None:
    """Write each maker's weights to its row of `out`."""
    n_members, n_awake = out.shape[1], 0
    awake = np.empty(n_members, np.int64)
    for j in range(n_members):
        out[BLEND, j], awake[n_awake] = 0.0, j
        n_awake += is_awake(steps, i, j)
    mlpol_weights(state, steps, i, out[MLPOL])
    gram, c, u = np.empty((n_awake, n_awake)), np.empty(n_awake), np.empty(n_awake)
    for k in range(len(DISCOUNTS)):
        pose(state, k, awake[:n_awake], gram, c, u)
        nonnegative_minimum(gram, c, u)
        read_solution(c, u, awake[:n_awake], out[EXACT + k])
    total = 0.0
    for k in range(len(PRIORS)):
        trust = _trust(rule, state, k)
        total += trust
        for j in range(n_members):
            out[BLEND, j] += trust * out[MLPOL + k, j]
    # Before anything is learned all agree, but only `mlpol` does so to the last digit.
    fallback = max(_fallback(state), state.totals[SHOCK]) if state.totals[N_STEPS] else 1.0
    for j in range(n_members):
        out[BLEND, j] /= total
        out[STREAM, j] = (1 - fallback) * out[BLEND, j] + fallback * out[MLPOL, j]


@inlined
def _trust(rule: Rule, state: State, k: int) -> float:
    """A prior times a likelihood of the recent losses, which needs no unit for them."""
    least = np.inf
    for other in range(len(PRIORS)):
        least = min(least, state.recent_losses[other])
    mass = (1 - LOSS_DISCOUNT ** state.totals[N_STEPS]) / (1 - LOSS_DISCOUNT)
    ratio = (least + 1e-300) / (state.recent_losses[k] + 1e-300)
    return PRIORS[k] * ratio ** (mass if rule.loss == SQUARED else 2 * mass)


@inlined
def _fallback(state: State) -> float:
    """The share of plain `mlpol`. It grows as the blend falls behind it by more than chance.

    This is a gradient descent with steps of 1/√t, so `auto` keeps the guarantee of `mlpol`.
    """
    deviation = np.sqrt(state.totals[BLEND_VARIATION]) + 1e-300
    return min(max(state.totals[BLEND_REGRET] / deviation - 1, 0.0), 1.0)


@inlined
def learn_blend(
    rule: Rule, state: State, steps: Steps, start: int, stop: int, n_scored: int
) -> None:
    regret = 0.0
    for k in range(len(PRIORS)):
        state.recent_losses[k] *= LOSS_DISCOUNT
    for i in range(start, stop):
        if not is_scored(steps, i):
            continue
        for c in range(steps.truths.shape[1]):
            slope = slope_of(rule.loss, rule.level, steps.made[i, STREAM, c], steps.truths[i, c])
            regret += slope * (steps.made[i, BLEND, c] - steps.made[i, MLPOL, c]) / n_scored
        for k in range(len(PRIORS)):
            loss = _row_loss(rule, steps.made, steps.truths, i, MLPOL + k)
            state.recent_losses[k] += loss / n_scored
    state.totals[BLEND_VARIATION] += regret**2
    # Beyond this the fallback is whole, and more regret would only slow the way back.
    most = 2 * np.sqrt(state.totals[BLEND_VARIATION])
    state.totals[BLEND_REGRET] = min(state.totals[BLEND_REGRET] + regret, most)


@inlined
def learn_shock(
    rule: Rule, state: State, steps: Steps, start: int, stop: int, n_scored: int
) -> None:
    loss = avoidable = 0.0
    for i in range(start, stop):
        if not is_scored(steps, i):
            continue
        own = least = _row_loss(rule, steps.made, steps.truths, i, STREAM)
        for j in range(steps.weights.shape[1]):
            if is_awake(steps, i, j):
                least = min(least, _row_loss(rule, steps.forecasts, steps.truths, i, j))
        loss, avoidable = loss + own / n_scored, avoidable + (own - least) / n_scored
    usual, n_steps = state.totals[USUAL_LOSS], state.totals[N_STEPS]
    if n_steps > CALM_STEPS:
        surprise = (avoidable / (usual + 1e-300)) ** (1.0 if rule.loss == SQUARED else 2.0)
        shock = min(surprise / SHOCKING - 1, 1.0)
        state.totals[SHOCK] = max(SHOCK_DECAY * state.totals[SHOCK], shock)
    state.totals[USUAL_LOSS] = toward(usual, loss, 0.05, n_steps)


@inlined
def _row_loss(rule: Rule, values: Floats, truths: Floats, i: int, j: int) -> float:
    total = 0.0
    for c in range(truths.shape[1]):
        total += loss_of(rule.loss, rule.level, values[i, j, c], truths[i, c])
    return total
