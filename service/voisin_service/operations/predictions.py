"""Asking a ready model about rows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

import voisin
from voisin.reading import Concat, DatasetReference, Expected
from voisin.support.errors import rows_numbered
from voisin.support.supervision import need
from voisin_service.errors import InvalidRequest, TooLarge, named_in_body
from voisin_service.operations import datasets
from voisin_service.operations.catalog import ServedModel
from voisin_service.operations.chunks import Chunks, RowCost, too_large
from voisin_service.operations.inputs import with_labels
from voisin_service.schemas.predictions import ExplainQuery
from voisin_service.storage import Store

MAX_NEIGHBORS_SHOWN = 1_000_000

Rows = Mapping[str, Any]  # columns by name: lists, arrays or polars Series


class Part(NamedTuple):
    """The answer for a chunk of rows, whose own numbers count from `start`."""

    start: int
    answer: voisin.Answer
    kept: list[pl.Series]


def stored_rows(
    store: Store, source: DatasetReference | Concat, expected: Expected
) -> pl.DataFrame:
    """The rows that a body refers to, read as the model expects them."""
    if isinstance(source, Concat):
        raise InvalidRequest(
            'Only POST /v1/datasets takes {"concat": [ids]}; send {"dataset": id} here.'
        )
    with named_in_body():
        return datasets.read_expected(store, source.dataset, expected)


def predict_parts(
    model: ServedModel,
    rows: Rows,
    chunks: Chunks,
    question: voisin.Question,
    discreet: bool,
    keep: Sequence[str] = (),
) -> Iterator[Part]:
    for chunk in chunks:
        is_whole = chunk.stop - chunk.start == chunks.n_rows
        some = rows if is_whole else {name: column[chunk] for name, column in rows.items()}
        with rows_numbered(range(chunk.start, chunk.stop)):
            answer = model.estimator.ask(some, question, discreet)
        yield Part(chunk.start, answer, [some[name] for name in keep])


def in_column_order(
    model: ServedModel, warned: Collection[tuple[str, str]]
) -> list[tuple[str, str]]:
    """Warnings' columns and reasons, in an order that does not depend on the chunks."""
    if not warned:
        return []
    places = {name: place for place, name in enumerate(model.expected.types)}
    return sorted(warned, key=lambda warning: (places.get(warning[0], len(places)), warning[1]))


def stored_risk(model: ServedModel, asked: voisin.Decision) -> voisin.RiskReport:
    return model.estimator.risk_report(asked.threshold, asked.positive_class)


def expected_with_target(model: ServedModel) -> Expected:
    if (target := model.request.target) in model.expected.types:
        raise InvalidRequest(
            f"This model was saved without its target's name, and {target!r} is one of its "
            "features. Fit and save it again to measure its risk here."
        )
    return with_labels(model.expected, model.request, model.dataset)


def measure_risk(
    model: ServedModel, rows: pl.DataFrame, asked: voisin.Decision, max_bytes: int
) -> voisin.MeasuredRisk:
    """A risk is of all the rows at once, so their predictions and errors must fit in an answer."""
    if (n_bytes := 16 * rows.height * model.costs.n_values) > max_bytes:
        raise too_large(rows.height, n_bytes, max_bytes)
    need("answer", 2 * n_bytes + 32 * rows.height * rows.width)
    weight = model.request.sample_weight
    weights = rows.get_column(weight, default=None) if weight else None
    y = rows[model.request.target]
    return model.estimator.risk(rows, y, weights, asked.threshold, asked.positive_class)


def kept_training(store: Store, model: ServedModel, keep: list[str]) -> pl.DataFrame:
    """The columns that explanations copy from the training dataset."""
    if keep and model.imported:
        raise InvalidRequest(
            "An imported model has no training dataset here to copy columns from; leave out keep."
        )
    return datasets.read_frame(store, model.dataset.id, keep) if keep else pl.DataFrame()


def cost_to_explain(model: ServedModel, asked: ExplainQuery, kept: pl.DataFrame) -> RowCost:
    texts = (column.str.len_bytes() for column in kept if column.dtype == pl.String)
    longest = sum(int(lengths.fill_null(0).to_numpy().max()) for lengths in texts)
    cost = model.costs.to_explain(asked.top, longest + sum(32 + len(name) for name in kept.columns))
    if not asked.contributions:
        return cost
    seconds = cost.seconds + model.estimator.seconds_per_contribution
    return RowCost(seconds, cost.n_bytes + 4 * model.costs.predict.n_bytes)


def explain_parts(
    model: ServedModel, rows: pl.DataFrame, chunks: Chunks, asked: ExplainQuery, kept: pl.DataFrame
) -> Iterator[list[dict[str, Any]]]:
    """For each chunk, the fields of its `RowExplanation`s."""
    if rows.height * (top := asked.top) > MAX_NEIGHBORS_SHOWN:
        raise TooLarge(
            f"{rows.height:,} rows with top={top} would show more than "
            f"{MAX_NEIGHBORS_SHOWN:,} neighbours; send fewer rows, or lower top."
        )
    for chunk in chunks:
        with rows_numbered(range(chunk.start, chunk.stop)):
            found = model.estimator.explain(rows[chunk], top, asked.contributions)
        explanations = [item.model_dump() for item in found]
        if kept.width:
            _add_kept([neighbor for item in explanations for neighbor in item["neighbors"]], kept)
        yield explanations


def _add_kept(neighbors: list[dict[str, Any]], training: pl.DataFrame) -> None:
    rows = pl.Series([neighbor["row"] for neighbor in neighbors], dtype=pl.Int64)
    for neighbor, kept in zip(neighbors, training[rows].to_dicts(), strict=True):
        neighbor["kept"] = kept
