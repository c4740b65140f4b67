"""The Open Inference Protocol, which KServe's and Triton's clients speak."""

from functools import partial
from importlib.metadata import version as package_version
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Header, Path, Request, Response
from fastapi.concurrency import run_in_threadpool

from voisin.support.errors import quote, quote_all
from voisin_service.errors import InvalidRequest
from voisin_service.operations import inference, predictions
from voisin_service.operations.catalog import ServedModel
from voisin_service.operations.chunks import Chunks
from voisin_service.operations.predictions import Rows
from voisin_service.routes import examples, health
from voisin_service.routes.access import is_admin
from voisin_service.routes.bodies import body_of
from voisin_service.routes.openapi import BINARY, json_body
from voisin_service.routes.parameters import ModelRef, StoreDep, service_of
from voisin_service.routes.problems import problems
from voisin_service.routes.serving import answer, read, served_model
from voisin_service.routes.tensors import (
    JSON_LENGTH,
    Output,
    datatype_of,
    read_request,
    write_response,
)
from voisin_service.schemas.inference import (
    Datatype,
    InferenceParameters,
    InferenceRequest,
    InferenceResponse,
    ModelMetadata,
    ModelReady,
    ServerLive,
    ServerMetadata,
    ServerReady,
    TensorMetadata,
)

TAG = "open inference protocol"
router = APIRouter(prefix="/v2", tags=[TAG])
model_router = APIRouter(prefix="/v2/models", tags=[TAG], responses=problems(404, 409))

Version = Annotated[
    str,
    Path(
        description="A version's number, or an alias.", openapi_examples={"first": {"value": "1"}}
    ),
]
JsonLength = Annotated[
    int | None,
    Header(
        alias=JSON_LENGTH,
        ge=0,
        lt=2**63,
        description="When tensors follow the JSON as bytes, the length of the JSON.",
    ),
]
INFER: dict[str, Any] = {
    "response_model": InferenceResponse,
    "responses": {200: {"content": BINARY}, **problems(408, 413)},
    "openapi_extra": json_body(InferenceRequest, examples.TENSORS),
}
DATATYPES: dict[str, Datatype] = {"number": "FP64", "boolean": "BOOL", "vector": "FP64"}
WARNED_ROWS = 10
_NO_OPTIONS = InferenceParameters()


@router.get("", responses=problems(401, 403, 503))
async def get_server_metadata() -> ServerMetadata:
    """Show the server's name and version, and the extensions that it speaks."""
    version = package_version("voisin")
    return ServerMetadata(name="voisin", version=version, extensions=["binary_tensor_data"])


@router.get("/health/live", openapi_extra=health.NO_KEY)
async def check_server_live() -> ServerLive:
    """Check that the process answers."""
    return ServerLive(live=True)


@router.get("/health/ready", responses=problems(403, 503), openapi_extra=health.NO_KEY)
def check_server_ready(store: StoreDep) -> ServerReady:
    """Check that the service can take requests, as `/health/ready` does."""
    health.check_ready(store)
    return ServerReady(live=True, ready=True)


@model_router.post("/{ref}/infer", **INFER)
async def infer(request: Request, ref: ModelRef, json_length: JsonLength = None) -> Response:
    """Predict for one matrix in the order of the features, or for one tensor for each feature.

    Tensors are JSON, or bytes after the JSON as in Triton's binary tensor extension. The
    parameters, such as `coverage` and `threshold`, are those of `/v1/models/{ref}/predict`.
    """
    model = await served_model(request, ref)
    asked, rows = await read(request, await body_of(request), _read, model, json_length)
    options = asked.parameters or _NO_OPTIONS
    respond = partial(_respond, model, asked, options, rows, not is_admin(request))
    cost = model.costs.to_predict(options)
    return await answer(request, rows, cost, respond, may_be_quick=True)


@model_router.post("/{ref}/versions/{version}/infer", **INFER)
async def infer_with_version(
    request: Request, ref: ModelRef, version: Version, json_length: JsonLength = None
) -> Response:
    """Predict with one version of a name."""
    return await infer(request, f"{ref}@{version}", json_length)


