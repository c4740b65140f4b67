"""A prediction as JSON or as a table, written straight from its arrays."""

from typing import Any

import numpy as np
import orjson
import polars as pl
from fastapi import Response

from voisin import Answer, RowWarning
from voisin_service.errors import InvalidRequest, listed
from voisin_service.operations.catalog import ServedModel
from voisin_service.routes.formats import TableFormat, table_response


def prediction_response(
    model: ServedModel, answer: Answer, kept: list[pl.Series], wanted: TableFormat | None
) -> Response:
    if wanted is None:
        return Response(_as_json(model, answer, kept), media_type="application/json")
    response = table_response(_as_table(model, answer, kept), wanted)
    response.headers["Voisin-Model"] = model.id
    return response


def _as_json(model: ServedModel, answer: Answer, kept: list[pl.Series]) -> bytes:
    """The fields of `Prediction`, without a Python object for each number."""
    fields = {
        "model": model.id,
        "predictions": answer.predictions,
        "empty": answer.empty,
        "warnings": [warning.model_dump() for warning in answer.warnings],
        "classes": model.estimator.description_.classes,
        "probabilities": answer.probabilities,
        "lower": answer.lower,
        "upper": answer.upper,
        "sets": answer.sets,
        "kept": {column.name: column.to_list() for column in kept} or None,
    }
    present = {name: value for name, value in fields.items() if value is not None}
    # orjson hands back the arrays that it cannot read in place, such as those of text.
    return orjson.dumps(present, default=np.ndarray.tolist, option=orjson.OPT_SERIALIZE_NUMPY)


def _as_table(model: ServedModel, answer: Answer, kept: list[pl.Series]) -> pl.DataFrame:
    n_rows = len(answer.predictions)
    classes = model.estimator.description_.classes or []
    columns: dict[str, Any] = {"prediction": answer.predictions}
    if answer.probabilities is not None:
        names = [f"probability_{_text(label)}" for label in classes]
        columns |= dict(zip(names, answer.probabilities.T, strict=True))
    if answer.lower is not None:
        columns |= {"lower": answer.lower, "upper": answer.upper}
    if answer.sets is not None:
        sets = pl.Series(answer.sets)
        columns |= {f"in_set_{_text(label)}": sets.list.contains(label) for label in classes}
    columns["empty"] = np.isin(np.arange(n_rows), answer.empty)
    columns["warnings"] = _warnings_by_row(answer.warnings, n_rows)
    if taken := [column.name for column in kept if column.name in columns]:
        raise InvalidRequest(
            f"keep names {listed(taken)}, which the answer has too; rename it, or ask for JSON."
        )
    return pl.DataFrame({column.name: column for column in kept} | columns)


def _text(label: object) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)


def _warnings_by_row(warnings: list[RowWarning], n_rows: int) -> pl.Series:
    notes = np.full(n_rows, "", dtype=object)
    for warning in warnings:
        notes[warning.rows] += f"; {warning.column}: {warning.reason}"
    return pl.Series(notes, dtype=pl.String).str.strip_prefix("; ").replace("", None)
