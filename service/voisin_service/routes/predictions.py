"""The routes that use a ready model."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from voisin import Diagnostics, MeasuredRisk, Question, RiskReport
from voisin.reading import Expected, read_ready
from voisin_service.operations import predictions
from voisin_service.operations.chunks import Chunks
from voisin_service.operations.inputs import with_kept
from voisin_service.operations.predictions import Rows
from voisin_service.routes import examples, reasons, refits
from voisin_service.routes.access import is_admin
from voisin_service.routes.answers import explanations_answer, json_answer, table_answer
from voisin_service.routes.bodies import charset_of, table_bytes
from voisin_service.routes.formats import TABLE_ANSWERS, table_format
from voisin_service.routes.openapi import table_body
from voisin_service.routes.parameters import ModelRef, StoreDep, service_of
from voisin_service.routes.problems import problems
from voisin_service.routes.rows import rows_in, rows_sent
from voisin_service.routes.serving import answer, read, served_model, with_rows
from voisin_service.routes.work import supervised
from voisin_service.schemas.predictions import (
    ExplainQuery,
    Explanations,
    Prediction,
    PredictQuery,
    RiskQuery,
    StoredRiskQuery,
)

# These shape the answer, and have no say in how the rows are read.
_ANSWER_OPTIONS = Question.model_fields.keys()

_router = partial(APIRouter, prefix="/models", tags=["predictions"], responses=problems(404, 409))
_admin_router = _router()
any_role_router = _router()


@any_role_router.post(
    "/{ref}/predict",
    response_model=Prediction,
    responses=TABLE_ANSWERS | problems(406, 408, 413),
    openapi_extra=table_body(examples.ROWS),
)
async def predict(
    request: Request, ref: ModelRef, query: Annotated[PredictQuery, Query()]
) -> Response:
    """Predict for each row of a table, sent in any format that a dataset takes.

    Columns are matched by name and read as they were in training; extra ones are ignored.
    The answer is JSON, or by `Accept` a CSV, Parquet or Arrow table with one row for each row sent.
    One that would be too large is refused: score a stored dataset in a batch instead.
    """
    wanted = table_format(request)
    model = await served_model(request, ref)
    rows = await _rows_to_predict(request, query, model.expected)

    def respond(chunks: Chunks) -> Response:
        discreet = not is_admin(request)
        parts = predictions.predict_parts(model, rows, chunks, query, discreet, query.keep)
        if wanted is None:
            return json_answer(model, parts, chunks)
        return table_answer(model, parts, chunks, wanted)

    may_be_quick = wanted is None and not query.keep
    cost = model.costs.to_predict(query)
    return await answer(request, rows, cost, respond, may_be_quick)


@_admin_router.get("/{ref}/risk")
async def get_risk(
    request: Request, ref: ModelRef, query: Annotated[StoredRiskQuery, Query()]
) -> RiskReport:
    """Show the risk measured at the fit: empirical, held out, and that of a constant."""
    model = await served_model(request, ref)
    return await supervised(request, predictions.stored_risk, model, query)


@_admin_router.post(
    "/{ref}/risk", responses=problems(408, 413), openapi_extra=table_body(examples.LABELLED_ROWS)
)
async def measure_risk(
    request: Request, ref: ModelRef, query: Annotated[RiskQuery, Query()]
) -> MeasuredRisk:
    """Measure the risk on rows that hold the target.

    Rows with no target are left out. If the model has a `sample_weight` column and these rows
    have it too, it weights them. `new_rows` is the risk on those that the model was not trained on.
    """
    model = await served_model(request, ref)
    rows = await rows_sent(request, query, predictions.expected_with_target(model))
    limit = service_of(request).settings.max_answer_size
    measure = partial(predictions.measure_risk, model, rows, query, limit)
    return await with_rows(request, rows, measure)


@_admin_router.post(
    "/{ref}/explain",
    response_model=Explanations,
    responses=problems(408, 413),
    openapi_extra=table_body(examples.ROWS),
)
async def explain(
    request: Request, ref: ModelRef, query: Annotated[ExplainQuery, Query()], store: StoreDep
) -> Response:
    """Show the training rows and the weights behind each prediction.

    `keep` copies columns of the training dataset into each neighbour. `contributions` adds each
    column's share of the prediction.
    """
    model = await served_model(request, ref)
    rows = await rows_sent(request, query, model.expected)
    limit = service_of(request).settings.max_answer_size

    def respond() -> Response:
        kept = predictions.kept_training(store, model, query.keep)
        chunks = Chunks(rows.height, predictions.cost_to_explain(model, query, kept), limit)
        parts = predictions.explain_parts(model, rows, chunks, query, kept)
        return explanations_answer(model, parts, chunks)

    return await with_rows(request, rows, respond)


@_admin_router.get("/{ref}/diagnostics")
async def get_diagnostics(request: Request, ref: ModelRef) -> Diagnostics:
    """Show the tuning curve, the feature scales and the consistency diagnostics."""
    model = await served_model(request, ref)
    return await supervised(request, lambda: model.estimator.diagnostics_)


async def _rows_to_predict(request: Request, query: PredictQuery, expected: Expected) -> Rows:
    data = await table_bytes(request)
    is_plain = not request.scope["query_string"] or request.query_params.keys() <= _ANSWER_OPTIONS
    if is_plain and (data.isascii() or charset_of(request) in (None, "utf-8")):
        ready = await read(request, data, read_ready, expected)
        if ready is not None:
            return ready
    return (await rows_in(request, data, query, with_kept(expected, query.keep))).to_dict()


router = APIRouter()
for part in (_admin_router, reasons.router, refits.router):
    router.include_router(part)
