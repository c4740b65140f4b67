"""An additive fit, corrected by a second learner that is fitted to its residuals."""

from dataclasses import dataclass, replace

import numpy as np
from pydantic import InstanceOf

from voisin.aggregation.members.member import Member, as_targets
from voisin.data.predictor import Estimate, Features, Learner, Predictor
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.support.arrays import LARGEST
from voisin.support.progress import Progress


class Corrected(Member, Learner):
    """For a regression or two classes. With the trends taken out, local averages and trees need
    only find the interactions, and are far less biased at the edges of the data."""

    trend: InstanceOf[Learner]
    correction: InstanceOf[Learner]

    def fit(self, sample: Sample, features: Features, progress: Progress) -> Predictor:
        trend = self.trend.fit(sample, features, progress)
        residuals = (sample.targets - trend.estimate(sample.table).values)[:, -1]
        rest = replace(sample, y=np.ascontiguousarray(residuals), classes=None)
        correction = self.correction.fit(rest, features, progress)
        rest.forget_shared()
        return Sum(trend, correction)


@dataclass(frozen=True, eq=False)
class Sum(Predictor):
    trend: Predictor
    correction: Predictor

    def estimate(self, table: Table) -> Estimate:
        trend = self.trend.estimate(table).values
        total = trend[:, -1] + self.correction.estimate(table).values[:, 0]
        limits = (0, 1) if trend.shape[1] == 2 else (-LARGEST, LARGEST)
        return Estimate(as_targets(total.clip(*limits), trend.shape[1]))

    def inputs(self) -> Features:
        return tuple(sorted({*self.trend.inputs(), *self.correction.inputs()}))

    def seconds_per_row(self) -> float:
        return self.trend.seconds_per_row() + self.correction.seconds_per_row()
