"""A model as one file of arrays and JSON, in the safetensors layout. Reading it runs nothing.

The array `manifest` is JSON: a version, and a list of objects in which each refers only to
earlier ones. An object is its type's tag and its fields, and the last is the model.
Search indexes are not stored, and so can change freely.
"""

import dataclasses
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from safetensors import numpy as tensors

from voisin.files.upgrades import VERSION, upgraded
from voisin.fitting.model import TrainedModel
from voisin.support.arrays import Array
from voisin.support.errors import Refusal
from voisin.support.settings import Result
from voisin.support.tags import NOT_STORED, TAGS, TYPES

_TEXT_BYTES = 60  # what Python keeps beside a string's letters


def field_names(kind: type[Any]) -> list[str]:
    """The fields that a file holds of this type."""
    if issubclass(kind, Result):
        return list(kind.model_fields)
    return [field.name for field in dataclasses.fields(kind) if field.metadata != NOT_STORED]


class _Writer:
    def __init__(self, strict: bool = True) -> None:
        self.strict, self.text_bytes = strict, 0
        self.objects: list[dict[str, Any]] = []
        self.arrays: dict[str, Array] = {}
        self.written: dict[int, dict[str, Any]] = {}  # what is shared is written once

    def write(self, value: Any) -> Any:
        if isinstance(value, str):
            self.text_bytes += len(value) + _TEXT_BYTES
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
        if type(value) not in TAGS:
            if not self.strict:
                return {}
            name = type(getattr(value, "estimator", value)).__name__
            raise Refusal(
                f"This model holds a {name}, which only pickle could store, so it cannot be saved."
                " Use the built-in member kinds."
            )
        fields = {name: self.write(getattr(value, name)) for name in field_names(type(value))}
        self.objects.append({"type": TAGS[type(value)], "fields": fields})
        return {"object": len(self.objects) - 1}


def stored_bytes(model: TrainedModel) -> int:
    """The size of a model's arrays and text."""
    writer = _Writer(strict=False)
    writer.write(model)
    return writer.text_bytes + sum(array.nbytes for array in writer.arrays.values())


def _checksum(arrays: dict[str, Array]) -> int:
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return checksum


def pack(model: TrainedModel) -> bytes:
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


def unpack(data: bytes) -> TrainedModel:
    arrays = tensors.load(data)
    if arrays.pop("checksum").tolist() != [_checksum(arrays)]:
        raise Refusal("its checksum does not match")
    manifest = json.loads(arrays["manifest"].tobytes())
    if manifest["version"] > VERSION:
        raise NewerFormat(
            f"This model is in format {manifest['version']}, and this version of Voisin reads"
            f" up to format {VERSION}; upgrade Voisin."
        )
    return _read(upgraded(manifest["objects"], manifest["version"], arrays), arrays)


def _value(value: Any, arrays: dict[str, Array], objects: list[Any]) -> Any:
    # As a closure that calls itself, this would hold the whole model until a full collection.
    if isinstance(value, list):
        return tuple(_value(item, arrays, objects) for item in value)
    if not isinstance(value, dict):
        return value
    if "map" in value:
        return {key: _value(item, arrays, objects) for key, item in value["map"].items()}
    return arrays[value["array"]] if "array" in value else objects[value["object"]]


def _read(entries: list[dict[str, Any]], arrays: dict[str, Array]) -> TrainedModel:
    objects: list[Any] = []
    for entry in entries:
        fields = {name: _value(value, arrays, objects) for name, value in entry["fields"].items()}
        objects.append(TYPES[entry["type"]](**fields))
    model = objects[-1]
    if not isinstance(model, TrainedModel):
        raise TypeError("it holds no model")
    return model
