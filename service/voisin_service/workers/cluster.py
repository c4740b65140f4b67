"""The executor of a cluster. Dask places the tasks, and runs again those of a worker that dies."""

import logging
import multiprocessing
import os
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

from cachetools import cached
from distributed import Client, Future, KilledWorker

from voisin_service.operations.jobs import JobTry, WorkItem
from voisin_service.settings import ServiceSettings
from voisin_service.storage import Store
from voisin_service.workers.executor import Interrupted, Run, TryFailed
from voisin_service.workers.processes import Workers

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 3
# Dask's nanny sets these for tasks that share a process. Ours have one each, and every core.
NANNY_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class DaskExecutor:
    """Connects when it can, so that the API works, and jobs wait, while the scheduler is away."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._settings = settings
        self._client: Any = None

    def capacity(self) -> int:
        try:
            if self._client is None or self._client.status == "closed":
                address = self._settings.dask_address
                self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            return sum(self._client.nthreads().values()) if self._client.status == "running" else 0
        except (OSError, RuntimeError) as error:
            logger.warning("Jobs are waiting for the Dask scheduler: %s", error)
            return 0

    def start(self, job_try: JobTry, n_chunks: int) -> Run:
        run = partial(_run_task, self._settings, job_try)
        key = f"{job_try.job_id}-{job_try.number}"
        chunks = self._client.map(run, range(n_chunks), key=key, pure=False)
        # A fit goes ahead of waiting chunks, or one large batch would hold up every other job.
        return _DaskRun(self._client.submit(run, None, chunks, key=key, priority=1))

    def close(self) -> None:
        if self._client is not None:
            self._client.close()


class _DaskRun:
    """The future of a try's last task, with Dask's own failures put in the executor's terms."""

    def __init__(self, future: Future) -> None:
        self._future = future

    def done(self) -> bool:
        return bool(self._future.done())

    def result(self) -> None:
        try:
            # A task's value is nothing, and fetching it could wait on a worker that is gone.
            if self._future.status != "finished":
                self._future.result(CONNECT_SECONDS)
        except KilledWorker as error:
            raise TryFailed("The worker died. It was killed or ran out of memory.") from error
        except (CancelledError, OSError) as error:
            raise Interrupted from error

    def cancel(self) -> None:
        self._future.release()

    def add_done_callback(self, callback: Callable[[Any], object], /) -> None:
        self._future.add_done_callback(callback)


def _run_task(settings: ServiceSettings, job_try: JobTry, chunk: int | None, *_: object) -> None:
    _workers(settings).run(WorkItem(job_try, chunk))


@cached({}, condition=threading.Condition())
def _workers(settings: ServiceSettings) -> Workers:
    # Dask starts its workers as daemons, which may have no children. Ours end with their parent.
    multiprocessing.current_process().daemon = False
    for name in NANNY_VARIABLES:
        if os.environ.get(name) == "1":
            del os.environ[name]
    return Workers(Store.of(settings), settings)
