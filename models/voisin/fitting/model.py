"""A fitted model with all that is known of it, and the answers that it gives."""

from dataclasses import dataclass, field
from itertools import compress
from typing import Literal

import numpy as np

from voisin.assessment.conformal import Intervals, fewest_residuals
from voisin.assessment.diagnostics import Diagnostics, MemberDiagnostics, feature_scales
from voisin.assessment.explanation import local_members
from voisin.assessment.risk import Risk, RiskReport, Scores, choose_classes
from voisin.assessment.validation import HeldOut
from voisin.data import encoding
from voisin.data.identifiers import ColumnWarning
from voisin.data.labels import Labels
from voisin.data.predictor import Features, Fit
from voisin.data.sample import Sample
from voisin.data.table import UNSEEN, Table
from voisin.fitting.training import Source, Task
from voisin.local.base import LocalPredictor
from voisin.reading.frames import ColumnType, Frame
from voisin.support.arrays import LARGEST, Array, Bools, Floats, Ints
from voisin.support.errors import CellError, Refusal, rows_numbered
from voisin.support.lazy import lazy
from voisin.support.settings import Label, Result


class Input(Result):
    name: str
    """The column's name."""
    type: ColumnType
    """It is read as this, whatever a later batch looks like."""
    required: bool
    """False for a column that only members of weight 0 use."""


class Description(Result):
    task: Task
    """As given, or as told from the target."""
    features: list[str]
    """In the order that rows without names follow."""
    classes: list[Label] | None
    """Sorted; the order of the probabilities."""
    inputs: list[Input]
    """What rows sent to the model must hold."""
    ignored: list[str]
    """Identifiers that the default features leave out."""
    warnings: list[ColumnWarning]
    """Columns that deserve a second look."""
    n_rows: int
    """The training rows."""
    n_rows_dropped: int
    """Rows left out because their target is missing."""

    @classmethod
    def of(cls, sample: Sample, source: Source, required: Features) -> "Description":
        needed = set(required)
        return cls(
            task="classification" if sample.classes else "regression",
            features=[column.name for column in sample.table.columns],
            classes=sample.classes and list(sample.classes),
            inputs=[
                Input(name=column.name, type=column.type, required=j in needed)
                for j, column in enumerate(sample.table.columns)
            ],
            ignored=list(source.ignored),
            warnings=list(source.warnings),
            n_rows=len(sample),
            n_rows_dropped=source.n_rows_dropped,
        )


class RowWarning(Result):
    column: str
    """The column's name."""
    reason: Literal["missing", "unseen", "out_of_range"]
    """`out_of_range` is beyond training's range by more than half of its width."""
    rows: list[int]
    """Counted from 0."""


@dataclass
class Answer:
    """One entry for each row, in order."""

    predictions: Array
    probabilities: Floats | None
    empty: Ints
    """The rows that no training row is near."""
    warnings: list[RowWarning] = field(default_factory=list)
    lower: Floats | None = None
    upper: Floats | None = None
    classes: tuple[Label, ...] | None = None
    in_set: Bools | None = None
    """With `coverage`, whether each class is in each row's set."""

    @property
    def is_empty(self) -> Bools:
        mask = np.zeros(len(self.predictions), bool)
        mask[self.empty] = True
        return mask

    @property
    def sets(self) -> list[list[Label]] | None:
        if self.in_set is None or self.classes is None:
            return None
        return [list(compress(self.classes, row)) for row in self.in_set.tolist()]


