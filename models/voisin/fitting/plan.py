"""From a recipe and the user's columns to a fit that is ready to run, and on to its model."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np

from voisin.aggregation.aggregate import Aggregate
from voisin.aggregation.doubts import too_good
from voisin.aggregation.fit import Fit
from voisin.assessment.held_out import HeldOut, cross_validate, validate_on
from voisin.assessment.later import fit_whole
from voisin.assessment.validation import Validation, make_splits
from voisin.data.column_warning import ColumnWarning
from voisin.data.predictor import Features, Learner
from voisin.data.roles import Roles
from voisin.data.sample import Sample
from voisin.data.sentinels import with_sentinels
from voisin.data.table import Table
from voisin.data.target import Target
from voisin.fitting.description import Description, Source
from voisin.fitting.features import Selection, as_columns, without_time
from voisin.fitting.model import TrainedModel
from voisin.fitting.recipe import Recipe
from voisin.fitting.validation_rows import leaks, validation_sample
from voisin.reading.frames import Frame
from voisin.support.arrays import Floats
from voisin.support.errors import Refusal, rows_numbered
from voisin.support.progress import Progress
from voisin.support.threads import single_threaded_blas

Face = TypeVar("Face")


@dataclass(frozen=True, eq=False)
class Plan(Generic[Face]):
    """A recipe that has passed every check that can be made before the fit."""

    learner: Learner
    sample: Sample
    features: Features
    source: Source
    validation: Validation | Sample
    """How to split the rows, or other rows to test on."""
    adopt: Callable[[TrainedModel], Face]
    """Gives the estimator that holds the model."""

    @property
    def description(self) -> Description:
        return Description.of(self.sample, self.source, tuple(self.sample.table.positions.values()))

    def run(self, progress: Callable[[float], None] | None = None) -> Face:
        """Fit and validate. `progress` hears the share that is done, from any thread."""
        sample, validation = self.sample, self.validation
        n_tests = 0.5 if isinstance(validation, Sample) else len(make_splits(validation, sample))
        fitting, testing = Progress.reporting_to(progress).split([1, 0.8 * n_tests])
        with single_threaded_blas():
            with rows_numbered(self.source.row_numbers):
                predictor = fit_whole(self.learner, sample, self.features, fitting)
            predictor.prepare()
            fit = Fit(self.learner, sample, self.features, predictor)
            source = replace(self.source, warnings=(*self.source.warnings, *too_good(fit)))
            held_out: HeldOut | None
            if isinstance(validation, Sample):
                held_out = validate_on(fit, validation, testing)
            else:
                held_out = cross_validate(fit, validation, testing)
        return self.adopt(TrainedModel(fit, source, held_out=held_out))


def make_plan(
    recipe: Recipe,
    X: Frame | Floats,
    roles: Roles,
    adopt: Callable[[TrainedModel], Face],
    models: Mapping[str, Any] | None = None,
    validation_frame: Frame | None = None,
) -> Plan[Face]:
    """`roles` holds the target, the weights, the groups and the times, wherever they came from."""
    selection, learner, members = Selection.of(recipe, X, roles.y), recipe.method, []
    if isinstance(learner, Aggregate):
        learner = learner.spelled_out(without_time(selection.required, roles), models or {})
        members, selection = learner.members, selection.suited_to(learner.members)
    roles.check_length(len(as_columns(X)[next(iter(selection.features), recipe.target)]))
    rows = roles.usable_rows()
    source = Source(rows, roles.y.null_count(), tuple(selection.ignored))
    usable = roles if rows is None else roles.take(rows)
    usable.check_can_be_split()
    with rows_numbered(rows):
        table = selection.table(X, rows, members, recipe.target)
        target = Target.of(usable.y, recipe.task).naming(recipe.positive_class)
        sample, features = (
            usable.sample(table, target, recipe.random_state),
            table.locate(selection.features),
        )
        sample = replace(sample, target=_signed(recipe, learner, sample))
        if learner.derives() or isinstance(learner, Aggregate):
            forecasts = {j for member in members for j in table.locate(member.own_columns())}
            sample = with_sentinels(
                sample, table.numeric(j for j in features if j not in forecasts)
            )
        learner.check(sample, features)
    warnings = list(_sentinel_warnings(sample.table))
    if isinstance(X, np.ndarray):
        source = replace(source, array_width=X.shape[1])
    else:
        warnings += selection.warnings(X, roles)
    validation: Validation | Sample = recipe.validation
    if validation_frame is None:
        make_splits(recipe.validation, sample)  # for its refusals
    else:
        validation = validation_sample(recipe, learner, sample, validation_frame)
        warnings += leaks(recipe, sample, features, validation, (as_columns(X), validation_frame))
    source = replace(source, warnings=tuple(warnings))
    return Plan(learner, sample, features, source, validation, adopt)


def _signed(recipe: Recipe, learner: Learner, sample: Sample) -> Target:
    if sample.target.classes:
        if recipe.non_negative:
            raise Refusal("non_negative is for regression.")
        return sample.target
    by_default = learner.keeps_sign() and sample.bounds[0] >= 0
    stops = by_default if recipe.non_negative is None else recipe.non_negative
    return replace(sample.target, non_negative=stops)


def _sentinel_warnings(table: Table) -> Iterator[ColumnWarning]:
    for column in (column for column in table.columns if column.sentinels):
        values = np.array(column.sentinels)
        if column.type == "datetime":
            values = values.astype(np.int64).astype("datetime64[D]")
        shown = " and ".join(str(value).removesuffix(".0") for value in values)
        detail = (
            f"{column.name!r} has {shown}, far from all its other values. Methods that learn their"
            " scales take that as a missing value."
        )
        yield ColumnWarning(column=column.name, reason="sentinel", detail=detail)
