"""Saving and loading fitted estimators. A file holds the training rows."""

import json
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from voisin import archive
from voisin.estimator import Estimator
from voisin.estimators import estimator_of


def dumps(estimator: Estimator, notes: dict[str, Any] | None = None) -> bytes:
    """The fitted estimator as arrays and JSON. Any `notes` come back as its `notes_`."""
    check_is_fitted(estimator)
    model = estimator.model_
    text = model.notes if notes is None else json.dumps(notes)
    return archive.pack(replace(model, training_scores=model.empirical, notes=text))


def loads(data: bytes) -> Estimator:
    """The estimator that `dumps` wrote. A damaged or newer file raises ValueError."""
    with archive.reading():
        return estimator_of(archive.unpack(data))


def save(estimator: Estimator, path: str | PathLike[str]) -> None:
    Path(path).write_bytes(dumps(estimator))


def load(path: str | PathLike[str]) -> Estimator:
    return loads(Path(path).read_bytes())
