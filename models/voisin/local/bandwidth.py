"""Choosing the bandwidth, and the ridge with it, by leave-one-out."""

from typing import NamedTuple

import numpy as np

from voisin.data.sample import Sample
from voisin.local.index import Index
from voisin.local.smoother import ROUGH, Located, Slopes, Smoother
from voisin.local.space import LeftOut
from voisin.local.tuning import TuningCurve, extend, geometric_grid, refine, smoothest_best
from voisin.support.arrays import Floats
from voisin.support.progress import Progress

RIDGES = np.concatenate([[1e-8, 1e-7, 1e-6], np.geomspace(1e-5, 1e2, 29)])
# Along a few coordinates a line needs no more, and a larger ridge would flatten it at every edge
# to spare one outlying row.
_LIGHT_RIDGES = RIDGES[RIDGES < 4e-3]
_FEW_FEATURES, _FEW_SLOPES = 3, 6

# One bandwidth may cost this many seconds, by the smoother's estimate, before the whole range
# is searched on fewer rows and only the region of its best on them all.
_GRID_SECONDS = 0.25
_FEWEST_GRID_ROWS = 768


class Choice(NamedTuple):
    bandwidth: float
    ridge: float
    curve: TuningCurve


class _Search:
    """Leave-one-out risks of a kernel method, for any bandwidths and each of `ridges`."""

    def __init__(
        self, left_out: LeftOut, smoother: Smoother, ridges: Floats, sample: Sample, empty: Floats
    ) -> None:
        self.left_out, self.smoother, self.ridges = left_out, smoother, ridges
        self.is_classification, self.empty = bool(sample.target.classes), empty - sample.origin
        located = smoother.locate(left_out.queries)
        self.gaps = np.sqrt(located.nearest[(located.nearest > 0) & np.isfinite(located.nearest)])
        has_twins = left_out.twins[:, 0] > 0
        located.nearest[has_twins] = 0.0
        located.anchors[has_twins] = smoother.slopes_of(left_out.queries.points[has_twins])
        self.located = located
        self.best_ridges: dict[float, float] = {}

    def risks(self, bandwidths: Floats, step: int = 1) -> Floats:
        """The risk at the best ridge, on every `step`-th row."""
        scored = np.arange(0, len(self.left_out.truth), step)

        def work(chunk: slice) -> Floats:
            rows = scored[chunk]
            return self._losses(self.left_out.take(rows), self.located.take(rows), bandwidths)

        losses = np.sum(self.smoother.each_chunk(len(scored), len(bandwidths), work), axis=0)
        losses *= self.left_out.truth[:, 0].sum() / self.left_out.truth[scored, 0].sum()
        for bandwidth, by_ridge in zip(bandwidths, losses, strict=True):
            self.best_ridges[bandwidth] = float(self.ridges[smoothest_best(by_ridge)])
        return losses.min(axis=1)

    def _losses(self, rows: LeftOut, located: Located, bandwidths: Floats) -> Floats:
        sums = self.smoother.sums(located, bandwidths)
        totals = sums[:, :, 0, : rows.truth.shape[1]]
        totals += rows.twins[:, None, 1:]
        masses = totals[..., :1]
        means = np.broadcast_to(self.empty, totals[..., 1:].shape).copy()
        values = np.divide(totals[..., 1:], masses, out=means, where=masses > 0)[..., None]
        if len(self.smoother.slopes.axes):
            values = values + self.smoother.corrections(located, sums, bandwidths, self.ridges)
            if self.is_classification:
                values = as_probabilities(values, axis=2)
        errors = values - rows.truth[:, None, 1:, None]
        return np.einsum("q,qbr->br", rows.truth[:, 0], np.einsum("qbtr,qbtr->qbr", errors, errors))


def as_probabilities(values: Floats, axis: int) -> Floats:
    """Class scores that sum to 1, clipped at 0 and normalised again."""
    clipped = np.maximum(values, 1e-300)
    return clipped / clipped.sum(axis=axis, keepdims=True)


def choose_bandwidth(
    left_out: LeftOut,
    profile: int,
    slopes: Slopes,
    given: tuple[float | None, float | None],
    sample: Sample,
    empty: Floats,
    progress: Progress,
) -> Choice:
    """Settle whichever of the `given` bandwidth and ridge is None."""
    bandwidth, ridge = given
    smoother = Smoother(left_out.index, left_out.sums, profile, slopes, ROUGH)
    are_few = len(set(slopes.axes)) <= _FEW_FEATURES and len(slopes.axes) <= _FEW_SLOPES
    ridges = np.array([ridge]) if ridge is not None else _LIGHT_RIDGES if are_few else RIDGES
    search = _Search(left_out, smoother, ridges, sample, empty)
    if bandwidth is None:
        values, risks = _search_range(search, progress)
    else:
        values = np.array([bandwidth])
        risks = search.risks(values)
        progress.finish()
    bandwidth = float(values[smoothest_best(risks)])
    curve = TuningCurve.of("bandwidth", values, risks, len(left_out.truth))
    return Choice(bandwidth, search.best_ridges[bandwidth], curve)


def _search_range(search: _Search, progress: Progress) -> tuple[Floats, Floats]:
    n_scored = len(search.left_out.truth)
    seconds = search.smoother.seconds_per_row() * n_scored
    has_lines = len(search.smoother.slopes.axes) > 0
    seconds += 5e-10 * len(search.smoother.slopes.axes) ** 3 * n_scored  # to solve for them
    # With the ridge chosen along with it, a line's risk changes slowly with the bandwidth.
    ratio = 2 ** (1 / 8 if seconds < 1e-3 else 1 if has_lines else 1 / 2)
    grid = _whole_range(search.gaps, search.left_out.index, ratio)
    step = int(min(seconds / _GRID_SECONDS, n_scored / _FEWEST_GRID_ROWS))
    coarse, fine = progress.split([1, 1])
    if step <= 1:
        risks = search.risks(grid)
        coarse.finish()
        rounds = 5 if seconds < (0.005 if has_lines else 0.06) else 1 if has_lines else 2
        curve = refine(search.risks, grid, risks, rounds)
    else:
        start = grid[smoothest_best(search.risks(grid, step))]
        coarse.finish()
        curve = _descend(search, start, grid, 1.45 if has_lines else 1.25)
    fine.finish()
    return curve


def _descend(search: _Search, start: float, grid: Floats, ratio: float) -> tuple[Floats, Floats]:
    """Walk downhill on all the scored rows, from the best bandwidth for a few of them."""
    values = start * ratio ** np.array([-1.0, 0.0, 1.0])
    risks = search.risks(values)
    for _ in range(4):
        best = smoothest_best(risks)
        if 0 < best < len(values) - 1 or not grid[0] < values[best] < grid[-2]:
            break
        new = np.array([values[best] * (ratio if best else 1 / ratio)])
        values, risks = extend(search.risks, values, risks, new)
        ratio *= 1.25
    return values, risks


def _whole_range(gaps: Floats, index: Index, ratio: float) -> Floats:
    """From well below the gaps between rows, to so wide that all the weights are equal."""
    diameter = index.diameter() or 1.0
    low = np.quantile(gaps, 0.05) / 5 if len(gaps) else diameter
    return np.append(geometric_grid(low, 3 * diameter, ratio, 120), 1e3 * diameter)
