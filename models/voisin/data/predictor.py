"""The two roles in every fit: a learner's settings, and the predictor that they lead to."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from voisin.data.sample import Sample
from voisin.data.table import Table, Use
from voisin.support.arrays import Floats, Ints
from voisin.support.progress import Progress
from voisin.support.settings import Result, Settings

Features = tuple[int, ...]  # positions among a table's columns
NO_ROWS = np.zeros(0, np.int64)


class Estimate(NamedTuple):
    values: Floats  # (rows, targets): the prediction, or the class probabilities
    empty: Ints = NO_ROWS  # the rows that no training row is near


class RowWeights(NamedTuple):
    """The training rows behind one prediction, which is the weighted sum of their targets."""

    rows: Ints
    weights: Floats
    distances: Floats
    other_weight: float = 0.0  # that of the rows that are left out

    def normalised(self) -> "RowWeights":
        return RowWeights(self.rows, self.weights / self.weights.sum(), self.distances)


class Predictor(ABC):
    """A fitted function of a table's rows. Subclasses are dataclasses, and so can be saved."""

    @abstractmethod
    def estimate(self, table: Table) -> Estimate: ...

    @abstractmethod
    def inputs(self) -> Features:
        """The columns that `estimate` needs."""

    def uses(self) -> set[tuple[int, Use]]:
        """What it takes its columns as, if it derives anything from them."""
        return set()

    def prepare(self) -> None:  # noqa: B027
        """Build now what the first `estimate` would, such as a search index."""

    def seconds_per_row(self) -> float:
        """A rough upper estimate."""
        return 1e-6

    def summary(self) -> Result:
        """The settings that were chosen, for a predictor that can be a model's own."""
        raise NotImplementedError


class Learner(Settings):
    def check(self, sample: Sample, features: Features) -> None:
        """Refuse, before any work, settings that do not suit these rows."""

    def check_rows(self, sample: Sample) -> None:
        """Refuse, before any work, rows that no fit could predict."""

    def derives(self) -> bool:
        """Whether it makes the most of each column, where a textbook method takes it as it is."""
        return False

    def keeps_sign(self) -> bool:
        """Whether by default its answers stop at 0, when no training target is negative."""
        return self.derives()

    def joint_columns(self) -> list[list[str]]:
        """Sets of columns whose values make sense only together."""
        return []

    def without_columns(self, names: set[str]) -> "Learner":
        """The same request, less any members that need these columns."""
        return self

    @abstractmethod
    def fit(self, sample: Sample, features: Features, progress: Progress) -> Predictor: ...

    def fit_with_rivals(
        self, sample: Sample, features: Features, progress: Progress
    ) -> tuple[Predictor, dict[str, Predictor]]:
        """For a validation: the predictor, and by name the simpler ones to set beside it."""
        return self.fit(sample, features, progress), {}
