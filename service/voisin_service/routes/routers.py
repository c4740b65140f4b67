"""Which routes the service has, who may call them, and how the docs page introduces them."""

from collections.abc import Callable

from fastapi import APIRouter, Depends, FastAPI

from voisin_service.routes import (
    datasets,
    health,
    inference,
    models,
    predictions,
    reports,
    streams,
    transfer,
)
from voisin_service.routes.access import admin_only
from voisin_service.routes.parameters import refuse_stray_query
from voisin_service.routes.problems import problems

DESCRIPTION = """\
Predictions by local averaging and convex aggregation, with their risk.

Open each of these routes, and press *Try it out* and *Execute*. The examples work as they stand.

1. `POST /v1/datasets`: choose the file `examples/penguins.csv`, or the body type
   `application/json`, whose example holds 25 of its rows. Keep the name `penguins`.
2. `POST /v1/models`: the list of examples has one for each method.
3. `POST /v1/models/{ref}/predict`; then open [the model's report](v1/models/penguins/report).

Row numbers count from 0. An unknown field is refused. Errors are `application/problem+json`, with
a stable `code`. If the service has keys, give one to *Authorize*.
"""
TAGS = [
    {"name": "datasets", "description": "Tables to learn from."},
    {"name": "models", "description": "Fits, their versions and their aliases."},
    {"name": "predictions", "description": "What a ready model answers."},
    {"name": "batches", "description": "Predictions for a stored dataset, in the background."},
    {"name": "streams", "description": "Aggregates whose weights follow the observations."},
    {"name": inference.TAG, "description": "For KServe's and Triton's clients."},
    {"name": "health", "description": "Probes, which need no key, and metrics."},
]
# Of every route of a model or a dataset, those that `Shortcut` serves included.
GUARDS = (refuse_stray_query,)


def add_routes(app: FastAPI) -> None:
    def include(router: APIRouter, *guards: Callable[..., object], prefix: str = "/v1") -> None:
        app.include_router(
            router,
            prefix=prefix,
            dependencies=list(map(Depends, (*guards, *GUARDS))),
            responses=problems(401, 403, 422, 503),
        )

    # Routes are tried in order, so predict comes first.
    include(predictions.any_role_router)
    include(streams.any_role_router)
    for router in (
        datasets.router,
        models.router,
        predictions.router,
        reports.router,
        transfer.router,
        streams.router,
    ):
        include(router, admin_only)
    include(models.any_role_router)
    include(inference.model_router, prefix="")
    app.include_router(inference.router)
    app.include_router(health.router)
