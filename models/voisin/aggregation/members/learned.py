"""What scikit-learn's learners share as members: scores on a design matrix, then a link."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from scipy.special import softmax

from voisin.aggregation.members.given import ConstantValue
from voisin.aggregation.members.member import Member
from voisin.columns.derivation import DerivingLearner
from voisin.columns.design import Design, fit_design
from voisin.columns.maker import leading
from voisin.data.predictor import Estimate, Features, Predictor
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.support.arrays import LARGEST, Array, Floats, Ints
from voisin.support.progress import Progress
from voisin.support.tags import stored
from voisin.support.threads import each_slice

Link = Literal["identity", "logistic"]


class Scorer(ABC):
    @abstractmethod
    def scores(self, matrix: Floats) -> Floats: ...

    @abstractmethod
    def seconds_per_row(self) -> float: ...


class Rows(NamedTuple):
    matrix: Floats
    y: Array
    """The standardised target, or class numbers from 0 with none skipped."""
    weights: Floats | None


class Problem(NamedTuple):
    rows: Rows
    watched: Rows | None
    sample: Sample
    design: Design


class DesignLearner(Member, DerivingLearner):
    """A learner of dense numbers."""

    most_indicators: ClassVar[int]
    means_from: ClassVar[int]
    most_coordinates: ClassVar[int] = 16
    """Of a vector, once it is turned to its principal axes."""
    link: ClassVar[Link]
    """How its scores give class probabilities."""

    @abstractmethod
    def fit_scorer(self, problem: Problem) -> Scorer: ...

    def fit_as_given(self, sample: Sample, features: Features, progress: Progress) -> Predictor:
        if sample.y.min() == sample.y.max():
            return ConstantValue(sample.mean)
        features = leading(sample.table, features, self.most_coordinates)
        settings = (features, self.most_indicators, self.means_from)
        shared, sample = sample.shared, sample.one_of_each()
        design, matrix = shared(("design", *settings), lambda: fit_design(sample, *settings))
        seen, watched = np.unique(sample.y) if sample.target.classes else None, sample.watched

        def rows_of(rows: Sample, matrix: Floats) -> Rows:
            weights = None if rows.weights is None else rows.weights / rows.weights.mean()
            y = (
                (rows.y - sample.mean) / sample.spread
                if seen is None
                else seen.searchsorted(rows.y)
            )
            return Rows(matrix, y, weights)

        if watched is not None and seen is not None:
            watched = watched.take(np.flatnonzero(np.isin(watched.y, seen)))
        others = watched and self.stops_early and rows_of(watched, _matrix(design, watched.table))
        scorer = self.fit_scorer(Problem(rows_of(sample, matrix), others or None, sample, design))
        if seen is None:
            return Regression(design, scorer, float(sample.mean[0]), sample.spread)
        return Classification(design, scorer, self.link, seen.astype(np.int64), sample.target.width)


def _matrix(design: Design, table: Table) -> Floats:
    """Far from the data, a clipped input keeps every product finite."""
    return design.matrix(table).clip(-1e30, 1e30)


def scorer_of(predictor: Predictor) -> Scorer | None:
    return predictor.scorer if isinstance(predictor, _Scored) else None


@dataclass(frozen=True, eq=False)
class _Scored(Predictor):
    design: Design
    scorer: Scorer

    def _scores(self, table: Table) -> Floats:
        def score(rows: slice) -> Floats:
            return self.scorer.scores(_matrix(self.design, table.take(rows)))

        return np.concatenate(each_slice(score, len(table), 2048))

    def inputs(self) -> Features:
        return self.design.numbers.features

    def seconds_per_row(self) -> float:
        return self.scorer.seconds_per_row() + 1e-7 * len(self.inputs())


@stored("design.regression")
@dataclass(frozen=True, eq=False)
class Regression(_Scored):
    mean: float
    spread: float

    def estimate(self, table: Table) -> Estimate:
        return Estimate((self._scores(table) * self.spread + self.mean).clip(-LARGEST, LARGEST))


@stored("design.classification")
@dataclass(frozen=True, eq=False)
class Classification(_Scored):
    link: Link
    seen: Ints
    """The classes that the training rows had."""
    n_classes: int

    def estimate(self, table: Table) -> Estimate:
        scores = self._scores(table)
        if self.link == "logistic":
            if scores.shape[1] == 1:
                scores = np.hstack([np.zeros_like(scores), scores])
            scores = softmax(scores, axis=1)
        values = np.zeros((len(table), self.n_classes))
        values[:, self.seen] = scores
        return Estimate(values)


def for_task(sample: Sample, regressor: Any, classifier: Any) -> Any:
    return classifier if sample.target.classes else regressor
