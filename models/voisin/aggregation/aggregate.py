"""Fitting an aggregate: cross-fit the members, weigh them, and refit those that have a weight."""

from collections import Counter

import numpy as np
from pydantic import InstanceOf

from voisin.aggregation.combination import Combination, FittedAggregate, Part
from voisin.aggregation.crossing import Entry, Predictions
from voisin.aggregation.members.member import Bank, Member
from voisin.aggregation.members.stored import Pinned
from voisin.aggregation.solvers import Solver
from voisin.aggregation.weighing import weigh
from voisin.data import splits
from voisin.data.predictor import Features, Learner
from voisin.data.sample import Sample
from voisin.support.arrays import Floats, one_hot
from voisin.support.errors import Refusal
from voisin.support.progress import Progress
from voisin.support.threads import each_fit

MOST_PREDICTIONS = 500_000_000  # members × rows × targets: 4 GB
MOST_MEMBERS = 200_000
_FOLDS = 4


class Aggregation(Learner):
    """An aggregate whose dictionary is spelled out, with its stored models at hand."""

    dictionary: list[InstanceOf[Member]]
    solver: Solver = "erm"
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
            raise Refusal('solver="span" is for regression: its weights can be negative.')
        entries = self._entries(sample, features)
        for entry in entries:
            with entry.blamed():
                if entry.member.uses_features and not entry.features:
                    raise Refusal("every feature is a member itself; give it features.")
                entry.member.check(sample, entry.features)
        learner = next((entry for entry in entries if entry.member.learns(sample)), None)
        if learner and not splits.folds(sample, _FOLDS, "members"):
            raise Refusal(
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
        learners = {entry.start for entry in entries if entry.member.learns(sample)}
        folds = splits.folds(sample, _FOLDS, "members") if learners else []
        crossing, refitting = progress.split([len(folds) + 1, 1])
        fixed = {e.start: e.fit(sample) for e in entries if not folds or e.start not in learners}
        predictions = Predictions(sample, entries, folds)
        predictions.fill(fixed, crossing)
        # A validation fold with one group or time cannot tell its learners apart honestly.
        fitted = weigh(predictions, self.solver, self.n_draws, evenly=bool(learners) and not folds)
        del predictions  # they may fill much of the memory that the refits need
        combination = _combine(entries, fixed, fitted, sample, refitting)
        sample.forget_shared()
        return combination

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
        raise Refusal(
            f"A dictionary of {n_members:,} members or more on {len(sample):,} rows is too large"
            f" for memory; use {most:,} members at most, or fewer rows."
        )


def _combine(
    entries: list[Entry],
    fixed: dict[int, Bank],
    fitted: FittedAggregate,
    sample: Sample,
    progress: Progress,
) -> Combination:
    """Fit the learners that have a weight on all the rows; in a validation, the best one too."""
    weights, risks = np.array([(member.weight, member.squared) for member in fitted.members]).T
    best = one_hot(len(risks), int(risks.argmin())) * bool(sample.withheld)
    is_needed = (weights != 0) | (best != 0)
    learners = [e for e in entries if e.start not in fixed and is_needed[e.span].any()]
    banks = fixed | _refit(learners, sample, progress)
    best_member = next(iter(_parts(entries, banks, best)), None)
    return Combination(_parts(entries, banks, weights), sample.n_targets, fitted, best_member)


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
