"""What the learned methods make of the user's columns, before they fit."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from voisin.columns.calendar import Calendar
from voisin.columns.levels import choose_levels
from voisin.columns.maker import Maker
from voisin.columns.text import Words
from voisin.columns.vectors import Coordinates, VectorScores
from voisin.data.predictor import Estimate, Features, Learner, Predictor
from voisin.data.sample import Sample
from voisin.data.table import UNSEEN, Column, Table, Use
from voisin.support.arrays import Floats, Ints
from voisin.support.progress import Progress
from voisin.support.settings import Result
from voisin.support.tags import stored

_FEWEST_LONE_LEVELS = 20
_FEWEST_ROWS = 30  # to learn a column from


@stored("derivation")
@dataclass(frozen=True, eq=False)
class Derivation:
    """From the user's table to the one that a learner sees: the same columns, and then more."""

    columns: tuple[Column, ...]
    makers: tuple[Maker, ...]
    """Each sees the columns of those before it."""
    known: tuple[tuple[int, Floats], ...] | None
    """For categories that are mostly unique, such as addresses: each level's code, which is
    UNSEEN for a level of one row. No answer then depends on whether such a row was there. None
    for a textbook method, which takes sentinels and such levels as they are."""

    def apply(self, table: Table) -> Table:
        values, start = self._room(table), len(table.columns)
        for maker in self.makers:
            made = maker.make(self._so_far(table, values, maker))
            values[:, start : (start := start + made.shape[1])] = made
        return Table(self.columns, values)

    def learned(self, sample: Sample) -> tuple["Derivation", Sample]:
        """The same columns, learned again from these rows."""
        table = sample.table
        known = self.known and tuple((j, _known_codes(sample, j)) for j, _ in self.known)
        own, makers, start = replace(self, known=known), [], len(table.columns)
        values = own._room(table)
        for maker in self.makers:
            maker, made = maker.learned(sample.changed(table=own._so_far(table, values, maker)))
            values[:, start : (start := start + made.shape[1])] = made
            makers.append(maker)
        own = replace(own, makers=tuple(makers))
        return own, _derived(sample, own, values)

    def _room(self, table: Table) -> Floats:
        values = np.zeros((len(table), len(self.columns)))
        plain = table if self.known is None else table.without_sentinels()
        values[:, : len(table.columns)] = plain.values
        for j, codes in self.known or ():
            values[:, j] = codes[values[:, j].astype(np.int64)]
        return values

    def _so_far(self, table: Table, values: Floats, maker: Maker) -> Table:
        return table if isinstance(maker, Words) else Table(self.columns, values, table.contents)

    def source(self, j: int) -> int:
        """The user's column that a derived one comes from."""
        source = self.columns[j].source
        return j if source is None else source

    def inputs(self, features: Features) -> Features:
        return tuple(sorted(set(map(self.source, features))))

    def uses(self, features: Features) -> set[tuple[int, Use]]:
        return {(self.source(j), self.columns[j].used_as) for j in features}

    def seconds_per_row(self) -> float:
        n_texts = sum(isinstance(maker, Words) for maker in self.makers)
        return 1e-4 * n_texts + 1e-7 * len(self.columns)


class Derived(NamedTuple):
    derivation: Derivation | None
    """None if the rows are as they were."""
    sample: Sample
    features: Features


@stored("derivation.predictor")
@dataclass(frozen=True, eq=False)
class DerivedPredictor(Predictor):
    derivation: Derivation
    predictor: Predictor

    def estimate(self, table: Table) -> Estimate:
        return self.predictor.estimate(self.derivation.apply(table))

    def inputs(self) -> Features:
        return self.derivation.inputs(self.predictor.inputs())

    def uses(self) -> set[tuple[int, Use]]:
        return self.derivation.uses(self.predictor.inputs())

    def prepare(self) -> None:
        self.predictor.prepare()

    def seconds_per_row(self) -> float:
        return self.predictor.seconds_per_row() + self.derivation.seconds_per_row()

    def summary(self) -> Result:
        return self.predictor.summary()


class DerivingLearner(Learner):
    """A learner that, unless it has the textbook's settings, is fitted on derived columns."""

    def derives(self) -> bool:
        return True

    def keeps_lengths(self) -> bool:
        """Whether it takes a vector as it is, and not as a direction."""
        return False

    def fit(self, sample: Sample, features: Features, progress: Progress) -> Predictor:
        if sample.is_derived:
            return self._fit_derived(sample, features, progress)
        if self.derives():
            derivation, rows, used = sample.shared(features, lambda: derive(sample, features))
        else:
            derivation, rows, used = _spread_vectors(sample, features, self.keeps_lengths())
        predictor = self._fit_derived(rows, used, progress)
        return DerivedPredictor(derivation, predictor) if derivation else predictor

    def _fit_derived(self, sample: Sample, features: Features, progress: Progress) -> Predictor:
        return self.fit_as_given(sample, features, progress)

    @abstractmethod
    def fit_as_given(self, sample: Sample, features: Features, progress: Progress) -> Predictor:
        """Fit on these columns, and derive no more."""


