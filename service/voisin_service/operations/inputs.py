"""What the table reader should expect of the rows sent to a model."""

from dataclasses import replace

import polars as pl

from voisin import Description, Recipe
from voisin.reading import Expected
from voisin.reading.columns import keep_categories
from voisin.reading.spellings import as_written, has_written_classes
from voisin_service.schemas.datasets import Dataset


def expected_inputs(description: Description, training: Dataset) -> Expected:
    return Expected(
        types={column.name: column.type for column in description.inputs},
        required=frozenset(column.name for column in description.inputs if column.required),
        optional=tuple(column.name for column in description.inputs if column.optional),
        read_as=training.read_as,
    )


def with_labels(inputs: Expected, recipe: Recipe, training: Dataset) -> Expected:
    """The inputs, the target, and the weights if the rows have them."""
    labels = (recipe.target, recipe.sample_weight)
    types = {column.name: column.type for column in training.columns if column.name in labels}
    if _has_written_classes(recipe, training):
        types[recipe.target] = "category"
    return replace(
        inputs,
        types={**inputs.types, **types},
        required=inputs.required | {recipe.target},
        positional=(*inputs.types, recipe.target),
    )


def with_kept(inputs: Expected, keep: list[str]) -> Expected:
    return replace(inputs, keep=tuple(keep)) if keep else inputs


def training_frame(frame: pl.DataFrame, recipe: Recipe, training: Dataset) -> pl.DataFrame:
    """A dataset's rows as the library must take them: each type holds, and classes are as given."""
    if _has_written_classes(recipe, training):
        frame = frame.with_columns(as_written(frame[recipe.target], training.read_as))
    return keep_categories(frame)


def _has_written_classes(recipe: Recipe, training: Dataset) -> bool:
    types = {column.name: column.type for column in training.columns}
    is_number = types.get(recipe.target) == "number"
    return has_written_classes(recipe.target, is_number, training.read_as, recipe.task)
