"""Categories of many levels, and codes, as what their rows say of the target.

A level's effect is its rows' mean target, less what the other columns explain, and shrunk towards
0 as far as chance could explain it. All the effects are fitted together, by backfitting.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from voisin.columns.maker import Maker, derived_columns, leading
from voisin.compiled.sums import add_rows
from voisin.data import splits
from voisin.data.predictor import Features
from voisin.data.sample import Sample
from voisin.data.table import Column, Table
from voisin.support.arrays import Floats, Ints
from voisin.support.tags import stored

MANY_LEVELS = 10
_CLASSES = 8  # a level is described by its effect on this many classes at most
_FEWEST_CODES, _ROWS_PER_CODE = 5, 2.5
_MOST_ADJUSTERS, _MOST_KEYS = 24, 32
_BINS, _SWEEPS, _FOLDS = 16, 3, 5
_OWN_ROWS = 50
_SEARCHED_CELLS = 3_000_000
_SURE = 4.0  # standard errors
_ROUGH_SHARE = 0.25  # of a code's effect is what its neighbours' effects do not foretell


@stored("levels")
@dataclass(frozen=True, eq=False)
class Levels(Maker):
    keys: Features
    """The columns whose values each have an effect."""
    adjusters: Features
    """Other columns, whose part in the target is taken out."""
    width: int
    values: tuple[Floats, ...] = ()
    """For each key, those that training had, in order."""
    figures: tuple[Floats, ...] = ()
    """For each key: a row for each value, and a last one for any other."""

    def columns(self, table: Table) -> list[Column]:
        made = []
        for j in self.keys:
            parts = [f"effect {c}" for c in range(self.width)] + ["share"] * _is_category(table, j)
            made += derived_columns(table, j, table.columns[j].use or "category", parts)
        return made

    def make(self, table: Table) -> Floats:
        made = []
        for j, known, figures in zip(self.keys, self.values, self.figures, strict=True):
            values = _keys(table, j)
            places = known.searchsorted(values).clip(max=len(known) - 1)
            made.append(figures[np.where(known[places] == values, places, -1)])
        return np.hstack(made)

    def learned(self, sample: Sample) -> tuple["Levels", Floats]:
        table, weights = sample.table, sample.record_weights()
        known, codes = zip(*(_distinct(_keys(table, j)) for j in self.keys), strict=True)
        factors = [*(_binned(table, j) for j in self.adjusters), *codes]
        scores = sample.scores(_CLASSES)

        def figures(weights: Floats) -> list[Floats]:
            fitted = _backfit(factors, scores, weights)[0][len(self.adjusters) :]
            return [
                _figures(effects, own, weights, _is_category(table, j))
                for j, effects, own in zip(self.keys, fitted, codes, strict=True)
            ]

        made = np.zeros((len(sample), len(self.columns(table))))
        for _, test in splits.unordered_folds(sample, _FOLDS, "levels"):
            others = weights.copy()
            others[test] = 0.0
            pairs = zip(figures(others), codes, strict=True)
            made[test] = np.hstack([each[own[test]] for each, own in pairs])
        whole = replace(self, values=known, figures=tuple(figures(weights)))
        if sample.groups is None and sample.time is None:
            # One of many rows hardly moves their effect, and the folds would only add noise.
            is_common = [np.bincount(own, weights)[own] >= _OWN_ROWS for own in codes]
            widths = [each.shape[1] for each in whole.figures]
            made = np.where(np.repeat(is_common, widths, axis=0).T, whole.make(table), made)
        return whole, made


def choose_levels(sample: Sample, features: Features, occasions: Features) -> Levels | None:
    """`occasions` are calendar columns, which get effects if those are more than chance."""
    table = sample.table
    categories = [j for j in features if _is_category(table, j)]
    many = [j for j in categories if len(np.unique(table.values[:, j])) >= MANY_LEVELS]
    whole = [j for j in features if _could_be_codes(table, j)]
    if not (many or whole or occasions):
        return None
    sample = sample.one_of_each()
    sample = sample.take(sample.some_rows(max(20_000, _SEARCHED_CELLS // len(features))))
    table, scores, weights = sample.table, sample.scores(_CLASSES), sample.record_weights()
    if sample.target.classes is None:  # or one far target would pass for an effect
        scores = scores.clip(*np.quantile(scores, [0.005, 0.995]))
    bins = {j: _binned(table, j) for j in leading(table, features, 4)}
    strength = {j: _Means.of(own, scores, weights).explained for j, own in bins.items()}
    strongest = sorted(bins, key=lambda j: -strength[j])[:_MOST_ADJUSTERS]
    effects, residuals = _backfit([bins[j] for j in strongest], scores, weights)
    parts = {j: each[bins[j]] for j, each in zip(strongest, effects, strict=True)}
    gains = {j: strength[j] for j in many}
    for j in (*whole, *occasions):
        values, codes = _distinct(_keys(table, j))
        means = _Means.of(codes, residuals + (parts.get(j, 0.0) if j in whole else 0.0), weights)
        if _ROWS_PER_CODE * len(values) <= len(table) and (
            means.is_rough(values) if j in whole else means.differ
        ):
            gains[j] = means.explained
    keys = sorted(sorted(gains, key=lambda j: -gains[j])[:_MOST_KEYS])
    adjusters = tuple(j for j in strongest if j not in keys)
    return Levels(tuple(keys), adjusters, scores.shape[1]) if keys else None


class _Means(NamedTuple):
    """The mean scores of each of a factor's levels."""

    counts: Floats
    means: Floats
    noise: float
    """The variance of a row's scores around those of its level."""

    @classmethod
    def of(cls, codes: Ints, scores: Floats, weights: Floats) -> "_Means":
        counts = np.asarray(np.bincount(codes, weights), np.float64)
        sums, weighted = np.zeros((len(counts), scores.shape[1])), scores * weights[:, None]
        add_rows(codes, weighted, sums)
        means = sums / np.maximum(counts, 1e-300)[:, None]
        total, freedom = np.vdot(weighted, scores), counts.sum() - np.count_nonzero(counts)
        # A few rows' worth of the whole variance, for levels that hardly repeat.
        noise = (total - np.vdot(sums, means) + 3 * total / counts.sum()) / (max(freedom, 0) + 3)
        return cls(counts, means, max(float(noise), 1e-12))

    @property
    def explained(self) -> float:
        """The variance among the levels' true means."""
        between = self.counts @ (self.means**2).sum(axis=1)
        return float((between - np.count_nonzero(self.counts) * self.noise) / self.counts.sum())

    @property
    def differ(self) -> bool:
        error = (2 * len(self.counts)) ** 0.5 * self.noise / self.counts.sum()
        return bool(self.explained > _SURE * error)

    def shrunk(self) -> Floats:
        prior = np.clip(self.noise / max(self.explained, 1e-12), 0.2, 100)
        return self.means * (self.counts / (self.counts + prior))[:, None]

    def is_rough(self, values: Floats) -> bool:
        """Whether the means jump from one value to the next, where a quantity's would follow."""
        (counts, means, noise), steps = self, np.diff(values)
        if len(values) < _FEWEST_CODES:
            return False
        before = steps[1:] / (steps[1:] + steps[:-1])
        line = before[:, None] * means[:-2] + (1 - before[:, None]) * means[2:]
        chance = noise * (
            1 / counts[1:-1] + before**2 / counts[:-2] + (1 - before) ** 2 / counts[2:]
        )
        excess, trust = ((means[1:-1] - line) ** 2).sum(axis=1) - chance, chance**-2
        # Each jump shares rows with the next ones, which doubles the variance of their sum.
        is_sure = excess @ trust > _SURE * 1.5 * np.sqrt(2 * trust.sum())
        roughness = np.average(excess, weights=1 / chance) / 1.5
        return bool(is_sure and roughness > _ROUGH_SHARE * self.explained)


