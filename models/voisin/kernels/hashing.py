"""An open-addressing hash table that numbers the distinct rows of a float matrix."""

import numpy as np

from voisin.arrays import Floats, Ints
from voisin.kernels.jit import inlined, kernel

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_ID_BITS = 32
_ID_MASK = (1 << _ID_BITS) - 1


@inlined
def _hash(rows: Floats, i: int) -> int:
    code = np.uint64(0)
    for j in range(rows.shape[1]):
        bits = np.float64(rows[i, j] + 0.0).view(np.uint64)  # adding 0.0 turns −0.0 into 0.0
        code = (code ^ bits ^ (bits >> np.uint64(32))) * _MIXER
        code ^= code >> np.uint64(29)
    return np.int64((code * _MIXER) >> np.uint64(1))  # type: ignore[return-value]


@kernel
def number_rows(rows: Floats, slots: Ints, keys: Floats, n_keys: int, add: bool, ids: Ints) -> int:
    """Write the id of each row, or −1, and return the number of keys.

    With `add`, a new row becomes the next key; the caller leaves room for them all. A slot
    holds the top of its key's hash and its id plus one, so that few probes touch `keys`.
    """
    last = len(slots) - 1
    # Hashing first leaves the second loop short enough for its cache misses to overlap.
    for i in range(len(rows)):
        ids[i] = _hash(rows, i)
    for i in range(len(rows)):
        stamp = ids[i] >> _ID_BITS
        at, found = stamp & last, -1
        while slots[at] and found < 0:
            if slots[at] >> _ID_BITS == stamp:
                key, same = (slots[at] & _ID_MASK) - 1, True
                for j in range(rows.shape[1]):
                    same &= keys[key, j] == rows[i, j]
                found = key if same else -1
            at = (at + 1) & last
        if found < 0 and add:
            found, n_keys = n_keys, n_keys + 1
            slots[at] = stamp << _ID_BITS | n_keys
            for j in range(rows.shape[1]):
                keys[found, j] = rows[i, j]
        ids[i] = found
    return n_keys


@kernel
def add_rows(ids: Ints, values: Floats, sums: Floats) -> None:
    """Add each row of `values` to the row of `sums` that its id names."""
    for i in range(len(ids)):
        for c in range(values.shape[1]):
            sums[ids[i], c] += values[i, c]
