"""Inside a worker process: run each task that arrives, and say how it ended."""

import logging
from multiprocessing.connection import Connection

from voisin import Refusal, warm_up
from voisin_service.errors import JobDefect, ServiceError, StorageUnavailable
from voisin_service.operations import fitting, jobs, scoring
from voisin_service.operations.catalog import Catalog
from voisin_service.operations.jobs import Superseded, WorkItem
from voisin_service.settings import ServiceSettings
from voisin_service.storage import Store
from voisin_service.workers.executor import JobFailed, TryFailed

logger = logging.getLogger(__name__)


def serve(pipe: Connection, settings: ServiceSettings) -> None:
    store = Store.of(settings)
    # This budget keeps one model: the one that the next chunk will most likely need.
    catalog = Catalog(store, budget=1)
    warm_up()
    while True:
        pipe.send(_outcome(store, catalog, pipe.recv()))


def _outcome(store: Store, catalog: Catalog, task: WorkItem) -> Exception | None:
    try:
        _run(store, catalog, task)
    except Superseded:
        return Superseded()
    except StorageUnavailable as error:
        return TryFailed(str(error))
    except (Refusal, ServiceError) as error:
        return JobFailed(str(error))
    except MemoryError:
        return JobFailed("The job ran out of memory; fewer rows, features or members need less.")
    except Exception as error:
        logger.exception("The job met an internal error", extra={"job": task.job_try.job_id})
        return JobFailed(JobDefect.reason_for(error))
    return None


def _run(store: Store, catalog: Catalog, task: WorkItem) -> None:
    is_first = task.chunk == 0 or not task.job_try.is_batch
    if is_first:
        jobs.begin(store, task.job_try)
    if task.chunk is not None:
        scoring.score_chunk(store, catalog, task.job_try, task.chunk)
    elif task.job_try.is_batch:
        scoring.join_parts(store, task.job_try)
    else:
        fitting.run_fit(store, task.job_try)
