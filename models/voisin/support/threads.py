"""One pool of threads for the compiled kernels, which all release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from functools import cache, partial
from typing import Generic, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from voisin.support.supervision import checkpoint

Item = TypeVar("Item")
Result = TypeVar("Result")

N_THREADS: int = cpu_count()
_state = threading.local()


@cache
def _libraries(user_api: str) -> ThreadpoolController:
    return ThreadpoolController().select(user_api=user_api)


@cache
def _pool(pid: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(max(N_THREADS - 1, 1), "voisin")


def work_alone() -> None:
    """From now on, this thread hands no work to the pool, and so never waits for another."""
    _state.is_alone = True


def each(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply `work` to the items on every core. Work that is already shared out stays put.

    The caller works too, and the pool's threads join it if they are free. So a small job never
    waits for a large one.
    """
    if len(items) < 2 or getattr(_state, "is_alone", False):
        return [_checked(work, item) for item in items]
    job, pool = _Job(work, items), _pool(os.getpid())
    n_helpers = min(N_THREADS, len(items)) - 1
    helpers = [pool.submit(copy_context().run, job.join) for _ in range(n_helpers)]
    job.join()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return job.end()


def _checked(work: Callable[[Item], Result], item: Item) -> Result:
    checkpoint()
    return work(item)


class _Job(Generic[Item, Result]):
    """Items that any number of threads take, one at a time and in order."""

    def __init__(self, work: Callable[[Item], Result], items: Sequence[Item]) -> None:
        self._left = deque((at, partial(_checked, work, item)) for at, item in enumerate(items))
        self._results: dict[int, Result] = {}
        self._errors: dict[int, BaseException] = {}

    def join(self) -> None:
        _state.is_alone = True
        try:
            # This limit belongs to the calling thread.
            with _libraries("openmp").limit(limits=1), suppress(IndexError):
                while True:
                    self._do(*self._left.popleft())
        finally:
            _state.is_alone = False
            self._left.clear()

    def end(self) -> list[Result]:
        """Of several errors, the first item's is raised, so that no thread decides which."""
        try:
            if self._errors:
                raise self._errors[min(self._errors)]
            return [self._results[at] for at in range(len(self._results))]
        finally:
            # A helper that was cancelled stays in the pool's queue, and would keep these alive.
            self._results, self._errors = {}, {}

    def _do(self, at: int, task: Callable[[], Result]) -> None:
        try:
            self._results[at] = task()
        except BaseException as error:
            self._errors[at] = error
            self._left.clear()


def each_slice(work: Callable[[slice], Result], n: int, size: int) -> list[Result]:
    """Apply `work` to consecutive slices of `range(n)`, of at most `size` each."""
    if 0 < n <= size:
        return [_checked(work, slice(0, n))]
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
            _BlasLimit.stack.enter_context(_libraries("blas").limit(limits=1))
        _BlasLimit.users += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.users -= 1
            if not _BlasLimit.users:
                _BlasLimit.stack.close()
