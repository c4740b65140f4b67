"""Held-out risk: the whole fit is repeated inside each split."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from voisin.aggregation.aggregate import Aggregate
from voisin.aggregation.fit import Fit
from voisin.assessment.conformal import Intervals, Sets
from voisin.assessment.diagnostics import Consistency, consistency, measure_weights
from voisin.assessment.importance import Importance, Shuffles
from voisin.assessment.local_parts import as_local
from voisin.assessment.new_groups import by_identifier, new_group_splits, repeated_identifier
from voisin.assessment.risk import ColumnRisk, Predictions
from voisin.assessment.validation import Validation, make_splits
from voisin.data.column_warning import ColumnWarning
from voisin.data.predictor import Predictor
from voisin.data.sample import SCORED_ROWS, Sample
from voisin.data.splits import Split
from voisin.data.table import UNSEEN
from voisin.data.target import Target
from voisin.support.arrays import Floats, Ints
from voisin.support.progress import Progress
from voisin.support.tags import stored
from voisin.support.threads import each_fit

_SURE_GAIN = 1.65  # standard errors
_PLAIN_GAIN = 0.1  # of the baseline's risk. Under heavy tails even a large gain has a large error.
_NOTABLE_COPIES = 0.05  # of the rows


@stored("scenario")
@dataclass(frozen=True, eq=False)
class Scenario:
    """Rows held out by one column, to stand for rows unlike any in training."""

    column: int
    predictions: Predictions
    calibration: Intervals | Sets

    def risk(self, sample: Sample, target: Target, threshold: float | None) -> ColumnRisk:
        risk = self.predictions.risk(target, threshold)
        return ColumnRisk(column=sample.table.columns[self.column].name, **dict(risk))


@stored("held_out")
@dataclass(frozen=True, eq=False)
class HeldOut:
    predictions: Predictions
    rivals: dict[str, Predictions]
    """Those of simpler predictors on the same rows, by their names in a risk report."""
    calibration: Intervals | Sets
    consistency: Consistency | None
    importance: tuple[Importance, ...] | None = None
    new_groups: Scenario | None = None
    warnings: tuple[ColumnWarning, ...] = ()


class _Outcome(NamedTuple):
    values: Floats
    rivals: dict[str, Floats]
    n_empty: int
    weight_measures: Floats | None
    increases: Floats


def cross_validate(fit: Fit, validation: Validation, progress: Progress) -> HeldOut | None:
    folds = make_splits(validation, fit.sample)
    if not folds:
        progress.finish()
        return None
    column = repeated_identifier(fit)
    apart = [] if column is None else new_group_splits(fit.sample, column, validation)
    known, new, last = progress.split([len(folds), len(apart), 0.1])
    held_out = _on_folds(fit, folds, known)
    if column is not None and apart:
        held_out = replace(held_out, new_groups=_scenario(fit, column, apart, new))
    last.finish()
    return held_out


def validate_on(fit: Fit, test: Sample, progress: Progress) -> HeldOut:
    predictor, rivals = fit.predictor, dict[str, Predictor]()
    if isinstance(fit.learner, Aggregate):  # for its best member, and what its members remember
        train = fit.sample.changed(withheld=(test,))
        predictor, rivals = fit.learner.fit_with_rivals(train, fit.features, progress)
    test = test.take(test.some_rows(SCORED_ROWS))
    shuffles = Shuffles(fit, test)
    outcome = _test(predictor, rivals, fit.sample, test, range(len(test)), shuffles)
    held_out = _gather(fit, test, [outcome], shuffles)
    column = repeated_identifier(fit)
    (new,) = np.nonzero([] if column is None else test.table.values[:, column] == UNSEEN)
    if column is None or not len(new):
        return held_out
    predictions = held_out.predictions.take(new)
    scenario = Scenario(column, predictions, _calibrate(fit, test.take(new), predictions))
    return replace(held_out, new_groups=scenario)


def _scored(sample: Sample, folds: list[Split]) -> list[Split]:
    """The folds with their tests cut down to the rows that are scored."""
    tested = np.concatenate([test for _, test in folds])
    scored = np.zeros(len(sample), bool)
    scored[tested[sample.take(tested).some_rows()]] = True
    return [Split(train, test[scored[test]]) for train, test in folds if scored[test].any()]


def _on_folds(fit: Fit, folds: list[Split], progress: Progress) -> HeldOut:
    folds = _scored(fit.sample, folds)
    tested = fit.sample.take(np.concatenate([test for _, test in folds]))
    starts: Ints = np.cumsum([0, *(len(test) for _, test in folds)])
    shuffles, steps = Shuffles(fit, tested), progress.split([1] * len(folds))

    def run(i: int) -> _Outcome:
        train = fit.sample.training_part(folds[i].train)
        predictor, rivals = fit.learner.fit_with_rivals(train, fit.features, steps[i])
        return _test(predictor, rivals, train, tested, range(starts[i], starts[i + 1]), shuffles)

    return _gather(fit, tested, each_fit(run, range(len(folds))), shuffles)


def _scenario(fit: Fit, column: int, folds: list[Split], progress: Progress) -> Scenario:
    sample, folds = fit.sample, _scored(fit.sample, folds)
    steps = progress.split([1] * len(folds))

    def run(i: int) -> Floats:
        predictor = fit.learner.fit(sample.training_part(folds[i].train), fit.features, steps[i])
        return predictor.estimate(sample.table.take(folds[i].test)).values

    tested = by_identifier(sample, column).take(np.concatenate([test for _, test in folds]))
    predictions = Predictions.of(tested, np.concatenate(each_fit(run, range(len(folds)))))
    return Scenario(column, predictions, _calibrate(fit, tested, predictions))


def _test(
    predictor: Predictor,
    rivals: dict[str, Predictor],
    train: Sample,
    tested: Sample,
    rows: range,
    shuffles: Shuffles,
) -> _Outcome:
    test = tested.take(np.array(rows))
    values, empty = predictor.estimate(test.table)
    others = {name: rival.estimate(test.table).values for name, rival in rivals.items()}
    others["baseline"], measures = np.tile(train.mean, (len(test), 1)), None
    if local := as_local(predictor):
        # One row's weights may take a pass over the training rows.
        n_measured = int(np.clip(2e7 / train.table.values.size, 24, 200))
        measured = test.table.take(test.some_rows(n_measured * len(test) // len(tested) + 1))
        measures = measure_weights(local.predictor, local.view(measured))
    return _Outcome(
        values, others, len(empty), measures, shuffles.increases(predictor, rows, values)
    )


def _gather(fit: Fit, tested: Sample, outcomes: list[_Outcome], shuffles: Shuffles) -> HeldOut:
    values, by_fold, n_empty, measures, increases = zip(*outcomes, strict=True)
    predictions = Predictions.of(tested, np.concatenate(values))
    rivals = {
        name: predictions.with_values(np.concatenate([fold[name] for fold in by_fold]))
        for name in by_fold[0]
    }
    local = as_local(fit.predictor)
    return HeldOut(
        predictions,
        rivals,
        _calibrate(fit, tested, predictions),
        local and consistency(local.predictor, measures, 1 - sum(n_empty) / len(tested)),
        shuffles.summary(predictions, np.hstack(increases)),
        warnings=tuple(_warnings(fit.sample, predictions, rivals["baseline"])),
    )


def _calibrate(fit: Fit, tested: Sample, predictions: Predictions) -> Intervals | Sets:
    if tested.target.classes:
        return Sets(predictions)
    return Intervals.calibrate(tested, predictions.values, fit.predictor.inputs())


def _warnings(sample: Sample, model: Predictions, constant: Predictions) -> Iterator[ColumnWarning]:
    target = sample.target
    own, theirs = (target.losses(each.values, each.y) for each in (model, constant))
    gain, error = model.mean(theirs - own)
    if gain <= min(_SURE_GAIN * (error or 0.0), _PLAIN_GAIN * model.mean(theirs)[0]):
        detail = (
            "On held-out rows the model does no better than a constant, or better only by what"
            f" chance would give: it finds nothing that predicts {target.name!r}."
        )
        yield ColumnWarning(column=target.name, reason="no_better_than_baseline", detail=detail)
    if (n_copies := len(sample) - len(sample.one_of_each())) >= _NOTABLE_COPIES * len(sample):
        detail = (
            f"{n_copies:,} rows are copies of others. Each set of copies was held out together,"
            " so the held-out risk is that of rows that are new."
        )
        yield ColumnWarning(column=target.name, reason="repeated_rows", detail=detail)
