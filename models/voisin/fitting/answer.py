"""What is asked of a model about some rows, and what it answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from voisin.aggregation.fit import Fit
from voisin.assessment.conformal import Intervals, Sets, fewest_residuals
from voisin.assessment.held_out import HeldOut
from voisin.assessment.later import is_later, last_day
from voisin.data.table import Table
from voisin.fitting.queries import Intake, RowWarning
from voisin.reading.frames import Frame
from voisin.support.arrays import Array, Bools, Floats, Ints
from voisin.support.errors import Refusal
from voisin.support.lazy import lazy
from voisin.support.settings import Label, Settings


class Decision(Settings):
    """How a probability becomes one of two classes."""

    threshold: float | None = Field(None, ge=0, le=1)
    """For two classes: the probability from which the positive one wins."""
    positive_class: Label | None = None
    """For two classes: the one that `threshold`, `auc` and `average_precision` are about. By
    default, the model's."""


class Question(Decision):
    """What is wanted with the predictions."""

    coverage: float | None = Field(None, gt=0, lt=1)
    """Add intervals, or sets of classes, that hold the truth about this often."""


class Output(NamedTuple):
    """A field of an answer that has an entry for each row."""

    name: str
    values: Array
    """A vector, or a matrix with a column for each of the `labels`."""
    header: str
    """In a table; a matrix's columns add their labels to it."""
    labels: Sequence[Label] = ()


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

    def outputs(self) -> Iterator[Output]:
        """What was asked for, as arrays: the source of every table and tensor."""
        yield Output("predictions", self.predictions, "prediction")
        if self.probabilities is not None:
            yield Output("probabilities", self.probabilities, "probability", self.classes or ())
        for name in ("lower", "upper"):
            if (values := getattr(self, name)) is not None:
                yield Output(name, values, name)
        if self.in_set is not None:
            yield Output("sets", self.in_set, "in_set", self.classes or ())

    def by_row(self) -> dict[str, Any]:
        """The same as JSON has them: each is the attribute of its name."""
        return {output.name: getattr(self, output.name) for output in self.outputs()}


class Answerer:
    def __init__(self, fit: Fit, held_out: HeldOut | None, intake: Intake) -> None:
        self._fit, self._held_out, self._intake = fit, held_out, intake

    def __call__(self, rows: Frame | Floats, question: Question, discreet: bool) -> Answer:
        target = self._fit.sample.target.asked(question.positive_class, question.threshold)
        table, missing = self._intake.encode(rows)
        values, empty = self._fit.predictor.estimate(table)
        answer = Answer(values[:, 0], None, empty, self._intake.warnings(table, missing, discreet))
        coverage = question.coverage
        calibrations = [] if coverage is None else self._calibrations(table, coverage, discreet)
        if target.classes:
            chosen = target.choose(values, question.threshold)
            answer.predictions, answer.probabilities = target.labels[chosen], values
            answer.classes = target.classes
        if coverage and target.classes:
            answer.in_set = np.empty_like(values, bool)
            for sets, own in calibrations:
                assert isinstance(sets, Sets)
                answer.in_set[own] = sets.members(values[own], coverage, chosen[own])
        elif coverage:
            answer.lower, answer.upper = bounds = np.empty((2, len(table)))
            for intervals, own in calibrations:
                assert isinstance(intervals, Intervals)
                bounds[:, own] = intervals.bounds(table.take(own), values[own], coverage).T
            bounds.clip(min=0.0 if target.non_negative else -np.inf, out=bounds)
        return answer

    @lazy
    def _last_day(self) -> float:
        later = self._held_out and self._held_out.later
        return last_day(self._fit.sample, later.column) if later else np.inf

    def _calibrations(
        self, table: Table, coverage: float, discreet: bool
    ) -> list[tuple[Intervals | Sets, Ints]]:
        """For some rows each, the residuals that are likeliest to be like theirs."""
        held_out, fewest = self._held_out, fewest_residuals(coverage)
        n_residuals = len(held_out.predictions.y) if held_out else 0
        if held_out is None or n_residuals < fewest:
            raise Refusal(
                f"coverage={coverage} takes {fewest} held-out rows, and this model has"
                f" {n_residuals}. Ask for less, or validate it on more rows."
            )
        is_usual, found = np.ones(len(table), bool), []
        if (later := held_out.later) and len(later.predictions.y) >= fewest:
            is_usual = ~is_later(table, later.column, self._last_day)
            found.append((later.calibration, np.flatnonzero(~is_usual)))
        if (new := held_out.new_groups) and len(new.predictions.y) >= fewest:
            is_new = is_usual & self._intake.unseen(table, new.column, discreet)
            found.append((new.calibration, np.flatnonzero(is_new)))
            is_usual &= ~is_new
        found.append((held_out.calibration, np.flatnonzero(is_usual)))
        return [(calibration, rows) for calibration, rows in found if len(rows)]
