"""Slow, obvious twins of a stream's loops. Each row is answered from scratch, from its past."""

from statistics import NormalDist
from types import SimpleNamespace

import numpy as np
import quadprog


def slope(loss, level, made, truth):
    if loss == "squared":
        return 2 * (made - truth)
    if loss == "pinball":
        return (truth < made) - level
    return np.sign(made - truth) / (abs(truth) if loss == "percentage" else 1)


def losses(loss, level, made, truth):
    error = made - truth
    return (error**2 if loss == "squared" else slope(loss, level, made, truth) * error).sum(axis=-1)


def running_mean(values, rate):
    mean = 0.0
    for n, value in enumerate(values):
        mean += (value - mean) * max(rate, 1 / (n + 1))
    return mean


def stream(times, truths, forecasts, rule, loss="squared", level=0.5, delay=0, coverage=0.9):
    """Weights, predictions and bounds. `truths` is (rows, width), `forecasts` (rows, m, width)."""
    is_awake = ~np.isnan(forecasts[:, :, 0])
    weights = np.zeros(is_awake.shape)
    made = np.full((len(times), 6, truths.shape[1]), np.nan)
    bounds, steps = np.full((len(times), 2), np.nan), []
    for time in np.unique(times):
        past = [step for step in steps if step.time <= time - delay]
        rows = np.flatnonzero((times == time) & is_awake.any(axis=1))
        for i in rows:
            if rule == "mlpol":
                each = np.tile(mlpol(past, is_awake[i]), (6, 1))
            else:
                each = auto(past, is_awake[i], loss)
            weights[i], made[i] = each[0], each @ np.nan_to_num(forecasts[i])
            made[i] = made[i].clip(np.nanmin(forecasts[i], 0), np.nanmax(forecasts[i], 0))
            bounds[i] = interval(past, made[i, 0], coverage)
        if len(rows := rows[~np.isnan(truths[rows, 0])]):
            step = _step(steps, truths[rows], forecasts[rows], made[rows], loss, level)
            step.time, step.lead, step.bounds = time, len(steps) - len(past) + 1, bounds[rows]
            steps.append(step)
    return weights, made[:, 0], bounds


def _step(earlier, truths, forecasts, made, loss, level):
    """What the rows of one time tell. `made` has the stream, the blend, mlpol and the memories."""
    step = SimpleNamespace(truths=truths, made=made[:, 0])

    def regrets(own):
        terms = slope(loss, level, own, truths)[:, None] * (own[:, None] - forecasts)
        return np.nan_to_num(terms.sum(axis=2)).mean(axis=0)

    step.regrets, step.gradient = regrets(made[:, 2]), regrets(step.made)
    square = step.gradient @ step.gradient
    usual = running_mean([*(s.gradient @ s.gradient for s in earlier), square], 0.1)
    step.tamed = step.gradient / (np.sqrt(square + 0.3 * usual) + 1e-300)
    unit = abs(truths) if loss == "percentage" else np.ones_like(truths)
    sizes, errors = abs(truths - step.made) / unit, truths - step.made
    step.size = sizes.sum(axis=1).mean()
    if loss != "squared":
        usual = running_mean([s.size for s in earlier], 0.05) if earlier else sizes
        errors = -(3 if loss == "pinball" else 1.5) * usual * unit
        errors = errors * slope(loss, level, step.made, truths)
    step.gaps = np.nan_to_num(forecasts - step.made[:, None]) / unit[:, None]
    step.errors, step.awake = errors, (~np.isnan(forecasts[:, :, 0])).mean(axis=0)
    step.losses = losses(loss, level, made[:, 2:], truths[:, None]).mean(axis=0)
    own = losses(loss, level, step.made, truths)
    least = np.nanmin(losses(loss, level, forecasts, truths[:, None]), axis=1)
    step.loss, avoidable = own.mean(), np.maximum(own - least, 0).mean()
    surprise = avoidable / running_mean([s.loss for s in earlier], 0.05) if earlier[5:] else 0
    step.shock = min(surprise ** (1 if loss == "squared" else 2) / 12 - 1, 1)
    excess = slope(loss, level, step.made, truths) * (made[:, 1] - made[:, 2])
    step.excess = excess.sum(axis=1).mean()
    return step


def mlpol(past, is_awake):
    r = np.array([np.zeros(len(is_awake)), *(step.regrets for step in past)])
    raw = is_awake * np.maximum(r.sum(axis=0), 0) / ((r**2).sum(axis=0) + (r**2).max() + 1e-300)
    return raw / raw.sum() if raw.any() else is_awake / is_awake.sum()


