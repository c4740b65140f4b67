"""An ONNX file as data: parsed, and refused if running it could do more than compute."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto

from voisin.support.arrays import Array
from voisin.support.errors import Refusal, quote

Part = TypeVar("Part")

MOST_TURNS = 100_000
_STANDARD = {"": "", "ai.onnx": "", "ai.onnx.ml": "ai.onnx.ml"}


@contextmanager
def reading() -> Iterator[None]:
    """Whatever goes wrong with a file's contents is a refusal that says so."""
    try:
        yield
    except (Refusal, MemoryError):
        raise
    except Exception as error:
        raise Refusal(f"This is not an ONNX model, or it is damaged: {error}.") from error


def parse(data: bytes) -> ModelProto:
    model = ModelProto.FromString(data)
    if not (model.graph.input and model.graph.output):
        raise Refusal("This ONNX model has no input or no output; it may be damaged.")
    for tensor in parts(model, TensorProto):
        if tensor.external_data or tensor.data_location == TensorProto.EXTERNAL:
            raise Refusal(
                f"The ONNX model keeps {quote(tensor.name)} in another file. Save it as one file,"
                " with save_as_external_data=False."
            )
    _check_operators(model)
    _check_loops(model.graph)
    return model


def parts(message: Any, kind: type[Part]) -> Iterator[Part]:
    """All the messages of a kind, wherever they are: a branch or a loop holds a whole graph."""
    if isinstance(message, kind):
        yield message
    for field in message.DESCRIPTOR.fields:
        if field.message_type is None:
            continue
        held = getattr(message, field.name)
        for each in held if field.is_repeated else [held] * message.HasField(field.name):
            yield from parts(each, kind)


def attributes(node: NodeProto, *names: str) -> list[Any]:
    """The items of those of these lists that the node has."""
    found = (each for each in node.attribute if each.name in names)
    return [item for each in found for item in (*each.strings, *each.ints)]


def lenient(data: bytes) -> bytes:
    """The same model, but that its one-hot encoders let an unknown value pass."""
    model = ModelProto.FromString(data)
    for node in (node for node in parts(model.graph, NodeProto) if node.op_type == "OneHotEncoder"):
        for setting in (each for each in node.attribute if each.name == "zeros"):
            setting.i = 1
    return model.SerializeToString()


class Constants:
    """The tensors that the file itself holds, by name."""

    def __init__(self, graph: GraphProto) -> None:
        self._tensors: dict[str, TensorProto] = {}
        defined = Counter[str]()
        for each in parts(graph, GraphProto):
            self._tensors |= {tensor.name: tensor for tensor in each.initializer}
            defined.update(tensor.name for tensor in each.initializer)
            defined.update(value.name for value in each.input if each is not graph)
            for node in each.node:
                defined.update(node.output)
                if node.op_type == "Constant":
                    held = (a.t for a in node.attribute if a.HasField("t"))
                    self._tensors |= dict(zip(node.output, held, strict=False))
        # An inner graph may give a name another meaning.
        self._tensors = {name: t for name, t in self._tensors.items() if defined[name] == 1}

    def get(self, name: str, element: int | None = None) -> Array | None:
        tensor = self._tensors.get(name)
        if tensor is None or element not in (None, tensor.data_type):
            return None
        return onnx.numpy_helper.to_array(tensor).ravel()


def _check_operators(model: ModelProto) -> None:
    custom = [f"{function.domain}.{function.name}" for function in model.functions]
    custom += [
        f"{node.domain}.{node.op_type}"
        for node in parts(model.graph, NodeProto)
        if node.domain not in _STANDARD or not onnx.defs.has(node.op_type, _STANDARD[node.domain])
    ]
    if custom:
        raise Refusal(
            f"The ONNX model has the custom operator {quote(custom[0].lstrip('.'))}. Export it with"
            " the standard operators alone, those of ai.onnx and ai.onnx.ml."
        )


def _check_loops(graph: GraphProto) -> None:
    """A `Scan` needs no check: it ends with the tensor that it runs over."""
    constants = Constants(graph)
    for loop in (node for node in parts(graph, NodeProto) if node.op_type == "Loop"):
        turns = 1
        for node in (inner for inner in parts(loop, NodeProto) if inner.op_type == "Loop"):
            count = constants.get(next(iter(node.input), ""), TensorProto.INT64)
            turns *= MOST_TURNS + 1 if count is None or count.size != 1 else max(int(count[0]), 1)
        if turns > MOST_TURNS:
            raise Refusal(
                "The ONNX model has an unbounded loop. A Loop needs a constant number of turns,"
                f" of {MOST_TURNS:,} at most with the loops within it."
            )
