"""The routes of streams."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Body, Path, Query, Request, Response
from fastapi.openapi.models import Example
from fastapi.responses import HTMLResponse

from voisin_service.operations import stream_history, streams
from voisin_service.operations.streams import OpenStream
from voisin_service.routes.answers import page_answer
from voisin_service.routes.bodies import JsonRoute
from voisin_service.routes.formats import MEDIA_TYPES, TABLE_ANSWERS, table_format
from voisin_service.routes.openapi import LOCATION, table_body
from voisin_service.routes.parameters import IdempotencyKey, StoreDep, service_of
from voisin_service.routes.pieces import download
from voisin_service.routes.problems import problems
from voisin_service.routes.reports import POLICY
from voisin_service.routes.stream_rows import answer_rows
from voisin_service.routes.work import supervised
from voisin_service.schemas.pages import Page, PageQuery
from voisin_service.schemas.streams import (
    HistoryPage,
    HistoryQuery,
    RowsQuery,
    Stream,
    StreamItem,
    StreamPage,
    StreamPrediction,
    StreamQuery,
    StreamReportQuery,
    StreamRequest,
)
from voisin_service.table_files import write_frames

_router = partial(APIRouter, prefix="/streams", tags=["streams"])
_json_router, _other_router, any_role_router = _router(route_class=JsonRoute), _router(), _router()

StreamName = Annotated[
    str, Path(description="The stream's name.", openapi_examples={"name": {"value": "load"}})
]
_STREAMS = {"columns": Example(value={"name": "load", "target": "y", "time": "day"})}
_FORECASTS = {"day": "2027-01-05", "gam": 71.2, "boosting": 73.9}
_TOMORROW = {"forecasts": Example(value={"rows": [_FORECASTS]})}
_OBSERVED = _TOMORROW | {"truth": Example(value={"rows": [{"day": "2027-01-05", "y": 73.1}]})}
_ANSWERS = TABLE_ANSWERS | problems(404, 406, 408, 413)


@_json_router.post(
    "", status_code=201, responses={201: {"headers": LOCATION}, **problems(408, 409, 413)}
)
def create_stream(
    request: Request,
    response: Response,
    stream: Annotated[StreamRequest, Body(openapi_examples=_STREAMS)],
    idempotency_key: IdempotencyKey = None,
) -> Stream:
    """Make a stream: a convex aggregate whose weights follow the observations.

    A `model` member is pinned to the version that it means now, which cannot then be deleted.
    """
    service = service_of(request)
    made = streams.create_stream(service.store, service.catalog, stream, idempotency_key)
    response.headers["Location"] = f"/v1/streams/{made.name}"
    return made


@_other_router.get("", response_model=StreamPage)
def list_streams(query: Annotated[PageQuery, Query()], store: StoreDep) -> Page[StreamItem]:
    """List the streams, the newest first."""
    return streams.list_streams(store, query)


@_other_router.post(
    "/{name}/observations",
    response_model=StreamPrediction,
    responses=_ANSWERS,
    openapi_extra=table_body(_OBSERVED),
)
async def observe(
    request: Request, name: StreamName, query: Annotated[RowsQuery, Query()]
) -> Response:
    """Store rows, or merge them into those of the same series, time and key.

    Send forecasts today, the target tomorrow, a correction later: the last value sent for a cell
    wins, and a null never overwrites, so a request is safe to repeat. Each row is answered without
    its own target or any later one, so a whole history is a backtest. A bad row stores nothing.
    """
    return await answer_rows(request, name, query, storing=True)


@any_role_router.post(
    "/{name}/predict",
    response_model=StreamPrediction,
    responses=_ANSWERS,
    openapi_extra=table_body(_TOMORROW),
)
async def predict_by_stream(
    request: Request, name: StreamName, query: Annotated[RowsQuery, Query()]
) -> Response:
    """Answer rows as observations would be, and store nothing.

    Rows with no time get the newest weights.
    """
    return await answer_rows(request, name, query, storing=False)


@_other_router.get("/{name}", responses=problems(404, 413))
async def get_stream(
    request: Request, name: StreamName, query: Annotated[StreamQuery, Query()], store: StoreDep
) -> Stream:
    """Show a stream's newest weights, and its risk beside its members'."""

    def assess() -> Stream:
        return stream_history.assess(store, _open(request, name), query)[0]

    return await supervised(request, assess, takes_turns=True)


@_other_router.get(
    "/{name}/history", response_model=HistoryPage, responses=TABLE_ANSWERS | problems(404, 406, 413)
)
async def get_history(
    request: Request, name: StreamName, query: Annotated[HistoryQuery, Query()], store: StoreDep
) -> Response:
    """Read each row's target, prediction, bounds and weights.

    The answer is a page of JSON or, by `Accept`, all the rows as CSV, Parquet or Arrow.
    """
    wanted, stream = table_format(request), await supervised(request, _open, request, name)
    if wanted:
        tables = await supervised(request, stream_history.read_tables, store, stream, query)
        return await download(request, write_frames(tables, wanted), MEDIA_TYPES[wanted])
    rows, cursor = await supervised(request, stream_history.read_page, store, stream, query)
    limit = service_of(request).settings.max_answer_size
    return await supervised(request, page_answer, rows, cursor, limit, takes_turns=True)


@_other_router.get("/{name}/report", response_class=HTMLResponse, responses=problems(404, 413))
async def get_stream_report(
    request: Request,
    name: StreamName,
    query: Annotated[StreamReportQuery, Query()],
    store: StoreDep,
) -> HTMLResponse:
    """Show a stream's report: its weights and its running loss over time, beside its members'."""

    def render() -> str:
        # matplotlib takes half a second to import, which every start would otherwise pay.
        from voisin_service.report.stream import render_stream

        return render_stream(*stream_history.assess(store, _open(request, name), query), query)

    return HTMLResponse(await supervised(request, render, takes_turns=True), headers=POLICY)


@_other_router.delete("/{name}", status_code=204, responses=problems(404))
def delete_stream(name: StreamName, store: StoreDep) -> None:
    """Delete a stream, with all its rows."""
    streams.delete_stream(store, name)


def _open(request: Request, name: str) -> OpenStream:
    return service_of(request).streams.get(name)


router = APIRouter()
router.include_router(_json_router)
router.include_router(_other_router)
