"""Counts a character in a body and in its cells. The difference shows what a parser filled in."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

PART_BYTES = 1 << 18  # stays in the cache


def count_byte(data: bytes | NDArray[np.uint8], character: str, start: int = 0) -> int:
    """Count as `bytes.count` does, several times faster."""
    codes = np.frombuffer(data, np.uint8)
    parts = (codes[at : at + PART_BYTES] for at in range(start, len(codes), PART_BYTES))
    return sum(int(np.count_nonzero(part == ord(character))) for part in parts)


def count_in_cells(frame: pl.DataFrame, character: str) -> int:
    counts = frame.select(pl.col(pl.String).str.count_matches(character, literal=True).sum())
    return sum(column.item() for column in counts)
