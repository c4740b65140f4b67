"""What the three local methods share: their scaling, and the step from sums to averages."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from voisin.arrays import Floats
from voisin.kernels.sums import divide_sums
from voisin.local.metric import Metric, Scaling, plain_metric
from voisin.local.scales import learned_metric
from voisin.local.space import Space
from voisin.local.tuning import TuningCurve
from voisin.predictor import Estimate, Features, Learner, Neighborhood, Predictor
from voisin.sample import SCORED_ROWS, Sample
from voisin.settings import Result
from voisin.table import Table

OnEmpty = Annotated[
    Literal["mean", "zero"],
    Field(
        description="Where no training row is near: the training mean (class frequencies), or"
        " 0 (all probability on the first class). Either way the row is listed in `empty`."
    ),
]


class LocalLearner(Learner):
    scaling: Scaling | Literal["auto"] = "auto"
    """What each numeric feature is divided by: 1 (`none`), its standard deviation (`standard`),
    or a scale learned from the training rows (`learned`). `auto` is `none` when a bandwidth,
    cell width or edges are given, and `learned` otherwise."""

    # The built-in dictionary's members, which are fitted many times, lower these two.
    tuning_rows: ClassVar[int] = SCORED_ROWS
    effort: ClassVar[float] = 1.0

    def _space(self, sample: Sample, features: Features, in_data_units: bool = False) -> Space:
        scaling = self.scaling
        if scaling == "auto":
            scaling = "none" if in_data_units else "learned"

        def build() -> Space:
            if scaling == "learned":
                return Space(learned_metric(sample, features, self.effort), sample)
            return Space(plain_metric(sample.table, features, scaling), sample)

        return sample.shared((scaling, features, self.effort), build)


class LocalPredictor(Predictor):
    space: Space
    curve: TuningCurve | None

    @property
    def metric(self) -> Metric:
        return self.space.metric

    def inputs(self) -> Features:
        return self.metric.features

    @abstractmethod
    def neighborhood(self, query: Table) -> Neighborhood:
        """The rows of non-zero weight for a table of one row; none where it is empty."""

    @abstractmethod
    def summary(self) -> Result:
        """The settings that were chosen."""

    def neighborhood_or_fallback(self, query: Table) -> Neighborhood:
        near, n_rows = self.neighborhood(query), len(self.space.sample)
        if len(near.rows) or getattr(self.summary(), "on_empty", None) == "zero":
            return near
        return self._normalised(np.arange(n_rows), np.ones(n_rows), query)

    def _weighted(self, point_weights: Floats, query: Table) -> Neighborhood:
        """Spread weights given for the index's points over their rows."""
        weights = point_weights[self.space.index.point_of_row]
        rows = np.flatnonzero(weights)
        return self._normalised(rows, weights[rows], query)

    def _normalised(self, rows: np.ndarray, weights: Floats, query: Table) -> Neighborhood:
        sample = self.space.sample
        weights = weights * sample.row_weights[rows]
        distances = self.metric.distances(sample.table, rows, query)
        return Neighborhood(rows, weights / weights.sum(), distances)


def fallback(sample: Sample, on_empty: str) -> Floats:
    """The prediction where no training row is near."""
    if on_empty == "mean":
        return sample.mean
    return np.eye(1, sample.n_targets)[0] if sample.classes else np.zeros(1)


def averages(sums: Floats, sample: Sample, on_empty: str = "mean") -> Estimate:
    """Divide summed targets by their summed weights, which come first."""
    values, empty = np.empty((len(sums), sums.shape[1] - 1)), np.empty(len(sums), np.int64)
    empty = empty[: divide_sums(sums, sample.origin, *sample.bounds, values, empty)]
    if len(empty):
        values[empty] = fallback(sample, on_empty)
    return Estimate(values, empty)


def check_names(
    field: str, given: Mapping[str, Any], table: Table, features: Features, every: bool = True
) -> None:
    """Refuse a map whose keys are not the numeric features (or, without `every`, among them)."""
    numeric = [table.columns[j].name for j in table.numeric(features)]
    for name in given.keys() - set(numeric):
        raise ValueError(
            f"{field} names {name!r}, which is not one of the numeric features {numeric[:20]}."
        )
    if every and (absent := [name for name in numeric if name not in given]):
        raise ValueError(f"{field} must name every numeric feature; add {absent[:20]}.")
