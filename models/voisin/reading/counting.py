"""Counts a character in a body and in its cells. The difference shows what a parser filled in."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

PART_BYTES = 1 << 18  # stays in the cache


def count_bytes(data: bytes | NDArray[np.uint8], text: str, start: int = 0) -> int:
    """Count the places where a short text starts, several times faster than `bytes.count`."""
    codes, (first, *others), count = np.frombuffer(data, np.uint8), text.encode(), 0
    for at in range(start, len(codes) - len(others), PART_BYTES):
        stop = min(at + PART_BYTES, len(codes) - len(others))
        matches = codes[at:stop] == first
        for shift, code in enumerate(others, 1):
            matches &= codes[at + shift : stop + shift] == code
        count += int(np.count_nonzero(matches))
    return count


def count_in_cells(frame: pl.DataFrame, character: str) -> int:
    counts = frame.select(pl.col(pl.String).str.count_matches(character, literal=True).sum())
    return sum(column.item() for column in counts)
