"""A member that learns on a log scale, where a skewed target's effects add up."""

from dataclasses import dataclass

import numpy as np
from pydantic import InstanceOf

from voisin.aggregation.members.given import ConstantValue
from voisin.aggregation.members.member import Member
from voisin.columns.derivation import DerivingLearner
from voisin.data.predictor import Estimate, Features, Predictor
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.data.target import Target
from voisin.support.arrays import LARGEST, Floats
from voisin.support.progress import Progress
from voisin.support.tags import stored

_SKEWED = 0.7


def is_skewed(sample: Sample) -> bool:
    """Whether the target is never negative, and has a long upper tail."""
    if sample.target.classes or sample.bounds[0] < 0:
        return False
    return bool(np.mean(sample.scores(1) ** 3) > _SKEWED)


@stored("member.logged")
class Logged(Member, DerivingLearner):
    member: InstanceOf[Member]

    @property
    def stops_early(self) -> bool:  # type: ignore[override]
        return self.member.stops_early

    def default_name(self) -> str:
        return f"log_{self.member.name or self.member.default_name()}"

    def settled(self, stopped: list[Predictor]) -> "Logged":
        logs = [found.predictor for found in stopped if isinstance(found, Exponential)]
        return Logged(member=self.member.settled(logs))

    def fit_as_given(self, sample: Sample, features: Features, progress: Progress) -> Predictor:
        assert isinstance(self.member, DerivingLearner)
        if sample.bounds[1] <= 0:
            return ConstantValue(sample.mean)
        positive = sample.y[sample.y > 0]
        # With zeros, a small value of the target's own is added first.
        offset = 0.0 if len(positive) == len(sample) else np.quantile(positive, 0.25)
        floor = sample.bounds[0] + offset

        def logged(rows: Sample, watched: Sample | None = None) -> Sample:
            y = np.log(np.maximum(rows.y + offset, floor))
            return rows.changed(y=y, target=Target("log"), watched=watched)

        rows = sample.shared(
            "log", lambda: logged(sample, sample.watched and logged(sample.watched))
        )
        predictor = self.member.fit_as_given(rows, features, progress)
        most = float(np.log(min(2 * sample.bounds[1] + floor, LARGEST)))
        # The exponential of a mean log is below the mean, by a factor that residuals show.
        shown = sample.watched or sample.take(sample.some_rows())
        medians = Exponential(predictor, most, 1.0, 0.0).estimate(shown.table).values[:, 0]
        factor = shown.row_weights @ (shown.y + offset) / (shown.row_weights @ medians)
        return Exponential(predictor, most, float(factor), float(offset))


@stored("logged.predictor")
@dataclass(frozen=True, eq=False)
class Exponential(Predictor):
    predictor: Predictor
    most: float
    """Of the log, since a line that runs on would give any number at all."""
    factor: float
    offset: float

    def estimate(self, table: Table) -> Estimate:
        logs: Floats = self.predictor.estimate(table).values.clip(-690, self.most)
        return Estimate((np.exp(logs) * self.factor - self.offset).clip(0, LARGEST))

    def inputs(self) -> Features:
        return self.predictor.inputs()

    def prepare(self) -> None:
        self.predictor.prepare()

    def seconds_per_row(self) -> float:
        return self.predictor.seconds_per_row()
