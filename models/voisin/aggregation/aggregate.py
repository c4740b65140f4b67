"""Fitting an aggregate: cross-fit the members, weigh them, and refit those that have a weight."""

from collections import Counter

import numpy as np
from pydantic import InstanceOf

from voisin import splits
from voisin.aggregation import solvers
from voisin.aggregation.combination import (
    Combination,
    FittedAggregate,
    FittedMember,
    Part,
)
from voisin.aggregation.crossing import Entry, Predictions
from voisin.aggregation.member import Bank, Member
from voisin.aggregation.stored import Pinned
from voisin.arrays import Floats
from voisin.predictor import Features, Learner
from voisin.progress import Progress
from voisin.sample import Sample
from voisin.threads import each_fit

MOST_PREDICTIONS = 500_000_000  # members × rows × targets: 4 GB
MOST_MEMBERS = 200_000
_FOLDS = 4


class Aggregation(Learner):
    """An aggregate whose dictionary is spelled out, with its stored models at hand."""

    dictionary: list[InstanceOf[Member]]
    solver: solvers.Solver = "erm"
    n_draws: int | None = None

    def _entries(self, sample: Sample, features: Features) -> list[Entry]:
        table = sample.table
        taken = {j for member in self.dictionary for j in table.locate(member.own_columns())}
        default = tuple(j for j in features if j not in taken)
        entries, start, uses = [], 0, Counter(member.name for member in self.dictionary)
        for member in self.dictionary:
            name = member.name or member.default_name()
            if member.name is None:
                uses[name] += 1
                name += f"_{uses[name]}" if uses[name] > 1 else ""
            own = table.locate(dict.fromkeys(member.features)) if member.features else default
            entry = Entry(member, name, own, [], start)
            entry.names.extend(name + suffix for suffix in member.suffixes(sample, own))
            entries.append(entry)
            start = entry.span.stop
            _check_size(start, sample)
        return entries

    def check(self, sample: Sample, features: Features) -> None:
        if self.solver == "span" and sample.classes:
            raise ValueError('solver="span" is for regression: its weights can be negative.')
        entries = self._entries(sample, features)
        for entry in entries:
            with entry.blamed():
                if entry.member.uses_features and not entry.features:
                    raise ValueError("every feature is a member itself; give it features.")
                entry.member.check(sample, entry.features)
        learner = next((entry for entry in entries if entry.member.learns(sample)), None)
        if learner and not splits.folds(sample, _FOLDS, "members"):
            raise ValueError(
                f"Member {learner.name!r} must be cross-fitted, which takes two rows, groups and"
                f" times at least; these rows (n_samples={len(sample)}) cannot be split."
            )

    def check_rows(self, sample: Sample) -> None:
        for member in self.dictionary:
            if isinstance(member, Learner):
                member.check_rows(sample)

    def remembers(self, samples: list[Sample]) -> bool:
        return any(isinstance(m, Pinned) and m.remembers(samples) for m in self.dictionary)

    def without_columns(self, names: set[str]) -> "Aggregation":
        kept = [member for member in self.dictionary if names.isdisjoint(member.named_columns())]
        return self.model_copy(update={"dictionary": kept or self.dictionary})

    def fit(self, sample: Sample, features: Features, progress: Progress) -> Combination:
        entries = self._entries(sample, features)
        learners = [entry for entry in entries if entry.member.learns(sample)]
        folds = splits.folds(sample, _FOLDS, "members") if learners else []
        crossed = {entry.start for entry in learners}
        crossing, refitting = progress.split([len(folds) + 1, 1])
        predictions = Predictions(sample, entries, folds)
        fixed = {e.start: e.fit(sample) for e in entries if not folds or e.start not in crossed}
        predictions.fill(fixed, crossing)
        # A validation fold with one group or time cannot tell its learners apart honestly.
        fitted = self._weigh(predictions, evenly=bool(learners) and not folds)
        del predictions
        weights = np.array([member.weight for member in fitted.members])
        best = np.eye(1, len(weights), int(np.argmin([m.squared for m in fitted.members])))[0]
        kept = np.abs(weights) + best * bool(sample.withheld)
        banks = fixed | _refit(
            [e for e in entries if e.start not in fixed and kept[e.span].any()], sample, refitting
        )
        sample.forget_shared()
        best_member = _parts(entries, banks, best)[0] if sample.withheld else None
        return Combination(_parts(entries, banks, weights), sample.n_targets, fitted, best_member)

    def _weigh(self, predictions: Predictions, evenly: bool) -> FittedAggregate:
        n_members, n_rows = len(predictions.values), len(predictions.rows)
        largest, n_draws = predictions.largest(), None
        if self.solver == "span":
            weights, span_risk = solvers.span(*predictions.weighted())
        residuals = predictions.into_residuals()
        if evenly:
            weights = np.full(n_members, 1 / n_members)
        elif self.solver == "select":
            weights = solvers.select(residuals)
        elif self.solver != "span":
            weights = residuals.minimum().weights
        if self.solver in ("maurey", "greedy"):
            n_draws = self.n_draws or solvers.default_draws(n_rows, n_members)
            if self.solver == "maurey":
                weights = solvers.maurey(weights, n_draws, predictions.sample.random("draws"))
            else:
                weights = solvers.greedy(residuals, weights, n_draws)
        solution = residuals.certify(weights)
        risks = residuals.as_risk(residuals.norms**2)
        return FittedAggregate(
            solver=self.solver,
            n_draws=n_draws,
            members=[
                FittedMember(name=name, weight=weight, squared=risk)
                for name, weight, risk in zip(predictions.names, weights, risks, strict=True)
            ],
            objective=span_risk if self.solver == "span" else solution.objective,
            duality_gap=None if self.solver == "span" else solution.duality_gap,
            rate=solvers.rate(n_rows, n_members),
            max_abs_value=largest,
        )

    def without_unused_models(
        self, sample: Sample, features: Features, fitted: Combination
    ) -> "Aggregation":
        """The same request, less the stored models of weight 0, which need not be kept."""
        members = fitted.fitted.members
        kept = [
            entry.member
            for entry in self._entries(sample, features)
            if not isinstance(entry.member, Pinned) or members[entry.start].weight
        ]
        return self.model_copy(update={"dictionary": kept})


def _check_size(n_members: int, sample: Sample) -> None:
    columns = 1 if sample.n_targets == 2 else sample.n_targets
    most = min(MOST_MEMBERS, MOST_PREDICTIONS // (len(sample) * columns))
    if n_members > most:
        raise ValueError(
            f"A dictionary of {n_members:,} members or more on {len(sample):,} rows is too large"
            f" for memory; use {most:,} members at most, or fewer rows."
        )


def _refit(entries: list[Entry], sample: Sample, progress: Progress) -> dict[int, Bank]:
    *steps, last = progress.split([1] * len(entries) + [1e-6])

    def fit(i: int) -> tuple[int, Bank]:
        bank = entries[i].fit(sample)
        steps[i].finish()
        return entries[i].start, bank

    banks = dict(each_fit(fit, range(len(entries))))
    last.finish()
    return banks


def _parts(entries: list[Entry], banks: dict[int, Bank], weights: Floats) -> tuple[Part, ...]:
    used = [(entry, np.flatnonzero(weights[entry.span])) for entry in entries]
    return tuple(
        Part(banks[entry.start].take(own), entry.start + own, weights[entry.start + own])
        for entry, own in used
        if len(own)
    )
