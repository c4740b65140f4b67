"""How far rows lie from the training rows, in standard deviations of the model's numbers."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from voisin.compiled.company import find_lonely
from voisin.data.predictor import NO_ROWS, Features
from voisin.data.sample import Sample
from voisin.data.table import Table, medians
from voisin.support.arrays import Floats, Ints, deviation, read_only
from voisin.support.lazy import lazy

_FEWEST_ROWS, _MOST_CELLS, _PROBES = 20, 100_000, 400
_KEPT_ROWS = 500, 5000  # at least and at most, of a table that has them
_NEARLY_ALL = 0.99
_MARGIN, _LEAST_GAP = 1.5, 0.25  # a warning takes this many times the usual gap, and this gap


class _Map(NamedTuple):
    columns: Ints
    axes: Floats
    """See `find_lonely`."""
    points: Floats
    gaps: Floats
    """The squared distance within which nearly all rows have one neighbour, two, and so on."""


class Surroundings:
    def __init__(self, training: Sample, inputs: Features, most_wanted: int) -> None:
        self._training, self._inputs, self._most_wanted = training, inputs, most_wanted

    @lazy
    def _map(self) -> _Map | None:
        """Dates are left out, since every row of the future is far from the past."""
        sample, random = self._training, self._training.random("surroundings")
        numbers = [j for j in self._inputs if sample.table.columns[j].type == "number"]
        if len(sample) < _FEWEST_ROWS or not numbers:
            return None
        rows = sample.some_rows(int(np.clip(_MOST_CELLS // len(numbers), *_KEPT_ROWS)))
        rows = random.permutation(rows)
        table = sample.table.take(rows).without_sentinels()
        columns = np.array(
            [j for j in numbers if table.ranges[0, j] < table.ranges[1, j]], np.int64
        )
        if not len(columns):
            return None
        values = table.values[:, columns]
        origins = medians(values)
        centred = np.nan_to_num(values - origins)
        scales = np.array([deviation(column) for column in centred.T])
        points = np.ascontiguousarray(centred / scales)
        squares = cdist(points[:_PROBES], points, "sqeuclidean")
        units = rows if sample.units is None else sample.units[rows]
        squares[units[:_PROBES, None] == units] = np.inf  # as if each were held out
        nearest = np.sort(np.partition(squares, self._most_wanted)[:, : self._most_wanted])
        gaps = np.quantile(nearest, _NEARLY_ALL, axis=0, method="higher") * (1 + 1e-9)
        return _Map(columns, np.array([origins, scales, *table.ranges[:2, columns]]), points, gaps)

    def prepare(self) -> None:
        self._map  # noqa: B018

    def in_gaps(self, table: Table, wanted: int) -> Ints:
        """The rows that have fewer than `wanted` training rows anywhere near, even once each of
        their values is brought within its range."""
        if (found := self._map) is None:
            return NO_ROWS
        limit = max(_MARGIN**2 * found.gaps[wanted - 1], _LEAST_GAP**2)
        return _lonely(table, found, found.axes, limit, wanted)

    def far_share(self, table: Table) -> float | None:
        """That of the rows farther out than nearly all training rows are from the rest."""
        if (found := self._map) is None:
            return None
        unlimited = found.axes.copy()
        unlimited[2:] = [[-np.inf], [np.inf]]
        return len(_lonely(table.without_sentinels(), found, unlimited, found.gaps[0], 1)) / len(
            table
        )


def _lonely(table: Table, found: _Map, axes: Floats, limit: float, wanted: int) -> Ints:
    rows, values = np.empty(len(table), np.int64), read_only(np.ascontiguousarray(table.values))
    return rows[: find_lonely(values, found.columns, axes, found.points, limit, wanted, rows)]
