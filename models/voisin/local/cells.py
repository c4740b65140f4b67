"""Product partitions: a regular grid, or edges that are given or at quantiles."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from voisin.columns.metric import Axis, Metric
from voisin.compiled.columns import CATEGORY, NUMBER, Digits, grid_cells
from voisin.data.distinct import Distinct
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.local.tuning import TuningCurve, geometric_grid, refine, smoothest_best
from voisin.support.arrays import Floats
from voisin.support.lazy import lazy
from voisin.support.tags import stored
from voisin.support.threads import each

_MOST_COUNTS = 60  # of quantile cells that are tried

Bounds = dict[int, Floats]
"""For the numbers that are cut, by column: two rows, of lower bounds and of upper ones."""


class Cells(ABC):
    @abstractmethod
    def keys(self, table: Table, rows: slice) -> Floats:
        """For these rows, a matrix in which two rows are equal when they lie in the same cell."""

    @abstractmethod
    def bounds(self, table: Table) -> Bounds:
        """Those of each row's cell, in the data's units."""

    def n_keys(self) -> float:
        """If a key is one whole number from 0, how many there can be; otherwise infinity."""
        return np.inf


@stored("partition.grid")
@dataclass(frozen=True, eq=False)
class Grid(Cells):
    metric: Metric
    width: float
    training: Table

    @lazy
    def _widths(self) -> Floats:
        axes = self.metric.packed
        with np.errstate(over="ignore", under="ignore"):
            widths = np.clip(axes.scales / self.metric.unit * self.width, 1e-300, 1e300)
        if self.metric.scaling != "learned":
            return np.where(axes.kinds == CATEGORY, 1.0, widths)
        # A learned scale can put all the levels of a useless category within one width.
        return np.where(axes.kinds == NUMBER, widths, np.where(widths > 1, np.inf, 1.0))

    @lazy
    def _digits(self) -> Digits:
        """Few keys are quicker to hash than many cells, and a float holds 53 bits of them."""
        n_axes = len(self._widths)
        extremes = Table(self.training.columns, np.nan_to_num(self.training.ranges[:2]))
        far = np.full(n_axes, 1e300)
        # An empty cell or two on each side, and an indicator's 0 or 1.
        lows, highs = np.ascontiguousarray(self._places(extremes)) + np.array([[-2], [2]])
        words, places, word, place = np.zeros(n_axes, np.int64), np.ones(n_axes), 0, 1.0
        for a in range(n_axes):
            size = float(highs[a] - lows[a] + 1)
            if max(-lows[a], highs[a]) > 2.0**50:  # too large to step over an empty cell
                lows[a], highs[a], size = -far[a], far[a], np.inf
            if place * size > 2.0**52:
                word, place = word + (a > 0), 1.0
            words[a], places[a], place = word, place, place * size
        return Digits(words, places, lows, highs)

    def _words(self, table: Table, rows: slice, digits: Digits) -> Floats:
        values = table.values[rows]
        words = np.zeros((digits.words[-1] + 1 if len(digits.words) else 0, len(values)))
        grid_cells(self.metric.axes_for(table), values, self._widths, digits, words)
        return words.T

    def _places(self, table: Table) -> Floats:
        """For each row and axis, the j of its cell [jh, (j+1)h)."""
        far = np.full(len(self._widths), 1e300)
        unpacked = Digits(np.arange(len(far)), np.ones(len(far)), -far, far)
        return self._words(table, slice(None), unpacked)

    def keys(self, table: Table, rows: slice) -> Floats:
        return self._words(table, rows, self._digits)

    def bounds(self, table: Table) -> Bounds:
        axes = zip(self.metric.axes, self._places(table).T, self._widths, strict=True)
        return {
            axis.column: _uncurved(axis, np.array([places, places + 1]) * width)
            for axis, places, width in axes
            if axis.kind == NUMBER
        }

    def n_keys(self) -> float:
        words, places, lows, highs = self._digits
        return places[-1] * (highs[-1] - lows[-1] + 1) if len(words) and not words[-1] else np.inf


@stored("partition.edges")
@dataclass(frozen=True, eq=False)
class Edges(Cells):
    metric: Metric
    edges: tuple[Floats, ...]
    """For each axis of the metric, in its scaled units. Those of a category are not used."""

    @classmethod
    def of(cls, metric: Metric, table: Table, edges: Mapping[str, list[float]]) -> "Edges":
        names = [table.columns[axis.column].name for axis in metric.axes]
        return cls(metric, tuple(np.array(edges.get(name, []), float) for name in names))

    def keys(self, table: Table, rows: slice) -> Floats:
        fills, block = self.metric.axes_for(table).fills, table.values[rows]
        cells = np.empty((len(block), len(self.edges)))
        for a, (axis, edges) in enumerate(zip(self.metric.axes, self.edges, strict=True)):
            values = np.nan_to_num(block[:, axis.column], nan=fills[a])
            # A value within a few rounding errors of an edge is on it.
            lowered = (edges - 1e-15 * np.abs(edges)) * axis.scale
            cells[:, a] = values if axis.kind == CATEGORY else lowered.searchsorted(values, "right")
        return cells

    def bounds(self, table: Table) -> Bounds:
        places = self.keys(table, slice(None)).astype(np.int64).T
        return {
            axis.column: np.array([-np.inf, *edges, np.inf])[np.array([own, own + 1])] * axis.scale
            for axis, edges, own in zip(self.metric.axes, self.edges, places, strict=True)
            if axis.kind == NUMBER and len(edges)
        }


def _uncurved(axis: Axis, images: Floats) -> Floats:
    """The values that the axis's curve takes to these."""
    if not len(axis.knots):
        return images
    values, own, slopes = axis.knots.T
    beyond = images - images.clip(own[0], own[-1])
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.interp(images, own, values) + np.where(beyond != 0, beyond / slopes[-1], 0.0)


