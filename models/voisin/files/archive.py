"""A model as one file of arrays and JSON, in the safetensors layout. Reading it runs nothing.

The array `manifest` is JSON: a version, and a list of objects in which each refers only to
earlier ones. The last is the model. Search indexes are not stored, and so can change freely.
"""

import dataclasses
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from safetensors import numpy as tensors

from voisin.aggregation.combination import Part
from voisin.aggregation.members import foreign
from voisin.aggregation.members.learned import Scorer
from voisin.aggregation.members.linear import Splines
from voisin.aggregation.members.member import Bank
from voisin.assessment.conformal import Intervals, Quantiles, Sets
from voisin.assessment.risk import Scores
from voisin.assessment.validation import HeldOut
from voisin.columns.design import Design, Encoding
from voisin.columns.metric import Axis, Metric
from voisin.data.predictor import Fit, Predictor
from voisin.data.sample import Sample
from voisin.data.table import Column, Table
from voisin.fitting.model import Model
from voisin.fitting.training import Source
from voisin.local.cells import Cells
from voisin.local.smoother import Slopes
from voisin.local.space import Space
from voisin.local.trees import Trees
from voisin.support.arrays import Array
from voisin.support.errors import Refusal
from voisin.support.settings import Result

VERSION = 1

# These types and their subclasses are the format: their names and fields are what a file holds.
_STORED = (
    *(Model, Fit, Source, HeldOut, Scores, Intervals, Quantiles, Sets, Sample, Table, Column),
    *(Predictor, Result, Space, Metric, Axis, Slopes, Cells),
    *(Bank, Part, Scorer, Splines, Design, Encoding, Trees),
)


@cache
def _types() -> dict[str, type]:
    def family(base: type[Any]) -> Iterator[type]:
        yield base
        for subclass in base.__subclasses__():
            yield from family(subclass)

    found = {kind for base in _STORED for kind in family(base)}
    ours = {
        k for k in found if k.__module__.startswith("voisin.") and k.__module__ != foreign.__name__
    }
    types = {kind.__name__: kind for kind in ours}
    assert len(types) == len(ours), "two stored types share a name"
    return types


def _fields(value: Any) -> dict[str, Any] | None:
    if isinstance(value, Result):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


class _Writer:
    def __init__(self, strict: bool = True) -> None:
        self.strict = strict
        self.objects: list[dict[str, Any]] = []
        self.arrays: dict[str, Array] = {}
        self.written: dict[int, dict[str, Any]] = {}  # what is shared is written once

    def write(self, value: Any) -> Any:
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, list | tuple):
            return [self.write(item) for item in value]
        if isinstance(value, dict):
            return {"map": {key: self.write(item) for key, item in value.items()}}
        if id(value) not in self.written:
            self.written[id(value)] = self._reference(value)
        return self.written[id(value)]

    def _reference(self, value: Any) -> dict[str, Any]:
        if isinstance(value, np.ndarray):
            self.arrays[name := str(len(self.arrays))] = value
            return {"array": name}
        kind = type(value).__name__
        if self.strict and _types().get(kind) is not type(value):
            name = type(getattr(value, "estimator", value)).__name__
            raise Refusal(
                f"This model holds a {name}, which only pickle could store, so it cannot be saved."
                " Use the built-in member kinds."
            )
        fields = {name: self.write(item) for name, item in (_fields(value) or {}).items()}
        self.objects.append({"type": kind, "fields": fields})
        return {"object": len(self.objects) - 1}


def array_bytes(model: Model) -> int:
    writer = _Writer(strict=False)
    writer.write(model)
    return sum(array.nbytes for array in writer.arrays.values())


def _checksum(arrays: dict[str, Array]) -> int:
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return checksum


def pack(model: Model) -> bytes:
    writer = _Writer()
    writer.write(model)
    manifest = json.dumps({"version": VERSION, "objects": writer.objects}, allow_nan=False)
    arrays = {name: np.ascontiguousarray(array) for name, array in writer.arrays.items()}
    arrays["manifest"] = np.frombuffer(manifest.encode(), np.uint8)
    arrays["checksum"] = np.array([_checksum(arrays)], np.uint32)
    return tensors.save(arrays, {"format": "voisin"})


class NewerFormat(Refusal):
    """The file is sound, but a later version of Voisin wrote it."""


@contextmanager
def reading() -> Iterator[None]:
    """Whatever goes wrong with a file's contents is a refusal that says so."""
    try:
        yield
    except (NewerFormat, MemoryError):
        raise
    except Exception as error:
        raise Refusal(f"This is not a Voisin model, or it is damaged: {error}.") from error


def unpack(data: bytes) -> Model:
    arrays = tensors.load(data)
    if arrays.pop("checksum").tolist() != [_checksum(arrays)]:
        raise Refusal("its checksum does not match")
    manifest = json.loads(arrays["manifest"].tobytes())
    if manifest["version"] != VERSION:
        raise NewerFormat(
            f"This model is in format {manifest['version']}, and this version of Voisin reads"
            f" format {VERSION}; upgrade Voisin."
        )
    return _read(manifest["objects"], arrays)


def _value(value: Any, arrays: dict[str, Array], objects: list[Any]) -> Any:
    # As a closure that calls itself, this would hold the whole model until a full collection.
    if isinstance(value, list):
        return tuple(_value(item, arrays, objects) for item in value)
    if not isinstance(value, dict):
        return value
    if "map" in value:
        return {key: _value(item, arrays, objects) for key, item in value["map"].items()}
    return arrays[value["array"]] if "array" in value else objects[value["object"]]


def _read(entries: list[dict[str, Any]], arrays: dict[str, Array]) -> Model:
    objects: list[Any] = []
    for entry in entries:
        fields = {name: _value(value, arrays, objects) for name, value in entry["fields"].items()}
        objects.append(_types()[entry["type"]](**fields))
    model = objects[-1]
    if not isinstance(model, Model):
        raise TypeError("it holds no model")
    # This builds the indexes now, and shows that the parts fit together.
    model.fit.predictor.estimate(model.fit.sample.table.take(slice(1)))
    model.seconds_per_row  # noqa: B018
    return model
