"""The pages for a browser: what the service holds, and the docs."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel

from voisin import Risk
from voisin_service.addresses import address
from voisin_service.figures import number, percent
from voisin_service.operations import registry
from voisin_service.routes import signing_in
from voisin_service.routes.access import DOCS_ASSETS, admin_only
from voisin_service.routes.html import page
from voisin_service.routes.parameters import StoreDep
from voisin_service.schemas.jobs import Status
from voisin_service.schemas.models import Model, ModelsQuery
from voisin_service.schemas.pages import CURSOR, Page

router = APIRouter(include_in_schema=False)
router.include_router(signing_in.router)

Cursor = Annotated[str | None, Query(pattern=CURSOR)]


class Entry(BaseModel):
    """A line of the first page."""

    title: str
    about: str
    status: str
    report: str | None
    risk: str | None
    beside: str | None


@router.get("/", dependencies=[Depends(admin_only)])
def show_home(request: Request, store: StoreDep, models: Cursor = None) -> Response:
    found = registry.list_models(store, ModelsQuery(cursor=models))
    return page(
        "home",
        models=Page(items=list(map(_model_entry, found.items)), next=found.next),
        is_signed_in=signing_in.COOKIE in request.cookies,
    )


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
        risk=held_out and _ranking(held_out) + _figure(held_out),
        beside=baseline and f"a constant: {_figure(baseline)}",
    )


def _figure(risk: Risk) -> str:
    if risk.zero_one is None:
        return f"RMSE {number(risk.squared**0.5)}"
    return f"{percent(risk.zero_one)} wrong"


def _ranking(risk: Risk) -> str:
    """With a rare class, a model that never predicts it has a fine error rate."""
    return "" if risk.auc is None else f"AUC {risk.auc:.3f}, "