def quantile_edges(metric: Metric, table: Table) -> Callable[[int], dict[str, list[float]]]:
    """Gives each number's edges for a count of cells. An edge is the least value of a cell."""
    numbers = {a.column: table.values[:, a.column] for a in metric.axes if a.kind == NUMBER}
    ordered = {table.columns[j].name: np.sort(own[~np.isnan(own)]) for j, own in numbers.items()}

    def cut(values: Floats, count: int) -> list[float]:
        count = min(count, len(values))
        edges = values[np.arange(1, count) * len(values) // count]
        # A least value that fills its cell would otherwise share the next one's.
        second = values[min(int(values.searchsorted(values[0], "right")), len(values) - 1)]
        return np.unique(edges.clip(min=second)).tolist() if second > values[0] else []

    return lambda count: {name: cut(values, count) for name, values in ordered.items()}


def choose_count(metric: Metric, sample: Sample, empty: Floats) -> tuple[int, TuningCurve]:
    """The count of quantile cells of least leave-one-out risk, and the least among equals."""
    edges = quantile_edges(metric, sample.table)
    most = max(len(sample) / 2, 1) ** (1 / max(len(edges(1)), 1)) + 1
    n_tried = int(np.clip(2e7 / len(sample), 20, _MOST_COUNTS))
    counts = np.unique(np.geomspace(1, most, n_tried).round().astype(np.int64))

    def risk(count: int) -> float:
        return _left_out_risk(Edges.of(metric, sample.table, edges(count)), sample, empty)

    risks = np.array(each(risk, counts.tolist()))
    curve = TuningCurve.of("n_cells", counts, risks, len(sample.some_rows()))
    return int(counts[::-1][smoothest_best(risks[::-1])]), curve


def choose_width(metric: Metric, sample: Sample, empty: Floats) -> tuple[float, TuningCurve]:
    """The cell width of least leave-one-out risk."""
    rows = sample.some_rows()

    def risk(width: float) -> float:
        return _left_out_risk(Grid(metric, width, sample.table), sample, empty)

    def risks(widths: Floats) -> Floats:
        return np.array(each(risk, widths.tolist()))

    grid = _whole_range(metric, sample.table.take(rows), len(sample))
    widths, curve = refine(risks, grid, risks(grid), rounds=3)
    best = float(widths[smoothest_best(curve)])
    return best, TuningCurve.of("cell_width", widths, curve, len(rows))


def _left_out_risk(cells: Cells, sample: Sample, empty: Floats) -> float:
    """`empty` is the prediction in an empty cell."""
    rows = sample.some_rows()
    sums = _sums_in_sight(Distinct(cells.keys(sample.table, slice(None))), sample)[rows]
    means = np.tile(empty - sample.origin, (len(rows), 1))
    np.divide(sums[:, 1:], sums[:, :1], out=means, where=sums[:, :1] > 0)
    losses = ((means - (sample.targets[rows] - sample.origin)) ** 2).sum(axis=1)
    return float(np.average(losses * sample.target.loss_factor, weights=sample.row_weights[rows]))


def _whole_range(metric: Metric, table: Table, n_rows: int) -> Floats:
    """From cells that part the rows along the widest feature, to cells that hold them all."""
    from_zero = replace(metric, axes=tuple(replace(axis, origin=0.0) for axis in metric.axes))
    points = from_zero.queries(table).points[:, np.isinf(metric.caps)] * metric.unit
    gaps = np.diff(np.unique(points[:, np.ptp(points, axis=0).argmax()]))
    category_gaps = np.sqrt(metric.caps[np.isfinite(metric.caps)])
    high = 2 * max(np.abs(points).max(), *category_gaps, 0.0) or 1.0
    if not len(gaps):
        return np.array([high / 4, high] if metric.scaling == "learned" else [high])
    low, spread = np.median(gaps) / 2, 2 * gaps.sum()
    grid = geometric_grid(low, spread, 2 ** (1 / 8), int(np.clip(2e7 / n_rows, 40, 160)))
    return np.append(grid, high) if high > 1.01 * spread else grid


def _sums_in_sight(cells: Distinct, sample: Sample) -> Floats:
    """For each row, the summands of its cell, less itself, its group or copies, and its future."""
    summands = sample.summands()
    whole = _sums_before(cells, sample, summands)
    if sample.units is not None:
        groups = Distinct(np.column_stack([cells.ids, sample.units]))
        sums = whole - _sums_before(groups, sample, summands)
    else:
        sums = whole - summands if sample.time is None else whole
    sums[sums[:, 0] <= 1e-9 * whole[:, 0]] = 0.0  # all that is left is rounding
    return sums


def _sums_before(sets: Distinct, sample: Sample, summands: Floats) -> Floats:
    """For each row, the sum over its set: with `time`, over the earlier rows of it."""
    if sample.time is None:
        return sets.sum(summands)[sets.ids]
    starts = sets.ids * (sample.time.max() + 1)
    stamps, stamp_of_row = np.unique(starts + sample.time, return_inverse=True)
    running = np.zeros((len(stamps) + 1, summands.shape[1]))
    np.add.at(running, stamp_of_row + 1, summands)
    running = running.cumsum(axis=0)
    return running[stamp_of_row] - running[stamps.searchsorted(starts)]
