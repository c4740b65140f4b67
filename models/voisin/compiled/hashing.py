"""An open-addressing hash table that numbers the distinct rows of a float matrix."""

import numpy as np

from voisin.compiled.jit import inlined, kernel
from voisin.support.arrays import Floats, Ints

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_ID_BITS = 32
_ID_MASK = (1 << _ID_BITS) - 1


@inlined
def _hash(rows: Floats, codes: Ints) -> None:
    """Column by column, so that the loop over the rows vectorises."""
    for j in range(rows.shape[1]):
        for i in range(len(rows)):
            bits = np.float64(rows[i, j] + 0.0).view(np.uint64)  # adding 0.0 turns −0.0 into 0.0
            code = (np.uint64(codes[i]) ^ bits ^ (bits >> np.uint64(32))) * _MIXER
            codes[i] = ((code ^ (code >> np.uint64(29))) * _MIXER) >> np.uint64(1)


@inlined
def _same(keys: Floats, key: int, rows: Floats, i: int) -> bool:
    j = 0
    while j < rows.shape[1] and keys[key, j] == rows[i, j]:
        j += 1
    return j == rows.shape[1]


@inlined
def _probe(slots: Ints, stamp: int, keys: Floats, rows: Floats, i: int) -> np.uint64:
    """The slot that holds this row, or else the free one where it belongs."""
    at = stamp
    while True:
        place = np.uint64(at & (len(slots) - 1))
        slot = slots[place]
        if not slot or (slot >> _ID_BITS == stamp and _same(keys, (slot & _ID_MASK) - 1, rows, i)):
            return place
        at += 1


@kernel
def number_rows(rows: Floats, slots: Ints, keys: Floats, n_keys: int, add: bool, ids: Ints) -> int:
    """Write the id of each row, or −1, and return the number of keys.

    With `add`, a new row becomes the next key; the caller leaves room for them all. A slot
    holds the top of its key's hash and its id plus one, so that few probes touch `keys`.
    """
    ids[:] = 0
    # Hashing first leaves the second loop short enough for its cache misses to overlap.
    for start in range(0, len(rows), 512):
        _hash(rows[start : start + 512], ids[start : start + 512])
    for i in range(len(rows)):
        stamp = ids[i] >> _ID_BITS
        at = _probe(slots, stamp, keys, rows, i)
        if add and not slots[at]:
            for j in range(rows.shape[1]):
                keys[n_keys, j] = rows[i, j]
            n_keys += 1
            slots[at] = stamp << _ID_BITS | n_keys
        ids[i] = (slots[at] & _ID_MASK) - 1
    return n_keys
