"""Which output of a graph is the prediction, and of which classes."""

from collections.abc import Sequence

from onnx import GraphProto, TensorProto, ValueInfoProto

from voisin.onnx.proto import Constants, attributes
from voisin.support.errors import Refusal, quote, quote_all
from voisin.support.settings import Label

MOST_CLASSES = 100_000
_NUMBERS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)
_CLASS_LISTS = ("classlabels_strings", "classlabels_int64s", "classlabels_ints")


def read_output(graph: GraphProto, named: Sequence[Label] | None) -> list[Label] | None:
    """Leave the graph one output, of numbers. Gives its columns' classes, or None for a number."""
    classes = _own_classes(graph)
    _unzip(graph)
    numbers = [v for v in graph.output if v.type.tensor_type.elem_type in (0, *_NUMBERS)]
    if not numbers:
        raise Refusal(
            "The ONNX model gives no number. A classifier must be exported with its probabilities."
        )
    output = next((value for value in numbers if "prob" in value.name.lower()), numbers[0])
    sizes = [size.dim_value for size in output.type.tensor_type.shape.dim]
    has_label, width = len(numbers) < len(graph.output), sizes[1] if len(sizes) == 2 else 0
    if classes is None and 1 < width <= MOST_CLASSES:
        classes = list(range(width))
    if classes is None and named is None and has_label:
        raise Refusal("The ONNX model does not say what its classes are; name them in `classes`.")
    kept = ValueInfoProto(name=output.name)
    del graph.output[:]
    graph.output.append(kept)
    return classes if named is None else _renamed(classes, list(named))


def _own_classes(graph: GraphProto) -> list[Label] | None:
    """As the last node that has them lists them, or as the likeliest column is looked up."""
    constants = Constants(graph)
    likeliest = {name for node in graph.node if node.op_type == "ArgMax" for name in node.output}
    for node in reversed(graph.node):
        labels = attributes(node, *_CLASS_LISTS)
        if node.op_type == "ArrayFeatureExtractor" and likeliest.intersection(node.input):
            held = constants.get(node.input[0])
            labels = [] if held is None else held.tolist()
        if labels and _reaches_a_label(graph, set(node.output)):
            return [label.decode() if isinstance(label, bytes) else label for label in labels]
    return None


def _reaches_a_label(graph: GraphProto, names: set[str]) -> bool:
    """A regression may have a classifier within it."""
    for node in graph.node:
        if names.intersection(node.input):
            names.update(node.output)
    return any(
        value.name in names
        and (value.type.tensor_type.elem_type not in _NUMBERS or "prob" in value.name.lower())
        for value in graph.output
    )


def _unzip(graph: GraphProto) -> None:
    """`ZipMap` turns probabilities into a dictionary a row, slowly, and only from float32."""
    for node in (node for node in graph.node if node.op_type == "ZipMap"):
        node.op_type, node.domain = "Identity", ""
        del node.attribute[:]
    for value in (*graph.output, *graph.value_info):
        if value.type.HasField("sequence_type"):
            value.ClearField("type")


def _renamed(own: list[Label] | None, named: list[Label]) -> list[Label]:
    if own is None:
        return named
    if len(own) != len(named):
        raise Refusal(f"`classes` names {len(named)}, but the model has {quote_all(own)}.")
    if own != named and any(isinstance(label, str) for label in own):
        raise Refusal(
            f"The model names its own classes, such as {quote(own[0])}; leave out `classes`."
        )
    return named
