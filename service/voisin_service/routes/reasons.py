"""The routes that show what a model has learned, and whether it still applies."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from voisin import Drift, Effects
from voisin_service.routes import examples
from voisin_service.routes.answers import page_answer
from voisin_service.routes.formats import MEDIA_TYPES, TABLE_ANSWERS, table_format
from voisin_service.routes.openapi import table_body
from voisin_service.routes.parameters import ModelRef, service_of
from voisin_service.routes.pieces import download
from voisin_service.routes.problems import problems
from voisin_service.routes.rows import rows_sent
from voisin_service.routes.serving import served_model, with_rows
from voisin_service.routes.work import supervised
from voisin_service.schemas.datasets import RowsQuery
from voisin_service.schemas.predictions import CellPage, DriftQuery, EffectsQuery
from voisin_service.table_files import write_frames

router = APIRouter(prefix="/models", tags=["predictions"], responses=problems(404, 409))


@router.get("/{ref}/effects")
async def get_effects(
    request: Request, ref: ModelRef, query: Annotated[EffectsQuery, Query()]
) -> Effects:
    """Show the mean prediction over the training rows, as one column is set to each value."""
    model = await served_model(request, ref)
    return await supervised(request, model.estimator.effects, query.column, takes_turns=True)


@router.get("/{ref}/cells", response_model=CellPage, responses=TABLE_ANSWERS | problems(406, 413))
async def get_cells(
    request: Request, ref: ModelRef, query: Annotated[RowsQuery, Query()]
) -> Response:
    """Read a partition's occupied cells: a page of JSON, or all as a table, by `Accept`."""
    wanted, model = table_format(request), await served_model(request, ref)
    cells = await supervised(request, model.estimator.cell_table, takes_turns=True)
    if wanted:
        return await download(
            request, write_frames(cells.iter_slices(), wanted), MEDIA_TYPES[wanted]
        )
    start, limit = int(query.cursor), service_of(request).settings.max_answer_size
    cursor = str(start + query.limit) if start + query.limit < cells.height else None
    return await supervised(request, page_answer, cells.slice(start, query.limit), cursor, limit)


@router.post("/{ref}/drift", responses=problems(408, 413), openapi_extra=table_body(examples.ROWS))
async def measure_drift(
    request: Request, ref: ModelRef, query: Annotated[DriftQuery, Query()]
) -> Drift:
    """Find the columns in which these rows are drawn unlike the training rows.

    They need no target. A batch that is drawn like training raises an alarm less than once in 20.
    """
    model = await served_model(request, ref)
    rows = await rows_sent(request, query, model.expected)
    return await with_rows(request, rows, partial(model.estimator.drift, rows))
