"""The scikit-learn face of a model: what all eight estimators share."""

import json
from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from pydantic import Field, TypeAdapter
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from voisin.aggregation.combination import FittedAggregate
from voisin.aggregation.request import Aggregate
from voisin.assessment.diagnostics import Diagnostics
from voisin.assessment.explanation import Explanation, explain
from voisin.assessment.risk import Risk, RiskReport
from voisin.assessment.validation import Validation, cross_validate, make_splits
from voisin.data import encoding
from voisin.data.labels import Labels
from voisin.data.predictor import Learner
from voisin.files import archive
from voisin.fitting.model import Answer, Description, Model
from voisin.fitting.training import Request, Task, array_columns
from voisin.local.kernel import FittedKernel
from voisin.local.knn import FittedKNN
from voisin.local.partition import FittedPartition
from voisin.reading import frames
from voisin.reading.frames import Frame
from voisin.support.arrays import Array, Floats
from voisin.support.errors import Refusal
from voisin.support.progress import SILENT
from voisin.support.threads import single_threaded_blas

Fitted = Annotated[
    FittedPartition | FittedKNN | FittedKernel | FittedAggregate, Field(discriminator="kind")
]


class Estimator(BaseEstimator):
    """`X` is an array of numbers, a data frame, or a mapping from names to columns."""

    task: ClassVar[Task]
    features: list[str] | None
    random_state: Any
    model_: Model

    @abstractmethod
    def _method(self, X: Any) -> Learner | Aggregate:
        """The constructor's parameters, validated."""

    def _settings(self) -> dict[str, Any]:
        parameters: dict[str, Any] = self.get_params(deep=False)
        return {k: v for k, v in parameters.items() if k not in ("features", "random_state")}

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | str | None = None,
        groups: ArrayLike | str | None = None,
        time: ArrayLike | str | None = None,
    ) -> Self:
        """Fit on the rows of X.

        `sample_weight`, `groups` and `time` are arrays or names of columns of X; `time="$row"`
        is the order of the rows. Tuning never looks at a row's group or at its future.
        """
        method, frame = self._method(X), frames.as_frame(X)
        rows = _check_matrix(X, self) if frame is None else frame
        target = self._check_target(y)
        labels = Labels.of(frame, target, sample_weight, groups, time)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        reserved = [name for name in (sample_weight, groups) if isinstance(name, str)]
        request = Request(method, self.task, self.features, int(seed), reserved=reserved)
        training = request.prepare(rows, labels)
        return self._adopt(Model(training.run(SILENT), training.source))

    def _check_target(self, y: Any) -> pl.Series:
        if y is None:
            raise Refusal(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if not isinstance(y, pl.Series):
            y = column_or_1d(y, warn=True)
        target = frames.as_series("y", y)
        if target.null_count():
            raise Refusal(
                f"Input y contains NaN or None, first in row {target.is_null().arg_max()}."
            )
        if self.task == "classification" and (target.dtype.is_float() or target.dtype == pl.Object):
            check_classification_targets(check_array(y, ensure_2d=False, input_name="y"))
        return target

    def _adopt(self, model: Model) -> Self:
        self.model_ = model
        names = [column.name for column in model.fit.sample.table.columns]
        self.n_features_in_ = model.source.array_width or len(names)
        self.__dict__.pop("feature_names_in_", None)
        if model.source.array_width is None:
            self.feature_names_in_ = np.array(names, dtype=object)
        if model.fit.sample.classes:
            self.classes_ = model.labels
        return self

    @property
    def _model(self) -> Model:
        if "model_" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self.model_

    def _rows(self, X: Any) -> Frame | Floats:
        """Named columns, or else a matrix of exactly the model's columns."""
        model, frame = self._model, frames.as_frame(X)
        columns = model.fit.sample.table.columns
        if frame is not None and (model.source.array_width is None or columns[0].name in frame):
            return frame
        if any(column.type in ("category", "datetime") for column in columns):
            raise Refusal("This model has text or date features; pass a data frame.")
        matrix = _check_matrix(X, self)
        if matrix.shape[1] != self.n_features_in_:
            raise Refusal(
                f"X has {matrix.shape[1]} features, but {type(self).__name__} is expecting"
                f" {self.n_features_in_} features as input."
            )
        if model.source.array_width is None or self.features is None:
            return matrix
        return array_columns(matrix)

    def answer(
        self, X: Any, coverage: float | None = None, threshold: float | None = None
    ) -> Answer:
        """Predictions, with the rows that are empty and the values that deserve a warning.

        `coverage` adds conformal intervals or class sets, once the model has been validated.
        For two classes, `threshold` replaces ½.
        """
        return self._model.answer(self._rows(X), coverage, threshold)

    def predict(self, X: Any) -> Array:
        return self.answer(X).predictions

    def explain(self, X: Any, top: int = 10) -> list[Explanation]:
        """For each row, the `top` heaviest training rows, and an aggregate's members."""
        if top < 1:
            raise Refusal(f"top must be 1 or more, got {top}.")
        model = self._model
        return explain(model.fit, model.table(self._rows(X))[0], top, model.source.row_numbers)

    def risk(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        threshold: float | None = None,
    ) -> Risk:
        """The risk on these rows. Those with no target are left out."""
        target = frames.as_series(getattr(y, "name", None) or "y", y)
        labels = Labels.of(frames.as_frame(X), target, sample_weight, None, None)
        return self._model.risk(self._rows(X), labels, threshold)

    def validate(self, validation: Validation | dict[str, Any] | None = None) -> Self:
        """Measure held-out risk and calibrate intervals, by fitting again inside each split.

        `validation` is such as `{"kind": "kfold", "folds": 10}`; the default is `auto`. The
        model's predictions do not change.
        """
        model = self._model
        settings = TypeAdapter(Validation).validate_python(validation or {"kind": "auto"})
        if settings.kind == "dataset":
            raise Refusal("To validate on other rows, call risk(X, y).")
        folds = make_splits(settings, model.fit.sample)
        with single_threaded_blas():
            held_out = cross_validate(model.fit, folds, SILENT) if folds else None
        return self._adopt(replace(model, held_out=held_out))

    def risk_report(self, threshold: float | None = None) -> RiskReport:
        """Empirical risk and, once validated, held-out risk beside the baseline's."""
        return self._model.risk_report(threshold)

    def held_out_predictions(self) -> tuple[Floats, Floats] | None:
        """The held-out targets and their predictions; None before validation.

        For classes, these are positions in `classes_` and the matrix of probabilities.
        """
        held_out = self._model.held_out
        if held_out is None:
            return None
        scores = held_out.scores
        return scores.y, scores.values if scores.is_classification else scores.values[:, 0]

    def training_rows(self, limit: int) -> tuple[pl.DataFrame, Array]:
        """The features and the targets of the training rows, or of a seeded draw of `limit`."""
        model = self._model
        sample = model.fit.sample.take(model.fit.sample.some_rows(limit))
        rows = encoding.decode(sample.table, range(len(sample.table.columns)), "polars")
        return rows, model.labels[sample.y.astype(np.int64)] if sample.classes else sample.y

    @property
    def target_(self) -> str:
        """The name of the target's column."""
        return self._model.source.target

    @property
    def notes_(self) -> dict[str, Any]:
        """What was saved beside the model."""
        return json.loads(self._model.notes)

    @property
    def description_(self) -> Description:
        return self._model.description

    @property
    def fitted_(self) -> Fitted:
        """The settings that were chosen."""
        return self._model.fit.predictor.summary()  # type: ignore[attr-defined]

    def _chosen(self, setting: str) -> Any:
        return getattr(self.fitted_, setting)

    @property
    def diagnostics_(self) -> Diagnostics:
        return self._model.diagnostics

    @property
    def seconds_per_row(self) -> float:
        """A rough upper estimate of what a prediction costs."""
        return self._model.seconds_per_row

    @property
    def nbytes(self) -> int:
        """A rough estimate of the model's memory, search indexes included."""
        return 3 * archive.array_bytes(self._model)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Regressor(RegressorMixin, Estimator):
    task = "regression"


class Classifier(ClassifierMixin, Estimator):
    task = "classification"

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`."""
        probabilities = self.answer(X).probabilities
        assert probabilities is not None
        return probabilities


def _check_matrix(X: Any, estimator: Estimator) -> Floats:
    if type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size:
        return np.ascontiguousarray(X)  # scikit-learn's checks would cost more than a prediction
    matrix: Floats = check_array(
        X, dtype=np.float64, order="C", ensure_all_finite=False, estimator=estimator, input_name="X"
    )
    return matrix
