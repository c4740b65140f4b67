"""A model as the Open Inference Protocol sees it: tensors in, tensors out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sqlalchemy import select

import voisin
from voisin_service.errors import InvalidRequest, listed
from voisin_service.operations.catalog import ServedModel
from voisin_service.schemas.inference import Tensor
from voisin_service.schemas.jobs import Status
from voisin_service.storage import Store
from voisin_service.storage.records import JobRecord, ModelRecord
from voisin_service.tables import conform


def ready_versions(store: Store, name: str) -> list[int]:
    versions = select(ModelRecord.version).join(ModelRecord.job).order_by(ModelRecord.version)
    ready = versions.where(ModelRecord.name == name, JobRecord.status == Status.READY)
    with store.database.reading() as session:
        return [version for version in session.scalars(ready) if version]


def rows_of(
    model: ServedModel, tensors: Sequence[Tensor], values: Sequence[pl.Series]
) -> pl.DataFrame:
    """The inputs as a table, read like any other that is sent to the model."""
    features = list(model.expected.types)
    if len(tensors) == 1 and not _is_feature(tensors[0], features):
        columns = _matrix_columns(tensors[0], values[0], features)
    else:
        _check_columns(tensors)
        columns = [column.alias(t.name) for t, column in zip(tensors, values, strict=True)]
    rows = pl.DataFrame(columns)
    return rows if _needs_no_reading(model, columns) else conform(rows, model.expected)


def outputs_of(model: ServedModel, answer: voisin.Answer) -> dict[str, NDArray[Any]]:
    classes = model.estimator.description_.classes or []
    empty = np.zeros(len(answer.predictions), bool)
    empty[answer.empty] = True
    sets = answer.sets and [[label in row for label in classes] for row in answer.sets]
    outputs = {
        "predictions": answer.predictions,
        "probabilities": answer.probabilities,
        "classes": classes or None,
        "lower": answer.lower,
        "upper": answer.upper,
        "sets": sets,
        "empty": empty,
    }
    return {name: np.asarray(array) for name, array in outputs.items() if array is not None}


def _needs_no_reading(model: ServedModel, columns: list[pl.Series]) -> bool:
    """Numbers for numeric features, which the reader would take ten predictions' time to pass."""
    types = model.expected.types
    return (
        len(columns) == len(types)
        and len(columns[0]) > 0
        and not model.dataset.read_as.missing
        and all(types.get(c.name) == "number" and c.dtype.is_numeric() for c in columns)
    )


def _is_feature(tensor: Tensor, features: list[str]) -> bool:
    return tensor.name in features and tensor.shape[1:] in ([], [1])


def _matrix_columns(tensor: Tensor, values: pl.Series, features: list[str]) -> list[pl.Series]:
    width = len(features)
    if (tensor.shape[1:] or [1]) != [width]:
        raise InvalidRequest(
            f"The input {tensor.name!r:.80} has the shape {tensor.shape}; send [rows, {width}] in "
            f"the order {listed(features)}, or one tensor named after each."
        )
    return [values.gather_every(width, j).alias(name) for j, name in enumerate(features)]


def _check_columns(tensors: Sequence[Tensor]) -> None:
    first, names = tensors[0], set()
    for tensor in tensors:
        if tensor.name in names:
            raise InvalidRequest(f"Two inputs are named {tensor.name!r:.80}; send each once.")
        names.add(tensor.name)
        if tensor.shape[1:] not in ([], [1]) or tensor.shape[:1] != first.shape[:1]:
            raise InvalidRequest(
                f"The input {tensor.name!r:.80} has the shape {tensor.shape}; give every feature "
                "the shape [rows] or [rows, 1], with the same number of rows."
            )
