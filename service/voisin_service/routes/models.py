"""The routes that fit models and manage them."""

from typing import Annotated

from fastapi import APIRouter, Body, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from voisin_service.errors import FitFailed, JobDefect
from voisin_service.operations import fitting, registry
from voisin_service.routes import batches, examples
from voisin_service.routes.bodies import JsonRoute
from voisin_service.routes.openapi import LOCATION
from voisin_service.routes.parameters import (
    ExactModelRef,
    IdempotencyKey,
    ModelRef,
    StoreDep,
    service_of,
)
from voisin_service.routes.problems import problems
from voisin_service.routes.waiting import wait_for
from voisin_service.routes.work import allowance_of, supervised
from voisin_service.schemas.jobs import Status
from voisin_service.schemas.models import (
    FitQuery,
    FitRequest,
    Model,
    ModelPage,
    ModelsQuery,
    Name,
    WaitQuery,
)
from voisin_service.schemas.pages import Page

_router = APIRouter(prefix="/models", tags=["models"], route_class=JsonRoute)
any_role_router = APIRouter(prefix="/models", tags=["models"])

Alias = Annotated[
    Name,
    Path(
        description="A name for one version, such as `production`.",
        openapi_examples={"alias": {"value": "production"}},
    ),
]


@_router.post(
    "",
    status_code=201,
    responses={
        201: {"description": "The model is ready.", "headers": LOCATION},
        202: {"description": "The fit goes on.", "headers": LOCATION, "model": Model},
        **problems(404, 408, 409, 413, 429),
    },
)
async def fit_model(
    request: Request,
    response: Response,
    fit: Annotated[FitRequest, Body(openapi_examples=examples.FITS)],
    query: Annotated[FitQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Model:
    """Fit a model on a dataset, and measure its risk.

    The answer is 201 if the model is ready within `wait` seconds, and otherwise 202, while the
    fit goes on. What can be known beforehand is refused at once and stores nothing. A fit that
    fails later is kept as `failed`, and the 422 has its id in `model`.
    """
    service = service_of(request)
    limit = service.settings.max_queue_length
    queued = await supervised(
        request, fitting.submit_fit, service.store, fit, idempotency_key, limit
    )
    allowance_of(request.scope).keep_only(0)
    service.dispatcher.wake()
    model = await _wait_for(request, queued, query.wait)
    JobDefect.check(model.error, model.id)
    if model.error is not None:
        raise FitFailed(model.error, model.id)
    response.status_code = 201 if model.status is Status.READY else 202
    response.headers["Location"] = f"/v1/models/{model.id}"
    return model


@_router.get("", response_model=ModelPage)
def list_models(query: Annotated[ModelsQuery, Query()], store: StoreDep) -> Page[Model]:
    """List the models, the newest first."""
    return registry.list_models(store, query)


@any_role_router.get("/{ref}", responses=problems(404))
async def get_model(
    request: Request, ref: ModelRef, query: Annotated[WaitQuery, Query()], store: StoreDep
) -> Model:
    """Show a model: its status, inputs, chosen settings and risk."""
    model = await run_in_threadpool(registry.get_model, store, ref)
    return await _wait_for(request, model, query.wait)


@_router.delete("/{ref}", status_code=204, responses=problems(404, 409))
def delete_model(ref: ExactModelRef, store: StoreDep) -> None:
    """Delete a model, unless an alias or an aggregate uses it. A fit in progress stops."""
    registry.delete_model(store, ref)


@_router.post("/{ref}/cancel", responses=problems(404, 409))
def cancel_model(ref: ExactModelRef, store: StoreDep) -> Model:
    """Stop a queued or running fit. The model stays, as `cancelled`."""
    return registry.cancel_model(store, ref)


@_router.put("/{ref}/aliases/{alias}", responses=problems(404, 409))
def set_alias(ref: ModelRef, alias: Alias, store: StoreDep) -> Model:
    """Point an alias at this version. Predictions by `name@alias` follow it."""
    return registry.set_alias(store, ref, alias)


@_router.delete("/{ref}/aliases/{alias}", status_code=204, responses=problems(404))
def remove_alias(ref: ModelRef, alias: Alias, store: StoreDep) -> None:
    """Remove an alias, by the model's bare name or by the version that it points at."""
    registry.remove_alias(store, ref, alias)


async def _wait_for(request: Request, model: Model, seconds: float) -> Model:
    model = await wait_for(request, model, registry.get_model, seconds)
    if model.status is Status.READY:
        # A client that is told so must get this version when it next predicts by name.
        service_of(request).catalog.forget_references()
    return model


router = APIRouter()
router.include_router(_router)
router.include_router(batches.router)
