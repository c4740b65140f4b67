"""Serving a model: what is sure to be quick stays on the event loop, and the rest leaves it."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import polars as pl
from fastapi import Request

from voisin.reading import QUICK_BYTES
from voisin_service.operations.catalog import ServedModel
from voisin_service.operations.chunks import Chunks, RowCost
from voisin_service.operations.predictions import Rows
from voisin_service.operations.reading_room import need_room_to_read
from voisin_service.routes.parameters import service_of
from voisin_service.routes.work import allowance_of, in_thread, supervised

Result = TypeVar("Result")

# Below this, handing the work to a thread costs about as much as doing it.
QUICK_SECONDS = 0.001
# A row far from all others can take far longer than the estimate, so the loop takes only a few.
QUICK_ROWS = 16


async def served_model(request: Request, ref: str) -> ServedModel:
    catalog = service_of(request).catalog
    return catalog.peek(ref) or await in_thread(catalog.get, ref)


async def read(request: Request, body: bytes, work: Callable[..., Result], *more: Any) -> Result:
    """Only JSON is sure to be quick when small: the other formats are sniffed, or unpacked."""
    if len(body) <= QUICK_BYTES and body.startswith((b"{", b"[")):
        return work(body, *more)
    return await supervised(request, _read_in_room, work, body, *more)


def _read_in_room(work: Callable[..., Result], body: bytes, *more: Any) -> Result:
    need_room_to_read(body)
    return work(body, *more)


async def answer(
    request: Request,
    rows: Rows,
    cost: RowCost,
    respond: Callable[[Chunks], Result],
    may_be_quick: bool = False,
) -> Result:
    """Respond to rows a chunk at a time."""
    n_rows = len(next(iter(rows.values())))
    chunks = Chunks(n_rows, cost, service_of(request).settings.max_answer_size)
    if may_be_quick and n_rows <= QUICK_ROWS and n_rows * cost.seconds < QUICK_SECONDS:
        return respond(chunks)
    return await with_rows(request, rows, partial(respond, chunks))


async def with_rows(
    request: Request, rows: Rows | pl.DataFrame, work: Callable[[], Result]
) -> Result:
    """Work on rows that have been read. What their body and its reading took is given back."""
    columns = rows.get_columns() if isinstance(rows, pl.DataFrame) else rows.values()
    texts = sum(int(column.estimated_size()) for column in columns if isinstance(column, pl.Series))
    allowance_of(request.scope).keep_only(texts + 16 * sum(map(len, columns)))
    return await supervised(request, work, takes_turns=True)
