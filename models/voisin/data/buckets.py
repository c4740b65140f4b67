"""The rows behind each point of an index, or in each cell of a partition."""

import numpy as np

from voisin.support.arrays import Ints


class Buckets:
    """Finds the rows that have given ids, in a time that follows their number."""

    def __init__(self, id_of_row: Ints, n_ids: int) -> None:
        self._rows = np.argsort(id_of_row, kind="stable")
        self._sizes = np.bincount(id_of_row, minlength=n_ids)
        self._stops = self._sizes.cumsum()

    def rows(self, ids: Ints) -> tuple[Ints, Ints]:
        """The rows of each id in turn, and how many each has."""
        sizes = self._sizes[ids]
        shifts = (self._stops[ids] - sizes.cumsum()).repeat(sizes)
        return self._rows[shifts + np.arange(len(shifts))], sizes
