"""The routes that use a ready model."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, TypeVar

import polars as pl
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from voisin import Diagnostics, Risk, RiskReport
from voisin_service.operations import predictions
from voisin_service.operations.inputs import with_kept, with_labels
from voisin_service.routes import examples
from voisin_service.routes.access import admin_only
from voisin_service.routes.answers import prediction_response
from voisin_service.routes.bodies import table_bytes
from voisin_service.routes.formats import TABLE_ANSWERS, table_format
from voisin_service.routes.openapi import table_body
from voisin_service.routes.parameters import ModelRef, StoreDep, service_of
from voisin_service.routes.problems import problems
from voisin_service.routes.serving import served_model
from voisin_service.schemas.predictions import (
    ExplainQuery,
    Explanations,
    Prediction,
    PredictQuery,
    RiskQuery,
    StoredRiskQuery,
)
from voisin_service.tables import QUICK_BYTES, Expected, ReadOptions, Table, read_ready, read_table

# Below this, handing the work to a thread costs about as much as doing it on the event loop.
QUICK_SECONDS = 0.001

Result = TypeVar("Result")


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
    data = await table_bytes(request)
    rows: Mapping[str, Any] | None = None
    if not request.scope["query_string"]:
        rows = await _read(read_ready, data, model.expected)
    if rows is None:
        rows = (await _table(request, data, query, with_kept(model.expected, query.keep))).to_dict()

    def respond() -> Response:
        answer = predictions.predict(model, rows, query)
        kept = [pl.Series(name, rows[name]) for name in query.keep]
        return prediction_response(model, answer, kept, wanted)

    seconds = len(next(iter(rows.values()))) * model.estimator.seconds_per_row
    if seconds < QUICK_SECONDS and wanted is None and query.coverage is None:
        return respond()
    return await run_in_threadpool(respond)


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


@router.post("/{ref}/explain", responses=problems(413), openapi_extra=table_body(examples.ROWS))
async def explain(
    request: Request, ref: ModelRef, query: Annotated[ExplainQuery, Query()], store: StoreDep
) -> Explanations:
    """Show the training rows and the weights behind each prediction.

    `keep` copies columns of the training dataset into each neighbour.
    """
    model = await served_model(request, ref)
    rows = await _rows(request, query, model.expected)
    return await run_in_threadpool(predictions.explain, store, model, rows, query)


@router.get("/{ref}/diagnostics")
async def get_diagnostics(request: Request, ref: ModelRef) -> Diagnostics:
    """Show the tuning curve, the feature scales and the consistency diagnostics."""
    model = await served_model(request, ref)
    return await run_in_threadpool(lambda: model.estimator.diagnostics_)


async def _read(reader: Callable[..., Result], data: bytes, *arguments: Any) -> Result:
    # Only JSON is sure to be quick when small: the other formats are sniffed, or unpacked.
    if len(data) <= QUICK_BYTES and data.startswith((b"{", b"[")):
        return reader(data, *arguments)
    return await run_in_threadpool(reader, data, *arguments)


async def _rows(request: Request, options: ReadOptions, expected: Expected) -> pl.DataFrame:
    return await _table(request, await table_bytes(request), options, expected)


async def _table(
    request: Request, data: bytes, options: ReadOptions, expected: Expected
) -> pl.DataFrame:
    source = await _read(read_table, data, options, expected)
    if isinstance(source, Table):
        return source.frame
    await admin_only(request)
    store = service_of(request).store
    return await run_in_threadpool(predictions.stored_rows, store, source, expected)