class _Growing:
    """A table to which makers add their columns, as they are chosen."""

    def __init__(self, sample: Sample, features: Features, pooled: list[int] | None) -> None:
        known = None if pooled is None else tuple((j, _known_codes(sample, j)) for j in pooled)
        self._given, self.derivation = sample, Derivation(sample.table.columns, (), known)
        self.values = self.derivation._room(sample.table)
        self.features = [j for j in features if sample.table.columns[j].type != "vector"]

    @property
    def sample(self) -> Sample:
        table = Table(self.derivation.columns, self.values, self._given.table.contents)
        return self._given.changed(table=table)

    def add(self, maker: Maker) -> range:
        """Returns the places of its columns."""
        sample = self._given if isinstance(maker, Words) else self.sample
        (maker, made), old = maker.learned(sample), self.derivation
        columns = (*old.columns, *maker.columns(sample.table))
        self.derivation = replace(old, columns=columns, makers=(*old.makers, maker))
        self.values = np.hstack([self.values, made])
        return range(len(old.columns), len(columns))

    def end(self) -> Derived:
        sample = _derived(self._given, self.derivation, self.values)
        return Derived(self.derivation, sample, tuple(self.features))


def derive(sample: Sample, features: Features) -> Derived:
    """Choose the columns to derive, and learn them."""
    columns, is_learnable = sample.table.columns, len(sample) >= _FEWEST_ROWS
    pooled = [j for j in features if _is_mostly_unique(sample, j)]
    growing, occasions = _Growing(sample, features, pooled), list[int]()
    for j in features:
        if columns[j].type == "datetime":
            calendar = Calendar.of(growing.sample.table, j)
            places = growing.add(calendar) if calendar.parts else range(0)
            growing.features += compress(places, calendar.is_cycle)
            occasions += places
        elif columns[j].type == "vector":
            coordinates = Coordinates.of(sample, j, is_unit=True, is_turned=True)
            growing.features += growing.add(coordinates)
            growing.features += growing.add(VectorScores(coordinates)) if is_learnable else ()
        elif columns[j].is_text and is_learnable:
            growing.features += growing.add(Words(j))
            if j in pooled and (growing.values[:, j] == UNSEEN).mean() > 0.9:
                growing.features.remove(j)
    if is_learnable:
        levels = choose_levels(growing.sample, tuple(growing.features), tuple(occasions))
        growing.features += growing.add(levels) if levels else ()
    if growing.derivation.makers or pooled or any(columns[j].sentinels for j in features):
        return growing.end()
    return Derived(None, sample.changed(is_derived=True, cache=sample.cache), features)


def _spread_vectors(sample: Sample, features: Features, keep_lengths: bool) -> Derived:
    vectors = [j for j in features if sample.table.columns[j].type == "vector"]
    if not vectors:
        return Derived(None, sample, features)
    growing = _Growing(sample, features, None)
    for j in vectors:
        growing.features += growing.add(Coordinates.of(sample, j, not keep_lengths, False))
    return growing.end()


def _derived(sample: Sample, derivation: Derivation, values: Floats) -> Sample:
    watched = sample.watched and sample.watched.changed(
        table=derivation.apply(sample.watched.table)
    )
    return sample.changed(table=Table(derivation.columns, values), watched=watched, is_derived=True)


def _counts(sample: Sample, j: int) -> Ints:
    """For each level and then for UNSEEN, its rows, not counting copies."""
    codes = sample.one_of_each().table.values[:, j].astype(np.int64)
    return np.bincount(codes[codes != UNSEEN], minlength=len(sample.table.columns[j].levels) + 1)


def _is_mostly_unique(sample: Sample, j: int) -> bool:
    if len(sample.table.columns[j].levels) < _FEWEST_LONE_LEVELS:
        return False
    counts = _counts(sample, j)
    return bool(np.count_nonzero(counts == 1) >= max(_FEWEST_LONE_LEVELS, counts.sum() / 2))


def _known_codes(sample: Sample, j: int) -> Floats:
    counts = _counts(sample, j)
    return np.where(counts > 1, np.arange(float(len(counts))), UNSEEN)
