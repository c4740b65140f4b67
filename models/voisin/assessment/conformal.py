"""Prediction intervals and class sets, calibrated on held-out residuals."""

import math
from dataclasses import dataclass

import numpy as np

from voisin.assessment.risk import Predictions
from voisin.data import splits
from voisin.data.predictor import Features, Predictor
from voisin.data.sample import Sample
from voisin.data.table import Column, Table
from voisin.local.knn import KNN
from voisin.support.arrays import LARGEST, Bools, Floats, Ints
from voisin.support.lazy import lazy
from voisin.support.progress import SILENT
from voisin.support.tags import stored
from voisin.support.threads import each

_FEWEST_FOR_SPREAD = 60  # fewer residuals say nothing of where the noise is larger
_LEAST_SPREAD = 0.1  # as a share of the mean, so that no interval is sure of itself


@stored("quantiles")
@dataclass(frozen=True, eq=False)
class Quantiles:
    """Held-out scores in rising order, with the share of the weight at or below each."""

    scores: Floats
    shares: Floats

    @classmethod
    def of(cls, scores: Floats, weights: Floats) -> "Quantiles":
        order = np.argsort(scores)
        return cls(scores[order], np.cumsum(weights[order]) / (weights.sum() or 1.0))

    def covering(self, coverage: float) -> float:
        """The score that a new row stays within, with that probability; infinite if too few."""
        n = len(self.scores)
        if n < fewest_residuals(coverage):
            return math.inf
        position = int(self.shares.searchsorted(coverage * (n + 1) / n - 1e-9))
        return float(self.scores[min(position, n - 1)])


def fewest_residuals(coverage: float) -> int:
    return max(1, math.ceil(coverage / (1 - coverage) - 1e-9))


@stored("intervals")
@dataclass(frozen=True, eq=False)
class Intervals:
    """`prediction ± quantile × spread`, the spread being a local mean of absolute residuals."""

    inputs: Features
    spreads: tuple[Predictor, ...]
    trust: float
    """How far the spread follows those local means, rather than the overall mean."""
    mean: float
    quantiles: Quantiles

    @classmethod
    def calibrate(cls, tested: Sample, values: Floats, inputs: Features) -> "Intervals":
        errors, weights = np.abs(values[:, 0] - tested.y), tested.row_weights
        mean = float(np.average(errors, weights=weights)) or 1.0
        table = _with_prediction(tested.table, inputs, values)
        sample = tested.changed(table=table, y=errors / mean, time=None, withheld=())
        halves = splits.folds(sample, 2, "spread") if len(sample) >= _FEWEST_FOR_SPREAD else []
        # Each half gets its spread from the other, or its residuals would look too regular.
        spreads = each(lambda half: _fit_spread(sample.take(half.train)), halves)
        local = np.ones(len(sample))
        for spread, (_, test) in zip(spreads, halves, strict=True):
            local[test] = spread.estimate(table.take(test)).values[:, 0]
        slope = weights @ ((local - 1) * (sample.y - 1)) / (weights @ (local - 1) ** 2 or 1.0)
        trust = float(np.clip(slope, 0.0, 1 - _LEAST_SPREAD))
        scores = sample.y / (1 - trust + trust * local)
        return cls(
            inputs, tuple(spreads) if trust else (), trust, mean, Quantiles.of(scores, weights)
        )

    def bounds(self, table: Table, values: Floats, coverage: float) -> Floats:
        """A row for each row: its lower bound, and its upper one."""
        spread = np.full(len(table), 1 - self.trust)
        extended = _with_prediction(table, self.inputs, values)
        for model in self.spreads:
            spread += model.estimate(extended).values[:, 0] * self.trust / len(self.spreads)
        radius = np.minimum(spread * self.quantiles.covering(coverage) * self.mean, 4 * LARGEST)
        return values + radius[:, None] * [-1.0, 1.0]


def _with_prediction(table: Table, inputs: Features, values: Floats) -> Table:
    """Noise often grows with the prediction, which depends on the required inputs alone."""
    columns = (*(table.columns[j] for j in inputs), Column("$prediction"))
    return Table(columns, np.ascontiguousarray(np.hstack([table.values[:, list(inputs)], values])))


def _fit_spread(sample: Sample) -> Predictor:
    learner = KNN(n_neighbors=round(1.2 * len(sample) ** 0.55), scaling="learned")
    return learner.fit(
        sample.changed(is_derived=True), tuple(range(len(sample.table.columns))), SILENT
    )


@stored("sets")
@dataclass(frozen=True, eq=False)
class Sets:
    """Each class has its own threshold, or a rare one would never be covered."""

    held_out: Predictions

    @lazy
    def _by_class(self) -> list[Quantiles]:
        scores = self.held_out
        return [
            Quantiles.of(-scores.values[scores.y == c, c], scores.weights[scores.y == c])
            for c in range(scores.values.shape[1])
        ]

    def members(self, probabilities: Floats, coverage: float, chosen: Ints) -> Bools:
        """A set that would be empty holds the `chosen` class."""
        limits = np.array([quantiles.covering(coverage) for quantiles in self._by_class])
        inside = -probabilities <= limits + 1e-12
        (empty,) = np.nonzero(~inside.any(axis=1))
        inside[empty, chosen[empty]] = True
        return inside
