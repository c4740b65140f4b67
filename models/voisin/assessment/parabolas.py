"""Local parabolas in up to three numbers, whose bias is small beside their noise.

At the bandwidth that suits a local line, a line's bias is as large as its noise, and so is that of
any tuned average. A parabola at about that bandwidth has far less bias, and so an interval around
it covers. This is the idea of robust bias correction.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from voisin.assessment.noise import LocalFit, Noise, standard_targets
from voisin.columns.metric import plain_metric
from voisin.data.buckets import Buckets
from voisin.data.distinct import Distinct
from voisin.data.predictor import Features, Predictor
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.local.kernel import Kernel
from voisin.local.space import Space
from voisin.support.arrays import Floats
from voisin.support.lazy import lazy
from voisin.support.progress import SILENT
from voisin.support.supervision import checkpoint

MOST_NUMBERS = 3
_WIDTHS = (1.65, 1.3, 1.05)  # in a line's bandwidths, by the count of numbers; set by simulation
_ROWS_PER_TERM, _FEWEST_ROWS = 3, 6
_HELD, _REACH = 1.5, 12.0  # squared bandwidths that hold those rows, and beyond which none counts
_TUNED_ROWS = 5000
_FARTHEST = 1e6  # standard deviations


def suits_parabolas(predictor: Predictor, table: Table) -> bool:
    """Whether the function is one of a few numbers, for each set of levels."""
    columns = [table.columns[j] for j in predictor.inputs()]
    n_numbers = sum(column.type in ("number", "datetime") for column in columns)
    derived = {j for j, use in predictor.uses() if use != table.columns[j].used_as}
    is_smooth = all(table.columns[j].type in ("category", "boolean") for j in derived)
    is_plain = not any(column.length or column.is_text for column in columns)
    return n_numbers <= MOST_NUMBERS and is_smooth and is_plain


class Parabolas:
    """A row is compared only with those of its stratum: the same levels, the same holes."""

    def __init__(self, sample: Sample, inputs: Features) -> None:
        sample = sample.changed(table=sample.table.without_sentinels(), time=None)
        distinct = sample.one_of_each()
        self._y, sample = standard_targets(sample, distinct), distinct
        types = {j: sample.table.columns[j].type for j in inputs}
        self._levels = [j for j in inputs if types[j] in ("category", "boolean")]
        self._numbers = tuple(j for j in inputs if j not in self._levels)
        self._sample, self._inputs = sample, inputs
        self._metric = plain_metric(sample.table, self._numbers, "standard")
        self._points = self._metric.queries(sample.table).points
        self._strata = Distinct(self._keys(sample.table))
        self._buckets = Buckets(self._strata.ids, len(self._strata))
        self._pairs = np.array(
            list(combinations_with_replacement(range(self._points.shape[1]), 2))
        ).T

    def _keys(self, table: Table) -> Floats:
        holes = np.isnan(table.values[:, list(self._numbers)])
        return np.hstack([np.nan_to_num(table.values[:, self._levels], nan=-1.0), holes])

    @lazy
    def _bandwidth(self) -> float:
        """A local line's, by leave-one-out."""
        if not self._metric.axes:
            return 1.0
        part = self._sample.take(self._sample.some_rows(_TUNED_ROWS))
        space = Space(plain_metric(self._sample.table, self._inputs, "standard"), part)
        line = Kernel(kernel="gaussian", degree=1).fit_in(space, SILENT)
        n_numbers = len(self._metric.axes)
        for_all_rows = (len(part) / len(self._sample)) ** (1 / (4 + n_numbers))
        return float(_WIDTHS[n_numbers - 1] * line.bandwidth * for_all_rows)

    def estimates(self, table: Table) -> Iterator[tuple[float, Noise] | None]:
        """For each row, the parabola's value and noise; None where its stratum has too few rows."""
        table, sample = table.without_sentinels(), self._sample
        points = self._metric.queries(table).points.clip(-_FARTHEST, _FARTHEST)
        n_terms = 1 + points.shape[1] + self._pairs.shape[1] if self._metric.axes else 1
        fewest = max(_FEWEST_ROWS, _ROWS_PER_TERM * n_terms)
        for point, stratum in zip(points, self._strata.find(self._keys(table)), strict=True):
            checkpoint()
            rows = self._buckets.rows(np.array([stratum]))[0]
            if stratum < 0 or len(rows) < fewest:
                yield None
                continue
            gaps = self._points[rows] - point
            squares = np.einsum("ij,ij->i", gaps, gaps)
            squares /= max(
                self._bandwidth**2, np.partition(squares, fewest - 1)[fewest - 1] / _HELD
            )
            near = squares < _REACH
            rows, gaps = rows[near], gaps[near]
            terms = np.hstack([gaps, gaps[:, self._pairs[0]] * gaps[:, self._pairs[1]]])
            closeness = np.exp(-squares[near]) * sample.row_weights[rows]
            units = None if sample.groups is None else sample.groups[rows]
            local = LocalFit(terms, closeness, self._y[rows], units)
            weights = local.weights_at(np.zeros(terms.shape[1]))
            yield float(weights @ self._y[rows]), local.noise(weights)
