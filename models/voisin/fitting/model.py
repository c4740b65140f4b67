"""A fit with all that is known of it, and the answers that it gives."""

from dataclasses import dataclass, replace

import numpy as np

from voisin.aggregation.fit import Fit
from voisin.assessment.conformal import Intervals, Sets, fewest_residuals
from voisin.assessment.diagnostics import Diagnostics, diagnose
from voisin.assessment.explanation import Explanation, explain
from voisin.assessment.held_out import HeldOut
from voisin.assessment.risk import MeasuredRisk, Predictions, RiskReport
from voisin.data.roles import Roles
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.data.target import Target
from voisin.fitting.answer import Answer
from voisin.fitting.description import Description, Source
from voisin.fitting.queries import Intake
from voisin.reading.frames import Frame
from voisin.support.arrays import Bools, Floats, Ints
from voisin.support.errors import Refusal, rows_numbered
from voisin.support.lazy import lazy
from voisin.support.settings import Label
from voisin.support.tags import stored


@stored("model")
@dataclass(frozen=True, eq=False)
class TrainedModel:
    fit: Fit
    source: Source
    on_training: Predictions | None = None
    """Computed when they are first wanted, unless they were stored."""
    held_out: HeldOut | None = None
    notes: str = "{}"
    """JSON that whoever saved the model wanted kept with it."""

    @lazy
    def description(self) -> Description:
        warnings = (*self.source.warnings, *(self.held_out.warnings if self.held_out else ()))
        source = replace(self.source, warnings=warnings)
        return Description.of(self.fit.sample, source, self.fit.predictor.inputs())

    @lazy
    def seconds_per_row(self) -> float:
        return self.fit.predictor.seconds_per_row()

    @lazy
    def _intake(self) -> Intake:
        return Intake(self.fit.sample, self.fit.predictor.inputs())

    def target(self, positive_class: Label | None, threshold: float | None) -> Target:
        """The target as one request sees it."""
        target = self.fit.sample.target.naming(positive_class)
        target.check_threshold(threshold)
        return target

    def answer(
        self,
        rows: Frame | Floats,
        coverage: float | None,
        threshold: float | None,
        positive_class: Label | None,
        discreet: bool,
    ) -> Answer:
        target = self.target(positive_class, threshold)
        table, missing = self._intake.encode(rows)
        values, empty = self.fit.predictor.estimate(table)
        answer = Answer(values[:, 0], None, empty, self._intake.warnings(table, missing, discreet))
        calibrations = [] if coverage is None else self._calibrations(table, coverage, discreet)
        if target.classes:
            chosen = target.choose(values, threshold)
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
        return answer

    def _calibrations(
        self, table: Table, coverage: float, discreet: bool
    ) -> list[tuple[Intervals | Sets, Ints]]:
        """For some rows each, the residuals that are likeliest to be like theirs."""
        if not 0 < coverage < 1:
            raise Refusal(f"coverage must lie strictly between 0 and 1, got {coverage}.")
        held_out, fewest = self.held_out, fewest_residuals(coverage)
        n_residuals = len(held_out.predictions.y) if held_out else 0
        if held_out is None or n_residuals < fewest:
            raise Refusal(
                f"coverage={coverage} takes {fewest} held-out rows, and this model has"
                f" {n_residuals}. Ask for less, or validate it on more rows."
            )
        is_usual, found = np.ones(len(table), bool), []
        if (new := held_out.new_groups) and len(new.predictions.y) >= fewest:
            is_usual = ~self._intake.unseen(table, new.column, discreet)
            found.append((new.calibration, np.flatnonzero(~is_usual)))
        found.append((held_out.calibration, np.flatnonzero(is_usual)))
        return [(calibration, rows) for calibration, rows in found if len(rows)]

    def explain(self, rows: Frame | Floats, top: int) -> list[Explanation]:
        if top < 1:
            raise Refusal(f"top must be 1 or more, got {top}.")
        return explain(self.fit, self._intake.encode(rows)[0], top, self.source.row_numbers)

    def risk(
        self, rows: Frame | Floats, roles: Roles, threshold: float | None, positive: Label | None
    ) -> MeasuredRisk:
        target = self.target(positive, threshold)
        sample, numbers = roles.to_score(self._intake.encode(rows)[0], self.fit.sample)
        with rows_numbered(numbers):
            predictions = self._predictions(sample)
        (new,) = np.nonzero(~self._was_trained_on(sample))
        whole = part = predictions.risk(target, threshold)
        if 0 < len(new) < len(sample):
            part = predictions.take(new).risk(target, threshold)
        n_seen = len(sample) - len(new)
        return MeasuredRisk(
            **dict(whole), n_in_training=n_seen, new_rows=part if len(new) else None
        )

    def _was_trained_on(self, sample: Sample) -> Bools:
        """A stored member's rows count too, whatever its target."""
        own, *held = (fit.overlap for fit in self.fit.lineage())
        theirs = (o.find(sample) >= 0 if o.inputs_tell else o.holds(sample) for o in held)
        return np.any([own.holds(sample), *theirs], axis=0)

    def _predictions(self, sample: Sample) -> Predictions:
        return Predictions.of(sample, self.fit.predictor.estimate(sample.table).values)

    @lazy
    def empirical(self) -> Predictions:
        sample = self.fit.sample
        return self.on_training or self._predictions(sample.take(sample.some_rows()))

    def risk_report(self, threshold: float | None, positive_class: Label | None) -> RiskReport:
        target, held_out = self.target(positive_class, threshold), self.held_out
        risks = {
            "empirical": self.empirical.risk(target, threshold),
            "held_out": None,
            "baseline": None,
        }
        if held_out:
            named = {"held_out": held_out.predictions, **held_out.rivals}
            risks |= {name: each.risk(target, threshold) for name, each in named.items()}
        if held_out and held_out.new_groups:
            risks["new_groups"] = held_out.new_groups.risk(self.fit.sample, target, threshold)
        return RiskReport.model_validate(risks)

    @lazy
    def diagnostics(self) -> Diagnostics:
        if self.held_out is None:
            return diagnose(self.fit.predictor, None, None)
        importance = self.held_out.importance and list(self.held_out.importance)
        return diagnose(self.fit.predictor, self.held_out.consistency, importance or None)
