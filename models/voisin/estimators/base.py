"""The scikit-learn face of a model: what all eight estimators share."""

import json
from abc import abstractmethod
from collections.abc import Container, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from itertools import chain, count
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from voisin.assessment.diagnostics import Diagnostics
from voisin.assessment.drift import Drift
from voisin.assessment.effects import Effects
from voisin.assessment.explanation import Explanation
from voisin.assessment.held_out import cross_validate
from voisin.assessment.risk import MeasuredRisk, RiskReport
from voisin.assessment.validation import AutoValidation, NoValidation, Validation
from voisin.data import encoding
from voisin.data.predictor import Learner
from voisin.data.roles import Roles
from voisin.data.target import Task
from voisin.files import archive
from voisin.fitting.answer import Answer, Question
from voisin.fitting.description import Description
from voisin.fitting.features import as_columns
from voisin.fitting.model import TrainedModel
from voisin.fitting.more_rows import with_rows
from voisin.fitting.plan import Plan, make_plan
from voisin.fitting.recipe import Fitted, Recipe
from voisin.fitting.untuned import untuned
from voisin.reading import frames
from voisin.reading.frames import Frame
from voisin.support.arrays import Array, Bools, Floats
from voisin.support.errors import Refusal
from voisin.support.progress import SILENT
from voisin.support.settings import Label
from voisin.support.threads import single_threaded_blas


