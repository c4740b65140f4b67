"""What the learned methods make of the user's columns, before they fit."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from voisin.data.predictor import Estimate, Features, Learner, Predictor
from voisin.data.sample import Sample
from voisin.data.table import UNSEEN, Table
from voisin.support.arrays import Floats
from voisin.support.progress import Progress
from voisin.support.settings import Result
from voisin.support.tags import stored

_FEWEST_LONE_LEVELS = 20


@stored("derivation")
@dataclass(frozen=True, eq=False)
class Derivation:
    """From the user's table to the one that a learner sees, in which sentinels are missing."""

    known: tuple[tuple[int, Floats], ...] = ()
    """For categories that are mostly unique, such as addresses: each level's code, which is
    UNSEEN for a level of one row. No answer then depends on whether such a row was there."""

    def apply(self, table: Table) -> Table:
        table = table.without_sentinels()
        values = table.values.copy() if self.known else table.values
        for j, codes in self.known:
            values[:, j] = codes[values[:, j].astype(np.int64)]
        return Table(table.columns, values)

    def source(self, j: int) -> int:
        """The user's column that a derived one comes from."""
        return j


@stored("derivation.predictor")
@dataclass(frozen=True, eq=False)
class DerivedPredictor(Predictor):
    derivation: Derivation
    predictor: Predictor

    def estimate(self, table: Table) -> Estimate:
        return self.predictor.estimate(self.derivation.apply(table))

    def inputs(self) -> Features:
        return tuple(sorted(set(map(self.derivation.source, self.predictor.inputs()))))

    def prepare(self) -> None:
        self.predictor.prepare()

    def seconds_per_row(self) -> float:
        return self.predictor.seconds_per_row()

    def summary(self) -> Result:
        return self.predictor.summary()


class DerivingLearner(Learner):
    """A learner that, unless it has the textbook's settings, is fitted on derived columns."""

    def derives(self) -> bool:
        return True

    def fit(self, sample: Sample, features: Features, progress: Progress) -> Predictor:
        if not self.derives():
            return self.fit_as_given(sample, features, progress)
        derivation, rows, used = sample.shared(features, lambda: derive(sample, features))
        predictor = self.fit_as_given(rows, used, progress)
        return DerivedPredictor(derivation, predictor) if derivation else predictor

    @abstractmethod
    def fit_as_given(self, sample: Sample, features: Features, progress: Progress) -> Predictor:
        """Fit on these columns, and derive no more."""


def derive(sample: Sample, features: Features) -> tuple[Derivation | None, Sample, Features]:
    """How to derive the columns, if any needs it; then the training rows and their features."""
    columns = sample.table.columns
    codes = {j: _known_codes(sample, j) for j in features if columns[j].type == "category"}
    known = tuple((j, own) for j, own in codes.items() if own is not None)
    if not known and not any(columns[j].sentinels for j in features):
        return None, sample, features
    derivation = Derivation(known)
    return derivation, sample.changed(table=derivation.apply(sample.table)), features


def _known_codes(sample: Sample, j: int) -> Floats | None:
    n_levels = len(sample.table.columns[j].levels)
    if n_levels < _FEWEST_LONE_LEVELS:
        return None
    codes = sample.one_of_each().table.values[:, j].astype(np.int64)
    counts = np.bincount(codes[codes != UNSEEN], minlength=n_levels + 1)
    if np.count_nonzero(counts == 1) < max(_FEWEST_LONE_LEVELS, len(codes) / 2):
        return None
    return np.where(counts > 1, np.arange(n_levels + 1.0), UNSEEN)
