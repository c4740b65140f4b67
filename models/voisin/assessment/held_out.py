"""Held-out risk: the whole fit is repeated inside each split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from voisin.aggregation.aggregate import Aggregate
from voisin.aggregation.combination import AggregatePredictor
from voisin.aggregation.fit import Fit
from voisin.assessment.conformal import Intervals, Sets
from voisin.assessment.diagnostics import Consistency, consistency, measure_weights
from voisin.assessment.importance import Importance, Shuffles
from voisin.assessment.later import Forked, in_order, later_splits, predict_later, time_column
from voisin.assessment.local_parts import as_local
from voisin.assessment.new_groups import by_identifier, new_group_splits, repeated_identifier
from voisin.assessment.residuals import Residuals
from voisin.assessment.risk import ColumnRisk, Predictions
from voisin.assessment.validation import Validation, make_splits, more_splits
from voisin.data.column_warning import ColumnWarning
from voisin.data.predictor import Predictor
from voisin.data.sample import SCORED_ROWS, Sample
from voisin.data.splits import Split
from voisin.data.table import UNSEEN
from voisin.data.target import Target
from voisin.support.arrays import Floats, Ints
from voisin.support.progress import SILENT, Progress
from voisin.support.tags import stored
from voisin.support.threads import each_fit

_SURE_GAIN = 1.65  # standard errors
_PLAIN_GAIN = 0.1  # of the baseline's risk. Under heavy tails even a large gain has a large error.
_MOST_COMPARED = 1000  # members
_NOTABLE_COPIES = 0.05  # of the rows

Calibration = Residuals | Sets | Intervals


@stored("scenario")
@dataclass(frozen=True, eq=False)
class Scenario:
    """Rows held out by one column, to stand for rows unlike any in training."""

    column: int
    predictions: Predictions
    calibration: Calibration

    def risk(self, sample: Sample, target: Target, threshold: float | None) -> ColumnRisk:
        risk = self.predictions.risk(target, threshold)
        return ColumnRisk(column=sample.table.columns[self.column].name, **dict(risk))


@stored("held_out")
@dataclass(frozen=True, eq=False)
class HeldOut:
    predictions: Predictions
    rivals: dict[str, Predictions]
    """Those of simpler predictors on the same rows, by their names in a risk report."""
    calibration: Calibration
    consistency: Consistency | None
    importance: tuple[Importance, ...] | None = None
    new_groups: Scenario | None = None
    warnings: tuple[ColumnWarning, ...] = ()
    later: Scenario | None = None
    best_single: str | None = None
    """The name of that rival."""


class _Outcome(NamedTuple):
    values: Floats
    rivals: dict[str, Floats]
    n_empty: int
    weight_measures: Floats | None
    increases: Floats
    members: dict[str, Floats]


def cross_validate(fit: Fit, validation: Validation, progress: Progress) -> HeldOut | None:
    folds = make_splits(validation, fit.sample)
    if not folds:
        progress.finish()
        return None
    sample, column = fit.sample, repeated_identifier(fit)
    apart = [] if column is None else new_group_splits(sample, column, validation)
    date = time_column(sample, fit.predictor.inputs())
    forward = [] if date is None else later_splits(sample, date)
    known, new, late, last = progress.split([len(folds), len(apart), len(forward), 0.1])
    held_out = _on_folds(fit, validation, folds, known)
    if column is not None and apart:
        scenario = _scenario(fit, column, by_identifier(sample, column), apart, new)
        held_out = replace(held_out, new_groups=scenario)
    if date is not None and forward:
        held_out = replace(
            held_out, later=_scenario(fit, date, in_order(sample, date), forward, late)
        )
    last.finish()
    return held_out


def validate_on(fit: Fit, test: Sample, progress: Progress) -> HeldOut:
    predictor, rivals = fit.predictor, dict[str, Predictor]()
    if isinstance(fit.learner, Aggregate):  # for its best member, and what its members remember
        train = fit.sample.changed(withheld=(test,))
        again, rivals = fit.learner.fit_with_rivals(train, fit.features, progress)
        if isinstance(predictor, Forked) and predictor.later is not predictor.within:
            again = replace(predictor, within=again)
        predictor = again
    test = test.take(test.some_rows(SCORED_ROWS))
    shuffles = Shuffles(fit, test)
    outcome = _test(predictor, rivals, fit.sample, test, range(len(test)), shuffles)
    held_out = _gather(fit, test, [outcome], shuffles)
    date = time_column(fit.sample, fit.predictor.inputs())
    if date is not None and (forward := later_splits(fit.sample, date)):
        scenario = _scenario(fit, date, in_order(fit.sample, date), forward, SILENT)
        held_out = replace(held_out, later=scenario)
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


def _on_folds(fit: Fit, validation: Validation, folds: list[Split], progress: Progress) -> HeldOut:
    """Where these folds leave the risk too uncertain, `auto` goes on to others."""
    folds, (first, second) = _scored(fit.sample, folds), progress.split([1, 0.05])
    tested = _tested(fit.sample, folds)
    shuffles = Shuffles(fit, tested)
    outcomes = _run_folds(fit, folds, 0, shuffles, first)
    so_far = Predictions.of(tested, np.concatenate([outcome.values for outcome in outcomes]))
    if more := more_splits(validation, fit, so_far):
        outcomes += _run_folds(fit, folds + more, len(folds), shuffles, second)
    else:
        second.finish()
    return _gather(fit, _tested(fit.sample, folds + more), outcomes, shuffles)


def _tested(sample: Sample, folds: list[Split]) -> Sample:
    return sample.take(np.concatenate([test for _, test in folds]))


def _run_folds(
    fit: Fit, folds: list[Split], n_done: int, shuffles: Shuffles, progress: Progress
) -> list[_Outcome]:
    tested, steps = _tested(fit.sample, folds), progress.split([1] * (len(folds) - n_done))
    starts: Ints = np.cumsum([0, *(len(test) for _, test in folds)])

    def run(i: int) -> _Outcome:
        train = fit.sample.training_part(folds[i].train)
        predictor, rivals = fit.learner.fit_with_rivals(train, fit.features, steps[i - n_done])
        return _test(predictor, rivals, train, tested, range(starts[i], starts[i + 1]), shuffles)

    return each_fit(run, range(n_done, len(folds)))


def _scenario(
    fit: Fit, column: int, arranged: Sample, folds: list[Split], progress: Progress
) -> Scenario:
    """`arranged` is the fit's sample, with that column as its groups or its time."""
    sample, folds = fit.sample, _scored(fit.sample, folds)
    steps = progress.split([1] * len(folds))

    def run(i: int) -> Floats:
        if sample.table.columns[column].type == "datetime":
            return predict_later(fit, folds[i], steps[i])
        predictor = fit.learner.fit(sample.training_part(folds[i].train), fit.features, steps[i])
        return predictor.estimate(sample.table.take(folds[i].test)).values

    tested = _tested(arranged, folds)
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
    increases = shuffles.increases(predictor, rows, values)
    members = _each_member(rivals.get("mean_of_members"), test)
    return _Outcome(values, others, len(empty), measures, increases, members)


