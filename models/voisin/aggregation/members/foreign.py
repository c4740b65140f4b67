"""Any scikit-learn estimator as a member. It stays a Python object, so it cannot be saved."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from voisin.aggregation.members.member import Member
from voisin.data.encoding import decode
from voisin.data.predictor import Estimate, Features, Learner, Predictor
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.support.errors import Refusal
from voisin.support.progress import Progress


class Foreign(Member, Learner):
    estimator: Any
    backend: str | None = None
    """The library of the data frame that the aggregate was given; None for an array."""

    def default_name(self) -> str:
        return type(self.estimator).__name__

    def check(self, sample: Sample, features: Features) -> None:
        method = "predict_proba" if sample.classes else "predict"
        if not hasattr(self.estimator, method):
            raise Refusal(f"it has no {method}.")
        if sample.weights is not None and not has_fit_parameter(self.estimator, "sample_weight"):
            raise Refusal("its fit takes no sample_weight.")

    def fit(self, sample: Sample, features: Features, progress: Progress) -> "ForeignPredictor":
        estimator = clone(self.estimator)
        y = np.array(sample.classes)[sample.y.astype(np.int64)] if sample.classes else sample.y
        weights = {}
        if sample.weights is not None:
            weights["sample_weight"] = sample.weights / sample.weights.mean()
        estimator.fit(decode(sample.table, features, self.backend), y, **weights)
        return ForeignPredictor(estimator, features, self.backend, sample.classes)


@dataclass(frozen=True, eq=False)
class ForeignPredictor(Predictor):
    estimator: Any
    features: Features
    backend: str | None
    classes: tuple[Any, ...] | None

    def estimate(self, table: Table) -> Estimate:
        X = decode(table, self.features, self.backend)
        if self.classes is None:
            return Estimate(
                np.asarray(self.estimator.predict(X), np.float64).reshape(len(table), 1)
            )
        values = np.zeros((len(table), len(self.classes)))
        positions = [self.classes.index(label) for label in self.estimator.classes_]
        values[:, positions] = self.estimator.predict_proba(X)
        return Estimate(values)

    def inputs(self) -> Features:
        return self.features
