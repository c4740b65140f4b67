"""The ready model that a request names."""

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from voisin_service.operations.catalog import ServedModel
from voisin_service.routes.parameters import service_of


async def served_model(request: Request, ref: str) -> ServedModel:
    """A model that is in memory costs no thread hop."""
    catalog = service_of(request).catalog
    return catalog.peek(ref) or await run_in_threadpool(catalog.get, ref)
