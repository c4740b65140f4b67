"""Kernel-weighted means and lines over an index, at several bandwidths in one pass."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from voisin.compiled.jit import on_arrays
from voisin.compiled.kdtree import Queries, tie_margin
from voisin.compiled.lanes import LANES, aligned
from voisin.compiled.lines import line_corrections
from voisin.compiled.nearest import Found
from voisin.compiled.profiles import GAUSSIAN, LAPLACE, Window
from voisin.compiled.smoothing import RIGHT, TILE, Summands, kernel_sums
from voisin.compiled.weights import Listed, Tilts, list_weights
from voisin.local.index import Index, take_queries
from voisin.support.arrays import LARGEST, Floats, Ints
from voisin.support.lazy import lazy
from voisin.support.tags import stored
from voisin.support.threads import each_slice, slices

Result = TypeVar("Result")

# A kernel with no rim skips rows that together weigh less than exp(−this) of the nearest one.
EXACT = 37.0  # below float64's rounding
ROUGH = 12.0  # enough to compare bandwidths
_SUM_CELLS = 1 << 20  # sums that one thread holds at a time
_LISTED_QUERIES = 1024
_tie_margin = on_arrays(tie_margin)


@stored("kernel.slopes")
@dataclass(frozen=True, eq=False)
class Slopes:
    """The coordinates that a local line runs along: numbers, and indicators of categories."""

    axes: Ints
    levels: Floats
    """The coordinate that an indicator looks for; NaN for a number."""

    def of(self, points: Floats, caps: Floats) -> Floats:
        """For points whose coordinates are on the last axis."""
        values = points[..., self.axes]
        # Indicators of this height put two categories at their distance in the metric.
        heights = np.sqrt(np.where(np.isnan(self.levels), 0.0, caps[self.axes]) / 2)
        indicators = (values == self.levels) * heights
        return np.ascontiguousarray(np.where(np.isnan(self.levels), values, indicators))


NO_SLOPES = Slopes(np.zeros(0, np.int64), np.zeros(0))


class Located(NamedTuple):
    """Queries, each with the squared distance to its nearest row, and that row's place."""

    queries: Queries
    nearest: Floats
    anchors: Floats

    def take(self, rows: Ints | slice) -> "Located":
        return Located(take_queries(self.queries, rows), self.nearest[rows], self.anchors[rows])


