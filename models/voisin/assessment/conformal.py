"""Class sets calibrated on held-out rows, and the intervals of models that Voisin 0.1.0 stored."""

import math
from dataclasses import dataclass

import numpy as np

from voisin.assessment.risk import Predictions
from voisin.data.predictor import Features, Predictor
from voisin.data.table import Column, Table
from voisin.support.arrays import LARGEST, Bools, Floats, Ints
from voisin.support.lazy import lazy
from voisin.support.tags import stored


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
