"""Asking a ready model about rows."""

from collections.abc import Mapping
from typing import Any

import polars as pl

import voisin
from voisin.reading import Concat, DatasetReference, Expected, conform
from voisin_service.errors import InvalidRequest, TooLarge, named_in_body
from voisin_service.operations import datasets
from voisin_service.operations.catalog import ServedModel
from voisin_service.schemas.predictions import ExplainQuery
from voisin_service.storage import Store

MAX_NEIGHBORS_SHOWN = 1_000_000

Rows = Mapping[str, Any]  # columns by name: lists, arrays or polars Series


def stored_rows(
    store: Store, source: DatasetReference | Concat, expected: Expected
) -> pl.DataFrame:
    """The rows that a body refers to, read as the model expects them."""
    if isinstance(source, Concat):
        raise InvalidRequest(
            'Only POST /v1/datasets takes {"concat": [ids]}; send {"dataset": id} here.'
        )
    with named_in_body():
        return conform(datasets.read_frame(store, source.dataset), expected)


def predict(
    model: ServedModel, rows: Rows, coverage: float | None, threshold: float | None
) -> voisin.Answer:
    return model.estimator.answer(rows, coverage, threshold)


def stored_risk(model: ServedModel, threshold: float | None) -> voisin.RiskReport:
    return model.estimator.risk_report(threshold)


def measure_risk(model: ServedModel, rows: pl.DataFrame, threshold: float | None) -> voisin.Risk:
    weight = model.request.sample_weight
    weights = rows.get_column(weight, default=None) if weight else None
    return model.estimator.risk(rows, rows[model.request.target], weights, threshold)


def explain(
    store: Store, model: ServedModel, rows: pl.DataFrame, query: ExplainQuery
) -> list[dict[str, Any]]:
    """The fields of each `RowExplanation`."""
    if query.keep and model.imported:
        raise InvalidRequest(
            "An imported model has no training dataset here to copy columns from; leave out keep."
        )
    if rows.height * query.top > MAX_NEIGHBORS_SHOWN:
        raise TooLarge(
            f"{rows.height:,} rows with top={query.top} would show more than "
            f"{MAX_NEIGHBORS_SHOWN:,} neighbours; send fewer rows, or lower top."
        )
    explanations = [item.model_dump() for item in model.estimator.explain(rows, query.top)]
    if query.keep:
        neighbors = [neighbor for item in explanations for neighbor in item["neighbors"]]
        _add_kept(neighbors, datasets.read_frame(store, model.dataset.id, query.keep))
    return explanations


def _add_kept(neighbors: list[dict[str, Any]], training: pl.DataFrame) -> None:
    rows = pl.Series([neighbor["row"] for neighbor in neighbors], dtype=pl.Int64)
    for neighbor, kept in zip(neighbors, training[rows].to_dicts(), strict=True):
        neighbor["kept"] = kept
