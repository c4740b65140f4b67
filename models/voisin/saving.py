"""Saving and loading fitted estimators. A file holds the training rows."""

import json
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from safetensors import numpy as tensors
from sklearn.utils.validation import check_is_fitted

from voisin.estimators.base import Estimator
from voisin.estimators.methods import estimator_of
from voisin.files import archive
from voisin.onnx.graph import GRAPH_TAG, Graph


def dumps(estimator: Estimator, notes: dict[str, Any] | None = None) -> bytes:
    """The fitted estimator as arrays and JSON. Any `notes` come back as its `notes_`."""
    check_is_fitted(estimator)
    model = estimator.model_
    text = model.notes if notes is None else json.dumps(notes)
    return archive.pack(replace(model, on_training=model.empirical, notes=text))


def loads(data: bytes, *, thorough: bool = False) -> Estimator:
    """The estimator that `dumps` wrote. A damaged or newer file raises `Refusal`.

    A file that was altered can have a right checksum and parts that do not fit together.
    `thorough` tries every kind of answer once, so that such a fault shows now.
    """
    estimator = unpack(data)
    try_out(estimator, thorough=thorough)
    return estimator


def unpack(data: bytes) -> Estimator:
    """The first half of `loads`, which predicts nothing, and so runs no ONNX graph."""
    with archive.reading():
        model = archive.unpack(data)
        if model.fit.has_rows and model.on_training is None:
            raise TypeError("it lacks its training predictions")
        return estimator_of(model)


def holds_graph(data: bytes) -> bool:
    """Whether a file of ours has an ONNX graph anywhere in it."""
    with archive.reading():
        objects = json.loads(tensors.load(data)["manifest"].tobytes())["objects"]
        return any(entry["type"] == GRAPH_TAG for entry in objects)


def try_out(estimator: Estimator, *, thorough: bool) -> None:
    """The second half. It builds the indexes now, and shows that the parts fit together."""
    fit = estimator.model_.fit
    if isinstance(fit.predictor, Graph):
        fit.predictor.prepare()  # its refusals say more than that the file is damaged
    with archive.reading():
        fit.predictor.estimate(fit.sample.table.take(slice(1)))
        if thorough:
            _rehearse(estimator)


def _rehearse(estimator: Estimator) -> None:
    estimator.model_.fit.predictor.prepare()
    if estimator.model_.fit.has_rows:
        row, _ = estimator.training_rows(1)
        estimator.answer(row, coverage=0.5 if estimator.held_out_predictions() else None)
        estimator.explain(row, top=1)
    results = estimator.description_, estimator.fitted_, estimator.diagnostics_
    for result in (*results, estimator.risk_report()):
        result.model_dump_json()
    archive.stored_bytes(estimator.model_)  # walks it as saving it again would
    if not isinstance(estimator.notes_, dict):
        raise TypeError("its notes are not a JSON object")


def save(estimator: Estimator, path: str | PathLike[str]) -> None:
    Path(path).write_bytes(dumps(estimator))


def load(path: str | PathLike[str]) -> Estimator:
    return loads(Path(path).read_bytes())
