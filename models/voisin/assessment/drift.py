"""Whether new rows are drawn like the training rows, a column at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import kolmogorov
from scipy.stats import hypergeom

from voisin.data.predictor import Features
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.support.arrays import Array, Floats
from voisin.support.settings import Result
from voisin.support.supervision import checkpoint

_FALSE_ALARMS = 0.02  # of the batches that are drawn like training, over all the columns
_LEAST_DISTANCE = 0.05  # a large batch shows for certain differences that do not matter
_TRAINING_ROWS = 50_000
_MOST_LEVELS, _FEWEST_PER_LEVEL, _DIRECTIONS = 20, 5, 8


class ColumnDrift(Result):
    column: str
    """The column's name."""
    distance: float
    """From 0 to 1. For a number, the largest gap between the two distribution functions; for a
    category, the share of rows that would have to change level."""
    drifted: bool
    """Whether the distance is above 0.05, and more than chance would give."""


class Drift(Result):
    n: int
    """The number of rows sent."""
    columns: list[ColumnDrift]
    """Those that the model uses, the largest distance first."""
    far_share: float | None
    """The share of rows that are farther from training's than 99% of held-out rows are, by the
    model's numbers; null if it has none, or under 20 rows."""


class _Test(NamedTuple):
    distance: float
    chance: float


def column_drifts(training: Sample, inputs: Features, table: Table) -> list[ColumnDrift]:
    training, found = training.take(training.some_rows(_TRAINING_ROWS)), []
    draws = _draws(training, inputs)
    for j in inputs:
        checkpoint()
        tests = list(_tests(training, draws, table, j))
        chance = min(test.chance for test in tests) * len(tests) * len(inputs)
        distance = max(test.distance for test in tests)
        drifted = chance < _FALSE_ALARMS and distance > _LEAST_DISTANCE
        found.append(ColumnDrift(column=table.columns[j].name, distance=distance, drifted=drifted))
    return sorted(found, key=lambda drift: -drift.distance)


def _draws(training: Sample, inputs: Features) -> Array | None:
    """Equal for rows that came together: a group, a repeated identifier's, or copies."""
    columns = training.table.columns
    named = [j for j in inputs if columns[j].is_identifier]
    units = training.units
    if named and training.groups is None:
        units = training.table.values[:, max(named, key=lambda j: len(columns[j].levels))]
    return None if units is None else np.unique(units, return_inverse=True)[1]


def _tests(training: Sample, draws: Array | None, table: Table, j: int) -> Iterator[_Test]:
    column, old, new = table.columns[j], training.table.values[:, j], table.values[:, j]
    if column.type == "vector":
        vectors = training.table.cells(j), table.cells(j)
        for direction in training.random("drift").normal(size=(_DIRECTIONS, column.length)):
            yield _numbers(vectors[0] @ direction, vectors[1] @ direction, draws)
    elif column.type == "category":
        yield from _levels(old.astype(np.int64), new.astype(np.int64), len(column.levels), draws)
    else:
        yield _numbers(old, new, draws)
    if column.is_text:
        yield _numbers(_lengths(training.table, j), _lengths(table, j), draws)


def _lengths(table: Table, j: int) -> Floats:
    return np.array([len(text or "") for text in table.cells(j)], float)


def _inflation(scores: Floats, draws: Array | None) -> float:
    """How many rows count as one, where those of a draw are alike in this column."""
    centred = scores - scores.mean()
    if draws is None or not centred.any():
        return 1.0
    sums = np.bincount(draws, centred)
    return max(1.0, float(sums @ sums / (centred @ centred)) * len(sums) / max(len(sums) - 1, 1))


def _numbers(old: Floats, new: Floats, draws: Array | None) -> _Test:
    """Kolmogorov and Smirnov's test. Values equal in float32 are equal, and a hole is the least."""
    old, new = (np.nan_to_num(values, nan=-np.inf) for values in (old, new))
    ordered, others, values = np.sort(old), np.sort(new), np.unique(np.append(old, new))
    with np.errstate(invalid="ignore"):
        span = np.ptp(ordered[np.isfinite(ordered)]) if np.isfinite(ordered[-1]) else 0.0
        is_apart = np.diff(values) > np.minimum(2e-7 * np.abs(values[1:]), 1e-5 * span)
    values = values[np.append(is_apart, True)]
    shares = (own.searchsorted(values, "right") / len(own) for own in (ordered, others))
    distance = float(np.abs(np.subtract(*shares)).max())
    inflation = _inflation(ordered.searchsorted(old).astype(float), draws)
    size = 1 / (inflation / len(old) + min(inflation / len(new), 1.0))
    return _Test(distance, float(kolmogorov(distance * size**0.5)))


def _levels(old: Array, new: Array, n_levels: int, draws: Array | None) -> Iterator[_Test]:
    """A test of the common levels' shares, and one of the share of rows whose level is new."""
    size = n_levels + 1
    old, new = old % size, new % size
    # Chosen by training's rows alone, the common levels would be those that it has too often.
    pooled = np.bincount(np.append(old, new), minlength=size)[:n_levels]
    common = np.argsort(-pooled, kind="stable")[:_MOST_LEVELS]
    common = common[pooled[common] * len(old) >= _FEWEST_PER_LEVEL * (len(old) + len(new))]
    kinds = np.zeros(size, np.int64)
    kinds[common] = 1 + np.arange(len(common))
    yield _shares(kinds[old], kinds[new], draws, 1.0)
    # A level that one draw alone has would be new to the rest, as one that none has is to a batch.
    # Each such level that comes again spoils two draws, which doubles the variance.
    owners = old if draws is None else np.unique(draws * size + old) % size
    counts = np.bincount(owners, minlength=size)
    yield _shares(1 * (counts[old] == 1), 1 * (counts[new] == 0), draws, 2.0)


def _shares(old: Array, new: Array, draws: Array | None, inflation: float) -> _Test:
    """Fisher's exact test of each kind's share."""
    n_kinds = max(old.max(), new.max()) + 1
    shares = np.array([np.bincount(own, minlength=n_kinds) / len(own) for own in (old, new)])
    inflations = np.array([_inflation(1.0 * (old == kind), draws) for kind in range(n_kinds)])
    totals = np.ceil(np.array([[len(old)], [len(new)]]) / (inflations * inflation))
    (before, after), both = np.round(shares * totals), totals.sum(axis=0)
    law = both, before + after, totals[1]
    tails = np.minimum(hypergeom.cdf(after, *law), hypergeom.sf(after - 1, *law))
    distance = float(np.abs(shares[0] - shares[1]).sum() / 2)
    return _Test(distance, 2 * len(tails) * float(tails.min()))
