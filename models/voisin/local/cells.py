"""Product partitions: a regular grid, or given edges."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from voisin.columns.metric import Metric
from voisin.compiled.columns import CATEGORY, NUMBER, Digits, grid_cells
from voisin.data.distinct import Distinct
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.local.tuning import TuningCurve, geometric_grid, refine, smoothest_best
from voisin.support.arrays import Floats
from voisin.support.lazy import lazy
from voisin.support.tags import stored
from voisin.support.threads import each


class Cells(ABC):
    @abstractmethod
    def keys(self, table: Table, rows: slice) -> Floats:
        """For these rows, a matrix in which two rows are equal when they lie in the same cell."""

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
        unpacked = Digits(np.arange(n_axes), np.ones(n_axes), -far, far)
        lows, highs = self._words(extremes, slice(2), unpacked)
        lows, highs = (
            lows - 2,
            highs + 2,
        )  # an empty cell or two on each side, and an indicator's 0 or 1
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

    def keys(self, table: Table, rows: slice) -> Floats:
        return self._words(table, rows, self._digits)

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


def choose_width(metric: Metric, sample: Sample, empty: Floats) -> tuple[float, TuningCurve]:
    """The cell width of least leave-one-out risk. `empty` is the prediction in an empty cell."""
    rows = sample.some_rows()
    weights, truth = sample.row_weights[rows], sample.targets[rows] - sample.origin

    def risk(width: float) -> float:
        keys = Grid(metric, width, sample.table).keys(sample.table, slice(None))
        sums = _sums_in_sight(Distinct(keys), sample)[rows]
        means = np.tile(empty - sample.origin, (len(rows), 1))
        np.divide(sums[:, 1:], sums[:, :1], out=means, where=sums[:, :1] > 0)
        losses = ((means - truth) ** 2).sum(axis=1) * sample.target.loss_factor
        return float(np.average(losses, weights=weights))

    def risks(widths: Floats) -> Floats:
        return np.array(each(risk, widths.tolist()))

    grid = _whole_range(metric, sample.table.take(rows), len(sample))
    widths, curve = refine(risks, grid, risks(grid), rounds=3)
    best = float(widths[smoothest_best(curve)])
    return best, TuningCurve.of("cell_width", widths, curve, len(rows))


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
