"""The thread of each API process that takes jobs from the queue and records how they end."""

import logging
import threading
import time
from contextlib import suppress
from datetime import timedelta

from voisin_service.errors import StorageUnavailable
from voisin_service.operations import jobs, scoring
from voisin_service.operations.jobs import Attempt, Superseded
from voisin_service.settings import Settings
from voisin_service.storage import Store
from voisin_service.workers.executor import Executor, Interrupted, JobFailed, Run, TryFailed

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.5
RENEWALS_PER_LEASE = 6


class Dispatcher:
    """Keeps the executor busy. Any number of dispatchers may share one queue."""

    def __init__(self, store: Store, executor: Executor, settings: Settings) -> None:
        self._store = store
        self._executor = executor
        self._max_tries = settings.max_tries
        self._lease = timedelta(seconds=settings.lease_seconds)
        self._runs: dict[Attempt, Run] = {}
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
        for attempt in self._runs:
            with suppress(Superseded, StorageUnavailable):
                jobs.release(self._store, attempt)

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
        for attempt, run in list(self._runs.items()):
            try:
                if run.done():
                    self._record_end(attempt, run)
                    self._forget(attempt)
                elif is_due:
                    jobs.renew(self._store, attempt, self._lease)
            except Superseded:
                self._forget(attempt)
        for _ in range(self._executor.capacity() - len(self._runs)):
            if (claimed := jobs.claim(self._store, self._lease)) is None:
                break
            with suppress(Superseded):
                self._start(claimed)

    def _start(self, attempt: Attempt) -> None:
        _log("The try starts", attempt)
        n_chunks = scoring.count_chunks(self._store, attempt) if attempt.is_batch else 0
        self._runs[attempt] = self._executor.start(attempt, n_chunks)
        self._runs[attempt].add_done_callback(lambda _: self.wake())

    def _record_end(self, attempt: Attempt, run: Run) -> None:
        """The reason goes to the record alone, since it may quote the client's rows."""
        try:
            run.result()
        except (Superseded, Interrupted):
            jobs.release(self._store, attempt)
        except JobFailed as error:
            jobs.fail(self._store, attempt, str(error))
            _log("The job failed", attempt)
        except TryFailed as error:
            jobs.fail(self._store, attempt, str(error), self._max_tries)
            _log(f"The try failed: {error}", attempt)
        except Exception as error:
            logger.exception("The executor failed", extra={"job": attempt.job_id})
            reason = f"The job could not be run ({type(error).__name__}); see the log."
            jobs.fail(self._store, attempt, reason, self._max_tries)

    def _forget(self, attempt: Attempt) -> None:
        self._runs.pop(attempt).cancel()
        _log("The try is over", attempt)
        if attempt.is_batch:
            # Removing thousands of parts must not hold up the renewal of leases.
            arguments = (self._store, attempt)
            threading.Thread(target=scoring.discard_parts, args=arguments, daemon=True).start()


def _log(message: str, attempt: Attempt) -> None:
    logger.info(message, extra={"job": attempt.job_id, "try": attempt.number})
