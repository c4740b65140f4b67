"""Rows past the end of training, which are another question than rows within it.

Tuning that may look both ways in time learns to fill gaps, and can miss a trend or a season.
Tuning that looks only forward has few independent trials, and is noisy. So a model with a datetime
among its features tries both on the last fifth in time, and the forward one answers the future if
it is clearly better there.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voisin.aggregation.fit import Fit
from voisin.assessment.risk import Predictions
from voisin.data import splits
from voisin.data.predictor import Estimate, Features, Learner, Predictor
from voisin.data.sample import SCORED_ROWS, Sample
from voisin.data.table import Table, Use
from voisin.support.arrays import Bools, Floats, Ints
from voisin.support.errors import rows_numbered
from voisin.support.progress import SILENT, Progress
from voisin.support.settings import Result
from voisin.support.tags import stored

_FEWEST_TIMES = 10
_RUNS = 6
_CLEAR_SHARE = 0.2  # of the risk
_HORIZONS = 16  # a row is tuned as if it came up to this share of the span after the last one


def time_column(sample: Sample, features: Features) -> int | None:
    """The datetime of the latest median, so that no birth date is taken, unless `time` is given."""
    columns = sample.table.columns
    dates = [j for j in features if columns[j].type == "datetime" and sample.time is None]
    known = {j: days[~np.isnan(days)] for j in dates for days in [_days(sample.table, j)]}
    medians = {
        j: np.median(days) for j, days in known.items() if len(np.unique(days)) >= _FEWEST_TIMES
    }
    return max(medians, key=lambda j: medians[j], default=None)


def is_later(table: Table, column: int, end: float) -> Bools:
    return _days(table, column) > end


def last_day(sample: Sample, column: int) -> float:
    return float(np.fmax.reduce(_days(sample.table, column)))


def in_order(sample: Sample, column: int) -> Sample:
    """The same rows with that column as their `time`. Those that lack it come first."""
    days = np.nan_to_num(_days(sample.table, column), nan=-np.inf)
    return sample.changed(time=np.unique(days, return_inverse=True)[1].astype(np.float64))


def later_splits(sample: Sample, column: int) -> list[splits.Split]:
    found = splits.holdout(in_order(sample, column), 0.2, "later")
    most = SCORED_ROWS // max(len(found), 1)
    return [splits.Split(train, test[:: len(test) // most + 1]) for train, test in found]


def fit_whole(
    learner: Learner, sample: Sample, features: Features, progress: Progress
) -> Predictor:
    column = time_column(sample, features) if learner.derives() else None
    if column is None or not (folds := later_splits(sample, column)):
        return learner.fit(sample, features, progress)
    first, *trying, last = progress.split([1, *[0.8] * 2 * len(folds), 0.3])
    within = later = learner.fit(sample, features, first)

    def trial(rows: Sample) -> Floats:
        fits = (learner.fit(rows.training_part(f.train), features, trying.pop()) for f in folds)
        tables = (sample.table.take(test) for _, test in folds)
        return np.vstack([fit.estimate(t).values for fit, t in zip(fits, tables, strict=True)])

    forward, tested = _in_blocks(sample, column), np.concatenate([test for _, test in folds])
    values, others = trial(sample), trial(forward)
    rows = in_order(sample, column).take(tested)
    losses, other_losses = (sample.target.losses(each, rows.y) for each in (values, others))
    # Errors of level last for long, so only long runs of rows count as separate draws.
    runs = np.sort(rows.time).searchsorted(rows.time) * _RUNS // len(rows)  # type: ignore[arg-type]
    gain, error = Predictions(values, rows.y, rows.row_weights, runs).mean(losses - other_losses)
    if gain > max(error or 0.0, _CLEAR_SHARE * np.average(losses, weights=rows.weights)):
        later, values = learner.fit(forward, features, SILENT), others
    last.finish()
    return Forked(column, last_day(sample, column), within, later, tested, values)


def predict_later(fit: Fit, split: splits.Split, progress: Progress) -> Floats:
    """The test rows of one of `later_splits`, by a fit on its training rows."""
    if isinstance(whole := fit.predictor, Forked) and np.isin(split.test, whole.tested).all():
        progress.finish()
        return whole.trial[np.isin(whole.tested, split.test)]
    train = fit.sample.training_part(split.train)
    predictor = fit_whole(fit.learner, train, fit.features, progress)
    return predictor.estimate(fit.sample.table.take(split.test)).values


def _in_blocks(sample: Sample, column: int) -> Sample:
    time = in_order(sample, column).time
    assert time is not None
    blocks = np.sort(time).searchsorted(time) * _HORIZONS // len(time)
    return sample.changed(time=blocks.astype(np.float64))


@stored("forked")
@dataclass(frozen=True, eq=False)
class Forked(Predictor):
    column: int
    end: float
    within: Predictor
    later: Predictor
    """The same one, unless tuning forward did better."""
    tested: Ints
    trial: Floats
    """The predictions of those rows, the last fifth, by the way of fitting that `later` has."""

    def branches(self, table: Table) -> Iterator[tuple[Predictor, Ints]]:
        """Each predictor that some of these rows go to."""
        past_end = is_later(table, self.column, self.end) & (self.later is not self.within)
        for predictor, is_own in ((self.within, ~past_end), (self.later, past_end)):
            if is_own.any():
                yield predictor, np.flatnonzero(is_own)

    def estimate(self, table: Table) -> Estimate:
        values, empty = None, np.zeros(len(table), bool)
        for predictor, rows in self.branches(table):
            if len(rows) == len(table):
                return predictor.estimate(table)
            with rows_numbered(rows):
                part = predictor.estimate(table.take(rows))
            values = np.empty((len(table), part.values.shape[1])) if values is None else values
            values[rows], empty[rows[part.empty]] = part.values, True
        return (
            self.within.estimate(table)
            if values is None
            else Estimate(values, np.flatnonzero(empty))
        )

    def inputs(self) -> Features:
        return tuple(sorted({*self.within.inputs(), *self.later.inputs()}))

    def uses(self) -> set[tuple[int, Use]]:
        return self.within.uses() | self.later.uses()

    def prepare(self) -> None:
        self.within.prepare()
        self.later.prepare()

    def seconds_per_row(self) -> float:
        return max(self.within.seconds_per_row(), self.later.seconds_per_row())

    def summary(self) -> Result:
        return self.within.summary()


def _days(table: Table, j: int) -> Floats:
    days, sentinels = table.values[:, j], table.columns[j].sentinels
    return np.where(np.isin(days, sentinels), np.nan, days) if sentinels else days
