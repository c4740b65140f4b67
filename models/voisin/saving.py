"""Saving and loading fitted estimators. A file holds the training rows."""

import json
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from voisin.estimators.base import Estimator
from voisin.estimators.methods import estimator_of
from voisin.files import archive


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
    with archive.reading():
        estimator = estimator_of(archive.unpack(data))
        if thorough:
            _rehearse(estimator)
        return estimator


def _rehearse(estimator: Estimator) -> None:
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
