"""The thread of each API process that takes jobs from the queue and watches over them."""

import logging
import threading
import time
from contextlib import suppress

from voisin_service.errors import StorageUnavailable
from voisin_service.operations import jobs
from voisin_service.operations.jobs import Attempt, Superseded
from voisin_service.settings import Settings
from voisin_service.storage import Store
from voisin_service.workers.executor import Executor, WorkerDied

logger = logging.getLogger(__name__)

BUSY_TICK_SECONDS = 0.05
IDLE_TICK_SECONDS = 0.5
# A renewal is also how a cancelled try is noticed.
RENEWAL_SECONDS = 0.5


class Dispatcher:
    """Keeps up to `fit_slots` tries running. Any number of dispatchers may share one queue."""

    def __init__(self, store: Store, executor: Executor, settings: Settings) -> None:
        self._store = store
        self._executor = executor
        self._settings = settings
        self._renewed_at: dict[Attempt, float] = {}
        self._woken = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="dispatcher", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        """Look at the queue now."""
        self._woken.set()

    def close(self) -> None:
        """Stop the workers, and leave their jobs in the queue for the next start."""
        self._closing = True
        self.wake()
        self._thread.join()
        self._executor.close()
        for attempt in self._renewed_at:
            with suppress(Superseded, StorageUnavailable):
                jobs.release(self._store, attempt)

    def _run(self) -> None:
        while not self._closing:
            try:
                self._tick()
            except Exception:
                # Nothing is lost by going on: a job that was dropped here outlives its lease.
                logger.exception("The dispatcher will try again")
                time.sleep(IDLE_TICK_SECONDS)
            self._woken.wait(BUSY_TICK_SECONDS if self._renewed_at else IDLE_TICK_SECONDS)
            self._woken.clear()

    def _tick(self) -> None:
        for attempt in list(self._renewed_at):
            self._watch(attempt)
        while len(self._renewed_at) < self._settings.fit_slots:
            claimed = jobs.claim(self._store)
            if claimed is None:
                return
            self._executor.start(claimed)
            self._renewed_at[claimed] = time.monotonic()

    def _watch(self, attempt: Attempt) -> None:
        try:
            if self._executor.is_done(attempt):
                del self._renewed_at[attempt]
            elif time.monotonic() - self._renewed_at[attempt] > RENEWAL_SECONDS:
                jobs.renew(self._store, attempt)
                self._renewed_at[attempt] = time.monotonic()
        except Superseded:
            del self._renewed_at[attempt]
            self._executor.stop(attempt)
        except WorkerDied as death:
            del self._renewed_at[attempt]
            with suppress(Superseded):
                self._retry_or_fail(attempt, death)

    def _retry_or_fail(self, attempt: Attempt, death: WorkerDied) -> None:
        logger.warning("The worker of %s died on try %d: %s", *attempt, death)
        if attempt.number < self._settings.max_tries:
            jobs.release(self._store, attempt)
            return
        jobs.fail(
            self._store,
            attempt,
            f"The worker died ({death}) on try {attempt.number}, the last. It was killed or ran "
            "out of memory; fewer rows, features or members need less.",
        )