@dataclass(frozen=True, eq=False)
class Model:
    fit: Fit
    source: Source
    training_scores: Scores | None = None
    """Computed when they are first wanted, unless they were stored."""
    held_out: HeldOut | None = None
    notes: str = "{}"
    """JSON that whoever saved the model wanted kept with it."""

    @lazy
    def required(self) -> Features:
        return self.fit.predictor.inputs()

    @lazy
    def description(self) -> Description:
        return Description.of(self.fit.sample, self.source, self.required)

    @lazy
    def seconds_per_row(self) -> float:
        return self.fit.predictor.seconds_per_row()

    @lazy
    def labels(self) -> Array:
        return np.array(self.fit.sample.classes)

    @lazy
    def _usual(self) -> list[list[float]]:
        """The limits beyond which a value is worth a warning. An unseen category is below."""
        table = self.fit.sample.table
        low, high, _ = np.nan_to_num(table.ranges, posinf=0.0, neginf=0.0)
        margin = (high - low) / 2
        margin[[column.type == "category" for column in table.columns]] = 0.5
        return np.clip([low - margin, high + margin], -LARGEST, LARGEST).tolist()

    def table(self, rows: Frame | Floats) -> tuple[Table, list[RowWarning]]:
        columns = self.fit.sample.table.columns
        missing: dict[int, Ints] = {}
        if isinstance(rows, np.ndarray):
            table = Table(columns, rows)
        else:
            table, missing = encoding.encode(rows, columns, self.required)
        (low, high, n_missing), (least, most) = table.ranges.tolist(), self._usual
        suspects = [
            j
            for j in self.required
            if low[j] < least[j] or high[j] > most[j] or n_missing[j] or len(missing.get(j, ()))
        ]
        if suspects or len(self.required) < len(columns):
            encoding.check_sizes(table)
        return table, [w for j in suspects for w in self._warnings(table, j, missing.get(j))]

    def _warnings(self, table: Table, j: int, missing: Ints | None) -> list[RowWarning]:
        values, (least, most) = table.values[:, j], self._usual
        if missing is None:
            far = (values < least[j]) | (values > most[j])
            found = {
                "missing": np.flatnonzero(np.isnan(values)),
                "out_of_range": np.flatnonzero(far),
            }
        else:
            found = {
                "missing": missing,
                "unseen": np.setdiff1d(np.flatnonzero(values == UNSEEN), missing),
            }
        return [
            RowWarning(column=table.columns[j].name, reason=reason, rows=rows.tolist())
            for reason, rows in found.items()
            if len(rows)
        ]

    def answer(
        self, rows: Frame | Floats, coverage: float | None, threshold: float | None
    ) -> Answer:
        self._check_threshold(threshold)
        table, warnings = self.table(rows)
        values, empty = self.fit.predictor.estimate(table)
        if classes := self.fit.sample.classes:
            chosen = self.labels[choose_classes(values, threshold)]
            answer = Answer(chosen, values, empty, warnings, classes=classes)
        else:
            answer = Answer(values[:, 0], None, empty, warnings)
        if coverage is not None:
            calibration = self._held_out_for(coverage).calibration
            if isinstance(calibration, Intervals):
                answer.lower, answer.upper = calibration.bounds(table, values, coverage)
            else:
                answer.in_set = calibration.members(values, coverage, threshold)
        return answer

    def _check_threshold(self, threshold: float | None) -> None:
        if threshold is not None and not (self.fit.sample.n_targets == 2 and 0 <= threshold <= 1):
            raise Refusal(f"threshold={threshold} needs two classes, and a value within [0, 1].")

    def _held_out_for(self, coverage: float) -> HeldOut:
        if not 0 < coverage < 1:
            raise Refusal(f"coverage must lie strictly between 0 and 1, got {coverage}.")
        n_residuals = len(self.held_out.scores.y) if self.held_out else 0
        if self.held_out is None or n_residuals < fewest_residuals(coverage):
            raise Refusal(
                f"coverage={coverage} takes {fewest_residuals(coverage)} held-out rows, and this"
                f" model has {n_residuals}. Ask for less, or validate it on more rows."
            )
        return self.held_out

    def risk(self, rows: Frame | Floats, labels: Labels, threshold: float | None) -> Risk:
        self._check_threshold(threshold)
        sample, numbers = labelled(self.table(rows)[0], labels, self.fit.sample)
        with rows_numbered(numbers):
            return self._scores(sample).risk(threshold)

    def _scores(self, sample: Sample) -> Scores:
        return Scores.of(sample, self.fit.predictor.estimate(sample.table).values)

    @lazy
    def empirical(self) -> Scores:
        if self.training_scores is not None:
            return self.training_scores
        return self._scores(self.fit.sample.take(self.fit.sample.some_rows()))

    def risk_report(self, threshold: float | None) -> RiskReport:
        self._check_threshold(threshold)
        held_out = self.held_out
        best = held_out.best_member if held_out else None
        return RiskReport(
            empirical=self.empirical.risk(threshold),
            held_out=held_out.scores.risk(threshold) if held_out else None,
            baseline=held_out.baseline.risk(threshold) if held_out else None,
            best_member=best.risk(threshold) if best else None,
        )

    @lazy
    def diagnostics(self) -> Diagnostics:
        predictor = self.fit.predictor
        if isinstance(predictor, LocalPredictor):
            return Diagnostics(
                tuning_curve=predictor.curve,
                feature_scales=feature_scales(predictor),
                consistency=self.held_out.consistency if self.held_out else None,
            )
        members = [
            MemberDiagnostics(name=name, tuning_curve=m.curve, feature_scales=feature_scales(m))
            for name, _, m in local_members(predictor)
        ]
        return Diagnostics(members=members)


def labelled(table: Table, labels: Labels, training: Sample) -> tuple[Sample, Ints | None]:
    """Rows to score a model on, less those with no target; and where the others were."""
    labels.check_length(len(table))
    rows = labels.usable_rows()
    if rows is not None:
        table, labels = table.take(rows), labels.take(rows)
    with rows_numbered(rows):
        sample = labels.sample(table, training.classes, training.seed)
        if training.classes and sample.y.min() == len(training.classes):
            rule = f"no row has any of the model's classes {list(training.classes)[:20]}"
            raise CellError(labels.y.name, 0, labels.y[0], rule)
    return sample, rows
