"""Nadaraya-Watson, and its local linear form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from voisin.columns.metric import Scaling, plain_metric
from voisin.compiled.profiles import PROFILES
from voisin.data.predictor import Estimate, Features, RowWeights
from voisin.data.sample import Sample
from voisin.data.table import Table, medians
from voisin.local.bandwidth import as_probabilities, choose_bandwidth
from voisin.local.base import (
    LocalPredictor,
    OnEmpty,
    averages,
    check_names,
    fallback,
)
from voisin.local.lines import choose_slopes, straight_line_risk
from voisin.local.neighborhood import NeighborhoodLearner
from voisin.local.smoother import NO_SLOPES, Slopes, Smoother
from voisin.local.space import Space
from voisin.local.tuning import TuningCurve
from voisin.support.arrays import LARGEST, Floats, deviation
from voisin.support.errors import Refusal
from voisin.support.lazy import lazy
from voisin.support.progress import Progress
from voisin.support.settings import Auto, NotBoolean, Positive, Result
from voisin.support.tags import stored

KernelName = Literal["gaussian", "epanechnikov", "tricube", "laplace"]
Ridge = Annotated[float, Field(ge=1e-8, le=LARGEST), NotBoolean]

_STEP = 0.1  # of a standard deviation: wide enough to even out the kinks of a learned curve


@stored("kernel")
class Kernel(NeighborhoodLearner):
    """A mean weighted by `K(distance / bandwidth)`."""

    kind: Literal["kernel"] = "kernel"
    kernel: KernelName | Auto = "auto"
    """K(t): `gaussian` is exp(−t²), with no ½; `laplace` is exp(−t); `epanechnikov` is (1 − t²)₊;
    `tricube` is (1 − |t|³)₊³. `auto` is `laplace` on an embedding, and `gaussian` otherwise."""
    bandwidth: Positive | dict[str, Positive] | Auto = "auto"
    """A number, a map that names every numeric feature, or `auto` for the one of least
    leave-one-out risk."""
    degree: Literal[0, 1] = 0
    """0 for a weighted mean, 1 for a weighted line."""
    ridge: Ridge | Auto = "auto"
    """The penalty on a line's squared slopes, per bandwidth. With up to three features, `auto`
    keeps it too small to flatten the line."""
    on_empty: OnEmpty = "mean"

    def check(self, sample: Sample, features: Features) -> None:
        if isinstance(self.bandwidth, dict):
            check_names("bandwidth", self.bandwidth, sample.table, features)
        if isinstance(self.bandwidth, dict) and self.scaling == "embedding":
            raise Refusal("An embedding mixes the features; give one number as the bandwidth.")
        if self.ridge != "auto" and self.degree == 0:
            raise Refusal("ridge penalises the slopes of a line; set degree=1 or leave it out.")

    def _has_units(self) -> bool:
        return self.bandwidth != "auto"

    def _may_embed(self, sample: Sample) -> bool:
        return self.degree == 0 and super()._may_embed(sample)

    def fit_in(self, space: Space, progress: Progress) -> "KernelPredictor":
        (tuning, retuning), sample = progress.split([3, 0.1]), space.sample
        features = space.metric.features
        if self.degree == 0 or space.metric.scaling != "learned":
            retuning.finish()
            return self._fit_in(space, space.metric.scaling, tuning)
        # Scales are learned for a local mean. Their curves and their weak features spoil a line
        # that is straight in the data's own coordinates. The choice between the two ignores any
        # bandwidth and ridge that are given, so that those of an earlier fit mean the same again.
        free = self.model_copy(update={"bandwidth": "auto", "ridge": "auto"})
        tuned = free._fit_in(space, "learned", tuning)
        plain = Space(plain_metric(sample.table, features, "standard"), sample)
        if tuned.curve and straight_line_risk(plain) < min(tuned.curve.squared):
            return self._fit_in(plain, "learned", retuning)
        if free != self:
            return self._fit_in(space, "learned", retuning)
        retuning.finish()
        return tuned

    def _fit_in(self, space: Space, scaling: Scaling, progress: Progress) -> "KernelPredictor":
        sample, kernel = space.sample, self.kernel
        if kernel == "auto":
            kernel = "laplace" if scaling == "embedding" else "gaussian"
        if isinstance(self.bandwidth, dict):
            space = Space(space.metric.widened(sample.table, self.bandwidth), sample)
        given, unit = 1.0 if isinstance(self.bandwidth, dict) else self.bandwidth, space.metric.unit
        bandwidth = None if given == "auto" else min(given / unit, LARGEST)
        ridge = 1.0 if self.degree == 0 else None if self.ridge == "auto" else self.ridge
        slopes, curve = choose_slopes(space) if self.degree else NO_SLOPES, None
        if bandwidth is None or ridge is None:
            bandwidth, ridge, curve = choose_bandwidth(
                space.left_out(self.tuning_rows),
                PROFILES[kernel],
                slopes,
                (bandwidth, ridge),
                sample,
                fallback(sample, self.on_empty),
                progress,
            )
        else:
            progress.finish()
        fitted = FittedKernel(
            kernel=kernel,
            bandwidth=bandwidth * unit if self.bandwidth == "auto" else self.bandwidth,
            degree=self.degree,
            ridge=ridge if self.degree else None,
            scaling=scaling,
            on_empty=self.on_empty,
        )
        return KernelPredictor(space, fitted, bandwidth, slopes, curve and curve.in_unit(unit))


@stored("kernel.fitted")
class FittedKernel(Result):
    kind: Literal["kernel"] = "kernel"
    kernel: KernelName
    """K(t)."""
    bandwidth: float | dict[str, float]
    """In the data's units when `scaling` is `none`."""
    degree: int
    """0 for a weighted mean, 1 for a weighted line."""
    ridge: float | None
    """Null at degree 0."""
    scaling: Scaling
    """The scaling in effect."""
    on_empty: OnEmpty