class Estimator(BaseEstimator):
    """`X` is an array of numbers, a data frame, or a mapping from names to columns."""

    task: ClassVar[Task]
    features: list[str] | None
    random_state: Any
    model_: TrainedModel

    @abstractmethod
    def _method(self, X: Any) -> Learner:
        """The constructor's parameters, validated."""

    def _settings(self) -> dict[str, Any]:
        parameters: dict[str, Any] = self.get_params(deep=False)
        return {k: v for k, v in parameters.items() if k not in Recipe.model_fields}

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
        frame = None if frame is None else frames.TypedFrame(frame)
        rows = _check_matrix(X, self) if frame is None else frame
        target = self._check_target(y, _target_name(y, frame or ()))
        roles = Roles.of(frame, target, sample_weight, groups, time)
        fields = {k: v for k, v in self.get_params(deep=False).items() if k in Recipe.model_fields}
        if not isinstance(self.random_state, int | np.integer):
            fields["random_state"] = check_random_state(self.random_state).randint(2**31)
        fields = {k: v.tolist() if hasattr(v, "tolist") else v for k, v in fields.items()}
        named = {"sample_weight": sample_weight, "groups": groups, "time": time}
        fields |= {role: name for role, name in named.items() if isinstance(name, str)}
        fields |= {"target": target.name, "task": self.task, "validation": {"kind": "none"}}
        return make_plan(Recipe.parse(fields | {"method": method}), rows, roles, self._adopt).run()

    def _check_target(self, y: Any, name: str) -> pl.Series:
        if y is None:
            raise Refusal(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if not isinstance(y, pl.Series):
            with _refusing():
                y = column_or_1d(y, warn=True)
        target = frames.as_series(name, y).alias(name)
        if target.null_count():
            raise Refusal(
                f"Input y contains NaN or None, first in row {target.is_null().arg_max()}."
            )
        if self.task == "classification" and (target.dtype.is_float() or target.dtype == pl.Object):
            with _refusing():
                check_classification_targets(check_array(y, ensure_2d=False, input_name="y"))
        return target

    def _adopt(self, model: TrainedModel) -> Self:
        self.model_ = model
        names = [column.name for column in model.fit.sample.table.columns]
        self.n_features_in_ = model.source.array_width or len(names)
        self.__dict__.pop("feature_names_in_", None)
        if model.source.array_width is None:
            self.feature_names_in_ = np.array(names, dtype=object)
        if model.fit.sample.target.classes:
            self.classes_ = model.fit.sample.target.labels
        return self

    @property
    def _model(self) -> TrainedModel:
        if "model_" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self.model_

    def _rows(self, X: Any) -> Frame | Floats:
        """Named columns, or else a matrix of exactly the model's columns."""
        model, frame = self._model, frames.as_frame(X)
        columns = model.fit.sample.table.columns
        if frame is not None and (model.source.array_width is None or columns[0].name in frame):
            return frame
        needed = [column for column in columns if not column.is_optional]
        if any(column.type in ("category", "datetime") for column in needed):
            raise Refusal("This model has text or date features; pass a data frame.")
        matrix = _check_matrix(X, self)
        if matrix.shape[1] not in (self.n_features_in_, model.source.array_width or len(needed)):
            raise Refusal(
                f"X has {matrix.shape[1]} features, but {type(self).__name__} is expecting"
                f" {self.n_features_in_} features as input."
            )
        if len(needed) < len(columns):
            return {c.name: values for c, values in zip(columns, matrix.T, strict=False)}
        if model.source.array_width is None or self.features is None:
            return matrix
        return as_columns(matrix)

    def answer(
        self, X: Any, coverage: float | None = None, threshold: float | None = None, **more: Any
    ) -> Answer:
        """Predictions, with the rows that are empty and the values that deserve a warning.

        `coverage` adds conformal intervals or class sets, once the model has been validated.
        For two classes, the positive one wins from a probability of `threshold`. The other
        fields of `Question`, such as `quantiles`, `confidence` and `slopes`, go by name.
        """
        return self.ask(X, Question.parse({"coverage": coverage, "threshold": threshold} | more))

    def ask(self, X: Any, question: Question, discreet: bool = False) -> Answer:
        """`answer`, for a question that is already checked.

        `discreet` is for callers who may not know the training rows: a level that few of those
        hold is then reported as unseen.
        """
        return self._model.answer(self._rows(X), question, discreet)

    def predict(self, X: Any) -> Array:
        values, target = self._model.estimate(self._rows(X)), self._model.fit.sample.target
        return target.labels[target.choose(values)] if target.classes else values[:, 0]

    def explain(self, X: Any, top: int = 10, contributions: bool = False) -> list[Explanation]:
        """For each row, the `top` heaviest training rows, and an aggregate's members.

        `contributions` adds each column's Shapley value.
        """
        return self._model.explain(self._rows(X), top, contributions)

    def effects(self, column: str) -> Effects:
        """The mean prediction over the training rows, as this column is set to each value."""
        return self._model.effects(column)

    def cell_table(self) -> pl.DataFrame:
        """A partition's occupied cells: their bounds or levels, rows, mean and standard error."""
        return self._model.cells()

    def drift(self, X: Any) -> Drift:
        """Which columns of these rows are drawn unlike training's. They need no target."""
        return self._model.drift(self._rows(X))

    def refit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        time: ArrayLike | None = None,
        *,
        retune: bool = True,
    ) -> Self:
        """A new estimator, fitted on the training rows and these. This one does not change.

        It is validated by `auto` if this one was validated. With `retune=False` a local method
        keeps its settings, its scales and the residuals behind its intervals, and has no held-out
        risk. A model keeps only the ratios of its weights and the ranks of its groups and times,
        so each of those must hold the values of the first fit, followed by the new rows'.
        """
        model, fit = self._model, self._model.fit
        fit.need_rows("A refit")
        target = frames.as_series(self.target_, y).alias(self.target_)
        roles = Roles.of(frames.as_frame(X), target, sample_weight, groups, time)
        sample, source = with_rows(fit.sample, model.source, self._rows(X), roles)
        if not retune:
            return copy(self)._adopt(untuned(model, sample, source))
        fit.learner.check(sample, fit.features)
        validation = AutoValidation() if model.held_out or model.inherited else NoValidation()
        source = replace(
            source, warnings=tuple(w for w in source.warnings if w.reason != "too_good")
        )
        return Plan(fit.learner, sample, fit.features, source, validation, copy(self)._adopt).run()

    def risk(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        threshold: float | None = None,
        positive_class: Label | None = None,
    ) -> MeasuredRisk:
        """The risk on these rows, and on those of them that are new. Some may have no target."""
        target = frames.as_series(self.target_, y).alias(self.target_)
        roles = Roles.of(frames.as_frame(X), target, sample_weight, None, None)
        return self._model.risk(self._rows(X), roles, threshold, positive_class)

    def was_trained_on(self, X: Any, y: ArrayLike, each_alone: bool = False) -> Bools:
        """Whether each of these rows was among the training rows, or a stored member's.

        Where rows are often equal by chance, they are judged together, unless `each_alone`.
        """
        roles = Roles(frames.as_series(self.target_, y).alias(self.target_))
        return self._model.was_trained_on(self._rows(X), roles, each_alone)

    def validate(self, validation: Validation | dict[str, Any] | None = None) -> Self:
        """Measure held-out risk and calibrate intervals, by fitting again inside each split.

        `validation` is such as `{"kind": "kfold", "folds": 10}`; the default is `auto`. The
        model's predictions do not change.
        """
        model = self._model
        model.fit.need_rows("A validation")
        asked = {"target": self.target_, "validation": validation or {"kind": "auto"}}
        settings = Recipe.parse(asked).validation
        if settings.kind == "dataset":
            raise Refusal("To validate on other rows, call risk(X, y).")
        with single_threaded_blas():
            held_out = cross_validate(model.fit, settings, SILENT)
        return self._adopt(replace(model, held_out=held_out))

    def risk_report(
        self, threshold: float | None = None, positive_class: Label | None = None
    ) -> RiskReport:
        """Empirical risk and, once validated, held-out risk beside the baseline's."""
        return self._model.risk_report(threshold, positive_class)

    def held_out_predictions(self) -> tuple[Floats, Floats] | None:
        """The held-out targets and their predictions; None before validation.

        For classes, these are positions in `classes_` and the matrix of probabilities.
        """
        held_out = self._model.held_out
        if held_out is None:
            return None
        y, values = held_out.predictions.y, held_out.predictions.values
        return y, values if self.task == "classification" else values[:, 0]

    def training_rows(self, limit: int) -> tuple[pl.DataFrame, Array]:
        """The features and the targets of the training rows, or of a seeded draw of `limit`."""
        model = self._model
        sample = model.fit.sample.take(model.fit.sample.some_rows(limit))
        rows = encoding.decode(sample.table, range(len(sample.table.columns)), "polars")
        return rows, sample.target.labels[
            sample.y.astype(np.int64)
        ] if sample.target.classes else sample.y

    @property
    def target_(self) -> str:
        """The name of the target's column."""
        return self._model.fit.sample.target.name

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
        return self._model.fit.predictor.summary()  # type: ignore[return-value]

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
    def seconds_per_contribution(self) -> float:
        """The same for one row's `contributions`."""
        return self._model.shapley.seconds_per_row()

    @property
    def nbytes(self) -> int:
        """A rough estimate of the model's memory, search indexes and lookups included."""
        return 3 * archive.stored_bytes(self._model)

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
        return self._model.estimate(self._rows(X))


def _check_matrix(X: Any, estimator: Estimator) -> Floats:
    if type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size:
        return np.ascontiguousarray(X)  # scikit-learn's checks would cost more than a prediction
    with _refusing():
        matrix: Floats = check_array(
            X,
            dtype=np.float64,
            order="C",
            ensure_all_finite=False,
            estimator=estimator,
            input_name="X",
        )
    return matrix


@contextmanager
def _refusing() -> Iterator[None]:
    """scikit-learn's checks of the user's arrays are refusals like our own."""
    try:
        yield
    except ValueError as error:
        raise Refusal(str(error)) from error


def _target_name(y: Any, taken: Container[str]) -> str:
    """A column's own name, or else `y`; never that of a feature, which would pass for it."""
    (own, *_) = getattr(y, "columns", [getattr(y, "name", None)])
    names = chain([own] if own and isinstance(own, str) else [], ["y", "target"])
    return next(n for n in chain(names, (f"target_{i}" for i in count(2))) if n not in taken)
