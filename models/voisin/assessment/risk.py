"""Predictions beside the truth, and the risks that they give."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from voisin.data.sample import Sample
from voisin.data.target import Target
from voisin.support.arrays import LARGEST, Floats, Ints, power_of_two
from voisin.support.settings import Result
from voisin.support.tags import stored

_LEAST_PROBABILITY = 1e-15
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
    mape: float | None = None
    """The mean absolute error as a fraction of the target; null if a target is 0."""
    r2: float | None = None
    """The share of these rows' variance that is explained; null if they have none."""
    zero_one: float | None = None
    """The error rate."""
    log_loss: float | None = None
    """The mean of −log of the true class's probability, which counts as 1e-15 at least."""
    confusion: list[list[int]] | None = None
    """Counts of rows, by true class and then by predicted class."""
    auc: float | None = None
    """For two classes, the area under the ROC curve."""
    average_precision: float | None = None
    """For two classes, that of finding the `positive_class`."""


class ColumnRisk(Risk):
    column: str
    """The column by which these rows were held out."""


class MemberRisk(Risk):
    member: str
    """The member's name."""


class MeasuredRisk(Risk):
    """The risk on rows that were sent."""

    n_in_training: int | None
    """How many of them the model was trained on, which flatter it. Not known of an ONNX model."""
    new_rows: Risk | None
    """The risk on the others; null if there are none."""


class RiskReport(Result):
    empirical: Risk | None
    """The final model on its own training rows. Null for an ONNX model."""
    held_out: Risk | None
    """Rows that took no part in the fit that predicts them."""
    baseline: Risk | None
    """The constant predictor, held out in the same way."""
    best_member: Risk | None = None
    """For an aggregate, the rule `select`, held out in the same way: in each split, the member
    that was best on its training rows."""
    mean_of_members: Risk | None = None
    """For a dictionary of columns and stored models, their plain mean on the held-out rows."""
    best_single: MemberRisk | None = None
    """For the same, the one member that turned out best on the held-out rows."""
    later: ColumnRisk | None = None
    """For a model with a datetime among its features and no `time`: the last fifth in time,
    predicted by the whole fit repeated on the rest."""
    new_groups: ColumnRisk | None = None
    """For a model that uses a repeated identifier, the risk on ones that the fit has not seen.
    `held_out` is then about known ones."""


@stored("predictions")
@dataclass(frozen=True, eq=False)
class Predictions:
    """Some rows' predictions, beside the truth."""

    values: Floats
    y: Floats
    """The target, or the class's position. A class that the model does not know comes last."""
    weights: Floats
    clusters: Ints | None

    @classmethod
    def of(cls, sample: Sample, values: Floats) -> "Predictions":
        clusters = None
        if sample.units is not None:
            clusters = np.unique(sample.units, return_inverse=True)[1]
        elif sample.time is not None:
            # Losses close in time are alike, so runs of about √n rows count as one draw.
            clusters = np.sort(sample.time).searchsorted(sample.time) // int(len(sample) ** 0.5)
        return cls(values, sample.y, sample.row_weights, clusters)

    def with_values(self, values: Floats) -> "Predictions":
        return replace(self, values=values)

    def take(self, rows: Ints) -> "Predictions":
        clusters = None if self.clusters is None else self.clusters[rows]
        return Predictions(self.values[rows], self.y[rows], self.weights[rows], clusters)

    def risk(self, target: Target, threshold: float | None = None) -> Risk:
        squared, error = self.mean(target.losses(self.values, self.y))
        shares = self.weights / self.weights.sum()
        if target.classes:
            extras = self._classification(shares, target, threshold)
        else:
            extras = self._regression(shares, squared)
        return Risk.model_validate(
            {"n": len(self.y), "squared": squared, "squared_se": error, **extras}
        )

    def mean(self, losses: Floats) -> tuple[float, float | None]:
        """The weighted mean of a figure for each row, and its standard error."""
        shares = self.weights / self.weights.sum()
        mean = float(shares @ losses)
        return mean, self._standard_error(shares * (losses - mean))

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
        errors, sizes = np.abs(self.values[:, 0] - self.y), np.abs(self.y)
        return {
            "mape": shares @ (errors / sizes) if (sizes > errors / LARGEST).all() else None,
            "rmse": squared**0.5,
            "mae": shares @ errors,
            "r2": 1 - squared / variance if variance > 1e-300 * squared else None,
        }

    def _classification(
        self, shares: Floats, target: Target, threshold: float | None
    ) -> dict[str, object]:
        n_classes, truth = target.width, self.y.astype(np.int64)
        chosen, known = target.choose(self.values, threshold), truth < n_classes
        given = self.values[np.arange(len(truth)), truth * known] * known
        extras: dict[str, object] = {
            "zero_one": np.average(chosen != truth, weights=self.weights),
            "log_loss": -shares @ np.log(given.clip(_LEAST_PROBABILITY, 1.0)) + 0.0,
        }
        if n_classes <= _MOST_CONFUSED:
            counts = np.bincount((truth * n_classes + chosen)[known], minlength=n_classes**2)
            extras["confusion"] = counts.reshape(n_classes, n_classes).tolist()
        if target.is_binary and 0 < np.count_nonzero(truth == target.positive) < len(truth):
            # Equal but for rounding is a tie.
            ranked = truth == target.positive, self.values[:, target.positive].round(12)
            extras["auc"] = roc_auc_score(*ranked, sample_weight=shares)
            extras["average_precision"] = average_precision_score(*ranked, sample_weight=shares)
        return extras
