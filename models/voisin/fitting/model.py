"""A fit with all that is known of it, and the answers that it gives."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from voisin.aggregation.fit import Fit
from voisin.assessment.cell_table import cell_table
from voisin.assessment.contributions import Shapley
from voisin.assessment.diagnostics import Diagnostics, diagnose
from voisin.assessment.drift import Drift, column_drifts
from voisin.assessment.effects import Effects, effects
from voisin.assessment.explanation import Explanation, explain
from voisin.assessment.held_out import HeldOut
from voisin.assessment.risk import MeasuredRisk, MemberRisk, Predictions, RiskReport
from voisin.data.roles import Roles
from voisin.data.sample import Sample
from voisin.fitting.answerer import Answerer
from voisin.fitting.description import Description, Source
from voisin.fitting.features import as_columns
from voisin.fitting.queries import Intake
from voisin.reading.frames import Frame
from voisin.support.arrays import Bools, Floats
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
    inherited: HeldOut | None = None
    """An earlier version's, which gives the intervals of a model that was refitted untuned."""

    @lazy
    def description(self) -> Description:
        warnings = (*self.source.warnings, *(self.held_out.warnings if self.held_out else ()))
        source, predictor = replace(self.source, warnings=warnings), self.fit.predictor
        return Description.of(self.fit.sample, source, predictor.inputs(), predictor.uses())

    @lazy
    def seconds_per_row(self) -> float:
        self._intake.surroundings.prepare()
        return self.fit.predictor.seconds_per_row()

    @lazy
    def _intake(self) -> Intake:
        return Intake(self.fit.sample, self.fit.predictor.inputs())

    @lazy
    def answer(self) -> Answerer:
        return Answerer(self.fit, self.held_out or self.inherited, self._intake)

    def estimate(self, rows: Frame | Floats) -> Floats:
        """The predictions or the probabilities, with no work on warnings."""
        return self.fit.predictor.estimate(self._intake.encode(rows)[0]).values

    @lazy
    def shapley(self) -> Shapley:
        return Shapley(self.fit)

    def explain(self, rows: Frame | Floats, top: int, contributions: bool) -> list[Explanation]:
        if top < 1:
            raise Refusal(f"top must be 1 or more, got {top}.")
        self.fit.need_rows("An explanation")
        table = self._intake.encode(rows)[0]
        found = explain(self.fit, table, top, self.source.row_numbers)
        if not contributions:
            return found
        pairs = zip(found, self.shapley(table), strict=True)
        return [item.model_copy(update=shares._asdict()) for item, shares in pairs]

    def effects(self, column: str) -> Effects:
        self.fit.need_rows("An effect")
        return effects(self.fit, column)

    def cells(self) -> pl.DataFrame:
        self.fit.need_rows("The table of cells")
        return cell_table(self.fit)

    def drift(self, rows: Frame | Floats) -> Drift:
        self.fit.need_rows("Drift")
        table, sent = self._intake.encode(rows)[0], as_columns(rows)
        absent = {j for j, c in enumerate(table.columns) if c.is_optional and c.name not in sent}
        inputs = tuple(j for j in self.fit.predictor.inputs() if j not in absent)
        drifts = column_drifts(self.fit.sample, inputs, table)
        far_share = self._intake.surroundings.far_share(table)
        return Drift(n=len(table), columns=drifts, far_share=far_share)

    def risk(
        self, rows: Frame | Floats, roles: Roles, threshold: float | None, positive: Label | None
    ) -> MeasuredRisk:
        target = self.fit.sample.target.asked(positive, threshold)
        sample, numbers = roles.to_score(self._intake.encode(rows)[0], self.fit.sample)
        with rows_numbered(numbers):
            predictions = self._predictions(sample)
        whole = part = predictions.risk(target, threshold)
        if not self.fit.has_rows:
            return MeasuredRisk(**dict(whole), n_in_training=None, new_rows=None)
        (new,) = np.nonzero(~self._was_trained_on(sample))
        if 0 < len(new) < len(sample):
            part = predictions.take(new).risk(target, threshold)
        n_seen = len(sample) - len(new)
        return MeasuredRisk(
            **dict(whole), n_in_training=n_seen, new_rows=part if len(new) else None
        )

    def was_trained_on(self, rows: Frame | Floats, roles: Roles, each_alone: bool) -> Bools:
        sample, numbers = roles.to_score(self._intake.encode(rows)[0], self.fit.sample)
        found = np.zeros(len(roles.y), bool)
        found[slice(None) if numbers is None else numbers] = self._was_trained_on(
            sample, each_alone
        )
        return found

    def _was_trained_on(self, sample: Sample, each_alone: bool = False) -> Bools:
        """A stored member's rows count too, whatever its target."""
        found = np.zeros(len(sample), bool)
        for fit in self.fit.lineage():
            by_inputs = fit is not self.fit and fit.overlap.inputs_tell
            found |= (
                fit.overlap.find(sample) >= 0
                if by_inputs
                else fit.overlap.holds(sample, each_alone)
            )
        return found

    def _predictions(self, sample: Sample) -> Predictions:
        return Predictions.of(sample, self.fit.predictor.estimate(sample.table).values)

    @lazy
    def empirical(self) -> Predictions | None:
        if not self.fit.has_rows:
            return None
        sample = self.fit.sample
        return self.on_training or self._predictions(sample.take(sample.some_rows()))

    def risk_report(self, threshold: float | None, positive_class: Label | None) -> RiskReport:
        target, held_out = self.fit.sample.target.asked(positive_class, threshold), self.held_out
        risks: dict[str, Any] = {
            "empirical": self.empirical and self.empirical.risk(target, threshold),
            "held_out": None,
            "baseline": None,
        }
        if held_out:
            named = {"held_out": held_out.predictions, **held_out.rivals}
            risks |= {name: each.risk(target, threshold) for name, each in named.items()}
        for name in ("new_groups", "later"):
            if scenario := getattr(held_out, name, None):
                risks[name] = scenario.risk(self.fit.sample, target, threshold)
        if held_out and (single := risks.get("best_single")):
            risks["best_single"] = MemberRisk(member=held_out.best_single, **dict(single))
        return RiskReport.model_validate(risks)

    @lazy
    def diagnostics(self) -> Diagnostics:
        if self.held_out is None:
            return diagnose(self.fit.predictor, None, None)
        importance = self.held_out.importance and list(self.held_out.importance)
        return diagnose(self.fit.predictor, self.held_out.consistency, importance or None)