@model_router.get("/{ref}")
async def get_model_metadata(request: Request, ref: ModelRef) -> ModelMetadata:
    """Show a model's inputs and outputs, and the versions of its name."""
    model, store = await served_model(request, ref), service_of(request).store
    versions = await run_in_threadpool(inference.ready_versions, store, model.name or model.id)
    lengths = {column.name: column.length for column in model.dataset.columns}
    return ModelMetadata(
        name=model.name or model.id,
        versions=list(map(str, versions)),
        platform="voisin",
        inputs=[
            TensorMetadata(
                name=name,
                datatype=DATATYPES.get(kind, "BYTES"),
                shape=[-1, lengths.get(name) or -1] if kind == "vector" else [-1],
            )
            for name, kind in model.expected.types.items()
        ],
        outputs=_output_metadata(model),
    )


@model_router.get("/{ref}/versions/{version}")
async def get_version_metadata(request: Request, ref: ModelRef, version: Version) -> ModelMetadata:
    """Show the inputs and outputs of one version of a name."""
    return await get_model_metadata(request, f"{ref}@{version}")


@model_router.get("/{ref}/ready")
async def check_model_ready(request: Request, ref: ModelRef) -> ModelReady:
    """Check that a model can predict, and load it so that its first answer is quick."""
    await served_model(request, ref)
    return ModelReady(name=ref, ready=True)


@model_router.get("/{ref}/versions/{version}/ready")
async def check_version_ready(request: Request, ref: ModelRef, version: Version) -> ModelReady:
    """Check that one version of a name can predict."""
    await served_model(request, f"{ref}@{version}")
    return ModelReady(name=ref, ready=True)


def _read(
    body: bytes, model: ServedModel, json_length: int | None
) -> tuple[InferenceRequest, Rows]:
    asked, values = read_request(body, json_length)
    return asked, inference.rows_of(model, asked.inputs, values)


def _respond(
    model: ServedModel,
    asked: InferenceRequest,
    options: InferenceParameters,
    rows: Rows,
    discreet: bool,
    chunks: Chunks,
) -> Response:
    outputs: dict[str, Output] = {}
    warned: dict[tuple[str, str], list[int]] = {}
    parts = predictions.predict_parts(model, rows, chunks, options, discreet)
    for start, answered, _ in parts:
        arrays = inference.outputs_of(answered, with_classes=not start)
        if not start:
            forms = _output_forms(asked, list(arrays), options.binary_data_output)
            outputs = {name: Output(name, form, chunks.count) for name, form in forms.items()}
        for name in outputs.keys() & arrays.keys():
            outputs[name].extend(arrays[name])
        for warning in answered.warnings:
            shown = warned.setdefault((warning.column, warning.reason), [])
            shown += [start + row for row in warning.rows[: WARNED_ROWS - len(shown)]]
    return write_response(_fields(model, asked, warned), list(outputs.values()))


def _output_forms(asked: InferenceRequest, offered: list[str], default: bool) -> dict[str, bool]:
    """The outputs to answer, each with whether it is wanted as bytes."""
    forms = {}
    for output in asked.outputs or ():
        if output.name not in offered:
            raise InvalidRequest(
                f"There is no output {quote(output.name)}; use {quote_all(offered)}."
            )
        choice = output.parameters.binary_data if output.parameters else None
        forms[output.name] = default if choice is None else choice
    return forms or dict.fromkeys(offered, default)


def _fields(
    model: ServedModel, asked: InferenceRequest, warned: dict[tuple[str, str], list[int]]
) -> dict[str, Any]:
    # The protocol's parameters are scalars, so the warnings are a sentence.
    notes = [
        f"{column}: {reason} in rows {warned[column, reason]}"
        for column, reason in predictions.in_column_order(model, warned)
    ]
    fields = {
        "model_name": model.name or model.id,
        "model_version": model.version and str(model.version),
        "id": asked.id,
        "parameters": {"model": model.id} | ({"warnings": "; ".join(notes)} if notes else {}),
    }
    return {name: value for name, value in fields.items() if value is not None}


def _output_metadata(model: ServedModel) -> list[TensorMetadata]:
    classes = model.estimator.description_.classes
    label = datatype_of(np.array(classes or [0.0]))
    outputs = [TensorMetadata(name="predictions", datatype=label, shape=[-1])]
    if classes:
        outputs += [
            TensorMetadata(name="probabilities", datatype="FP64", shape=[-1, len(classes)]),
            TensorMetadata(name="classes", datatype=label, shape=[len(classes)]),
        ]
    return [*outputs, TensorMetadata(name="empty", datatype="BOOL", shape=[-1])]
