"""The threads that share a large table's columns."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

Column = TypeVar("Column")
Result = TypeVar("Result")

_CELLS_WORTH_THREADS = 400_000  # a smaller table must not wait in the pool behind a large one
_POOL = ThreadPoolExecutor(pl.thread_pool_size(), "columns")  # its threads start when first used


def each_column(
    work: Callable[[Column], Result], columns: Sequence[Column], n_rows: int
) -> list[Result]:
    is_large = n_rows * len(columns) >= _CELLS_WORTH_THREADS
    return list((_POOL.map if is_large else map)(work, columns))