def exact(past, is_awake, discount, ridge):
    weights, n = is_awake / is_awake.sum(), is_awake.sum()
    if not past or n == 1:
        return weights
    ages = discount ** np.arange(len(past))[::-1]
    gram, square = np.zeros((n, n)), 0.0
    for age, step in zip(ages / ages.sum(), past, strict=True):
        residuals, share = step.gaps[:, is_awake] - step.errors[:, None], age / len(step.gaps)
        gram += share * np.einsum("ijc,ikc->jk", residuals, residuals)
        square += share * (step.errors**2).sum()
    prior = gram.diagonal() ** -0.5
    from_prior = np.eye(n) - prior / prior.sum()
    gram += 3 / ages.sum() * from_prior @ gram @ from_prior.T
    gram += np.diag(ridge * square / (ages @ [step.awake[is_awake] for step in past] + 1e-9))
    tamed, lead = np.array([step.tamed for step in past]), past[-1].lead
    for lag in range(lead, min(len(past), 111)) if discount == 1 else ():
        likeness = max((tamed[lag:] * tamed[:-lag]).sum() / (tamed**2).sum(), 0)
        step = past[lead - 1 - lag]
        residuals = (step.gaps[:, is_awake] - step.errors[:, None]).mean(axis=0)
        gram += 0.7 * likeness * residuals @ residuals.T
    units = np.sqrt(gram.diagonal().min() / gram.diagonal())
    gram, constraints = gram * np.outer(units, units), np.column_stack([units, np.eye(n)])
    scaled = quadprog.solve_qp(gram / gram.max(), np.zeros(n), constraints, np.eye(n + 1)[0], 1)[0]
    weights[is_awake] = scaled * units
    return weights


def auto(past, is_awake, loss):
    memories = [exact(past, is_awake, *memory) for memory in [(1, 8), (0.96, 6), (0.8, 4)]]
    rules = np.array([mlpol(past, is_awake), *memories])
    ages, trust = 0.95 ** np.arange(len(past))[::-1], np.array([0.3, 1, 0.05, 0.3])
    if past:
        recent = ages @ [step.losses for step in past]
        trust *= (recent.min() / recent) ** (ages.sum() * (1 if loss == "squared" else 2))
    blend, regret, variation = trust @ rules / trust.sum(), 0.0, 0.0
    for step in past:
        variation += step.excess**2
        regret = min(regret + step.excess, 2 * variation**0.5)
    fallback = np.clip(regret / (variation**0.5 + 1e-300) - 1, 0, 1)
    fallback = max([fallback, *(s.shock * 0.7**age for age, s in enumerate(past[::-1]))])
    return np.array([(1 - fallback) * blend + fallback * rules[0], blend, *rules])


def interval(past, made, coverage):
    has_classes, allowed, log_factor, errors, last = len(made) > 1, 1 - coverage, 0.0, [], 0.0
    for n, step in enumerate(past):
        values = (step.truths * step.made if has_classes else step.truths).sum(axis=1)
        lower, upper = step.bounds.T
        surplus = ((((values < lower) | (values > upper)) - allowed) * (lower < upper)).mean()
        gain = max(0.15 * 30 / max(n, 30), 0.036) * min(len(values) ** 0.5, 3) / step.lead**0.5
        floor = np.log(2 * allowed) / 2 if has_classes else -4
        log_factor = np.clip(log_factor + gain * surplus / (allowed * coverage) ** 0.5, floor, 4)
        most = 30 * max(running_mean(errors, 0.01), last) or np.inf
        last = abs(step.truths - step.made)[:, 0].mean()
        errors.append(min(last, most))
    if has_classes:
        return (log_factor < 4) * min(allowed / np.exp(2 * log_factor), made.max()), 1
    if not past:
        return np.nan, np.nan
    radius = running_mean(errors, 0.25) ** 0.7 * running_mean(errors, 0.01) ** 0.3
    radius *= NormalDist().inv_cdf(1 - allowed / 2) * (np.pi / 2) ** 0.5
    radius *= np.exp(log_factor) * (1 + 2 / len(past))
    is_positive = len(past) >= 20 and made[0] >= 0 and all((s.truths >= 0).all() for s in past)
    return max(made[0] - radius, 0 if is_positive else -np.inf), made[0] + radius
