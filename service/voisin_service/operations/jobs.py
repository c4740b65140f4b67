"""The queue of background work.

A job is a row. Claiming it starts a new try under a lease, which its dispatcher renews; a job whose
lease ran out is claimed again. Every change on behalf of a try goes through `_current`, so a try
that was cancelled, deleted or replaced changes nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from voisin_service.errors import AlreadyFinished, QueueFull
from voisin_service.schemas.jobs import UNFINISHED, Status
from voisin_service.storage import Store
from voisin_service.storage.records import JobRecord, now

LEASE = timedelta(seconds=30)
# Restarts are rarely the job's fault, but a job that takes the whole service down must end.
MAX_INTERRUPTIONS = 20


class JobTry(NamedTuple):
    """One try at a job."""

    job_id: str
    number: int

    @property
    def is_batch(self) -> bool:
        return self.job_id.startswith("bat_")


class WorkItem(NamedTuple):
    """What one worker does in one go: a chunk of a batch, or else the step that ends the job."""

    job_try: JobTry
    chunk: int | None = None


class Superseded(Exception):
    """The try is no longer the job's current one, and should stop."""


def check_room(session: Session, max_length: int) -> None:
    waiting = select(func.count()).where(JobRecord.status == Status.QUEUED)
    if session.execute(waiting).scalar_one() >= max_length:
        raise QueueFull(
            f"The queue has reached VOISIN_MAX_QUEUE_LENGTH, which is {max_length:,}; send this "
            "again later, or cancel fits or batches that are waiting."
        )


def count_by_status(store: Store) -> dict[str, int]:
    counts = select(JobRecord.status, func.count()).group_by(JobRecord.status)
    with store.database.reading() as session:
        return dict.fromkeys(Status, 0) | dict(session.execute(counts).all())


def claim(store: Store, lease: timedelta = LEASE) -> JobTry | None:
    """Start a try at the oldest job that waits, if there is one."""
    # Look before taking the write lock, since an idle service asks all the time.
    with store.database.reading() as session:
        if _oldest_waiting(session) is None:
            return None
    with store.database.writing() as session:
        while job := _oldest_waiting(session):
            if job.status == Status.QUEUED or job.begun_tries < MAX_INTERRUPTIONS:
                job.status, job.progress, job.leased_until = Status.RUNNING, 0.0, now() + lease
                job.tries += 1
                return JobTry(job.id, job.tries)
            job.status = Status.FAILED
            job.error = f"The service stopped {job.begun_tries} times while this job was running."
    return None


def begin(store: Store, job_try: JobTry) -> None:
    """Note that a worker has taken up the try. Until then, no crash can be the job's doing."""
    with store.database.writing() as session:
        _current(session, job_try).begun_tries += 1


def check_current(store: Store, job_try: JobTry) -> None:
    with store.database.reading() as session:
        _current(session, job_try)


def renew(store: Store, job_try: JobTry, lease: timedelta = LEASE) -> None:
    with store.database.writing() as session:
        _current(session, job_try).leased_until = now() + lease


def report_progress(store: Store, job_try: JobTry, fraction: float) -> None:
    with store.database.writing() as session:
        job = _current(session, job_try)
        job.progress = max(job.progress, fraction)


def add_progress(store: Store, job_try: JobTry, share: float) -> None:
    """Count one of the parts that end in any order. A part that runs again counts again."""
    with store.database.writing() as session:
        job = _current(session, job_try)
        job.progress = min(job.progress + share, 0.99)


@contextmanager
def finishing(store: Store, job_try: JobTry) -> Iterator[Session]:
    """The transaction in which a try records its result, and the job becomes ready."""
    with store.database.writing() as session:
        job = _current(session, job_try)
        yield session
        job.status, job.progress = Status.READY, 1.0


def fail(store: Store, job_try: JobTry, reason: str, max_tries: int = 1) -> None:
    """Count a try as failed. The job fails with the last that is allowed, or else waits again."""
    with store.database.writing() as session:
        job = _current(session, job_try)
        job.failed_tries += 1
        if job.failed_tries < max_tries:
            job.status, job.progress = Status.QUEUED, 0.0
        else:
            job.status = Status.FAILED
            job.error = f"{reason} It was tried {max_tries} times." if max_tries > 1 else reason


def release(store: Store, job_try: JobTry) -> None:
    """Give the job back to the queue, through no fault of its own."""
    with store.database.writing() as session:
        job = _current(session, job_try)
        job.status, job.progress = Status.QUEUED, 0.0


def cancel(job: JobRecord) -> None:
    """Mark a job as cancelled, in the caller's transaction. Whoever runs it then stops."""
    if job.status not in (*UNFINISHED, Status.CANCELLED):
        raise AlreadyFinished(f"{job.id} is already {job.status}; there is nothing to cancel.")
    job.status = Status.CANCELLED


def expire_leases(store: Store) -> None:
    """Let interrupted jobs run again at once, when no other process can be working on them."""
    with store.database.writing() as session:
        running = JobRecord.status == Status.RUNNING
        session.execute(update(JobRecord).where(running).values(leased_until=now()))


def _oldest_waiting(session: Session) -> JobRecord | None:
    abandoned = (JobRecord.status == Status.RUNNING) & (JobRecord.leased_until <= now())
    waiting = select(JobRecord).where((JobRecord.status == Status.QUEUED) | abandoned)
    # Past their prefixes, the ids of fits and of batches sort together by time.
    return session.scalar(waiting.order_by(func.substr(JobRecord.id, len("mdl_") + 1)).limit(1))


def _current(session: Session, job_try: JobTry) -> JobRecord:
    job = session.get(JobRecord, job_try.job_id)
    if job is None or job.status != Status.RUNNING or job.tries != job_try.number:
        raise Superseded
    return job
