"""The routes that score stored datasets in the background."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from voisin_service.errors import JobDefect
from voisin_service.operations import batches
from voisin_service.routes.bodies import JsonRoute
from voisin_service.routes.openapi import LOCATION
from voisin_service.routes.parameters import IdempotencyKey, ModelRef, StoreDep, service_of
from voisin_service.routes.problems import problems
from voisin_service.routes.waiting import wait_for
from voisin_service.routes.work import in_thread
from voisin_service.schemas.batches import Batch, BatchPage, BatchQuery, BatchRequest
from voisin_service.schemas.jobs import Status
from voisin_service.schemas.models import WaitQuery
from voisin_service.schemas.pages import Page, PageQuery

router = APIRouter(tags=["batches"], route_class=JsonRoute)

BatchId = Annotated[str, Path(description="The batch's id.")]


@router.post(
    "/models/{ref}/batches",
    status_code=202,
    responses={
        201: {"description": "The batch is ready.", "headers": LOCATION, "model": Batch},
        202: {"description": "The batch as it stands.", "headers": LOCATION},
        **problems(404, 408, 409, 413, 429),
    },
)
async def start_batch(
    request: Request,
    response: Response,
    ref: ModelRef,
    body: BatchRequest,
    query: Annotated[BatchQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Batch:
    """Score a stored dataset in the background, into a new dataset.

    Once the batch is ready, `result` is the id of that dataset. It has one row for each row
    scored, in order, and the columns that predict gives in a table.
    """
    service = service_of(request)
    limit = service.settings.max_queue_length
    arguments = (service.store, service.catalog, ref, body, query, idempotency_key, limit)
    queued = await in_thread(batches.submit_batch, *arguments)
    service.dispatcher.wake()
    batch = await wait_for(request, queued, batches.get_batch, query.wait)
    JobDefect.check(batch.error)
    response.status_code = 201 if batch.status is Status.READY else 202
    response.headers["Location"] = f"/v1/batches/{batch.id}"
    return batch


@router.get("/batches", response_model=BatchPage)
def list_batches(query: Annotated[PageQuery, Query()], store: StoreDep) -> Page[Batch]:
    """List the batches, the newest first."""
    return batches.list_batches(store, query)


@router.get("/batches/{id}", responses=problems(404))
async def get_batch(
    request: Request, id: BatchId, query: Annotated[WaitQuery, Query()], store: StoreDep
) -> Batch:
    """Show a batch: its status, its progress and its result."""
    batch = await run_in_threadpool(batches.get_batch, store, id)
    return await wait_for(request, batch, batches.get_batch, query.wait)


@router.post("/batches/{id}/cancel", responses=problems(404, 409))
def cancel_batch(id: BatchId, store: StoreDep) -> Batch:
    """Stop a queued or running batch. It stays, as `cancelled`, and makes no dataset."""
    return batches.cancel_batch(store, id)


@router.delete("/batches/{id}", status_code=204, responses=problems(404))
def delete_batch(id: BatchId, store: StoreDep) -> None:
    """Delete a batch, and stop it if it is in progress. The dataset that it made stays."""
    batches.delete_batch(store, id)
