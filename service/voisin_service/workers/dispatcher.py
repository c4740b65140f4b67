"""The thread of each API process that takes jobs from the queue and records how they end."""

import logging
import threading
import time
from contextlib import suppress
from datetime import timedelta

from voisin_service.errors import JobDefect, StorageUnavailable
from voisin_service.operations import jobs, scoring
from voisin_service.operations.jobs import JobTry, Superseded
from voisin_service.settings import ServiceSettings
from voisin_service.storage import Store
from voisin_service.workers.executor import Executor, Interrupted, JobFailed, Run, TryFailed

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.5
RENEWALS_PER_LEASE = 6


class Dispatcher:
    """Keeps the executor busy. Any number of dispatchers may share one queue."""

    def __init__(self, store: Store, executor: Executor, settings: ServiceSettings) -> None:
        self._store = store
        self._executor = executor
        self._max_tries = settings.max_tries
        self._lease = timedelta(seconds=settings.lease_seconds)
        self._runs: dict[JobTry, Run] = {}
        self._renewed_at = time.monotonic()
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
        for job_try in self._runs:
            with suppress(Superseded, StorageUnavailable):
                jobs.release(self._store, job_try)

    def _run(self) -> None:
        while not self._closing:
            try:
                # Storage logs its own failures.
                with suppress(StorageUnavailable):
                    self._tick()
            except Exception:
                # Nothing is lost by going on: a job that was dropped here outlives its lease.
                logger.exception("The dispatcher will try again")
            self._woken.wait(TICK_SECONDS)
            self._woken.clear()

    def _tick(self) -> None:
        period = self._lease.total_seconds() / RENEWALS_PER_LEASE
        is_due = time.monotonic() - self._renewed_at >= period
        if is_due:
            self._renewed_at = time.monotonic()
        for job_try, run in list(self._runs.items()):
            try:
                if run.done():
                    self._record_end(job_try, run)
                    self._forget(job_try)
                elif is_due:
                    jobs.renew(self._store, job_try, self._lease)
            except Superseded:
                self._forget(job_try)
        for _ in range(self._executor.capacity() - len(self._runs)):
            if (claimed := jobs.claim(self._store, self._lease)) is None:
                break
            with suppress(Superseded):
                self._start(claimed)

    def _start(self, job_try: JobTry) -> None:
        _log("The try starts", job_try)
        n_chunks = scoring.count_chunks(self._store, job_try) if job_try.is_batch else 0
        self._runs[job_try] = self._executor.start(job_try, n_chunks)
        self._runs[job_try].add_done_callback(lambda _: self.wake())

    def _record_end(self, job_try: JobTry, run: Run) -> None:
        """The reason goes to the record alone, since it may quote the client's rows."""
        try:
            run.result()
        except (Superseded, Interrupted):
            jobs.release(self._store, job_try)
        except JobFailed as error:
            jobs.fail(self._store, job_try, str(error))
            _log("The job failed", job_try)
        except TryFailed as error:
            jobs.fail(self._store, job_try, str(error), self._max_tries)
            _log(f"The try failed: {error}", job_try)
        except Exception as error:
            logger.exception("The executor failed", extra={"job": job_try.job_id})
            jobs.fail(self._store, job_try, JobDefect.reason_for(error), self._max_tries)

    def _forget(self, job_try: JobTry) -> None:
        self._runs.pop(job_try).cancel()
        _log("The try is over", job_try)
        if job_try.is_batch:
            # Removing thousands of parts must not hold up the renewal of leases.
            arguments = (self._store, job_try)
            threading.Thread(target=scoring.discard_parts, args=arguments, daemon=True).start()


def _log(message: str, job_try: JobTry) -> None:
    logger.info(message, extra={"job": job_try.job_id, "try": job_try.number})
