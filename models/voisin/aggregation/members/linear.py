"""Linear and additive members, kept as their coefficients."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV

from voisin.aggregation.members.learned import DesignLearner, Link, Problem, Scorer
from voisin.data.predictor import Features, Predictor
from voisin.data.sample import Sample
from voisin.support.arrays import Array, Floats, Ints
from voisin.support.progress import Progress
from voisin.support.settings import Auto, NotBoolean, Positive
from voisin.support.tags import stored

_ALPHAS = np.geomspace(1e-3, 1e4, 15)
_SPLINE_CELLS = 50_000_000  # splines are fitted on as many rows as keep their basis this small
_RAMP_HEIGHT = 0.5  # against a standard deviation of 1, so that bends cost more than slopes


@stored("member.linear")
class Linear(DesignLearner):
    """Ridge regression, or logistic regression, on standardised features."""

    kind: Literal["linear"] = "linear"
    alpha: Positive | Auto = "auto"
    """The penalty on the squared coefficients. `auto` is by leave-one-out for a regression, and
    follows the number of features for a classification."""

    most_indicators: ClassVar[int] = 64
    means_from: ClassVar[int] = 65
    most_coordinates: ClassVar[int] = 64
    link: ClassVar[Link] = "logistic"

    def fit_as_given(self, sample: Sample, features: Features, progress: Progress) -> Predictor:
        # Corrected members start from this same fit.
        key = (type(self), self.model_dump_json(exclude={"name"}), features)
        return sample.shared(key, partial(super().fit_as_given, sample, features, progress))

    def _splines(self, matrix: Floats) -> "Splines":
        return Splines(np.zeros(0, np.int64), np.zeros((2, 0)), None)

    def fit_scorer(self, problem: Problem) -> Scorer:
        (matrix, y, weights), sample = problem.rows, problem.sample
        splines = self._splines(matrix)
        if len(splines.columns):
            rows = sample.some_rows(max(20_000, _SPLINE_CELLS // len(splines.columns)))
            if sample.target.classes:  # a class must not go missing
                rows = np.union1d(rows, np.unique(y, return_index=True)[1])
            matrix, y, weights = matrix[rows], y[rows], None if weights is None else weights[rows]
        basis = splines.basis(matrix)
        if sample.target.classes:
            alpha = matrix.shape[1] ** 0.5 / 2 if self.alpha == "auto" else self.alpha
            model = _logistic(basis, y, weights, alpha, sample.target.width)
        else:
            model = _ridge(basis, y, weights, _ALPHAS if self.alpha == "auto" else [self.alpha])
        coefficients = np.ascontiguousarray(np.atleast_2d(model.coef_).T)
        return Coefficients(splines, coefficients, np.atleast_1d(model.intercept_))


def _ridge(basis: Floats, y: Array, weights: Floats | None, alphas: Any) -> Any:
    """The best penalty hardly depends on the number of rows, so a share of them can choose it."""
    step = len(y) // max(4000, 500_000_000 // basis.shape[1] ** 2) + 1
    model = RidgeCV(alphas).fit(
        basis[::step], y[::step], None if weights is None else weights[::step]
    )
    return model if step == 1 else Ridge(model.alpha_).fit(basis, y, weights)


def _logistic(basis: Floats, y: Array, weights: Floats | None, alpha: float, n_classes: int) -> Any:
    solver = "newton-cholesky" if basis.shape[1] * n_classes < 600 else "newton-cg"
    return LogisticRegression(C=1 / alpha, solver=solver, tol=1e-5).fit(basis, y, weights)


@stored("member.additive")
class Additive(Linear):
    """A sum of linear splines, one for each feature, shrunk towards straight lines."""

    kind: Literal["additive"] = "additive"  # type: ignore[assignment]
    n_knots: Annotated[int, Field(ge=3, le=100), NotBoolean] = 10
    """The knots of each spline, at quantiles of its feature."""

    def _splines(self, matrix: Floats) -> "Splines":
        quantiles = np.quantile(matrix, np.linspace(0, 1, self.n_knots), axis=0, method="nearest")
        knots = [np.unique(column) for column in quantiles.T]
        spans = [
            (j, low, high - low)
            for j, cuts in enumerate(knots)
            if len(cuts) > 2
            for low, high in pairwise(cuts)
        ]
        columns, *ramps = np.array(spans).reshape(-1, 3).T
        return Splines(columns.astype(np.int64), np.array(ramps), quantiles[[0, -1]])


@stored("linear.splines")
@dataclass(frozen=True, eq=False)
class Splines:
    """The features, then ramps that each rise between two knots of a feature."""

    columns: Ints
    ramps: Floats
    """Two rows: where each ramp starts, and its width."""
    limits: Floats | None
    """Two rows: the training range, beyond which a spline is flat."""

    def basis(self, matrix: Floats) -> Floats:
        if self.limits is None:
            return matrix
        starts, widths = self.ramps
        ramps = (matrix[:, self.columns] - starts).clip(0, widths) / widths * _RAMP_HEIGHT
        return np.hstack([matrix.clip(*self.limits), ramps])


@stored("linear.scorer")
@dataclass(frozen=True, eq=False)
class Coefficients(Scorer):
    splines: Splines
    coefficients: Floats
    intercepts: Floats

    def scores(self, matrix: Floats) -> Floats:
        return self.splines.basis(matrix) @ self.coefficients + self.intercepts

    def seconds_per_row(self) -> float:
        return 1e-8 * self.coefficients.size
