"""Held-out risk: the whole fit is repeated inside each split."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from voisin.aggregation.combination import Combination
from voisin.assessment.conformal import Intervals, Sets
from voisin.assessment.diagnostics import Consistency, consistency, measure_weights
from voisin.assessment.risk import Scores
from voisin.data import splits
from voisin.data.predictor import Fit, Predictor
from voisin.data.sample import SCORED_ROWS, Sample
from voisin.local.base import LocalPredictor
from voisin.support.arrays import Floats
from voisin.support.errors import Refusal
from voisin.support.progress import Progress
from voisin.support.settings import NotBoolean, Settings
from voisin.support.threads import each_fit


class AutoValidation(Settings):
    """None below 10 rows, 5 folds up to 2,000 rows, and a holdout of a fifth above."""

    kind: Literal["auto"] = "auto"


class KFold(Settings):
    """Each row is predicted by a fit on the other folds; with `time`, on the earlier ones."""

    kind: Literal["kfold"] = "kfold"
    folds: Annotated[int, Field(ge=2, le=1000), NotBoolean] = 5
    """The number of folds that are scored."""


class Holdout(Settings):
    """A share of the rows is predicted by a fit on the others; with `time`, the latest share."""

    kind: Literal["holdout"] = "holdout"
    fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The share that is held out."""


class DatasetValidation(Settings):
    """Another labelled table is predicted by the final model."""

    kind: Literal["dataset"] = "dataset"
    dataset: str
    """Its id."""


class NoValidation(Settings):
    """No held-out risk, and so no intervals or sets."""

    kind: Literal["none"] = "none"


Validation = Annotated[
    AutoValidation | KFold | Holdout | DatasetValidation | NoValidation, Field(discriminator="kind")
]


def make_splits(validation: Validation, sample: Sample) -> list[splits.Split]:
    """`auto` gives none where the rows allow none; any other kind is then refused."""
    if isinstance(validation, AutoValidation):
        if len(sample) > 2000:
            return splits.holdout(sample, 0.2, "validation")
        return splits.folds(sample, 5, "validation") if len(sample) >= 10 else []
    if isinstance(validation, KFold):
        found, wanted = splits.folds(sample, validation.folds, "validation"), validation.folds
        # Groups can cut a block of time into several splits.
        blocks = (
            found if sample.time is None else splits.folds(replace(sample, groups=None), wanted, "")
        )
        n_found = min(len(found), len(blocks))
    elif isinstance(validation, Holdout):
        found, wanted = splits.holdout(sample, validation.fraction, "validation"), 1
        n_found = len(found)
    else:
        return []
    if n_found < wanted:
        unit = "times" if sample.time is not None else "rows" if sample.groups is None else "groups"
        raise Refusal(
            f"There are too few distinct {unit} for this validation: {wanted} folds were asked"
            f" for, and {n_found} can be made. Use fewer folds, or the kind `none`."
        )
    return found


@dataclass(frozen=True, eq=False)
class HeldOut:
    scores: Scores
    baseline: Scores
    best_member: Scores | None
    calibration: Intervals | Sets
    consistency: Consistency | None


class _Outcome(NamedTuple):
    values: Floats
    baseline: Floats
    best_member: Floats | None
    n_empty: int
    weight_measures: Floats | None


def cross_validate(fit: Fit, folds: list[splits.Split], progress: Progress) -> HeldOut:
    sample = fit.sample
    tested = np.concatenate([test for _, test in folds])
    scored = np.zeros(len(sample), bool)
    scored[tested[sample.take(tested).some_rows()]] = True
    tests = [test[scored[test]] for _, test in folds]
    *steps, last = progress.split([1] * len(folds) + [0.1])

    def run(i: int) -> _Outcome:
        train = sample.training_part(folds[i].train)
        predictor = fit.learner.fit(train, fit.features, steps[i])
        train.forget_shared()
        return _test(predictor, train, sample.take(tests[i]), len(folds))

    outcomes = each_fit(run, [i for i, test in enumerate(tests) if len(test)])
    held_out = _gather(fit, sample.take(np.concatenate(tests)), outcomes)
    last.finish()
    return held_out


def validate_on(fit: Fit, test: Sample, progress: Progress) -> HeldOut:
    predictor = fit.predictor
    if isinstance(predictor, Combination):  # for its best member, and what its members remember
        predictor = fit.learner.fit(replace(fit.sample, withheld=(test,)), fit.features, progress)
    test = test.take(test.some_rows(SCORED_ROWS))
    return _gather(fit, test, [_test(predictor, fit.sample, test, 1)])


def _test(predictor: Predictor, train: Sample, test: Sample, n_folds: int) -> _Outcome:
    values, empty = predictor.estimate(test.table)
    best = measures = None
    if isinstance(predictor, Combination) and predictor.best_member:
        best = predictor.best_member.estimate(test.table).values
    if isinstance(predictor, LocalPredictor):
        # One row's weights may take a pass over the training rows.
        n_measured = int(np.clip(2e7 / train.table.values.size, 24, 200)) // n_folds + 1
        measures = measure_weights(predictor, test.table.take(test.some_rows(n_measured)))
    return _Outcome(values, np.tile(train.mean, (len(test), 1)), best, len(empty), measures)


def _gather(fit: Fit, tested: Sample, outcomes: list[_Outcome]) -> HeldOut:
    values, baselines, best, n_empty, measures = zip(*outcomes, strict=True)
    scores = Scores.of(tested, np.concatenate(values))
    final, best_member, measured = fit.predictor, None, None
    if isinstance(final, Combination):
        best_member = scores.with_values(np.concatenate(best))
    if isinstance(final, LocalPredictor):
        measured = consistency(final, measures, 1 - sum(n_empty) / len(tested))
    baseline = scores.with_values(np.concatenate(baselines))
    return HeldOut(scores, baseline, best_member, _calibrate(tested, scores, final), measured)


def _calibrate(tested: Sample, scores: Scores, final: Predictor) -> Intervals | Sets:
    if tested.classes:
        return Sets(scores)
    return Intervals.calibrate(tested, scores.values, final.inputs())
