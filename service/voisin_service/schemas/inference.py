"""The messages of the Open Inference Protocol, with Triton's binary tensor extension."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from voisin import Question

Datatype = Literal[
    "BOOL",
    "UINT8",
    "UINT16",
    "UINT32",
    "UINT64",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "FP16",
    "FP32",
    "FP64",
    "BYTES",
]
Size = Annotated[int, Field(ge=0, lt=2**63)]


class _Message(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class _Parameters(BaseModel):
    # The protocol leaves parameters open, and its clients add their own, such as `priority`.
    model_config = ConfigDict(extra="ignore", use_attribute_docstrings=True)


class TensorParameters(_Parameters):
    binary_data_size: Size | None = None
    """In place of `data`: how many of the bytes that follow the JSON are this tensor's."""


class Tensor(_Message):
    """An array of values of one type."""

    name: str
    """An input is named after a feature, unless it is the one matrix, whose name is free."""
    shape: list[Size] = Field(max_length=2)
    """`[rows]`, or `[rows, columns]`."""
    datatype: Datatype
    """`BYTES` is text, which is read as the type that its feature had in training."""
    parameters: TensorParameters | None = None
    """For a tensor sent as bytes."""
    data: list[Any] | None = None
    """The values row by row, flat or nested. A null is a missing value."""


class OutputParameters(_Parameters):
    binary_data: bool | None = None
    """Whether to answer this output as bytes after the JSON."""


class RequestedOutput(_Message):
    name: str
    """One of the model's outputs."""
    parameters: OutputParameters | None = None
    """How to answer it."""


class InferenceParameters(Question):
    model_config = ConfigDict(extra="ignore", defer_build=False)

    binary_data_output: bool = False
    """Whether to answer the outputs as bytes after the JSON."""


class InferenceRequest(_Message):
    """Rows to predict: one matrix in the order of the features, or one tensor for each."""

    id: str | None = None
    """It comes back in the answer."""
    model_name: str | None = None
    """Some clients repeat it here. The path decides."""
    parameters: InferenceParameters | None = None
    """Options for the whole request."""
    inputs: list[Tensor] = Field(min_length=1)
    """Tensors that name no feature are ignored."""
    outputs: list[RequestedOutput] | None = None
    """By default, all of them."""


class InferenceResponse(_Message):
    """The first output is `predictions`, unless the request chose others."""

    model_name: str
    """The model's name, or its id if it has none."""
    model_version: str | None = None
    """The version that answered."""
    id: str | None = None
    """The request's."""
    parameters: dict[str, str]
    """`model` is the model's id. `warnings`, if any, names values missing, unseen or far out."""
    outputs: list[Tensor]
    """Those of the model's metadata, and those that the parameters ask for."""


class TensorMetadata(_Message):
    name: str
    """A feature, or an output."""
    datatype: Datatype
    """An input may be sent as any type that holds its values."""
    shape: list[int]
    """−1 stands for the number of rows."""


class ModelMetadata(_Message):
    """What a model takes and gives."""

    name: str
    """The model's name, or its id if it has none."""
    versions: list[str]
    """The ready versions of that name."""
    platform: Literal["voisin"]
    """What runs the model."""
    inputs: list[TensorMetadata]
    """The features, in the order of a matrix's columns."""
    outputs: list[TensorMetadata]
    """What an inference answers by default."""


class ServerMetadata(_Message):
    name: Literal["voisin"]
    """The server's name."""
    version: str
    """Voisin's version."""
    extensions: list[str]
    """The extensions of the protocol that it speaks."""


class ServerLive(_Message):
    live: bool
    """Always true: a failure is an error status."""


class ServerReady(ServerLive):
    ready: bool
    """Always true: a failure is an error status."""


class ModelReady(_Message):
    name: str
    """The name in the path."""
    ready: bool
    """Always true: a model that is not ready gets 404 or 409."""
