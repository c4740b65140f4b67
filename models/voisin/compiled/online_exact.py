"""Exact convex aggregates of the past, with a long, a medium and a short memory.

A member counts as having repeated the stream wherever it slept, which neither helps nor harms it.
"""

import numpy as np

from voisin.compiled.jit import inlined
from voisin.compiled.online_state import (
    LEAD,
    MEAN_GRADIENT,
    MEAN_SCALED_ERROR,
    N_STEPS,
    PERCENTAGE,
    PINBALL,
    SQUARED,
    STREAM,
    Rule,
    State,
    Steps,
    is_awake,
    is_scored,
    slope_of,
    toward,
)
from voisin.support.arrays import Floats, Ints

DISCOUNTS = (1.0, 0.96, 0.8)
# Each is worth this many rows. The ridge pulls toward equal weights, and the shrinkage toward the
# predictions of weights that are in inverse proportion to the members' errors.
RIDGES = (8.0, 6.0, 4.0)
SHRINKAGE = 3.0
# The long memory counts again the times of these last steps that tend to resemble the one to come,
# such as the same weekday.
N_LAGS = 110
ECHO = 0.7


@inlined
def learn_exact(
    rule: Rule, state: State, steps: Steps, start: int, stop: int, n_scored: int, gaps: Floats
) -> None:
    slot, share = int(state.totals[N_STEPS]) % N_LAGS, 1 / n_scored
    _forget(state, slot)
    scaled_error = 0.0
    for i in range(start, stop):
        if not is_scored(steps, i):
            continue
        for c in range(steps.truths.shape[1]):
            made, truth = steps.made[i, STREAM, c], steps.truths[i, c]
            unit = abs(truth) if rule.loss == PERCENTAGE else 1.0
            scaled_error += share * abs(truth - made) / unit
            error = _newton_error(rule, state, made, truth, unit)
            state.recent_errors[slot, c] += share * error
            for j in range(len(gaps)):
                gaps[j] = (steps.forecasts[i, j, c] - made) / unit if is_awake(steps, i, j) else 0.0
                state.recent_gaps[slot, j, c] += share * gaps[j]
            _add_row(state, gaps, error, share)
        for k in range(len(DISCOUNTS)):
            for j in range(len(gaps)):
                state.presence[k, j] += share * is_awake(steps, i, j)
    mean = state.totals[MEAN_SCALED_ERROR]
    state.totals[MEAN_SCALED_ERROR] = toward(mean, scaled_error, 0.05, state.totals[N_STEPS])


@inlined
def _forget(state: State, slot: int) -> None:
    n_members = len(state.regrets)
    for k in range(1, len(DISCOUNTS)):
        state.error_squares[k] *= DISCOUNTS[k]
        for j in range(n_members):
            state.gap_errors[k, j] *= DISCOUNTS[k]
            state.presence[k, j] *= DISCOUNTS[k]
            for other in range(n_members):
                state.gap_products[k, j, other] *= DISCOUNTS[k]
    for c in range(state.recent_errors.shape[1]):
        state.recent_errors[slot, c] = 0.0
        for j in range(n_members):
            state.recent_gaps[slot, j, c] = 0.0


@inlined
def _newton_error(rule: Rule, state: State, made: float, truth: float, unit: float) -> float:
    """The error whose square has the loss's slope, and about the curvature of its mean."""
    if rule.loss == SQUARED:
        return truth - made
    usual = state.totals[MEAN_SCALED_ERROR] if state.totals[N_STEPS] else abs(truth - made) / unit
    reach = 3.0 if rule.loss == PINBALL else 1.5
    return -reach * usual * unit * slope_of(rule.loss, rule.level, made, truth)


@inlined
def _add_row(state: State, gaps: Floats, error: float, share: float) -> None:
    for k in range(len(DISCOUNTS)):
        state.error_squares[k] += share * error * error
        for j in range(len(gaps)):
            state.gap_errors[k, j] += share * gaps[j] * error
            for other in range(len(gaps)):
                state.gap_products[k, j, other] += share * (gaps[j] * gaps[other])


@inlined
def learn_likeness(state: State, regrets: Floats) -> None:
    """Compare this time's regrets with each recent one's. Large ones are tamed first."""
    n_steps, square = int(state.totals[N_STEPS]), 0.0
    for j in range(len(regrets)):
        square += regrets[j] ** 2
    state.totals[MEAN_GRADIENT] = toward(state.totals[MEAN_GRADIENT], square, 0.1, n_steps)
    length = np.sqrt(square + 0.3 * state.totals[MEAN_GRADIENT]) + 1e-300
    state.likeness[0] += square / length / length
    for lag in range(1, min(n_steps, N_LAGS) + 1):
        slot, product = (n_steps - lag) % N_LAGS, 0.0
        for j in range(len(regrets)):
            product += regrets[j] * state.recent_gradients[slot, j]
        state.likeness[lag] += product / length
    for j in range(len(regrets)):
        state.recent_gradients[n_steps % N_LAGS, j] = regrets[j] / length


