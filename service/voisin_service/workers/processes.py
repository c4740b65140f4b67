"""Tasks run in processes of their own, here or under Dask, since only a process can be stopped."""

import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

from voisin_service.errors import StorageUnavailable
from voisin_service.operations import jobs
from voisin_service.operations.jobs import WorkItem
from voisin_service.settings import ServiceSettings
from voisin_service.storage import Store
from voisin_service.workers.children import Child
from voisin_service.workers.executor import Interrupted, JobFailed, TryFailed

WATCH_SECONDS = 0.05
RECORD_SECONDS = 0.25
# A process keeps much of what a large job freed, and it would count against the next job.
RETIREMENT_BYTES = 2**30
ADVICE = "fewer rows, features or members need less."


class Workers:
    """One process for each running task, kept for the next."""

    def __init__(self, store: Store, settings: ServiceSettings) -> None:
        self._store = store
        self._settings = settings
        self._max_memory = settings.fit_bytes
        self._lock = threading.Lock()
        self._closing = False
        # One starts ahead, so that the first task does not wait for its imports.
        self._idle = [Child(_work, settings)]

    def run(self, task: WorkItem) -> None:
        """Run a task to its end, unless its try is superseded or it passes a limit."""
        # Dask runs a task again when its worker dies, even if the job has just ended.
        self._check_record(task)
        worker = self._take()
        try:
            outcome = self._watch(worker, task)
        except Exception:
            self._replace(worker)
            raise
        if worker.memory() > RETIREMENT_BYTES:
            self._replace(worker)
        else:
            with self._lock:
                self._idle.append(worker)
        if outcome is not None:
            raise outcome

    def interrupt(self) -> None:
        """Make every `run` give up soon."""
        self._closing = True

    def close(self) -> None:
        for worker in self._idle:
            worker.kill()

    def _take(self) -> Child:
        with self._lock:
            self._idle = [worker for worker in self._idle if worker.process.is_alive()]
            return self._idle.pop() if self._idle else Child(_work, self._settings)

    def _replace(self, worker: Child) -> None:
        worker.kill()
        with self._lock:
            if not (self._idle or self._closing):
                self._idle.append(Child(_work, self._settings))

    def _watch(self, worker: Child, task: WorkItem) -> Exception | None:
        started = checked = time.monotonic()
        try:
            worker.pipe.send(task)
            while not worker.pipe.poll(WATCH_SECONDS):
                self._check_limits(worker, time.monotonic() - started)
                if time.monotonic() - checked > RECORD_SECONDS:
                    self._check_record(task)
                    checked = time.monotonic()
            outcome: Exception | None = worker.pipe.recv()
        except (EOFError, ConnectionError) as error:
            worker.kill()
            raise TryFailed(
                f"The worker died (exit code {worker.process.exitcode}). It was killed or ran out "
                f"of memory; {ADVICE}"
            ) from error
        return outcome

    def _check_record(self, task: WorkItem) -> None:
        if self._closing:
            raise Interrupted
        # The work can go on while the database is away.
        with suppress(StorageUnavailable):
            jobs.check_current(self._store, task.job_try)

    def _check_limits(self, worker: Child, seconds: float) -> None:
        if seconds > (limit := self._settings.max_fit_seconds):
            raise JobFailed(
                f"The job ran past VOISIN_MAX_FIT_SECONDS, which is {limit:g}; {ADVICE}"
            )
        if worker.memory() > self._max_memory:
            raise JobFailed(
                f"The job needed more memory than VOISIN_MAX_FIT_MEMORY, which is "
                f"{self._max_memory:,} bytes; {ADVICE}"
            )


def _work(pipe: Connection, settings: ServiceSettings) -> None:
    # Imported here, to keep the numerical libraries out of Dask's own processes.
    from voisin_service.workers.tasks import serve

    serve(pipe, settings)