def _backfit(factors: list[Ints], scores: Floats, weights: Floats) -> tuple[list[Floats], Floats]:
    """Each factor's effects, and the residuals."""
    residuals = scores - np.average(scores, axis=0, weights=weights)
    effects = [np.zeros((codes.max() + 1, scores.shape[1])) for codes in factors]
    for _ in range(_SWEEPS):
        for i, codes in enumerate(factors):
            residuals += effects[i].take(codes, axis=0)
            effects[i] = _Means.of(codes, residuals, weights).shrunk()
            residuals -= effects[i].take(codes, axis=0)
    return effects, residuals


def _figures(effects: Floats, codes: Ints, weights: Floats, with_share: bool) -> Floats:
    shares = np.sqrt(np.bincount(codes, weights) / weights.sum())
    figures = np.column_stack([effects, shares]) if with_share else effects
    return np.vstack([figures, np.zeros(figures.shape[1])])


def _is_category(table: Table, j: int) -> bool:
    return table.columns[j].type == "category"


def _could_be_codes(table: Table, j: int) -> bool:
    column, (low, high, _) = table.columns[j], table.ranges[:, j]
    if column.type != "number" or column.source is not None or high - low < _FEWEST_CODES - 1:
        return False
    return not any((part % 1 > 0).any() for part in (table.values[:100, j], table.values[:, j]))


def _keys(table: Table, j: int) -> Floats:
    """A missing value is one more level, after all the others."""
    return np.fmin(np.floor(table.values[:, j]), 1e151)


def _distinct(values: Floats) -> tuple[Floats, Ints]:
    return np.unique(values, return_inverse=True)


def _binned(table: Table, j: int) -> Ints:
    values = table.values[:, j]
    if _is_category(table, j):
        return _distinct(values)[1]
    present = np.sort(values[:: len(values) // 5000 + 1])
    present = present[~np.isnan(present)]
    cuts = np.unique(present)
    if len(cuts) > 2 * _BINS:
        cuts = np.unique(present[len(present) * np.arange(1, _BINS) // _BINS])
    return np.where(np.isnan(values), len(cuts) + 1, cuts.searchsorted(values))
