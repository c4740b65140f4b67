"""Training rows placed by a metric and indexed, and the same with each row left out in turn."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from voisin.columns.metric import Metric
from voisin.compiled.kdtree import Queries
from voisin.data.sample import SCORED_ROWS, Sample
from voisin.local.index import Index, take_queries
from voisin.support.arrays import Floats, Ints
from voisin.support.lazy import lazy
from voisin.support.tags import stored

# Among many duplicates, groups and times are merged into this many, or their ties would make
# the search quadratic. A row then loses sight of its group and its future, and a little more.
_COARSE_TAGS = 32


@dataclass(frozen=True, eq=False)
class LeftOut:
    """Training rows as queries that cannot see themselves, their group, copies or future."""

    index: Index
    sums: Floats  # the index's summands, point by point
    queries: Queries
    twins: Floats  # the count and the summands of a row's duplicates, which its search skips
    truth: Floats  # a row's share of the loss, then its targets from the sample's origin

    def take(self, rows: Ints | slice) -> "LeftOut":
        queries = take_queries(self.queries, rows)
        return replace(self, queries=queries, twins=self.twins[rows], truth=self.truth[rows])


@stored("space")
@dataclass(frozen=True, eq=False)
class Space:
    metric: Metric
    sample: Sample

    @lazy
    def index(self) -> Index:
        return Index(self.metric.queries(self.sample.table).points, self.metric.caps)

    @lazy
    def sums(self) -> Floats:
        """For each point of the index, the weight and the weighted targets of its rows."""
        return self.sample.sums(self.index.point_of_row, self.index.n_points)

    @lazy
    def votes(self) -> csr_array:
        """For each point, its rows' weight in each class. Of many classes, nearly all are 0."""
        sample, index = self.sample, self.index
        places = index.point_of_row, sample.y.astype(np.int64)
        return csr_array((sample.row_weights, places), (index.n_points, sample.target.width))

    def left_out(self, limit: int = SCORED_ROWS) -> LeftOut:
        """The rows to tune on: the watched ones, if there are any, and else the sample's own."""
        if (watched := self.sample.watched) is not None:
            watched = watched.take(watched.some_rows(limit))
            twins, truth = np.zeros((len(watched), 2 + watched.target.width)), self._truth(watched)
            return LeftOut(self.index, self.sums, self.metric.queries(watched.table), twins, truth)
        sample, rows = self.sample, self.sample.some_rows(limit)
        queries = self.metric.queries(sample.table.take(rows))
        twins = np.zeros((len(rows), 2 + sample.target.width))
        if sample.units is None and sample.time is None:
            index, sums, points = copy(self.index), self.sums, self.index.point_of_row[rows]
            point_tags = np.arange(len(sums))[:, None] * np.array([1.0, 0.0])
            index.tree = index.tree._replace(tags=index.blocks(point_tags))
            tags = np.column_stack([points, np.ones(len(rows))])
            if len(index.counts):
                twins[:, 0] = index.counts[points] - 1
                twins[:, 1:] = sums[points] - sample.summands(rows)
                twins[twins[:, 1] <= 1e-12 * sums[points, 0]] = 0
        else:
            coarse = self.index.counts @ self.index.counts > 2 * _COARSE_TAGS * len(sample)
            row_tags, tags = sight_tags(sample, _COARSE_TAGS if coarse else None)
            index = Index(self.metric.queries(sample.table).points, self.metric.caps, row_tags)
            sums, tags = sample.sums(index.point_of_row, index.n_points), tags[rows]
        truth = self._truth(sample.take(rows))
        left_out = LeftOut(index, sums, queries._replace(tags=tags), twins, truth)
        return left_out.take(np.argsort(index.point_of_row[rows], kind="stable"))

    def _truth(self, scored: Sample) -> Floats:
        shares = scored.row_weights / scored.row_weights.sum() * scored.target.loss_factor
        return np.column_stack([shares, scored.targets - self.sample.origin])


def sight_tags(sample: Sample, most: int | None = None) -> tuple[Floats, Floats]:
    """Each row's group and time as a training row, and as a query. A lone row is its own group."""
    tags = np.zeros((len(sample), 2))
    if sample.units is not None:
        tags[:, 0] = sample.units % most if most else sample.units
    elif sample.time is None:
        tags[:, 0] = np.arange(len(sample))
    if sample.time is None:
        return tags, tags + np.array([0.0, 1.0])
    tags[:, 1] = sample.time * most // (sample.time.max() + 1) if most else sample.time
    return tags, tags if sample.units is not None else tags - np.array([1.0, 0.0])
