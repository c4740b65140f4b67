"""The sums of the training rows in each cell of a partition."""

import numpy as np

from voisin.data.distinct import Distinct
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.local.cells import Cells
from voisin.support.arrays import Floats, Ints
from voisin.support.threads import N_THREADS, each, each_slice, slices

_CHUNK = 1 << 15  # rows whose keys stay in a core's cache
_MOST_DIRECT_SUMS = 1 << 20


class CellTotals:
    """`sums` has a row for each numbered cell, and a last row of zeros for all the others.

    Keys that are few enough are their own numbers, which spares hashing them.
    """

    def __init__(self, cells: Cells, sample: Sample) -> None:
        self._cells = cells
        self._numbering: Distinct | None = None
        if cells.n_keys() * sample.target.width <= min(len(sample), _MOST_DIRECT_SUMS):
            self.sums = self._add_directly(sample)
        else:
            self._numbering, self.sums = self._add_by_hash(sample)
        self.n_occupied = int(np.count_nonzero(self.sums[:, 0]))

    def find(self, table: Table) -> Ints:
        """The row of `sums` for each row of the table."""
        parts = each_slice(lambda rows: self._numbers(table, rows), len(table), _CHUNK)
        return np.concatenate(parts)

    def _numbers(self, table: Table, rows: slice) -> Ints:
        keys = self._cells.keys(table, rows)
        if self._numbering is None:
            return keys[:, 0].astype(np.int64)
        return self._numbering.find(keys)

    def _add_directly(self, sample: Sample) -> Floats:
        def add_up(chunks: list[slice]) -> Floats:
            sums = np.zeros((int(self._cells.n_keys()) + 1, 1 + sample.target.width))
            for rows in chunks:
                sample.add_to(sums, self._numbers(sample.table, rows), rows)
            return sums

        chunks = slices(len(sample), _CHUNK)
        shares = [chunks[i::N_THREADS] for i in range(min(N_THREADS, len(chunks)))]
        return np.sum(each(add_up, shares), axis=0)

    def _add_by_hash(self, sample: Sample) -> tuple[Distinct, Floats]:
        def group(rows: slice) -> tuple[Floats, Floats]:
            cells = Distinct(self._cells.keys(sample.table, rows))
            return cells.keys, sample.sums(cells.ids, len(cells), rows)

        keys, sums = zip(*each_slice(group, len(sample), 4 * _CHUNK), strict=True)
        cells = Distinct(np.concatenate(keys))
        zeros = np.zeros(1 + sample.target.width)
        return cells, np.vstack([cells.sum(np.concatenate(sums)), zeros])
