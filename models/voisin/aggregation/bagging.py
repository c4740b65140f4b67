"""The mean of a member's fits on the folds, in place of one more fit on all the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voisin.data.predictor import Estimate, Features, Predictor
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.local.base import LocalPredictor
from voisin.support.tags import stored


@stored("bag")
@dataclass(frozen=True, eq=False)
class Bag(Predictor):
    predictors: tuple[Predictor, ...]

    @classmethod
    def of(cls, fits: Sequence[Predictor], sample: Sample) -> "Bag":
        """A local average keeps its fold's metric, and averages all the rows."""
        return cls(tuple(f.over(sample) if isinstance(f, LocalPredictor) else f for f in fits))

    def estimate(self, table: Table) -> Estimate:
        estimates = [predictor.estimate(table) for predictor in self.predictors]
        empty = np.concatenate([estimate.empty for estimate in estimates])
        return Estimate(np.mean([each.values for each in estimates], axis=0), empty)

    def inputs(self) -> Features:
        return tuple(sorted({j for predictor in self.predictors for j in predictor.inputs()}))

    def prepare(self) -> None:
        for predictor in self.predictors:
            predictor.prepare()

    def seconds_per_row(self) -> float:
        return sum(predictor.seconds_per_row() for predictor in self.predictors)
