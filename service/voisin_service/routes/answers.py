"""A prediction as JSON or as a table, written straight from its arrays."""

from typing import Any

import numpy as np
import orjson
import polars as pl
from fastapi import Response

from voisin import Answer
from voisin.reading import TableFormat
from voisin_service.operations.answer_tables import answer_table
from voisin_service.operations.catalog import ServedModel
from voisin_service.routes.formats import table_response


def prediction_response(
    model: ServedModel, answer: Answer, kept: list[pl.Series], wanted: TableFormat | None
) -> Response:
    if wanted is None:
        return Response(_as_json(model, answer, kept), media_type="application/json")
    response = table_response(answer_table(answer, kept), wanted)
    response.headers["Voisin-Model"] = model.id
    return response


def _as_json(model: ServedModel, answer: Answer, kept: list[pl.Series]) -> bytes:
    """The fields of `Prediction`, without a Python object for each number."""
    fields = {
        "model": model.id,
        "predictions": answer.predictions,
        "empty": answer.empty,
        "warnings": [warning.model_dump() for warning in answer.warnings],
        "classes": answer.classes,
        "probabilities": answer.probabilities,
        "lower": answer.lower,
        "upper": answer.upper,
        "sets": answer.sets,
        "kept": {column.name: column.to_list() for column in kept} or None,
    }
    return to_json({name: value for name, value in fields.items() if value is not None})


def to_json(document: dict[str, Any]) -> bytes:
    # orjson hands back the arrays that it cannot read in place, such as those of text.
    return orjson.dumps(document, default=np.ndarray.tolist, option=orjson.OPT_SERIALIZE_NUMPY)
