"""Parameters that several routes take."""

from typing import Annotated

from fastapi import Depends, Header, Path, Request
from fastapi.responses import HTMLResponse

from voisin.support.errors import quote_all
from voisin_service.errors import InvalidRequest
from voisin_service.service import Service
from voisin_service.storage import Store


def service_of(request: Request) -> Service:
    service: Service = request.scope["state"]["service"]
    return service


async def _store(request: Request) -> Store:
    return service_of(request).store


async def refuse_stray_query(request: Request) -> None:
    """A route that has a query refuses unknown fields itself; one that has none would not.

    A page takes any, since mail and chat programs add their own to a link.
    """
    route = request.scope["route"]
    is_stray = request.scope["query_string"] and not route.dependant.query_params
    if is_stray and route.response_class is not HTMLResponse:
        raise InvalidRequest(
            f"This route takes no query parameters, and got {quote_all(request.query_params)}; "
            "/docs shows what it takes."
        )


StoreDep = Annotated[Store, Depends(_store)]
ModelRef = Annotated[
    str,
    Path(
        description="An id, a name (its newest ready version), `name@3` or `name@alias`.",
        openapi_examples={"name": {"value": "penguins"}},
    ),
]
ExactModelRef = Annotated[
    str, Path(description="An id, or a name and version as in `name@3`.", examples=["penguins@1"])
]
IdempotencyKey = Annotated[
    str | None,
    Header(
        min_length=1,
        max_length=255,
        description="A repeat of the request with the same key creates nothing new.",
    ),
]
