"""The route of a model's report."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from voisin_service.operations.catalog import ServedModel
from voisin_service.routes.parameters import ModelRef
from voisin_service.routes.problems import problems
from voisin_service.routes.serving import served_model
from voisin_service.routes.work import supervised

router = APIRouter(prefix="/models", tags=["predictions"])

# The page escapes users' text; this is the second guard.
POLICY = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"}


@router.get("/{ref}/report", response_class=HTMLResponse, responses=problems(404, 409))
async def get_report(request: Request, ref: ModelRef) -> HTMLResponse:
    """Show the model's report: its risk, plots, and its diagnostics in plain words.

    It is one page that needs no other file. Open its address in a browser, or save it.
    """
    model = await served_model(request, ref)
    return HTMLResponse(await supervised(request, _render, model), headers=POLICY)


def _render(model: ServedModel) -> str:
    # matplotlib takes half a second to import, which every start would otherwise pay.
    from voisin_service.report import render_report

    title = f"{model.name}@{model.version}" if model.name else model.id
    return render_report(model.estimator, title, model.id)
