"""Which routes the service has, who may call them, and how the docs page introduces them."""

from functools import partial

from fastapi import Depends, FastAPI
from fastapi.responses import RedirectResponse

from voisin_service.routes import datasets, health, models, predictions
from voisin_service.routes.access import admin_only
from voisin_service.routes.problems import problems

DESCRIPTION = """\
Predictions by local averaging and convex aggregation, with their risk.

1. Upload a table with `POST /v1/datasets`.
2. Fit a model on it with `POST /v1/models`, putting the dataset's id in the example.
3. Predict with `POST /v1/models/{ref}/predict`.

The examples are for the file `examples/penguins.csv`. Row numbers count from 0. An unknown field
is refused. Errors are `application/problem+json`, with a stable `code`.
"""
TAGS = [
    {"name": "datasets", "description": "Tables to learn from."},
    {"name": "models", "description": "Fits, their versions and their aliases."},
    {"name": "predictions", "description": "What a ready model answers."},
    {"name": "health", "description": "Probes. They need no key."},
]


def add_routes(app: FastAPI) -> None:
    include = partial(app.include_router, prefix="/v1", responses=problems(401, 403, 422, 503))
    # Routes are tried in order, so predict comes first.
    include(predictions.any_role_router)
    for router in (datasets.router, models.router, predictions.router):
        include(router, dependencies=[Depends(admin_only)])
    include(models.any_role_router)
    app.include_router(health.router)
    app.add_route("/", lambda _: RedirectResponse("docs"), include_in_schema=False)
