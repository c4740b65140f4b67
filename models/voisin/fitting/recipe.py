"""A whole fit described by column names: what the service is asked for."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import Field

from voisin.aggregation.members.stored import StoredModel
from voisin.aggregation.request import Aggregate
from voisin.assessment.validation import (
    AutoValidation,
    Validation,
    cross_validate,
    make_splits,
    validate_on,
)
from voisin.data import encoding
from voisin.data.identifiers import ColumnWarning
from voisin.data.labels import Labels
from voisin.data.sample import Sample
from voisin.data.splits import Split
from voisin.estimators.base import Estimator
from voisin.estimators.methods import estimator_of
from voisin.fitting.model import Description, Model, labelled
from voisin.fitting.training import Request, Task, Training
from voisin.local.kernel import Kernel
from voisin.local.knn import KNN
from voisin.local.overlap import Contents
from voisin.local.partition import Partition
from voisin.reading import frames
from voisin.reading.frames import Frame
from voisin.support.errors import Refusal, rows_numbered
from voisin.support.progress import Progress
from voisin.support.settings import NotBoolean, Settings
from voisin.support.threads import single_threaded_blas

Method = Annotated[Partition | KNN | Kernel | Aggregate, Field(discriminator="kind")]


class Recipe(Settings):
    target: str
    """The column to predict. Rows where it is missing are left out."""
    features: list[str] | None = Field(None, min_length=1)
    """By default the other columns, less the `sample_weight` and `groups` and any identifiers."""
    task: Task | Literal["auto"] = "auto"
    """`auto` is classification for a category, a boolean, or exactly the numbers 0 and 1, or −1
    and 1. A few consecutive whole numbers could be either, and are refused."""
    method: Method = Aggregate()
    """By default, an aggregate of the built-in dictionary."""
    validation: Validation = AutoValidation()
    """It only measures: the model is fitted on all the rows."""
    sample_weight: str | None = None
    """A column of weights. Only their ratios matter, and a weight of 0 is no row."""
    groups: str | None = None
    """A column whose equal values mark rows that must stay on one side of every split."""
    time: str | None = None
    """A column of dates or numbers, or `$row` for the order of the file. No row is then
    predicted from its future."""
    random_state: Annotated[int, Field(ge=0, lt=2**32), NotBoolean] = 0
    """The same request gives the same model."""

    def model_references(self) -> list[str]:
        """The stored models that the dictionary names."""
        members = self.method.dictionary if isinstance(self.method, Aggregate) else None
        return [
            m.model
            for m in members or []
            if isinstance(m, StoredModel) and isinstance(m.model, str)
        ]


@dataclass(frozen=True, eq=False)
class Plan:
    """A recipe that has passed every check that can be made before the fit."""

    training: Training
    folds: list[Split]
    test: Sample | None

    @property
    def description(self) -> Description:
        sample = self.training.sample
        return Description.of(sample, self.training.source, tuple(range(len(sample.table.columns))))

    def run(self, progress: Callable[[float], None] | None = None) -> Estimator:
        """Fit and validate. `progress` hears the share that is done, from any thread."""
        n_tests = len(self.folds) or 0.5 * (self.test is not None)
        fitting, testing, scoring = Progress.reporting_to(progress).split([1, 0.8 * n_tests, 0.1])
        with single_threaded_blas():
            model = Model(self.training.run(fitting), self.training.source)
            held_out = cross_validate(model.fit, self.folds, testing) if self.folds else None
            if self.test is not None:
                held_out = validate_on(model.fit, self.test, testing)
            model = replace(model, training_scores=model.empirical, held_out=held_out)
        scoring.finish()
        return estimator_of(model)


def plan(
    recipe: Recipe,
    frame: Any,
    *,
    models: Mapping[str, Estimator] | None = None,
    validation_frame: Any = None,
) -> Plan:
    """Check a recipe against a data frame, or raise Refusal.

    `models` holds the estimators that the dictionary names, and `validation_frame` the rows of a
    validation of kind `dataset`.
    """
    columns = _columns(frame)
    labels = Labels.of(
        columns, _target(recipe, columns), recipe.sample_weight, recipe.groups, recipe.time
    )
    for role in ("sample_weight", "groups", "time"):
        if getattr(recipe, role) == recipe.target:
            raise Refusal(f"The target {recipe.target!r} cannot also be `{role}`.")
    task = _infer_task(labels.y) if recipe.task == "auto" else recipe.task
    reserved = (recipe.sample_weight, recipe.groups)
    request = Request(
        recipe.method,
        task,
        recipe.features,
        recipe.random_state,
        models or {},
        reserved,
        recipe.target,
    )
    training = request.prepare(columns, labels)
    test = None
    if recipe.validation.kind == "dataset":
        try:
            test = _test_sample(recipe, training, others := _columns(validation_frame))
        except Refusal as error:
            raise Refusal(f"In the validation dataset: {error}") from error
        warnings = (*training.source.warnings, *_leaks(recipe, training, columns, test, others))
        training = replace(training, source=replace(training.source, warnings=warnings))
    return Plan(training, make_splits(recipe.validation, training.sample), test)


def _columns(frame: Any) -> Frame:
    columns = frames.as_frame(frame)
    if columns is None:
        raise Refusal(f"Expected a data frame, got {type(frame).__name__}.")
    return columns


def _target(recipe: Recipe, frame: Frame) -> pl.Series:
    encoding.require_columns(frame, [recipe.target])
    return frames.as_series(recipe.target, frame[recipe.target]).rename(recipe.target)


def _test_sample(recipe: Recipe, training: Training, frame: Frame) -> Sample:
    columns = training.sample.table.columns
    table = encoding.encode(frame, columns, range(len(columns)))[0]
    encoding.check_sizes(table)
    weights, groups = (
        name if name in frame else None for name in (recipe.sample_weight, recipe.groups)
    )
    labels = Labels.of(frame, _target(recipe, frame), weights, groups, None)
    test, rows = labelled(table, labels, training.sample)
    with rows_numbered(rows):
        training.learner.check_rows(test)
    return test


def _leaks(
    recipe: Recipe, training: Training, frame: Frame, test: Sample, others: Frame
) -> Iterator[ColumnWarning]:
    """Warn where a validation table repeats training's rows or groups."""
    contents, seen = Contents(training.sample, training.features), {}
    if contents.are_telling:
        seen[recipe.target] = int((contents.find(test) >= 0).sum()), "are training rows too"
    if recipe.groups is not None and recipe.groups in others:
        own, theirs = (frames.as_series("", f[recipe.groups]).cast(str) for f in (frame, others))
        seen[recipe.groups] = int(theirs.is_in(own.implode()).sum()), "share a group with training"
    for column, (n_rows, fault) in seen.items():
        if n_rows > len(test) / 100:
            detail = f"{n_rows:,} validation rows {fault}, so the held-out risk is too low."
            yield ColumnWarning(column=column, reason="not_held_out", detail=detail)


def _infer_task(y: pl.Series) -> Task:
    type = frames.column_type(y)
    if type == "datetime":
        raise Refusal(f"The target {y.name!r} holds dates; predict a number of days instead.")
    if type != "number":
        return "classification"
    if y.head(1000).n_unique() > 11:
        return "regression"
    values, counts = y.drop_nulls().rename("value").value_counts().sort("value")
    labels = values.to_list()
    if labels in ([0, 1], [-1, 1]):
        return "classification"
    consecutive = any(labels == list(range(first, first + len(labels))) for first in (0, 1))
    if consecutive and 2 <= len(labels) <= 10 and (counts >= 5).all():
        raise Refusal(
            f"The target {y.name!r} takes only the values {labels}, which could be classes or"
            ' quantities. Set `task` to "classification" or "regression".'
        )
    return "regression"
