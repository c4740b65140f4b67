"""Serving a model: what is quick stays on the event loop, and the rest goes to a thread."""

from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from voisin.reading import QUICK_BYTES
from voisin_service.operations.catalog import ServedModel
from voisin_service.operations.predictions import Rows
from voisin_service.routes.parameters import service_of

Result = TypeVar("Result")

# Below this, handing the work to a thread costs about as much as doing it.
QUICK_SECONDS = 0.001


async def served_model(request: Request, ref: str) -> ServedModel:
    catalog = service_of(request).catalog
    return catalog.peek(ref) or await run_in_threadpool(catalog.get, ref)


async def run(work: Callable[..., Result], *arguments: Any, is_quick: bool) -> Result:
    return work(*arguments) if is_quick else await run_in_threadpool(work, *arguments)


def is_quick_to_read(body: bytes) -> bool:
    """Only JSON is sure to be quick when small: the other formats are sniffed, or unpacked."""
    return len(body) <= QUICK_BYTES and body.startswith((b"{", b"["))


def is_quick_to_predict(model: ServedModel, rows: Rows, coverage: float | None) -> bool:
    n_rows = len(next(iter(rows.values())))
    return coverage is None and n_rows * model.estimator.seconds_per_row < QUICK_SECONDS