@inlined
def pose(state: State, k: int, awake: Ints, gram: Floats, c: Floats, u: Floats) -> None:
    """Write memory `k`'s problem for `nonnegative_minimum`, among the members that are awake."""
    n_steps, discount = state.totals[N_STEPS], DISCOUNTS[k]
    mass = n_steps if discount == 1 else (1 - discount**n_steps) / (1 - discount)
    _write_prior(state, k, awake, u)
    _penalised_gram(state, k, awake, max(mass, 1.0), u, gram, c)
    if k == 0 and n_steps:
        _add_echoes(state, awake, gram, c)
    _to_unit_length(gram, c)
    for a in range(len(u)):
        u[a] = 0.0


@inlined
def read_solution(c: Floats, u: Floats, awake: Ints, out: Floats) -> None:
    total = 0.0
    for j in range(len(out)):
        out[j] = 0.0
    for a in range(len(awake)):
        total += c[a] * u[a]
    for a in range(len(awake)):
        out[awake[a]] = c[a] * u[a] / total


@inlined
def _write_prior(state: State, k: int, awake: Ints, out: Floats) -> None:
    """Weights in inverse proportion to the members' root mean squared errors."""
    total, square = 0.0, state.error_squares[k]
    for a in range(len(awake)):
        own = state.gap_products[k, awake[a], awake[a]] - 2 * state.gap_errors[k, awake[a]] + square
        out[a] = 1 / np.sqrt(max(own, 1e-12 * square, 1e-290))
        total += out[a]
    for a in range(len(awake)):
        out[a] /= total


@inlined
def _penalised_gram(
    state: State, k: int, awake: Ints, mass: float, prior: Floats, gram: Floats, means: Floats
) -> None:
    """The matrix whose quadratic form, on the simplex, is the mean squared error and penalties."""
    n, square, centre = len(awake), state.error_squares[k], 0.0
    for a in range(n):
        means[a] = 0.0
        for b in range(n):
            means[a] += state.gap_products[k, awake[a], awake[b]] * prior[b]
        centre += means[a] * prior[a]
    for a in range(n):
        for b in range(n):
            product = state.gap_products[k, awake[a], awake[b]]
            cross = state.gap_errors[k, awake[a]] + state.gap_errors[k, awake[b]]
            spread = product - (means[a] + means[b]) + centre
            gram[a, b] = (product - cross + square + SHRINKAGE * spread / mass) / mass
        # Less is known of a member that has slept, so its ridge is stronger.
        gram[a, a] += RIDGES[k] * square / mass / (state.presence[k, awake[a]] + 1e-9)


@inlined
def _add_echoes(state: State, awake: Ints, gram: Floats, residuals: Floats) -> None:
    n_steps, lead = int(state.totals[N_STEPS]), int(state.totals[LEAD])
    for lag in range(lead, min(n_steps + lead - 1, N_LAGS) + 1):
        if not state.likeness[lag] > 0:
            continue
        weight = ECHO * state.likeness[lag] / state.likeness[0]
        slot = (n_steps - 1 + lead - lag) % N_LAGS
        for c in range(state.recent_errors.shape[1]):
            for a in range(len(awake)):
                residuals[a] = state.recent_gaps[slot, awake[a], c] - state.recent_errors[slot, c]
            for a in range(len(awake)):
                weighted = weight * residuals[a]
                for b in range(len(awake)):
                    gram[a, b] += weighted * residuals[b]


@inlined
def _to_unit_length(gram: Floats, c: Floats) -> None:
    """From the simplex to non-negative unknowns, as in `Residuals.minimum`."""
    n, largest, least = len(c), 0.0, np.inf
    for a in range(n):
        largest = max(largest, gram[a, a])
    for a in range(n):
        # Members that have never erred are not told apart, and share the weight.
        gram[a, a] = max(gram[a, a] * (1 + 1e-12), 1e-30 * largest, 1e-290)
        c[a] = 1 / np.sqrt(gram[a, a])
        least = min(least, 1 / c[a])
    for a in range(n):
        for b in range(n):
            gram[a, b] = gram[a, b] * c[a] * c[b] + (least * c[a]) * (least * c[b])
    for a in range(n):
        c[a] *= least
