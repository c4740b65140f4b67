"""One pool of threads for the compiled kernels, which all release the GIL."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

N_THREADS: int = cpu_count()
_state = threading.local()


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def _join_pool() -> None:
    _state.pooled = True
    _libraries().limit(limits=1, user_api="openmp")  # this limit belongs to the calling thread


@cache
def _pool(pid: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(N_THREADS, "voisin", _join_pool)


def each(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply `work` to the items on every core. Work that is already on the pool stays put."""
    if len(items) < 2 or getattr(_state, "pooled", False):
        return [work(item) for item in items]
    return list(_pool(os.getpid()).map(work, items))


def each_slice(work: Callable[[slice], Result], n: int, size: int) -> list[Result]:
    """Apply `work` to consecutive slices of `range(n)`, of at most `size` each."""
    if 0 < n <= size:
        return [work(slice(0, n))]
    return each(work, slices(n, size))


def slices(n: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def each_fit(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Like `each`, for work that can use the pool itself when there are more cores than items."""
    return each(work, items) if len(items) >= N_THREADS else [work(item) for item in items]


class _BlasLimit:
    """BLAS has one limit for the whole process: the first user sets it and the last lifts it."""

    lock = threading.Lock()
    users = 0
    stack = ExitStack()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS's own threads from competing with the pool, and from changing the last digits."""
    with _BlasLimit.lock:
        if not _BlasLimit.users:
            _BlasLimit.stack.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _BlasLimit.users += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.users -= 1
            if not _BlasLimit.users:
                _BlasLimit.stack.close()
