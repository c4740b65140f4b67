"""The routes that use a ready model."""

from functools import partial
from typing import Annotated

import polars as pl
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from voisin import Diagnostics, Risk, RiskReport
from voisin.reading import Expected, ReadOptions, TypedTable, read_ready, read_table
from voisin_service.operations import predictions
from voisin_service.operations.inputs import with_kept, with_labels
from voisin_service.operations.predictions import Rows
from voisin_service.routes import examples
from voisin_service.routes.access import admin_only
from voisin_service.routes.answers import prediction_response, to_json
from voisin_service.routes.bodies import table_bytes
from voisin_service.routes.formats import TABLE_ANSWERS, table_format
from voisin_service.routes.openapi import table_body
from voisin_service.routes.parameters import ModelRef, StoreDep, service_of
from voisin_service.routes.problems import problems
from voisin_service.routes.serving import is_quick_to_predict, is_quick_to_read, run, served_model
from voisin_service.schemas.predictions import (
    ExplainQuery,
    Explanations,
    Prediction,
    PredictQuery,
    RiskQuery,
    StoredRiskQuery,
)

# These shape the answer, and have no say in how the rows are read.
_ANSWER_OPTIONS = {"coverage", "threshold"}

_router = partial(APIRouter, prefix="/models", tags=["predictions"], responses=problems(404, 409))
router = _router()
any_role_router = _router()


@any_role_router.post(
    "/{ref}/predict",
    response_model=Prediction,
    responses=TABLE_ANSWERS | problems(406, 413),
    openapi_extra=table_body(examples.ROWS),
)
async def predict(
    request: Request, ref: ModelRef, query: Annotated[PredictQuery, Query()]
) -> Response:
    """Predict for each row of a table, sent in any format that a dataset takes.

    Columns are matched by name and read as they were in training; extra ones are ignored.
    The answer is JSON, or by `Accept` a CSV, Parquet or Arrow table with one row for each row sent.
    """
    wanted = table_format(request)
    model = await served_model(request, ref)
    rows = await _rows_to_predict(request, query, model.expected)

    def respond() -> Response:
        answer = predictions.predict(model, rows, query.coverage, query.threshold)
        kept = [rows[name] for name in query.keep]
        return prediction_response(model, answer, kept, wanted)

    is_quick = wanted is None and is_quick_to_predict(model, rows, query.coverage)
    return await run(respond, is_quick=is_quick)


@router.get("/{ref}/risk")
async def get_risk(
    request: Request, ref: ModelRef, query: Annotated[StoredRiskQuery, Query()]
) -> RiskReport:
    """Show the risk measured at the fit: empirical, held out, and that of a constant."""
    model = await served_model(request, ref)
    return await run_in_threadpool(predictions.stored_risk, model, query.threshold)


@router.post(
    "/{ref}/risk", responses=problems(413), openapi_extra=table_body(examples.LABELLED_ROWS)
)
async def measure_risk(
    request: Request, ref: ModelRef, query: Annotated[RiskQuery, Query()]
) -> Risk:
    """Measure the risk on rows that hold the target.

    Rows with no target are left out. If the model has a `sample_weight` column and these rows
    have it too, it weights them.
    """
    model = await served_model(request, ref)
    rows = await _rows(request, query, with_labels(model.expected, model.request, model.dataset))
    return await run_in_threadpool(predictions.measure_risk, model, rows, query.threshold)


@router.post(
    "/{ref}/explain",
    response_model=Explanations,
    responses=problems(413),
    openapi_extra=table_body(examples.ROWS),
)
async def explain(
    request: Request, ref: ModelRef, query: Annotated[ExplainQuery, Query()], store: StoreDep
) -> Response:
    """Show the training rows and the weights behind each prediction.

    `keep` copies columns of the training dataset into each neighbour.
    """
    model = await served_model(request, ref)
    rows = await _rows(request, query, model.expected)

    def respond() -> Response:
        explanations = predictions.explain(store, model, rows, query)
        body = to_json({"model": model.id, "explanations": explanations})
        return Response(body, media_type="application/json")

    return await run_in_threadpool(respond)


@router.get("/{ref}/diagnostics")
async def get_diagnostics(request: Request, ref: ModelRef) -> Diagnostics:
    """Show the tuning curve, the feature scales and the consistency diagnostics."""
    model = await served_model(request, ref)
    return await run_in_threadpool(lambda: model.estimator.diagnostics_)


async def _rows_to_predict(request: Request, query: PredictQuery, expected: Expected) -> Rows:
    data = await table_bytes(request)
    if not request.scope["query_string"] or request.query_params.keys() <= _ANSWER_OPTIONS:
        ready = await run(read_ready, data, expected, is_quick=is_quick_to_read(data))
        if ready is not None:
            return ready
    return (await _table(request, data, query, with_kept(expected, query.keep))).to_dict()


async def _rows(request: Request, options: ReadOptions, expected: Expected) -> pl.DataFrame:
    return await _table(request, await table_bytes(request), options, expected)


async def _table(
    request: Request, data: bytes, options: ReadOptions, expected: Expected
) -> pl.DataFrame:
    source = await run(read_table, data, options, expected, is_quick=is_quick_to_read(data))
    if isinstance(source, TypedTable):
        return source.frame
    await admin_only(request)
    store = service_of(request).store
    return await run_in_threadpool(predictions.stored_rows, store, source, expected)
