"""Removing the files that no record names, which a crash can leave whole or half-written."""

import logging
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from voisin_service.operations.jobs import JobTry
from voisin_service.operations.scoring import PARTS, part_prefix
from voisin_service.schemas.jobs import Status
from voisin_service.storage import Store
from voisin_service.storage.records import DatasetRecord, JobRecord, ModelRecord, now

logger = logging.getLogger(__name__)

FOLDERS = ("datasets", "models", PARTS)
# A newer file may be waiting for its record to commit, on a machine whose clock is off.
GRACE = timedelta(hours=6)


def sweep(store: Store, grace: timedelta = GRACE) -> None:
    """Remove the spare files that are older than `grace`, which is 0 only if nobody is writing."""
    cutoff = now() - grace
    written = {key: at for folder in FOLDERS for key, at in store.files.written(folder).items()}
    with store.database.reading() as session:
        named, in_progress = named_files(session), _parts_in_progress(session)
    for key in written.keys() - named:
        if written[key] <= cutoff and not key.startswith(in_progress):
            logger.info("Removing the spare file %s", key)
            store.files.delete(key)


def named_files(session: Session) -> set[str]:
    datasets = map(DatasetRecord.file_of, session.scalars(select(DatasetRecord.id)))
    return {*datasets, *filter(None, session.scalars(select(ModelRecord.file)))}


def _parts_in_progress(session: Session) -> tuple[str, ...]:
    running = select(JobRecord).where(JobRecord.status == Status.RUNNING)
    return tuple(part_prefix(JobTry(job.id, job.tries)) for job in session.scalars(running))
