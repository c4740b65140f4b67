"""Every member's predictions of the training rows, none made by a fit on the same row."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np

from voisin.aggregation.combination import chunk_rows
from voisin.aggregation.members.member import Bank, Member, Single
from voisin.aggregation.simplex import Residuals
from voisin.columns.derivation import Derivation
from voisin.data import splits
from voisin.data.predictor import Features, Predictor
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


class _Fold:
    """A fold's rows as the members see them, kept only while some member still needs them."""

    def __init__(self, whole: Sample, split: splits.Split, derivation: Derivation | None) -> None:
        self._whole, self._split, self._derivation = whole, split, derivation
        self._lock, self._stack = threading.Lock(), ExitStack()
        self._rows: tuple[Sample, Sample] | None = None
        self.n_waiting = 0

    @contextmanager
    def rows(self) -> Iterator[tuple[Sample, Sample]]:
        """The training rows; and the same, watching the test rows."""
        with self._lock:
            self._rows = rows = self._rows or self._prepare()
        yield rows
        with self._lock:
            self.n_waiting -= 1
            if not self.n_waiting:
                self.close()

    def _prepare(self) -> tuple[Sample, Sample]:
        train = self._whole.training_part(self._split.train)
        train = train.changed(watched=self._whole.take(self._split.test))
        train = self._derivation.learned(train)[1] if self._derivation else train
        watching = self._stack.enter_context(train.sharing())
        return watching.changed(watched=None), watching

    def close(self) -> None:
        self._rows = None
        self._stack.close()


class MemberMatrix:
    """The matrix F, with a row for each member.

    With a `derivation`, the members take its columns, which are learned again in each fold.
    """

    def __init__(
        self,
        sample: Sample,
        entries: list[Entry],
        folds: list[splits.Split],
        derivation: Derivation | None = None,
    ) -> None:
        self.sample, self.entries = sample, entries
        self.rows = np.concatenate([test for _, test in folds] or [np.arange(len(sample))])
        self.columns = sample.target.free_columns
        self.targets = sample.targets[self.rows, self.columns]
        self.values = np.empty((len(self.names), *self.targets.shape))
        weights = sample.row_weights[self.rows]
        self.roots = np.sqrt(weights / weights.mean())[:, None]
        self.stopped: dict[str, dict[int, Predictor]] = defaultdict(dict)
        """For each member that stops early, its fit on each fold."""
        self._folds = [_Fold(sample, split, derivation) for split in folds]
        self._starts = np.cumsum([0, *(len(test) for _, test in folds)])

    @property
    def names(self) -> list[str]:
        return [name for entry in self.entries for name in entry.names]

    def fill(self, fixed: dict[int, Bank]) -> None:
        """With the members that need no cross-fitting."""
        table = self.sample.table.take(self.rows) if self._folds else self.sample.table
        for entry in self.entries:
            if entry.start in fixed:
                self._write(entry, fixed[entry.start], table, 0)

    def cross_fit(self, entries: list[Entry], folds: Sequence[int], progress: Progress) -> None:
        # Those that stop early take longest, and so start first.
        ordered = sorted(entries, key=lambda entry: not entry.member.stops_early)
        tasks = [(i, entry) for i in folds for entry in ordered]
        *steps, last = progress.split([1] * len(tasks) + [1e-6])

        def fit(task: int) -> None:
            i, entry = tasks[task]
            with self._folds[i].rows() as (train, watching):
                bank = entry.fit(watching if entry.member.stops_early else train)
                assert watching.watched is not None
                self._write(entry, bank, watching.watched.table, self._starts[i])
            if entry.member.stops_early and isinstance(bank, Single):
                self.stopped[entry.name][i] = bank.predictor
            steps[task].finish()

        with ExitStack() as stack:
            for i in folds:
                self._folds[i].n_waiting = len(entries)
                stack.callback(self._folds[i].close)
            each_fit(fit, range(len(tasks)))
        last.finish()

    def errors(self, fold: int) -> Floats:
        """Each member's weighted errors on a fold's rows."""
        rows = slice(*self._starts[fold : fold + 2])
        errors = (self.values[:, rows] - self.targets[rows]) * self.roots[rows]
        return errors.reshape(len(errors), -1)

    def keep(self, members: list[int]) -> None:
        """Of a dictionary with no family in it."""
        self.entries = [self.entries[m]._replace(start=at) for at, m in enumerate(members)]
        self.values = self.values[members]

    def _write(self, entry: Entry, bank: Bank, table: Table, start: int) -> None:
        def write(rows: slice) -> None:
            with rows_numbered(self.rows[start + rows.start :]):
                values = bank.evaluate(table.take(rows))[0][..., self.columns]
            given = values[~np.isnan(values)] if entry.member.own_columns() else values
            if not np.abs(given).max(initial=0.0) <= LARGEST:
                raise Refusal("it predicts NaN, infinity or a number too large to square.")
            self.values[entry.span, start + rows.start : start + rows.stop] = values

        with entry.blamed():
            each_slice(write, len(table), chunk_rows(len(entry.names)))

    def largest(self) -> float:
        high, low = np.fmax.reduce(self.values, None), np.fmin.reduce(self.values, None)
        return float(max(high, -low, np.abs(self.targets).max()))

    def has_missing(self) -> bool:
        given = (entry for entry in self.entries if entry.member.own_columns())
        return any(np.isnan(self.values[entry.span]).any() for entry in given)

    @property
    def n_losses(self) -> float:
        """What summed squares are divided by, to make a risk."""
        target = self.sample.target
        return len(self.rows) / (1 if target.is_binary else target.loss_factor)

    def weighted(self) -> tuple[Floats, Floats]:
        return (self.values * self.roots)[..., 0], (self.targets * self.roots)[:, 0]

    def into_residuals(self) -> Residuals:
        """Overwrites the predictions, which may fill much of the memory."""
        self.values -= self.targets
        if self.sample.weights is not None:
            self.values *= self.roots
        return Residuals(self.values.reshape(len(self.values), -1), self.n_losses)
