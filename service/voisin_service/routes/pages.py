"""The pages for a browser: what the service holds, and the docs."""

from contextlib import suppress
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Depends, Query, Request, Response

from voisin import Risk
from voisin_service.addresses import address
from voisin_service.errors import ServiceError
from voisin_service.figures import counted, rate_with_error, rmse_with_error
from voisin_service.operations import registry
from voisin_service.operations.stream_history import assess
from voisin_service.operations.streams import list_streams
from voisin_service.routes import signing_in
from voisin_service.routes.access import DOCS_ASSETS, admin_only
from voisin_service.routes.html import page
from voisin_service.routes.parameters import service_of
from voisin_service.routes.work import supervised
from voisin_service.schemas.jobs import Status
from voisin_service.schemas.models import Model, ModelsQuery
from voisin_service.schemas.pages import CURSOR, PageQuery
from voisin_service.schemas.streams import StreamItem, StreamQuery
from voisin_service.service import Service

router = APIRouter(include_in_schema=False)
router.include_router(signing_in.router)

# Fewer than models, since a stream's risk is worked out from its rows.
MOST_STREAMS = 20

Cursor = Annotated[str | None, Query(pattern=CURSOR)]


class Entry(NamedTuple):
    """A line of the first page."""

    title: str
    about: str
    status: str
    report: str | None
    risk: str | None
    beside: str | None


@router.get("/", dependencies=[Depends(admin_only)])
async def show_home(request: Request, models: Cursor = None, streams: Cursor = None) -> Response:
    service = service_of(request)

    def render() -> Response:
        some_models = registry.list_models(service.store, ModelsQuery(cursor=models))
        some_streams = list_streams(service.store, PageQuery(cursor=streams, limit=MOST_STREAMS))
        return page(
            "home",
            models=list(map(_model_entry, some_models.items)),
            streams=[_stream_entry(service, stream) for stream in some_streams.items],
            older={"models": some_models.next, "streams": some_streams.next},
            is_signed_in=signing_in.COOKIE in request.cookies,
        )

    return await supervised(request, render, takes_turns=True)


@router.get("/docs")
async def show_docs() -> Response:
    policy = "default-src 'self' 'unsafe-inline' data: blob:"
    return page("docs", policy=policy, assets=address(DOCS_ASSETS))


def _model_entry(model: Model) -> Entry:
    held_out, baseline = (model.risk.held_out, model.risk.baseline) if model.risk else (None, None)
    about = [f"predicts {model.request.target}", f"{model.created_at:%d %b %Y}"]
    progress = f", {model.progress:.0%}" if model.status is Status.RUNNING else ""
    return Entry(
        title=f"{model.name}@{model.version}" if model.name else model.id,
        about=" · ".join([*(f"@{alias}" for alias in model.aliases), *about]),
        status=model.status + progress,
        report=model.report,
        risk=_ranking(held_out) + _figure(held_out) if held_out else None,
        beside=f"a constant: {_figure(baseline)}" if baseline else None,
    )


def _stream_entry(service: Service, stream: StreamItem) -> Entry:
    live = mean = None
    # One that is too large to score now, or has just been deleted, must not cost the whole page.
    with suppress(ServiceError):
        risk = assess(service.store, service.streams.get(stream.name), StreamQuery())[0].risk
        live, mean = risk.stream, risk.mean_of_members
    return Entry(
        title=stream.name,
        about=f"predicts {stream.target} · {stream.created_at:%d %b %Y}",
        status=counted(stream.n_rows, "row"),
        report=stream.report,
        risk=_ranking(live) + _figure(live) if live else None,
        beside=f"its members' mean: {_figure(mean)}" if mean else None,
    )


def _figure(risk: Risk) -> str:
    if risk.zero_one is None:
        return rmse_with_error(risk.squared, risk.squared_se)
    return f"{rate_with_error(risk.zero_one, risk.n)} wrong"


def _ranking(risk: Risk) -> str:
    """With a rare class, a model that never predicts it has a fine error rate."""
    return "" if risk.auc is None else f"AUC {risk.auc:.3f}, "
