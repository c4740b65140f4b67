"""Answering a question about some rows."""

from collections.abc import Iterator

import numpy as np

from voisin.aggregation.fit import Fit
from voisin.assessment.bands import Bands
from voisin.assessment.conformal import Intervals, Sets, fewest_residuals
from voisin.assessment.held_out import Calibration, HeldOut
from voisin.assessment.later import is_later, last_day
from voisin.assessment.local_rows import slopes
from voisin.assessment.residuals import Residuals
from voisin.data.table import Table
from voisin.data.target import Target
from voisin.fitting.answer import Answer, Question
from voisin.fitting.queries import Intake
from voisin.reading.frames import Frame
from voisin.support.arrays import Floats, Ints
from voisin.support.errors import Refusal
from voisin.support.lazy import lazy

_Part = tuple[Calibration, Ints | slice]


class Answerer:
    def __init__(self, fit: Fit, held_out: HeldOut | None, intake: Intake) -> None:
        self._fit, self._held_out, self._intake, self._bands = fit, held_out, intake, Bands(fit)

    def __call__(self, rows: Frame | Floats, question: Question, discreet: bool) -> Answer:
        target = self._fit.sample.target.asked(question.positive_class, question.threshold)
        table, missing = self._intake.encode(rows)
        values, empty = self._fit.predictor.estimate(table)
        answer = Answer(values[:, 0], None, empty, self._intake.warnings(table, missing, discreet))
        if target.classes:
            chosen = target.choose(values, question.threshold)
            answer.predictions, answer.probabilities = target.labels[chosen], values
            answer.classes = target.classes
            if question.quantiles:
                raise Refusal("quantiles are for regression; for sets of classes, use coverage.")
            if question.coverage:
                answer.in_set = np.empty_like(values, bool)
                for sets, own in self._calibrations(table, question, discreet):
                    assert isinstance(sets, Sets)
                    answer.in_set[own] = sets.members(values[own], question.coverage, chosen[own])
        elif question.coverage or question.quantiles:
            self._add_quantiles(answer, table, values, question, discreet)
        if question.confidence or question.slopes:
            self._add_curve(answer, table, values, question, target)
        return answer

    def _add_quantiles(
        self, answer: Answer, table: Table, values: Floats, question: Question, discreet: bool
    ) -> None:
        asked, coverage = question.quantiles or [], question.coverage
        levels = [*asked, (1 - coverage) / 2, (1 + coverage) / 2] if coverage else asked
        found = np.empty((len(table), len(levels)))
        for calibration, own in self._calibrations(table, question, discreet):
            rows = table if isinstance(own, slice) else table.take(own)
            if isinstance(calibration, Residuals):
                found[own] = calibration.quantiles(rows, values[own], levels)
            elif isinstance(calibration, Intervals) and coverage and not asked:
                found[own] = calibration.bounds(rows, values[own], coverage)
            else:
                raise Refusal(
                    "This model was stored by Voisin 0.1.0, which kept too little for quantiles;"
                    " refit it. It still answers coverage."
                )
        if asked:
            answer.levels, answer.quantiles = asked, found[:, : len(asked)].copy()
        if coverage:
            answer.lower, answer.upper = found[:, -2].copy(), found[:, -1].copy()

    def _add_curve(
        self, answer: Answer, table: Table, values: Floats, question: Question, target: Target
    ) -> None:
        if target.width > 2:
            raise Refusal("confidence and slopes are for a number, or for a target of two classes.")
        if question.slopes:
            column = target.positive if target.classes else 0
            answer.slopes = slopes(self._fit.predictor, table, column)
        if question.confidence:
            band = self._bands(table, values, target, question.confidence)
            answer.standard_error, answer.mean_lower, answer.mean_upper, biased = band
            answer.warnings += self._intake.about_rows("bias_not_covered", biased)

    @lazy
    def _last_day(self) -> float:
        later = self._held_out and self._held_out.later
        return last_day(self._fit.sample, later.column) if later else np.inf

    def _calibrations(self, table: Table, question: Question, discreet: bool) -> list[_Part]:
        """For some rows each, the residuals that are likeliest to be like theirs."""
        held_out, (fewest, name, value) = self._held_out, max(_needs(question))
        n_residuals = len(held_out.predictions.y) if held_out else 0
        if held_out is None or n_residuals < fewest:
            self._fit.need_rows("An interval")
            raise Refusal(
                f"{name}={value} takes {fewest} held-out rows, and this model has"
                f" {n_residuals}. Ask for less, or validate it on more rows."
            )
        if not (held_out.later or held_out.new_groups):
            return [(held_out.calibration, slice(None))]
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


def _needs(question: Question) -> Iterator[tuple[int, str, float]]:
    """The held-out rows that each part of the question takes."""
    if question.coverage:
        yield fewest_residuals(question.coverage), "coverage", question.coverage
    for level in question.quantiles or ():
        yield fewest_residuals(min(abs(1 - 2 * level), 1 - 1e-15)), "quantiles", level
