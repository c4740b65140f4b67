"""An additive fit, corrected by a second learner that is fitted to its residuals."""

from dataclasses import dataclass

import numpy as np
from pydantic import InstanceOf

from voisin.aggregation.members.member import Member
from voisin.columns.derivation import DerivingLearner
from voisin.data.predictor import Estimate, Features, Predictor
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.data.target import Target
from voisin.support.progress import Progress
from voisin.support.tags import stored


@stored("member.corrected")
class Corrected(Member, DerivingLearner):
    """For a regression or two classes. With the trends taken out, local averages and trees need
    only find the interactions, and are far less biased at the edges of the data."""

    trend: InstanceOf[DerivingLearner]
    correction: InstanceOf[DerivingLearner]

    def fit_as_given(self, sample: Sample, features: Features, progress: Progress) -> Predictor:
        trend = self.trend.fit_as_given(sample, features, progress)
        residuals = (sample.targets - trend.estimate(sample.table).values)[:, -1]
        rest = sample.changed(y=np.ascontiguousarray(residuals), target=Target("residual"))
        return Sum(trend, self.correction.fit_as_given(rest, features, progress), sample.target)


@stored("corrected.predictor")
@dataclass(frozen=True, eq=False)
class Sum(Predictor):
    trend: Predictor
    correction: Predictor
    target: Target

    def estimate(self, table: Table) -> Estimate:
        trend = self.trend.estimate(table).values
        total = trend[:, -1] + self.correction.estimate(table).values[:, 0]
        return Estimate(self.target.expand(total.clip(*self.target.limits)))

    def inputs(self) -> Features:
        return tuple(sorted({*self.trend.inputs(), *self.correction.inputs()}))

    def prepare(self) -> None:
        self.correction.prepare()

    def seconds_per_row(self) -> float:
        return self.trend.seconds_per_row() + self.correction.seconds_per_row()
