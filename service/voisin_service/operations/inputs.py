"""What the table reader should expect of the rows sent to a model."""

from dataclasses import replace

from voisin import Description, Recipe
from voisin.reading import Expected
from voisin_service.schemas.datasets import Dataset


def expected_inputs(description: Description, training: Dataset) -> Expected:
    return Expected(
        types={column.name: column.type for column in description.inputs},
        required=frozenset(column.name for column in description.inputs if column.required),
        read_as=training.read_as,
    )


def with_labels(inputs: Expected, recipe: Recipe, training: Dataset) -> Expected:
    """The inputs, the target, and the weights if the rows have them."""
    labels = (recipe.target, recipe.sample_weight)
    types = {column.name: column.type for column in training.columns if column.name in labels}
    return replace(
        inputs,
        types={**inputs.types, **types},
        required=inputs.required | {recipe.target},
        positional=(*inputs.types, recipe.target),
    )


def with_kept(inputs: Expected, keep: list[str]) -> Expected:
    return replace(inputs, keep=tuple(keep)) if keep else inputs
