"""k nearest neighbours."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from voisin.columns.metric import Scaling
from voisin.compiled.kdtree import Queries
from voisin.compiled.knn import add_losses, share_places, sum_shares, sum_votes
from voisin.compiled.nearest import Found
from voisin.data.predictor import Estimate, Features, RowWeights
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.local.base import LocalPredictor, averages
from voisin.local.neighborhood import NeighborhoodLearner
from voisin.local.space import LeftOut, Space
from voisin.local.tuning import TuningCurve, smoothest_best
from voisin.support.arrays import Floats, Ints
from voisin.support.errors import Refusal
from voisin.support.lazy import lazy
from voisin.support.progress import Progress
from voisin.support.settings import Auto, Count, Result
from voisin.support.tags import stored
from voisin.support.threads import slices

# The search covers every k up to 2,000 rows. Above, it starts lower and widens while it gains.
_FIRST_SEARCH_CELLS = 4_000_000
# One more neighbour would remove less than a ten-millionth of the noise's variance.
_MOST_NEIGHBORS = 3200
_FEW_CLASSES = 7  # a point's sums then fit in a cache line
_EXPLAINED_ROWS = 256


@stored("knn")
class KNN(NeighborhoodLearner):
    """The mean of the k nearest rows. Rows tied with the k-th share what is left equally."""

    kind: Literal["knn"] = "knn"
    n_neighbors: Count | Auto = "auto"
    """k, or `auto` for the one of least leave-one-out risk."""

    def check(self, sample: Sample, features: Features) -> None:
        if self.n_neighbors != "auto" and self.n_neighbors > len(sample):
            raise Refusal(
                f"n_neighbors={self.n_neighbors} exceeds the {len(sample)} training rows"
                f" (n_samples={len(sample)}); use {len(sample)} or fewer."
            )

    def fit_in(self, space: Space, progress: Progress) -> "KNNPredictor":
        sample = space.sample
        if self.n_neighbors == "auto":
            k, curve = _choose_k(space.left_out(self.tuning_rows), len(sample))
        else:
            k, curve = min(self.n_neighbors, len(sample)), None
        progress.finish()
        return KNNPredictor(space, k, curve)


class FittedKNN(Result):
    kind: Literal["knn"] = "knn"
    n_neighbors: int
    """k, as given or chosen."""
    scaling: Scaling
    """The scaling in effect."""


@stored("knn.predictor")
@dataclass(frozen=True, eq=False)
class KNNPredictor(LocalPredictor):
    space: Space
    n_neighbors: int
    curve: TuningCurve | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.n_neighbors <= len(self.space.sample):
            raise Refusal("n_neighbors does not fit the training rows.")

    @lazy
    def _add_shares(self) -> Callable[[Found, Floats, Floats], None]:
        if self.space.sample.target.width <= _FEW_CLASSES:
            return partial(sum_shares, self.space.sums)
        votes = self.space.votes
        starts, classes = votes.indptr.astype(np.int64), votes.indices.astype(np.int64)
        return partial(sum_votes, starts, classes, votes.data)

    def estimate(self, table: Table) -> Estimate:
        sample, add_shares = self.space.sample, self._add_shares
        values = np.empty((len(table), sample.target.width))

        def average(rows: Ints, queries: Queries, found: Found) -> None:
            sums = np.zeros((len(rows), 1 + sample.target.width))
            add_shares(found, self._shares(queries, found), sums)
            values[rows] = averages(sums, sample).values

        self.space.index.nearest(self.metric.queries(table), self.n_neighbors, average)
        return Estimate(values)

    def row_weights(self, table: Table, top: int = 0) -> Iterator[RowWeights]:
        for part in slices(len(table), _EXPLAINED_ROWS):
            for points, shares, squares in self._neighbors(table.take(part)):
                yield self._at_points(points, shares, squares).normalised()

    def _neighbors(self, table: Table) -> list[tuple[Ints, Floats, Floats]]:
        """For each query: the points, their shares and their squared distances."""
        by_row = {}

        def note(rows: Ints, queries: Queries, found: Found) -> None:
            shares = self._shares(queries, found)
            for q, (row, size) in enumerate(zip(rows.tolist(), found.sizes.tolist(), strict=True)):
                by_row[row] = found.points[q, :size], shares[q, :size], found.squares[q, :size]

        self.space.index.nearest(self.metric.queries(table), self.n_neighbors, note)
        return [by_row[row] for row in range(len(table))]

    def _shares(self, queries: Queries, found: Found) -> Floats:
        shares = np.empty_like(found.squares)
        share_places(found, self.space.index.counts, queries.slack, self.n_neighbors, shares)
        return shares

    def prepare(self) -> None:
        self.space.index.screen, self._add_shares  # noqa: B018

    def seconds_per_row(self) -> float:
        summing = 1e-9 * (self.n_neighbors * _FEW_CLASSES + 5 * self.space.sample.target.width)
        return self.space.index.search_seconds(self.n_neighbors) + summing

    def summary(self) -> FittedKNN:
        return FittedKNN(n_neighbors=self.n_neighbors, scaling=self.metric.scaling)


def leave_one_out_risks(left_out: LeftOut, largest: int) -> Floats:
    """The risk of every k up to `largest`, from one search."""

    def losses(rows: Ints, queries: Queries, found: Found) -> Floats:
        squares = found.squares[:, : max(found.sizes.max(), 1)]
        used = np.arange(squares.shape[1]) < found.sizes[:, None]
        ranks = np.argsort(np.where(used, squares, np.inf), axis=1)
        out = np.zeros(largest)
        add_losses(
            found,
            ranks,
            left_out.index.counts,
            left_out.sums,
            queries.slack,
            left_out.twins[rows],
            left_out.truth[rows],
            out,
        )
        return out

    return np.sum(left_out.index.nearest(left_out.queries, largest, losses), axis=0)


def _choose_k(left_out: LeftOut, n_rows: int) -> tuple[int, TuningCurve]:
    n_scored = len(left_out.truth)
    most = int(np.clip(n_rows - 1, 1, _MOST_NEIGHBORS))
    largest = min(most, _FIRST_SEARCH_CELLS // n_rows + 128)
    while True:
        risks = leave_one_out_risks(left_out, largest)
        k = smoothest_best(risks) + 1
        if largest == most or 2 * k <= largest:
            return k, TuningCurve.of("n_neighbors", np.arange(1, largest + 1), risks, n_scored)
        largest = min(most, 5 * largest)
