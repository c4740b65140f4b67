"""A model as the Open Inference Protocol sees it: tensors in, tensors out."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sqlalchemy import select

import voisin
from voisin.reading import conform
from voisin.support.errors import quote, quote_all
from voisin_service.errors import InvalidRequest
from voisin_service.operations.catalog import ServedModel
from voisin_service.operations.predictions import Rows
from voisin_service.schemas.inference import Tensor
from voisin_service.schemas.jobs import Status
from voisin_service.storage import Store
from voisin_service.storage.records import JobRecord, ModelRecord


def ready_versions(store: Store, name: str) -> list[int]:
    versions = select(ModelRecord.version).join(ModelRecord.job).order_by(ModelRecord.version)
    ready = versions.where(ModelRecord.name == name, JobRecord.status == Status.READY)
    with store.database.reading() as session:
        return [version for version in session.scalars(ready) if version]


def rows_of(model: ServedModel, tensors: Sequence[Tensor], values: Sequence[pl.Series]) -> Rows:
    """The inputs as columns, read like any others that are sent to the model."""
    features, is_plain = list(model.expected.types), _are_plain_numbers(model, values)
    arrays: list[Any] = [np.asarray(v.to_numpy(), float) if is_plain else v for v in values]
    vectors = [name for name, type_ in model.expected.types.items() if type_ == "vector"]
    if len(tensors) == 1 and features == vectors[:1]:
        columns = {features[0]: _column(tensors[0], arrays[0], vectors=[tensors[0].name])}
    elif len(tensors) == 1 and not vectors and not _is_feature(tensors[0], features):
        features = list(model.expected.in_lists(math.prod(tensors[0].shape[1:])))
        _check_matrix(tensors[0], features)
        columns = {name: arrays[0][j :: len(features)] for j, name in enumerate(features)}
    else:
        _check_columns(tensors, vectors)
        columns = {t.name: _column(t, a, vectors) for t, a in zip(tensors, arrays, strict=True)}
    if is_plain and columns.keys() == set(features):
        return columns
    return conform(pl.DataFrame(columns), model.expected).to_dict()


def outputs_of(answer: voisin.Answer, with_classes: bool) -> dict[str, NDArray[Any]]:
    outputs = {output.name: output.values for output in answer.outputs()}
    if with_classes and answer.classes:
        outputs["classes"] = np.asarray(answer.classes)
    return outputs | {"empty": answer.is_empty}


def _are_plain_numbers(model: ServedModel, values: Sequence[pl.Series]) -> bool:
    """Numbers for numeric features, which the reader would take ten predictions' time to pass."""
    return model.expected.takes_plain_numbers and all(
        len(column) and column.dtype.is_numeric() for column in values
    )


def _column(tensor: Tensor, values: Any, vectors: list[str]) -> Any:
    """A vector is a row of a matrix, or text."""
    is_matrix = tensor.name in vectors and len(tensor.shape) == 2 and len(values)
    return (
        values.reshape(tuple(tensor.shape)) if is_matrix and values.dtype.is_numeric() else values
    )


def _is_feature(tensor: Tensor, features: list[str]) -> bool:
    return tensor.name in features and tensor.shape[1:] in ([], [1])


def _check_matrix(tensor: Tensor, features: list[str]) -> None:
    width = len(features)
    if (tensor.shape[1:] or [1]) != [width]:
        raise InvalidRequest(
            f"The input {quote(tensor.name)} has the shape {tensor.shape}; send [rows, {width}] in "
            f"the order {quote_all(features)}, or one tensor named after each."
        )


def _check_columns(tensors: Sequence[Tensor], vectors: list[str]) -> None:
    first, names = tensors[0], set()
    for tensor in tensors:
        if tensor.name in names:
            raise InvalidRequest(f"Two inputs are named {quote(tensor.name)}; send each once.")
        names.add(tensor.name)
        is_wide = tensor.shape[1:] not in ([], [1]) and tensor.name not in vectors
        if is_wide or tensor.shape[:1] != first.shape[:1]:
            raise InvalidRequest(
                f"The input {quote(tensor.name)} has the shape {tensor.shape}; give every feature "
                "the shape [rows] or [rows, 1], and a vector [rows, length], with the same "
                "number of rows."
            )