@dataclass(frozen=True, eq=False)
class Smoother:
    index: Index
    point_sums: Floats
    profile: int
    slopes: Slopes
    precision: float = EXACT

    @lazy
    def _blocks(self) -> tuple[Floats, Floats]:
        points = self.index.tree.points
        slopes = aligned((len(points), len(self.slopes.axes)))

        def fill(part: slice) -> None:
            slopes[part] = self.slopes_of(points[part].swapaxes(1, 2)).swapaxes(1, 2)

        if slopes.size:
            each_slice(fill, len(points), 256)
            slopes[-1, np.isinf(slopes[-1])] = 0.0  # the padding
        return self.index.blocks(self.point_sums), slopes

    @lazy
    def _reach(self) -> float:
        """How far the exponent of a kernel with no rim is followed, beyond the nearest row's."""
        masses = self.point_sums[:, 0]
        # A row too light to move a mean can still tilt a line that has a small ridge.
        precision = self.precision * (1.7 if len(self.slopes.axes) else 1.0)
        return min(precision + float(np.log(masses.sum()) - np.log(masses.min())), 700.0)

    def slopes_of(self, points: Floats) -> Floats:
        return self.slopes.of(points, self.index.tree.caps)

    def prepare(self) -> None:
        self.index.screen, self._blocks  # noqa: B018

    def seconds_per_row(self) -> float:
        n_values, n_slopes = self.point_sums.shape[1], len(self.slopes.axes)
        n_sums = (1 + n_slopes) * (n_values + n_slopes / 2)
        return 1e-10 * self.index.n_points * (len(self.index.tree.caps) + 10 + n_sums) + 1e-6

    def locate(self, queries: Queries) -> Located:
        nearest = np.empty(len(queries.points))
        anchors = np.empty((len(nearest), len(self.slopes.axes)))

        def note(rows: Ints, _: Queries, found: Found) -> None:
            nearest[rows] = found.kth
            if anchors.size:
                points = np.where(found.sizes > 0, found.points[:, 0], 0)
                anchors[rows] = self.slopes_of(self.index.points(points))

        self.index.nearest(queries, 1, note)
        return Located(queries, nearest, anchors)

    def _window(self, located: Located, bandwidths: Floats) -> Window:
        bandwidths = np.clip(bandwidths, 1 / LARGEST, LARGEST)
        slack = located.queries.slack
        nearest = np.sqrt(located.nearest)
        tied = (nearest + _tie_margin(nearest, slack)) ** 2
        if self.profile in (GAUSSIAN, LAPLACE):
            if self.profile == GAUSSIAN:
                limits = tied[:, None] + self._reach * bandwidths**2
            else:
                limits = (np.sqrt(tied)[:, None] + self._reach * bandwidths) ** 2
            limits[np.isinf(tied)] = -1.0  # no row is in sight
        else:
            # A row on the rim, to within rounding, is outside.
            limits = np.maximum(bandwidths - _tie_margin(bandwidths, slack[:, None]), 0.0) ** 2
        return Window(self.profile, bandwidths**-2, located.nearest, tied, limits)

    def each_chunk(
        self, n_queries: int, n_bandwidths: int, work: Callable[[slice], Result]
    ) -> list[Result]:
        self.prepare()  # once, before the threads want it
        n_slopes, n_values = len(self.slopes.axes), self.point_sums.shape[1]
        cells = n_bandwidths * n_values * (LANES if n_slopes else 1) + n_bandwidths * n_slopes**2
        size = min(self.index.chunk_size(n_queries), 512, _SUM_CELLS // cells + 1)
        return each_slice(work, n_queries, size)

    def sums(self, located: Located, bandwidths: Floats) -> Floats:
        """Shape (queries, bandwidths, 1 + slopes, values + slopes); see `kernel_sums`."""
        n_slopes, n_values = len(self.slopes.axes), self.point_sums.shape[1]
        out = np.zeros((len(located.nearest), len(bandwidths), 1 + n_slopes, n_values + n_slopes))
        kernel_sums(
            self.index.tree,
            Summands(*self._blocks, located.anchors),
            located.queries,
            self._window(located, bandwidths),
            # A spare vector in each row keeps the rows from sharing cache sets.
            aligned((RIGHT + n_values + n_slopes, TILE + 1)),
            out,
        )
        return out

    def corrections(
        self, located: Located, sums: Floats, bandwidths: Floats, ridges: Floats
    ) -> Floats:
        """What lines add to the means, of shape (queries, bandwidths, targets, ridges)."""
        out = np.zeros((*sums.shape[:2], sums.shape[3] - sums.shape[2], LANES))
        offsets = self.slopes_of(located.queries.points) - located.anchors
        with np.errstate(over="ignore"):
            penalties = np.minimum(bandwidths[:, None] ** 2 * np.resize(ridges, LANES), 1e300)
        line_corrections(sums, offsets, penalties, out)
        return np.nan_to_num(out[..., : len(ridges)], copy=False).clip(-LARGEST, LARGEST)

    def point_weights(
        self, located: Located, bandwidth: float, ridge: float, heaviest: Floats, top: int
    ) -> Iterator[tuple[Listed, float]]:
        """For each query, what `list_weights` lists, and the weight of the other points.

        The next query's list overwrites it.
        """
        room, bandwidths = self.index.n_points, np.array([bandwidth])
        out = Listed(np.empty(room, np.int64), np.empty(room), np.empty(room))
        for part in slices(len(located.nearest), _LISTED_QUERIES):
            batch = located.take(part)
            fixed = self.index.tree, Summands(*self._blocks, batch.anchors), heaviest, batch.queries
            window, tilts = self._window(batch, bandwidths), self._tilts(batch, bandwidths, ridge)
            for q in range(len(batch.nearest)):
                size, other = list_weights(*fixed, window, tilts, q, top if top < room else 0, out)
                yield Listed(out.points[:size], out.weights[:size], out.squares[:size]), other

    def _tilts(self, located: Located, bandwidths: Floats, ridge: float) -> Tilts:
        n_slopes, n_values = len(self.slopes.axes), self.point_sums.shape[1]

        def solve(chunk: slice) -> Tilts:
            batch = located.take(chunk)
            sums = self.sums(batch, bandwidths)
            masses = sums[:, 0, 0, 0]
            masses = np.where(masses > 0, masses, 1.0)
            centres = sums[:, 0, 1:, 0] / masses[:, None]
            if not n_slopes:
                return Tilts(masses, centres, centres)
            # A target whose covariance with one slope is 1, and with the others 0, is corrected
            # by that slope's part of the gradient.
            units = masses[:, None, None, None] * np.eye(1 + n_slopes, n_slopes, -1)
            system = np.concatenate([sums[..., :1], units, sums[..., n_values:]], axis=3)
            gradients = self.corrections(batch, system, bandwidths, np.array([ridge]))[:, 0, :, 0]
            return Tilts(masses, centres, gradients)

        chunks = self.each_chunk(len(located.nearest), 1, solve)
        return Tilts(*map(np.concatenate, zip(*chunks, strict=True)))
