"""Which of a table's columns go into each input of a graph."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto

from voisin.data.table import Column
from voisin.onnx.graph import Feed
from voisin.onnx.proto import Constants, attributes, parts
from voisin.reading import ColumnType
from voisin.reading.cells import level_text
from voisin.support.errors import Refusal, quote, quote_all

_ELEMENTS: dict[int, str] = {
    TensorProto.FLOAT: "float32",
    TensorProto.DOUBLE: "float64",
    TensorProto.FLOAT16: "float16",
    TensorProto.INT64: "int64",
    TensorProto.INT32: "int32",
    TensorProto.BOOL: "bool",
    TensorProto.STRING: "object",
}
_TYPES: dict[str, ColumnType] = {"object": "category", "bool": "boolean"}
_UNSEEN = "\x01unseen"
# Text reaches a graph as one of its known levels, so all that it may do is move and look it up.
_MOVES = {
    *("ArrayFeatureExtractor", "Concat", "Flatten", "Gather", "Identity", "Reshape", "Slice"),
    *("Split", "Squeeze", "Transpose", "Unsqueeze", "Where"),
}
_LOOKUPS = {"CategoryMapper", "Equal", "LabelEncoder", "OneHotEncoder", "Shape"}


class _Input(NamedTuple):
    name: str
    element: str
    shape: list[int]
    """0 where a size is left open."""

    @classmethod
    def of(cls, value: ValueInfoProto) -> "_Input":
        tensor = value.type.tensor_type
        shape = [max(size.dim_value, 0) for size in tensor.shape.dim]
        if tensor.elem_type not in _ELEMENTS or len(shape) not in (1, 2):
            raise Refusal(
                f"The ONNX input {quote(value.name)} is not a column or a matrix of numbers or"
                " text. Export the model with inputs of shape [None, number of columns]."
            )
        return cls(value.name, _ELEMENTS[tensor.elem_type], shape)

    @property
    def width(self) -> int:
        return self.shape[1] if len(self.shape) == 2 else 1


def read_inputs(
    graph: GraphProto, features: Sequence[str]
) -> tuple[tuple[Column, ...], tuple[Feed, ...]]:
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [_Input.of(value) for value in graph.input if value.name not in weights]
    columns, feeds, constants = list[Column](), [], Constants(graph)
    steps = [
        (n, {name for inner in parts(n, NodeProto) for name in inner.input}) for n in graph.node
    ]
    for each, names in zip(inputs, _names(inputs, features), strict=True):
        own = tuple(range(len(columns), len(columns) + len(names)))
        is_text = each.element == "object"
        levels = _levels(set(_texts(each.name, steps, constants))) if is_text else {}
        texts = (*levels.values(), _UNSEEN) if levels else ()
        feeds.append(Feed(each.name, each.element, own, len(each.shape) == 2, each.shape[0], texts))
        columns += [Column(name, _TYPES.get(each.element, "number"), (*levels,)) for name in names]
    return tuple(columns), tuple(feeds)


def _names(inputs: list[_Input], features: Sequence[str]) -> list[Sequence[str]]:
    """A feature names the input that is spelled like it. The others fill the rest, in order."""
    spelled = {_plain(name): name for name in features}
    found = {i.name: spelled.get(_plain(i.name)) for i in inputs if i.width == 1}
    exact = {name: name for name in found if name in features}
    named = {name: feature for name, feature in found.items() if feature} | exact
    rest = [name for name in features if name not in named.values()]
    unnamed = [each for each in inputs if each.name not in named]
    if len(rest) != sum(each.width for each in unnamed):
        unnamed = [each for each in unnamed if each.width != 1]
    widths = [each.width or (len(rest) if len(unnamed) == 1 else 0) for each in unnamed]
    if sum(widths) != len(rest) or 0 in widths:
        raise Refusal(_mismatch(inputs, unnamed, rest))
    remaining = iter(rest)
    filled = {
        i.name: [next(remaining) for _ in range(n)] for i, n in zip(unnamed, widths, strict=True)
    }
    return [filled.get(each.name) or [named.get(each.name, each.name)] for each in inputs]


def _plain(name: str) -> str:
    """Exporters write `Sepal.Length` as `Sepal_Length`, and `2nd` as `_2nd`."""
    return re.sub(r"\W", "_", name).lstrip("_")


def _mismatch(inputs: list[_Input], matrices: list[_Input], rest: list[str]) -> str:
    if not matrices:
        return (
            f"`features` has {quote_all(rest)}, but the ONNX model's inputs are"
            f" {quote_all(each.name for each in inputs)}."
        )
    return (
        f"The ONNX input {quote_all(each.name for each in matrices)} has"
        f" {sum(each.width for each in matrices) or 'some'} unnamed columns, and `features` names"
        f" {len(rest)}. Name each, in the order of training."
    )


def _levels(known: set[str]) -> dict[str | None, str]:
    """The text that the graph is given for each level."""
    levels = {level_text(text): text for text in sorted(known)}
    levels.setdefault(None, next((text for text in ("nan", "None") if text in known), ""))
    if "nan" in known:  # pandas read the training table, and took these for missing too
        levels = dict.fromkeys(("NA", "N/A", "#N/A", "NULL", "None"), "nan") | levels
    return levels


def _texts(
    name: str, steps: list[tuple[NodeProto, set[str]]], constants: Constants
) -> Iterator[str]:
    """Every text that the graph compares this input with. It treats all others alike.

    `steps` are its nodes in order, each with the names that it reads.
    """
    carriers = {name}
    for node, read in steps:
        if carriers.isdisjoint(read):
            continue
        is_text_cast = node.op_type == "Cast" and any(
            each.name == "to" and each.i == TensorProto.STRING for each in node.attribute
        )
        if node.op_type in _MOVES or is_text_cast:
            carriers.update(node.output)
        elif node.op_type not in _LOOKUPS:
            raise Refusal(
                f"The ONNX model gives the text of {quote(name)} to {node.op_type}. Text can only"
                " be a category, as for a one-hot or an ordinal encoder."
            )
        yield from map(bytes.decode, attributes(node, "cats_strings", "keys_strings"))
        held = [constants.get(other, TensorProto.STRING) for other in node.input]
        yield from (text for texts in held if texts is not None for text in texts.tolist())
