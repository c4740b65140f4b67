"""Any scikit-learn estimator as a member. It stays a Python object, so it cannot be saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from voisin.aggregation.members.member import Member
from voisin.data.encoding import decode
from voisin.data.predictor import Estimate, Features, Learner, Predictor
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.data.target import Target
from voisin.support.errors import Refusal
from voisin.support.progress import Progress


class Foreign(Member, Learner):
    estimator: Any
    backend: str | None = None
    """The library of the data frame that the aggregate was given; None for an array."""

    def default_name(self) -> str:
        return type(self.estimator).__name__

    def learns(self, sample: Sample) -> bool:
        return not isinstance(self.estimator, FrozenEstimator)

    def is_unchecked(self) -> bool:
        parts = [self.estimator, *self.estimator.get_params().values()]
        return any(isinstance(part, FrozenEstimator) for part in parts)

    def check(self, sample: Sample, features: Features) -> None:
        method = "predict_proba" if sample.target.classes else "predict"
        if not hasattr(self.estimator, method):
            raise Refusal(f"it has no {method}.")
        self._weights(sample)

    def _weights(self, sample: Sample) -> dict[str, Any]:
        """The argument that takes the weights to the estimator, or to a pipeline's last step."""
        last, prefix = self.estimator, ""
        while isinstance(last, Pipeline):
            name, last = last.steps[-1]
            prefix += f"{name}__"
        if sample.weights is None or isinstance(last, FrozenEstimator):
            return {}
        if not has_fit_parameter(last, "sample_weight"):
            raise Refusal("its fit takes no sample_weight.")
        return {f"{prefix}sample_weight": sample.weights / sample.weights.mean()}

    def fit(self, sample: Sample, features: Features, progress: Progress) -> "ForeignPredictor":
        target, X = sample.target, decode(sample.table, features, self.backend)
        y = target.labels[sample.y.astype(np.int64)] if target.classes else sample.y
        with _as_refusal():
            estimator = clone(self.estimator)
            estimator.fit(X, y, **self._weights(sample))
        return ForeignPredictor(estimator, features, self.backend, target)


@dataclass(frozen=True, eq=False)
class ForeignPredictor(Predictor):
    estimator: Any
    features: Features
    backend: str | None
    target: Target

    def estimate(self, table: Table) -> Estimate:
        X = decode(table, self.features, self.backend)
        values = np.zeros((len(table), self.target.width))
        with _as_refusal():
            if self.target.classes:
                labels = np.asarray(self.estimator.classes_).tolist()
                values[:, list(map(self.target.position, labels))] = self.estimator.predict_proba(X)
            else:
                values[:, 0] = np.asarray(self.estimator.predict(X)).reshape(len(table))
        return Estimate(values)

    def inputs(self) -> Features:
        return self.features


@contextmanager
def _as_refusal() -> Iterator[None]:
    """The estimator is the user's, and so is whatever it raises."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise Refusal(str(error)) from error
