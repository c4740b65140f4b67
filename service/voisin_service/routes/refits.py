"""The route that makes a model's next version from more rows."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from voisin_service.errors import FitFailed, JobDefect
from voisin_service.operations import refitting, registry
from voisin_service.operations.resources import Idempotency
from voisin_service.routes import examples
from voisin_service.routes.bodies import table_bytes
from voisin_service.routes.openapi import LOCATION, table_body
from voisin_service.routes.parameters import IdempotencyKey, ModelRef, service_of
from voisin_service.routes.problems import problems
from voisin_service.routes.rows import rows_in
from voisin_service.routes.serving import served_model, with_rows
from voisin_service.routes.waiting import wait_for
from voisin_service.routes.work import allowance_of, supervised
from voisin_service.schemas.jobs import Status
from voisin_service.schemas.models import Model
from voisin_service.schemas.predictions import RefitQuery

router = APIRouter(prefix="/models", tags=["models"])


@router.post(
    "/{ref}/refit",
    status_code=201,
    responses={
        201: {"description": "The model is ready.", "headers": LOCATION},
        202: {"description": "The fit goes on.", "headers": LOCATION, "model": Model},
        **problems(404, 408, 409, 413, 429),
    },
    openapi_extra=table_body(examples.LABELLED_ROWS),
)
async def refit_model(
    request: Request,
    response: Response,
    ref: ModelRef,
    query: Annotated[RefitQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Model:
    """Make the name's next version from the model's rows and these, by the same request.

    The rows are stored together as a new dataset, and the answer is that of a fit.
    """
    service, model = service_of(request), await served_model(request, ref)
    expected, data = refitting.expected_rows(model), await table_bytes(request)
    asked = query.model_dump_json(exclude={"wait"}).encode()
    idempotency = await supervised(
        request, Idempotency.of, idempotency_key, ref.encode(), asked, data
    )
    rows = await rows_in(request, data, query, expected)
    refit = partial(refitting.refit, service.store, model, rows, query.retune, idempotency)
    made = await with_rows(request, rows, partial(refit, service.settings.max_queue_length))
    allowance_of(request.scope).keep_only(0)
    service.dispatcher.wake()
    made = await wait_for(request, made, registry.get_model, query.wait)
    JobDefect.check(made.error, made.id)
    if made.error is not None:
        raise FitFailed(made.error, made.id)
    service.catalog.forget_references()
    response.status_code = 201 if made.status is Status.READY else 202
    response.headers["Location"] = f"/v1/models/{made.id}"
    return made
