"""Parameters that several routes take."""

from typing import Annotated

from fastapi import Depends, Header, Path, Request

from voisin_service.service import Service
from voisin_service.storage import Store


def service_of(request: Request) -> Service:
    service: Service = request.scope["state"]["service"]
    return service


async def _store(request: Request) -> Store:
    return service_of(request).store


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
