"""The application: its routes, its guards and its docs page."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.middleware.cors import CORSMiddleware

from voisin_service import collector
from voisin_service.routes import pages
from voisin_service.routes.access import DOCS_ASSETS, Gate
from voisin_service.routes.intake import Intake
from voisin_service.routes.observer import Observer
from voisin_service.routes.openapi import complete_document
from voisin_service.routes.prefix import Prefix
from voisin_service.routes.problems import handle_problems
from voisin_service.routes.routers import DESCRIPTION, TAGS, add_routes
from voisin_service.routes.shortcut import Shortcut
from voisin_service.routes.work import put_the_loop_first
from voisin_service.service import Service, running
from voisin_service.settings import ServiceSettings


def create_app() -> FastAPI:
    """Build the application. It opens its store only when it starts."""
    collector.collect_rarely()
    settings = ServiceSettings()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Service]]:
        with running(settings) as service:
            collector.spare_what_is_loaded()
            put_the_loop_first()
            yield {"service": service}

    app = FastAPIOffline(
        title="Voisin",
        version=version("voisin"),
        description=DESCRIPTION,
        openapi_tags=TAGS,
        lifespan=lifespan,
        # Behind a proxy, its redirect would name the wrong scheme. `Gate` drops the slash.
        redirect_slashes=False,
        servers=[{"url": settings.root_path}] if settings.root_path else None,
        docs_url=None,  # `pages` has it
        redoc_url=None,
        static_url=DOCS_ASSETS,
        generate_unique_id_function=lambda route: route.name,
        # Its logs of refused requests would hold row data.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        separate_input_output_schemas=False,
    )
    app.include_router(pages.router)
    add_routes(app)
    handle_problems(app)
    complete_document(app)
    _add_middleware(app, settings)
    return app


def _add_middleware(app: FastAPI, settings: ServiceSettings) -> None:
    """From the innermost to the outermost."""
    app.add_middleware(Shortcut)
    app.add_middleware(Intake, stall_seconds=settings.stall_seconds)
    app.add_middleware(Gate, max_body_size=settings.max_body_size, origins=settings.allowed_origins)
    app.add_middleware(Observer, log_all=settings.access_log)
    if settings.root_path:
        app.add_middleware(Prefix, root_path=settings.root_path)
    if settings.allowed_origins:
        # With no credentials: such a page sends a key, and gains nothing from the browser's pass.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.allowed_origins,
            allow_methods=["GET", "HEAD", "POST", "PUT", "DELETE"],
            allow_headers=["*"],
            expose_headers=["*"],
            allow_private_network=True,
        )
