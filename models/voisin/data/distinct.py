"""Numbering the distinct rows of a matrix: duplicates, cells of a partition, shared rows."""

import numpy as np

from voisin.compiled.hashing import number_rows
from voisin.compiled.sums import add_rows
from voisin.support.arrays import Array, Floats, Ints


class Distinct:
    """The distinct rows of a matrix without NaN, numbered in order of appearance."""

    def __init__(self, rows: Floats) -> None:
        rows = np.ascontiguousarray(rows)
        self._slots = np.zeros(1 << int(1.5 * len(rows)).bit_length(), np.int64)
        self.ids: Ints = np.empty(len(rows), np.int64)
        keys = np.empty_like(rows)
        n_keys = number_rows(rows, self._slots, keys, 0, True, self.ids)
        self.keys: Floats = keys if n_keys == len(rows) else keys[:n_keys].copy()

    def __setstate__(self, state: dict[str, Array]) -> None:
        # joblib can hand these back as read-only maps, which the kernel's signature refuses.
        self.__dict__.update({name: np.array(array) for name, array in state.items()})

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, rows: Floats) -> Ints:
        """The id of each row, or −1 for a new one."""
        ids = np.empty(len(rows), np.int64)
        number_rows(np.ascontiguousarray(rows), self._slots, self.keys, len(self), False, ids)
        return ids

    def sum(self, values: Floats) -> Floats:
        """For each distinct row, the sum of `values` over its copies."""
        sums = np.zeros((len(self), values.shape[1]))
        add_rows(self.ids, values, sums)
        return sums

    def counts(self) -> Ints:
        return np.bincount(self.ids, minlength=len(self))


def occurrences(ids: Ints, order: Array | None = None) -> Ints:
    """For each row, how many rows of its id come before it: in the table, or by `order`."""
    ranked = np.argsort(ids, kind="stable") if order is None else np.lexsort((order, ids))
    ordered, numbers = ids[ranked], np.empty_like(ranked)
    numbers[ranked] = np.arange(len(ids)) - ordered.searchsorted(ordered)
    return numbers