@stored("kernel.predictor")
@dataclass(frozen=True, eq=False)
class KernelPredictor(LocalPredictor):
    space: Space
    fitted: FittedKernel
    bandwidth: float
    """In the units of the metric's coordinates."""
    slopes: Slopes
    curve: TuningCurve | None

    @lazy
    def _smoother(self) -> Smoother:
        profile = PROFILES[self.fitted.kernel]
        if not self._counts_votes:
            return Smoother(self.space.index, self.space.sums, profile, self.slopes)
        masses = np.outer(self.space.votes.sum(axis=1), [1.0, 0.0])
        return Smoother(self.space.index, masses, profile, self.slopes)

    @property
    def _counts_votes(self) -> bool:
        """Of many classes a row has one, so the smoother finds only the weights, and no sums."""
        return self.space.sample.target.has_many_classes and not self.fitted.degree

    def _voted(self, table: Table) -> Estimate:
        smoother, sample, by_class = self._smoother, self.space.sample, self.space.votes.T
        located = smoother.locate(self.metric.queries(table))
        sums = np.zeros((len(table), 1 + sample.target.width))

        def add(rows: slice) -> None:
            lists = smoother.point_weights(
                located.take(rows), self.bandwidth, 0.0, self._heaviest, 0
            )
            for row, (listed, _) in zip(sums[rows], lists, strict=True):
                row[1:] = by_class @ np.bincount(listed.points, listed.weights, by_class.shape[1])

        smoother.each_chunk(len(table), 1, add)
        sums[:, 0] = sums.sum(axis=1)
        return averages(sums, sample, self.fitted.on_empty)

    def estimate(self, table: Table) -> Estimate:
        if self._counts_votes:
            return self._voted(table)
        smoother, sample = self._smoother, self.space.sample
        bandwidths, ridges = np.array([self.bandwidth]), np.array([self.fitted.ridge], float)
        located = smoother.locate(self.metric.queries(table))
        order = smoother.index.nearby_order(located.queries)
        totals = np.empty((len(table), 1 + sample.target.width))
        corrections = np.zeros((len(table), sample.target.width))

        def add(chunk: slice) -> None:
            rows = order[chunk]
            batch = located.take(rows)
            sums = smoother.sums(batch, bandwidths)
            totals[rows] = sums[:, 0, 0, : totals.shape[1]]
            if len(self.slopes.axes):
                by_ridge = smoother.corrections(batch, sums, bandwidths, ridges)
                corrections[rows] = by_ridge[:, 0, :, 0]

        smoother.each_chunk(len(table), 1, add)
        values, empty = averages(totals, sample, self.fitted.on_empty)
        if len(self.slopes.axes):
            values += corrections
            if sample.target.classes:
                values = as_probabilities(values, axis=1)
            elif sample.target.non_negative:
                values = np.maximum(values, 0.0)
        return Estimate(values, empty)

    def row_weights(self, table: Table, top: int = 0) -> Iterator[RowWeights]:
        smoother, ridge = self._smoother, self.fitted.ridge or 0.0
        located = smoother.locate(self.metric.queries(table))
        for listed, other in smoother.point_weights(
            located, self.bandwidth, ridge, self._heaviest, top
        ):
            yield self._at_points(*listed)._replace(other_weight=other)

    @lazy
    def line_terms(self) -> Floats:
        """For each training row, the coordinates that a line runs along."""
        return self._smoother.slopes_of(self.metric.queries(self.space.sample.table).points)

    def gradients(self, table: Table, columns: Sequence[int]) -> Floats:
        """Each row's line's slopes in the data's units, of shape (columns, rows, targets)."""
        smoother, steps = self._smoother, self._steps
        out = np.zeros((len(columns), len(table), self.space.sample.target.width))
        bandwidths, ridges = np.array([self.bandwidth]), np.array([self.fitted.ridge], float)
        located = smoother.locate(self.metric.queries(table))

        def fill(rows: slice) -> None:
            batch, part = located.take(rows), table.take(rows)
            sums = smoother.sums(batch, bandwidths)

            def height(j: int, cells: Floats) -> Floats:
                values = part.values.copy()
                values[:, j] = cells
                moved = batch._replace(queries=self.metric.queries(replace(part, values=values)))
                return smoother.corrections(moved, sums, bandwidths, ridges)[:, 0, :, 0]

            for at, j in enumerate(columns):
                step = np.maximum(steps[j], 1e-9 * np.abs(cells := part.values[:, j]))
                low, high = cells - step, cells + step
                with np.errstate(over="ignore"):
                    out[at, rows] = (height(j, high) - height(j, low)) / (high - low)[:, None]

        smoother.each_chunk(len(table), 1, fill)
        return out.clip(-1e300, 1e300)

    @lazy
    def _steps(self) -> list[float]:
        sample = self.space.sample
        values = sample.table.take(sample.some_rows(2000)).values
        return [_STEP * deviation(own) or 1.0 for own in np.nan_to_num(values - medians(values)).T]

    @lazy
    def _heaviest(self) -> Floats:
        """The weight of each point's heaviest row, in the index's blocks."""
        index = self.space.index
        heaviest = np.zeros(index.n_points)
        np.maximum.at(heaviest, index.point_of_row, self.space.sample.row_weights)
        return index.blocks(heaviest[:, None])[:, 0]

    def prepare(self) -> None:
        self._smoother.prepare()

    def seconds_per_row(self) -> float:
        voting = 2e-5 + 1e-8 * self.space.index.n_points if self._counts_votes else 0.0
        return self.space.index.search_seconds(1) + self._smoother.seconds_per_row() + voting

    def summary(self) -> FittedKernel:
        return self.fitted
