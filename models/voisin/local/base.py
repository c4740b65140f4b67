"""What the three local methods share: their scaling, and the step from sums to averages."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from voisin.columns.derivation import DerivingLearner
from voisin.columns.metric import Metric, Scaling, plain_metric
from voisin.compiled.sums import divide_sums
from voisin.data.predictor import Estimate, Features, Predictor, RowWeights
from voisin.data.sample import SCORED_ROWS, Sample
from voisin.data.table import Table
from voisin.local.scales import learned_metric
from voisin.local.space import Space
from voisin.local.tuning import TuningCurve
from voisin.support.arrays import Floats, Ints, one_hot
from voisin.support.errors import Refusal

OnEmpty = Annotated[
    Literal["mean", "zero"],
    Field(
        description="Where no training row is near: the training mean (class frequencies), or"
        " 0 (all probability on the first class). Either way the row is listed in `empty`."
    ),
]


class LocalLearner(DerivingLearner):
    scaling: Literal["none", "standard", "learned", "auto"] = "auto"
    """What each numeric feature is divided by: 1 (`none`), its standard deviation (`standard`),
    or a scale learned from the training rows (`learned`). `auto` is `none` when a bandwidth,
    cell width or edges are given, or when the only feature is a plain number, and `learned`
    otherwise."""

    # The built-in dictionary's members, which are fitted many times, lower these two.
    tuning_rows: ClassVar[int] = SCORED_ROWS
    effort: ClassVar[float] = 1.0

    def derives(self) -> bool:
        return not self.keeps_lengths() and self.scaling != "standard"

    def keeps_sign(self) -> bool:
        settings = (
            getattr(self, name, None) for name in ("n_neighbors", "bandwidth", "cell_width")
        )
        return self.derives() or "auto" in settings

    def keeps_lengths(self) -> bool:
        return self.scaling == "none" or (self.scaling == "auto" and self._has_units())

    def _has_units(self) -> bool:
        """Whether a setting is a length, which `auto` takes to be in the data's units."""
        return False

    def _scaling(self, sample: Sample, features: Features) -> Scaling:
        if self.scaling != "auto":
            return self.scaling
        first, *others = (sample.table.columns[j] for j in features)
        # A lone number has nothing to be weighed against, and a learned curve would put kinks in.
        is_lone_number = not others and first.type == "number" and not first.sentinels
        return "none" if self._has_units() or is_lone_number else "learned"

    def _space(self, sample: Sample, features: Features) -> Space:
        scaling = self._scaling(sample, features)

        def build() -> Space:
            if is_lone_vector(
                sample.table, features
            ):  # its coordinates have one scale, so there is nothing to learn
                coordinates = tuple(j for j in features if sample.table.columns[j].is_coordinate)
                return Space(plain_metric(sample.table, coordinates, scaling), sample)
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

    def over(self, sample: Sample) -> Self:
        """The same metric and settings, averaging these rows."""
        return replace(self, space=Space(self.metric, sample))  # type: ignore[type-var]

    @abstractmethod
    def row_weights(self, table: Table, top: int = 0) -> Iterator[RowWeights]:
        """For each query, the rows of non-zero weight; none where it is empty.

        With `top`, rows that are not among so many heaviest may be left out.
        """

    def row_weights_or_fallback(self, table: Table, top: int) -> Iterator[RowWeights]:
        uses_mean = getattr(self.summary(), "on_empty", None) == "mean"
        for i, near in enumerate(self.row_weights(table, top)):
            if uses_mean and not len(near.rows):
                near = self._evenly(np.arange(len(self.space.sample)), table.take(slice(i, i + 1)))
            yield near

    def _evenly(self, rows: Ints, query: Table) -> RowWeights:
        distances = self.metric.distances(self.space.sample.table, rows, query)
        return self._weighted(rows, np.ones(len(rows)), distances).normalised()

    def _at_points(self, points: Ints, weights: Floats, squares: Floats) -> RowWeights:
        """Spread the weights and the squared distances of the index's points over their rows."""
        rows, counts = self.space.index.buckets.rows(points)
        distances = np.sqrt(squares) * self.metric.unit
        return self._weighted(rows, weights.repeat(counts), distances.repeat(counts))

    def _weighted(self, rows: Ints, weights: Floats, distances: Floats) -> RowWeights:
        if self.space.sample.weights is not None:
            weights = weights * self.space.sample.weights[rows]
        return RowWeights(rows, weights, distances)


def is_lone_vector(table: Table, features: Features) -> bool:
    columns = [table.columns[j] for j in features]
    return columns[0].is_coordinate and len({column.source for column in columns}) == 1


def fallback(sample: Sample, on_empty: str) -> Floats:
    """The prediction where no training row is near."""
    if on_empty == "mean":
        return sample.mean
    return one_hot(sample.target.width, 0) if sample.target.classes else np.zeros(1)


def averages(sums: Floats, sample: Sample, on_empty: str = "mean") -> Estimate:
    """Divide summed targets by their summed weights, which come first."""
    values, empty = np.empty((len(sums), sums.shape[1] - 1)), np.empty(len(sums), np.int64)
    empty = empty[: divide_sums(sums, sample.origin, *sample.bounds, values, empty)]
    if len(empty):
        values[empty] = fallback(sample, on_empty)
    if sample.target.non_negative and sample.bounds[0] < 0:
        np.maximum(values, 0.0, out=values)
    return Estimate(values, empty)


def check_names(
    field: str, given: Mapping[str, Any], table: Table, features: Features, every: bool = True
) -> None:
    """Refuse a map whose keys are not the numeric features (or, without `every`, among them)."""
    numeric = [table.columns[j].name for j in table.numeric(features)]
    for name in given.keys() - set(numeric):
        raise Refusal(
            f"{field} names {name!r}, which is not one of the numeric features {numeric[:20]}."
        )
    if every and (absent := [name for name in numeric if name not in given]):
        raise Refusal(f"{field} must name every numeric feature; add {absent[:20]}.")
