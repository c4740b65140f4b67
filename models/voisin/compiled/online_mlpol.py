"""The rule ML-Poly of Gaillard, Stoltz and van Erven (2014), for members that may sleep."""

from voisin.compiled.jit import inlined
from voisin.compiled.online_state import (
    LARGEST_REGRET,
    Rule,
    State,
    Steps,
    count_scored,
    is_awake,
    is_scored,
    slope_of,
)
from voisin.support.arrays import Floats


@inlined
def mlpol_weights(state: State, steps: Steps, i: int, out: Floats) -> None:
    total, n_awake = 0.0, 0
    for j in range(len(out)):
        out[j] = 0.0
        if is_awake(steps, i, j):
            n_awake += 1
            scale = state.variations[j] + state.totals[LARGEST_REGRET]
            if state.regrets[j] > 0 and scale > 0:
                out[j] = state.regrets[j] / scale
                total += out[j]
    for j in range(len(out)):
        if is_awake(steps, i, j):
            out[j] = out[j] / total if total > 0 else 1 / n_awake


@inlined
def mean_regrets(rule: Rule, steps: Steps, start: int, stop: int, maker: int, out: Floats) -> None:
    """How much better than this maker's prediction each member was, to first order."""
    n_scored = count_scored(steps, start, stop)
    for j in range(len(out)):
        out[j] = 0.0
    for i in range(start, stop):
        if is_scored(steps, i):
            for c in range(steps.truths.shape[1]):
                made = steps.made[i, maker, c]
                slope = slope_of(rule.loss, rule.level, made, steps.truths[i, c])
                for j in range(len(out)):
                    if is_awake(steps, i, j):
                        out[j] += slope * (made - steps.forecasts[i, j, c])
    for j in range(len(out)):
        out[j] /= n_scored


@inlined
def learn_mlpol(state: State, regrets: Floats) -> None:
    for j in range(len(regrets)):
        state.regrets[j] += regrets[j]
        state.variations[j] += regrets[j] ** 2
        state.totals[LARGEST_REGRET] = max(state.totals[LARGEST_REGRET], regrets[j] ** 2)
