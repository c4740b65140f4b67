"""Fitting an aggregate: cross-fit the members, weigh them, and refit those that have a weight."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from pydantic import InstanceOf

from voisin import splits
from voisin.aggregation import solvers
from voisin.aggregation.combination import (
    Combination,
    FittedAggregate,
    FittedMember,
    Part,
    chunk_rows,
)
from voisin.aggregation.member import Bank, Member
from voisin.aggregation.simplex import Residuals
from voisin.aggregation.stored import Pinned
from voisin.arrays import LARGEST, Floats
from voisin.predictor import Features, Learner
from voisin.progress import Progress
from voisin.sample import Sample
from voisin.table import CellError, Table, rows_numbered
from voisin.threads import each_fit, each_slice

MOST_PREDICTIONS = 500_000_000  # members × rows × targets: 4 GB
MOST_MEMBERS = 200_000
_FOLDS = 4


class Entry(NamedTuple):
    """A member of the dictionary, placed among the others."""

    member: Member
    name: str
    features: Features
    names: list[str]  # more than one, for a family
    start: int

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self.names))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            error.args = (*error.args[:-1], f"{error.args[-1]} (member {self.name!r})")
            raise
        except MemoryError:
            raise
        except Exception as error:
            raise ValueError(f"Member {self.name!r} cannot be fitted: {error}") from error

    def fit(self, sample: Sample) -> Bank:
        with self.blamed():
            return self.member.fit_bank(sample, self.features)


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
        predictions = _Predictions(sample, entries, folds)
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

    def _weigh(self, predictions: "_Predictions", evenly: bool) -> FittedAggregate:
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


class _Predictions:
    """The matrix F, in which no member predicts a row that it was trained on."""

    def __init__(self, sample: Sample, entries: list[Entry], folds: list[splits.Split]) -> None:
        self.sample, self.entries, self.folds = sample, entries, folds
        self.names = [name for entry in entries for name in entry.names]
        self.rows = np.concatenate([test for _, test in folds] or [np.arange(len(sample))])
        # Two probabilities have the same squared error, so one will do.
        self.columns = slice(1, 2) if sample.n_targets == 2 else slice(None)
        self.targets = sample.targets[self.rows, self.columns]
        self.values = np.empty((len(self.names), *self.targets.shape))
        weights = sample.row_weights[self.rows]
        self.roots = np.sqrt(weights / weights.mean())[:, None]

    def fill(self, fixed: dict[int, Bank], progress: Progress) -> None:
        learners = [entry for entry in self.entries if entry.start not in fixed]
        first, *by_fold = progress.split([0.1] + [1] * len(self.folds))
        starts = np.cumsum([0, *(len(test) for _, test in self.folds)])
        table = self.sample.table.take(self.rows) if self.folds else self.sample.table
        for entry in self.entries:
            if entry.start in fixed:
                self._write(entry, fixed[entry.start], table, 0)
        first.finish()

        def cross_fit(i: int) -> None:
            train = self.sample.training_part(self.folds[i].train)
            test = self.sample.table.take(self.folds[i].test)
            for entry, step in zip(learners, by_fold[i].split([1] * len(learners)), strict=True):
                self._write(entry, entry.fit(train), test, starts[i])
                step.finish()
            train.forget_shared()

        each_fit(cross_fit, range(len(self.folds)))

    def _write(self, entry: Entry, bank: Bank, table: Table, start: int) -> None:
        def write(rows: slice) -> None:
            with rows_numbered(self.rows[start + rows.start :]):
                values = bank.evaluate(table.take(rows))[0][..., self.columns]
            if not np.abs(values).max() <= LARGEST:
                raise ValueError("it predicts NaN, infinity or a number too large to square.")
            self.values[entry.span, start + rows.start : start + rows.stop] = values

        with entry.blamed():
            each_slice(write, len(table), chunk_rows(len(entry.names)))

    def largest(self) -> float:
        return float(max(self.values.max(), -self.values.min(), np.abs(self.targets).max()))

    def weighted(self) -> tuple[Floats, Floats]:
        return (self.values * self.roots)[..., 0], (self.targets * self.roots)[:, 0]

    def into_residuals(self) -> Residuals:
        """Overwrites the predictions, which may fill much of the memory."""
        self.values -= self.targets
        if self.sample.weights is not None:
            self.values *= self.roots
        n_losses = len(self.rows) * (2 if self.sample.n_targets > 2 else 1)
        return Residuals(self.values.reshape(len(self.values), -1), n_losses)
