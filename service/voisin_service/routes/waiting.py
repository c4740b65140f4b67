"""`?wait=`: holding an answer back until a job ends."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from voisin_service.errors import StorageUnavailable
from voisin_service.routes.parameters import service_of
from voisin_service.schemas.batches import Batch
from voisin_service.schemas.jobs import UNFINISHED
from voisin_service.schemas.models import Model
from voisin_service.storage import Store

Job = TypeVar("Job", Model, Batch)

FIRST_POLL_SECONDS = 0.01
LONGEST_POLL_SECONDS = 0.25


async def wait_for(
    request: Request, job: Job, get: Callable[[Store, str], Job], seconds: float
) -> Job:
    """Poll the record until the job ends, since any process may be the one that runs it."""
    service = service_of(request)
    deadline = time.monotonic() + seconds
    pause = FIRST_POLL_SECONDS
    while job.status in UNFINISHED:
        left = min(deadline, service.shutdown.deadline) - time.monotonic()
        if left <= 0 or await request.is_disconnected():
            break
        await asyncio.sleep(min(pause, left))
        pause = min(1.2 * pause, LONGEST_POLL_SECONDS)
        # The job is stored, and a 503 now would make the client think that it is not.
        with suppress(StorageUnavailable):
            job = await run_in_threadpool(get, service.store, job.id)
    return job
