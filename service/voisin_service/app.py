"""The application: its routes, its guards and its docs page."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from voisin_service.routes import datasets, health, models, predictions
from voisin_service.routes.access import DOCS_ASSETS, Gate, admin_only
from voisin_service.routes.openapi import complete_document
from voisin_service.routes.problems import handle_problems, problems
from voisin_service.service import Service, running
from voisin_service.settings import Settings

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


def create_app() -> FastAPI:
    """Build the application. It opens its data folder only when it starts."""
    settings = Settings()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Service]]:
        with running(settings) as service:
            yield {"service": service}

    app = FastAPIOffline(
        title="Voisin",
        version=version("voisin"),
        description=DESCRIPTION,
        openapi_tags=TAGS,
        lifespan=lifespan,
        # ReDoc's logo and Swagger's badge would come from the internet.
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        static_url=DOCS_ASSETS,
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
    )
    _add_routes(app)
    handle_problems(app)
    complete_document(app)
    # The gate refuses a declared length with a problem; the limit inside it counts a stream.
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=settings.max_body_size)
    app.add_middleware(Gate, max_body_size=settings.max_body_size)
    return app


def _add_routes(app: FastAPI) -> None:
    include = partial(app.include_router, prefix="/v1", responses=problems(401, 403, 422, 503))
    # Routes are tried in order, so predict comes first.
    include(predictions.any_role_router)
    for router in (datasets.router, models.router, predictions.router):
        include(router, dependencies=[Depends(admin_only)])
    include(models.any_role_router)
    app.include_router(health.router)
    app.add_route("/", lambda _: RedirectResponse("docs"), include_in_schema=False)
