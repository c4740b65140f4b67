"""Tensors on the wire: as JSON lists, or as little-endian bytes that follow the JSON."""

import io
import math
import struct
from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from fastapi import Response
from fastapi.exceptions import RequestValidationError
from numpy.typing import NDArray
from pydantic import ValidationError

from voisin.reading import TableError
from voisin.reading.compressed import unpack
from voisin.reading.json_syntax import parse
from voisin.support.errors import quote
from voisin.support.supervision import apart, need
from voisin_service.errors import InvalidRequest
from voisin_service.routes.pieces import JsonList, in_pieces, json_pieces
from voisin_service.schemas.inference import Datatype, InferenceRequest, Tensor

JSON_LENGTH = "Inference-Header-Content-Length"
_LENGTH = struct.Struct("<I")
_DTYPES: dict[Datatype, np.dtype[Any]] = {
    "BOOL": np.dtype("?"),
    "UINT8": np.dtype("<u1"),
    "UINT16": np.dtype("<u2"),
    "UINT32": np.dtype("<u4"),
    "UINT64": np.dtype("<u8"),
    "INT8": np.dtype("<i1"),
    "INT16": np.dtype("<i2"),
    "INT32": np.dtype("<i4"),
    "INT64": np.dtype("<i8"),
    "FP16": np.dtype("<f2"),
    "FP32": np.dtype("<f4"),
    "FP64": np.dtype("<f8"),
    "BYTES": np.dtype("U"),
}
# By NumPy's kind: the type of the column, and the JSON values that it takes.
_KINDS: dict[str, tuple[type[pl.DataType], set[type]]] = {
    "b": (pl.Boolean, {bool}),
    "u": (pl.UInt64, {int}),
    "i": (pl.Int64, {int}),
    "f": (pl.Float64, {int, float}),
    "U": (pl.String, {str}),
}
_ANSWERED: dict[str, Datatype] = {"b": "BOOL", "i": "INT64", "f": "FP64"}
_validate = InferenceRequest.model_validate


def read_request(body: bytes, json_length: int | None) -> tuple[InferenceRequest, list[pl.Series]]:
    """The request, and the values of each of its inputs, row by row."""
    body = unpack(body)
    # Numbers sent as bytes need no parsing.
    n_parsed = len(body) if json_length is None or b'"BYTES"' in body[:json_length] else json_length
    return apart(n_parsed, _read_request, body, json_length)


def _read_request(body: bytes, json_length: int | None) -> tuple[InferenceRequest, list[pl.Series]]:
    stream = io.BytesIO(body)
    try:
        request = _validate(parse(stream.read(json_length), allow_nan=True))
    except TableError as error:
        raise InvalidRequest(
            f"The body is not JSON that can be read. {error} If tensors follow the JSON as bytes, "
            f"give its length in {JSON_LENGTH}."
        ) from error
    except ValidationError as error:
        faults = [fault | {"loc": ("body", *fault["loc"])} for fault in error.errors()]
        raise RequestValidationError(faults) from error
    values = [_values(tensor, stream) for tensor in request.inputs]
    if spare := len(body) - stream.tell():
        raise InvalidRequest(f"{spare} bytes after the JSON belong to no input's binary_data_size.")
    for tensor in request.inputs:
        tensor.data = None  # a list takes far more memory than its values do
    return request, values


class Output:
    """An output tensor that grows a chunk at a time, without a Python object for each number."""

    def __init__(self, name: str, as_bytes: bool, count: Callable[[int], None]) -> None:
        self.blobs: list[bytes] = []
        self.fields: dict[str, Any] = {"name": name}
        self._count = count
        if as_bytes:
            self.fields["parameters"] = {"binary_data_size": 0}
        else:
            self.fields["data"] = JsonList(count)

    def extend(self, array: NDArray[Any]) -> None:
        n_before = self.fields.get("shape", (0,))[0]
        self.fields["shape"] = (n_before + len(array), *array.shape[1:])
        self.fields["datatype"] = datatype_of(array)
        if "data" in self.fields:
            self.fields["data"].extend(array.ravel())
        else:
            self.blobs.append(blob := _to_bytes(array))
            self.fields["parameters"]["binary_data_size"] += len(blob)
            self._count(len(blob))


def write_response(fields: Mapping[str, Any], outputs: list[Output]) -> Response:
    """An `InferenceResponse`."""
    header = json_pieces({**fields, "outputs": [output.fields for output in outputs]})
    blobs = [blob for output in outputs for blob in output.blobs]
    if not blobs:
        return in_pieces(header, "application/json")
    headers = {JSON_LENGTH: str(sum(map(len, header)))}
    return in_pieces(header + blobs, "application/octet-stream", headers)


def datatype_of(array: NDArray[Any]) -> Datatype:
    return _ANSWERED.get(array.dtype.kind, "BYTES")


def _values(tensor: Tensor, stream: io.BytesIO) -> pl.Series:
    size = tensor.parameters.binary_data_size if tensor.parameters else None
    try:
        if tensor.data is not None and size is None:
            values = _from_list(tensor.data, tensor.datatype)
        elif tensor.data is None and size is not None:
            data, width = _exactly(size, stream), _DTYPES[tensor.datatype].itemsize or 2
            need(f"input at {stream.tell()}", 24 * size // width)
            values = _from_bytes(data, tensor.datatype)
        else:
            raise ValueError("it needs either data or the parameter binary_data_size")
        if len(values) != math.prod(tensor.shape):
            raise ValueError(f"it has {len(values)} values, and the shape {tensor.shape}")
    except (ValueError, TypeError, OverflowError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise InvalidRequest(f"The input {quote(tensor.name)} cannot be read: {reason}.") from error
    return values


def _from_list(data: list[Any], datatype: Datatype) -> pl.Series:
    if data and isinstance(data[0], list):
        if not all(isinstance(row, list) and len(row) == len(data[0]) for row in data):
            raise ValueError("its rows are not all lists of one length")
        data = list(chain.from_iterable(data))
    dtype, allowed = _KINDS[_DTYPES[datatype].kind]
    wrong = set(map(type, data)) - allowed - {type(None)}
    if wrong == {float}:  # NaN stands for a missing value of any datatype
        data = [None if value != value else value for value in data]
        wrong &= set(map(type, data))
    if wrong:
        raise ValueError(f"{next(v for v in data if type(v) in wrong)!r:.60} is not {datatype}")
    return pl.Series(data, dtype=dtype)


def _from_bytes(data: bytes, datatype: Datatype) -> pl.Series:
    if datatype == "BYTES":
        return pl.Series(_texts(data), dtype=pl.String)
    array = np.frombuffer(data, np.uint8 if datatype == "BOOL" else _DTYPES[datatype])
    return pl.Series(array).cast(_KINDS[_DTYPES[datatype].kind][0])


def _texts(data: bytes) -> list[str]:
    stream, texts = io.BytesIO(data), []
    while stream.tell() < len(data):
        (length,) = _LENGTH.unpack(_exactly(_LENGTH.size, stream))
        texts.append(_exactly(length, stream).decode())
    return texts


def _exactly(size: int, stream: io.BytesIO) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise ValueError(f"it announces {size} bytes where {len(data)} are left")
    return data


def _to_bytes(array: NDArray[Any]) -> bytes:
    datatype = datatype_of(array)
    if datatype != "BYTES":
        return array.astype(_DTYPES[datatype], copy=False).tobytes()
    texts = (str(text).encode() for text in array.ravel().tolist())
    return b"".join(_LENGTH.pack(len(text)) + text for text in texts)
