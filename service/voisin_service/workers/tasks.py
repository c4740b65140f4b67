"""Inside a worker process: run each task that arrives, and say how it ended."""

import logging
import os
import signal
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from voisin import Refusal, warm_up
from voisin_service import logs
from voisin_service.errors import JobDefect, ServiceError, StorageUnavailable
from voisin_service.operations import fitting, jobs, scoring
from voisin_service.operations.catalog import Catalog
from voisin_service.operations.jobs import Superseded, WorkItem
from voisin_service.settings import ServiceSettings
from voisin_service.storage import Store
from voisin_service.workers.executor import JobFailed, TryFailed

logger = logging.getLogger(__name__)

# Jobs yield the processor to predictions.
NICENESS = 10


def serve(settings: ServiceSettings, pipe: Connection) -> None:
    # Ctrl-C reaches the whole process group, and it is for the service to stop its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(NICENESS)
    # If jobs together exhaust the memory, Linux then kills one of them and not the API process.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    logs.configure()
    store = Store.of(settings)
    # This budget keeps one model: the one that the next chunk will most likely need.
    catalog = Catalog(store, budget=1)
    warm_up()
    with suppress(EOFError, ConnectionError):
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
