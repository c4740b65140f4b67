"""Predictions beside the truth, and the risks that they give."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from voisin.compiled.sums import last_largest
from voisin.data.sample import Sample
from voisin.support.arrays import Floats, Ints, power_of_two
from voisin.support.settings import Result
from voisin.support.threads import each_slice

_TIE = 1e-9
_CHOSEN_CELLS = 1 << 18  # for one thread at a time
_MOST_CONFUSED = 1000  # classes, beyond which a confusion matrix is too large to send


class Risk(Result):
    n: int
    """The number of rows scored."""
    squared: float
    """Mean squared error; for classes, half the summed squared error of the probabilities."""
    squared_se: float | None
    """Its standard error. Rows of one group, or close in time, count as one draw."""
    rmse: float | None = None
    """The root of `squared`, for a regression."""
    mae: float | None = None
    """The mean absolute error."""
    r2: float | None = None
    """The share of these rows' variance that is explained; null if they have none."""
    zero_one: float | None = None
    """The error rate."""
    confusion: list[list[int]] | None = None
    """Counts of rows, by true class and then by predicted class."""
    auc: float | None = None
    """For two classes, the area under the ROC curve."""
    average_precision: float | None = None
    """For two classes, that of finding the second."""


class RiskReport(Result):
    empirical: Risk
    """The final model on its own training rows."""
    held_out: Risk | None
    """Rows that took no part in the fit that predicts them."""
    baseline: Risk | None
    """The constant predictor, held out in the same way."""
    best_member: Risk | None = None
    """For an aggregate, its best single member, held out in the same way."""


def choose_classes(probabilities: Floats, threshold: float | None = None) -> Ints:
    """The likeliest class, and the last among equals, so that a probability of ½ gives class 1."""
    if threshold is not None:
        return (probabilities[:, 1] >= threshold - _TIE / 2).astype(np.int64)
    chosen = np.empty(len(probabilities), np.int64)

    def choose(rows: slice) -> None:
        last_largest(np.require(probabilities[rows], float, ["C", "W"]), _TIE, chosen[rows])

    each_slice(choose, len(chosen), _CHOSEN_CELLS // probabilities.shape[1] + 1)
    return chosen


@dataclass(frozen=True, eq=False)
class Scores:
    values: Floats
    y: Floats
    """The target, or the class's position. A class that the model does not know comes last."""
    weights: Floats
    clusters: Ints | None
    is_classification: bool

    @classmethod
    def of(cls, sample: Sample, values: Floats) -> "Scores":
        clusters = None
        if sample.groups is not None:
            clusters = np.unique(sample.groups, return_inverse=True)[1]
        elif sample.time is not None:
            # Losses close in time are alike, so runs of about √n rows count as one draw.
            clusters = np.sort(sample.time).searchsorted(sample.time) // int(len(sample) ** 0.5)
        return cls(values, sample.y, sample.row_weights, clusters, bool(sample.classes))

    def with_values(self, values: Floats) -> "Scores":
        return replace(self, values=values)

    def risk(self, threshold: float | None = None) -> Risk:
        shares = self.weights / self.weights.sum()
        if self.is_classification:
            n_classes = self.values.shape[1]
            errors = self.values - (self.y[:, None] == np.arange(n_classes))
            losses = ((errors**2).sum(axis=1) + (self.y >= n_classes)) / 2
            extras = self._classification(shares, threshold)
        else:
            losses = (self.values[:, 0] - self.y) ** 2
            extras = self._regression(shares, float(shares @ losses))
        squared = float(shares @ losses)
        error = self._standard_error(shares * (losses - squared))
        return Risk.model_validate(
            {"n": len(losses), "squared": squared, "squared_se": error, **extras}
        )

    def _standard_error(self, terms: Floats) -> float | None:
        n_draws = len(terms)
        if self.clusters is not None:
            terms = np.bincount(self.clusters, terms).astype(np.float64)
            n_draws = len(np.unique(self.clusters))
        if n_draws < 2:
            return None
        unit = power_of_two(np.abs(terms).max())
        return float(np.linalg.norm(terms / unit) * unit * np.sqrt(n_draws / (n_draws - 1)))

    def _regression(self, shares: Floats, squared: float) -> dict[str, object]:
        centred = self.y - self.y[0]
        variance = float(shares @ (centred - shares @ centred) ** 2)
        return {
            "rmse": squared**0.5,
            "mae": shares @ np.abs(self.values[:, 0] - self.y),
            "r2": 1 - squared / variance if variance > 1e-300 * squared else None,
        }

    def _classification(self, shares: Floats, threshold: float | None) -> dict[str, object]:
        n_classes, truth = self.values.shape[1], self.y.astype(np.int64)
        chosen, known = choose_classes(self.values, threshold), truth < n_classes
        extras: dict[str, object] = {"zero_one": np.average(chosen != truth, weights=self.weights)}
        if n_classes <= _MOST_CONFUSED:
            counts = np.bincount((truth * n_classes + chosen)[known], minlength=n_classes**2)
            extras["confusion"] = counts.reshape(n_classes, n_classes).tolist()
        if n_classes == 2 and 0 < np.count_nonzero(truth == 1) < len(truth):
            ranked = truth == 1, self.values[:, 1].round(12)  # equal but for rounding is a tie
            extras["auc"] = roc_auc_score(*ranked, sample_weight=shares)
            extras["average_precision"] = average_precision_score(*ranked, sample_weight=shares)
        return extras
