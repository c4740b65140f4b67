"""Every member's predictions of the training rows, none made by a fit on the same row."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from voisin.aggregation.combination import chunk_rows
from voisin.aggregation.members.member import Bank, Member
from voisin.aggregation.simplex import Residuals
from voisin.data import splits
from voisin.data.predictor import Features
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.support.arrays import LARGEST, Floats
from voisin.support.errors import CellError, Refusal, rows_numbered
from voisin.support.progress import Progress
from voisin.support.threads import each_fit, each_slice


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
        except Refusal as error:
            raise Refusal(f"Member {self.name!r} cannot be fitted: {error}") from error

    def fit(self, sample: Sample) -> Bank:
        with self.blamed():
            return self.member.fit_bank(sample, self.features)


class MemberMatrix:
    """The matrix F, with a row for each member."""

    def __init__(self, sample: Sample, entries: list[Entry], folds: list[splits.Split]) -> None:
        self.sample, self.entries, self.folds = sample, entries, folds
        self.names = [name for entry in entries for name in entry.names]
        self.rows = np.concatenate([test for _, test in folds] or [np.arange(len(sample))])
        self.columns = sample.target.free_columns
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
            test, steps = self.sample.table.take(self.folds[i].test), [1] * len(learners)
            with self.sample.training_part(self.folds[i].train).sharing() as train:
                for entry, step in zip(learners, by_fold[i].split(steps), strict=True):
                    self._write(entry, entry.fit(train), test, starts[i])
                    step.finish()

        each_fit(cross_fit, range(len(self.folds)))

    def _write(self, entry: Entry, bank: Bank, table: Table, start: int) -> None:
        def write(rows: slice) -> None:
            with rows_numbered(self.rows[start + rows.start :]):
                values = bank.evaluate(table.take(rows))[0][..., self.columns]
            if not np.abs(values).max() <= LARGEST:
                raise Refusal("it predicts NaN, infinity or a number too large to square.")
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
        target = self.sample.target
        n_losses = len(self.rows) / (1 if target.is_binary else target.loss_factor)
        return Residuals(self.values.reshape(len(self.values), -1), n_losses)
