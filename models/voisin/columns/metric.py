"""Where a table's rows lie in the space in which distances are measured."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from voisin.compiled.columns import CATEGORY, NUMBER, Axes, embed
from voisin.compiled.kdtree import NO_TAGS, Queries
from voisin.data.predictor import Features
from voisin.data.table import Table, medians
from voisin.support.arrays import Floats, Ints, deviation, exact_origin, power_of_two
from voisin.support.lazy import lazy
from voisin.support.tags import stored
from voisin.support.threads import each_slice

Scaling = Literal["none", "standard", "learned", "embedding"]


@stored("axis")
@dataclass(frozen=True, eq=False)
class Axis:
    """One coordinate: `(curve(column) − origin) / scale`."""

    column: int
    kind: int = NUMBER
    fill: float | None = 0.0
    """The value of a missing number. None leaves it to be found in the metric's `training`."""
    origin: float = 0.0
    scale: float = 1.0
    knots: Floats = field(default_factory=lambda: np.zeros((0, 3)))

    def __post_init__(self) -> None:
        numbers = [self.fill or 0.0, self.origin, self.scale, *self.knots.flat]
        if not (self.column >= 0 and self.scale > 0 and all(map(math.isfinite, numbers))):
            raise ValueError(f"Feature {self.column} cannot be scaled by {self.scale}.")

    def mean_scale(self) -> float:
        """The scale, with the curve replaced by its chord."""
        if not len(self.knots):
            return self.scale
        run, rise, _ = self.knots[-1] - self.knots[0]
        return float(self.scale * run / rise)


@stored("metric")
@dataclass(frozen=True, eq=False)
class Metric:
    scaling: Scaling
    features: Features
    axes: tuple[Axis, ...]
    """Categories come last. A feature that has no effect has no axis."""
    unit: float = 1.0
    """A power of two that distances are divided by, so that tiny ones can be squared."""
    training: Table | None = None
    """Where a median is looked up once it is needed, since it costs more than a whole fit."""

    @lazy
    def packed(self) -> Axes:
        def gather(name: str, dtype: type) -> np.ndarray:
            return np.array([getattr(axis, name) for axis in self.axes], dtype)

        return Axes(
            gather("column", np.int64),
            gather("kind", np.int64),
            gather("fill", float),
            gather("origin", float),
            gather("scale", float) * self.unit,
            np.cumsum([0, *(len(axis.knots) for axis in self.axes)]),
            np.concatenate([np.zeros((0, 3)), *(axis.knots for axis in self.axes)]),
        )

    @lazy
    def caps(self) -> Floats:
        """The most that each coordinate can add to a squared distance."""
        caps = np.full(len(self.axes), np.inf)
        categories = self.packed.kinds == CATEGORY
        caps[categories] = self.packed.scales[categories] ** -2
        # The index wants a first coordinate with no cap; a constant one will do.
        return caps if np.isinf(caps[:1]).any() else np.append(np.inf, caps)

    @lazy
    def _last_column(self) -> int:
        return max((axis.column for axis in self.axes), default=-1)

    @lazy
    def _filled(self) -> Axes:
        assert self.training is not None
        return self.packed._replace(fills=medians(self.training.values[:, self.packed.columns]))

    def axes_for(self, table: Table) -> Axes:
        """The packed axes, once it is sure that they will stay within the table."""
        if self._last_column >= len(table.columns):
            raise ValueError("The table lacks a column of the metric.")
        return self._filled if self.training is not None and table.has_missing else self.packed

    def queries(self, table: Table) -> Queries:
        axes = self.axes_for(table)
        points, slack = np.zeros((len(table), len(self.caps))), np.empty(len(table))

        def fill(rows: slice) -> None:
            embed(axes, table.values[rows], points[rows], slack[rows])

        each_slice(fill, len(table), 1 << 15)
        return Queries(points, slack, NO_TAGS)

    def distances(self, table: Table, rows: Ints, query: Table) -> Floats:
        """From the one row of `query` to these rows of `table`."""
        place, squares = self.queries(query).points, np.empty(len(rows))

        def measure(part: slice) -> None:
            gaps = self.queries(table.take(rows[part])).points - place
            squares[part] = np.minimum(gaps**2, self.caps).sum(axis=1)

        each_slice(measure, len(rows), 8192)
        return np.sqrt(squares) * self.unit

    def shares(self, table: Table, others: Ints) -> Floats:
        """What each column adds to the mean squared distance from each row to another."""
        points = self.queries(table).points
        squares = np.minimum((points - points[others]) ** 2, self.caps).mean(axis=0)
        squares = squares[len(squares) - len(self.axes) :]
        return np.bincount(self.packed.columns, squares, len(table.columns)).astype(np.float64)

    def widened(self, table: Table, widths: Mapping[str, float]) -> "Metric":
        """Each numeric feature measured in its own width."""
        axes = [
            replace(
                axis,
                scale=max(axis.scale * widths.get(table.columns[axis.column].name, 1.0), 1e-300),
            )
            if axis.kind == NUMBER
            else axis
            for axis in self.axes
        ]
        return _metric(self.scaling, table, self.features, axes)


def plain_metric(table: Table, features: Features, scaling: Scaling) -> Metric:
    """The metric in the data's units for the scaling `none`, and otherwise in deviations."""
    low, high, missing = table.ranges
    axes = []
    for j in table.numeric(features):
        if missing[j] == len(table) or (scaling != "none" and low[j] == high[j]):
            continue
        axis = Axis(j, NUMBER, None, float(exact_origin(low[j], high[j])))
        if table.columns[j].is_coordinate:
            axis = replace(axis, fill=0.0)
        elif scaling != "none":
            fill = float(medians(table.values[:, j, None])[0])
            scale = deviation(np.nan_to_num(table.values[:, j], nan=fill) - axis.origin)
            axis = replace(axis, fill=fill, scale=scale)
        axes.append(axis)
    axes += [Axis(j, CATEGORY) for j in features if table.columns[j].type == "category"]
    return _metric(scaling, table, features, axes)


def _metric(scaling: Scaling, table: Table, features: Features, axes: Sequence[Axis]) -> Metric:
    low, high, _ = table.ranges
    plain = [axis for axis in axes if axis.kind == NUMBER and not len(axis.knots)]
    widest = max((float(high[a.column] - low[a.column]) / a.scale for a in plain), default=0.0)
    tiny = len(plain) == len(axes) and 0 < widest < 1e-50
    unit = power_of_two(widest) if tiny else 1.0
    return Metric(scaling, features, tuple(axes), unit, table if scaling == "none" else None)