def _each_member(mean: Predictor | None, test: Sample) -> dict[str, Floats]:
    if not isinstance(mean, AggregatePredictor) or len(mean.parts) > _MOST_COMPARED:
        return {}
    names = (mean.fitted.members[part.positions[0]].name for part in mean.parts)
    values = (part.bank.evaluate(test.table)[0][0] for part in mean.parts)
    return dict(zip(names, values, strict=True))


def _best_single(
    by_fold: Sequence[dict[str, Floats]], predictions: Predictions, target: Target
) -> tuple[str | None, dict[str, Predictions]]:
    """In hindsight, among the members that no held-out row lacks."""
    values = {name: np.concatenate([fold[name] for fold in by_fold]) for name in by_fold[0]}
    risks = {n: predictions.weights @ target.losses(v, predictions.y) for n, v in values.items()}
    best = min((n for n in risks if not np.isnan(risks[n])), key=lambda n: risks[n], default=None)
    return best, {} if best is None else {"best_single": predictions.with_values(values[best])}


def _gather(fit: Fit, tested: Sample, outcomes: list[_Outcome], shuffles: Shuffles) -> HeldOut:
    values, by_fold, n_empty, measures, increases, members = zip(*outcomes, strict=True)
    predictions = Predictions.of(tested, np.concatenate(values))
    rivals = {
        name: predictions.with_values(np.concatenate([fold[name] for fold in by_fold]))
        for name in by_fold[0]
    }
    local, (best, single) = (
        as_local(fit.predictor),
        _best_single(members, predictions, tested.target),
    )
    return HeldOut(
        predictions,
        rivals | single,
        _calibrate(fit, tested, predictions),
        local and consistency(local.predictor, measures, 1 - sum(n_empty) / len(tested)),
        shuffles.summary(predictions, np.hstack(increases)),
        warnings=tuple(_warnings(fit.sample, predictions, rivals["baseline"])),
        best_single=best,
    )


def _calibrate(fit: Fit, tested: Sample, predictions: Predictions) -> Calibration:
    if tested.target.classes:
        return Sets(predictions)
    columns = tested.table.columns
    inputs = tuple(j for j in fit.predictor.inputs() if columns[j].type != "vector")
    return Residuals.calibrate(tested, predictions, inputs)


def _gains(rows: Predictions, own: Floats, theirs: Floats) -> bool:
    gain, error = rows.mean(theirs - own)
    return gain > min(_SURE_GAIN * (error or 0.0), _PLAIN_GAIN * rows.mean(theirs)[0])


def _warnings(sample: Sample, model: Predictions, constant: Predictions) -> Iterator[ColumnWarning]:
    target = sample.target
    losses = [[target.losses(each.values, each.y) for each in (model, constant)]]
    if target.classes:  # one neighbour's probabilities are poor, even where its classes are good
        losses.append([1.0 * (target.choose(each.values) != each.y) for each in (model, constant)])
    if not any(_gains(model, *pair) for pair in losses):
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
