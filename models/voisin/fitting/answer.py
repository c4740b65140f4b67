"""What is asked of a model about some rows, and what it answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, field_validator

from voisin.fitting.queries import RowWarning
from voisin.support.arrays import Array, Bools, Floats, Ints
from voisin.support.settings import Label, NotBoolean, Result, Settings

Level = Annotated[float, Field(gt=0, lt=1), NotBoolean]


class Decision(Settings):
    """How a probability becomes one of two classes."""

    threshold: float | None = Field(None, ge=0, le=1)
    """For two classes: the probability from which the positive one wins."""
    positive_class: Label | None = None
    """For two classes: the one that `threshold`, `auc` and `average_precision` are about. By
    default, the model's."""


class Question(Decision):
    """What is wanted with the predictions."""

    coverage: float | None = Field(None, gt=0, lt=1)
    """Add intervals, or sets of classes, that hold the truth about this often. An interval is the
    pair of quantiles (1 − coverage)/2 and (1 + coverage)/2."""
    quantiles: list[Level] | None = Field(None, min_length=1, max_length=200)
    """Add these quantiles of a new row's target, as `0.1,0.5,0.9`. For a validated regression."""
    confidence: float | None = Field(None, gt=0, lt=1)
    """Add the prediction's standard error, and an interval that holds the true mean (or the
    positive class's probability) about this often. For `partition`, `knn` and `kernel`."""
    slopes: bool = False
    """Add the derivative along each number, in the data's units. For `degree: 1`."""

    @field_validator("quantiles", mode="before")
    @classmethod
    def _as_list(cls, given: Any) -> Any:
        """A query string and a tensor's parameter can hold a list only as text."""
        if given is None:
            return None
        items = np.atleast_1d(np.array(given, object)).tolist()
        return [x for item in items for x in (item.split(",") if isinstance(item, str) else [item])]


class AnswerFields(Result):
    """An `Answer` as JSON has it."""

    predictions: list[Label] = Field(description="A number or a class for each row.")
    empty: list[int] = Field(description="Rows, from 0, whose neighbourhood held no training row.")
    warnings: list[RowWarning] = Field(description="Values and rows that deserve a doubt.")
    classes: list[Label] | None = Field(default=None, description="For classification.")
    probabilities: list[list[float]] | None = Field(
        default=None, description="For each row, in the order of `classes`."
    )
    lower: list[float] | None = Field(default=None, description="With `coverage`, for regression.")
    upper: list[float] | None = Field(default=None, description="With `coverage`, for regression.")
    sets: list[list[Label]] | None = Field(
        default=None, description="With `coverage`, for classification."
    )
    quantiles: list[list[float]] | None = Field(
        default=None, description="With `quantiles`: for each row, in the order asked."
    )
    standard_error: list[float] | None = Field(
        default=None, description="With `confidence`: that of each prediction, from its weights."
    )
    mean_lower: list[float] | None = Field(
        default=None, description="With `confidence`: a bound on the true mean, not on a new row."
    )
    mean_upper: list[float] | None = Field(default=None, description="With `confidence`.")
    slopes: dict[str, list[float | None]] | None = Field(
        default=None, description="With `slopes`: by feature, and null where it is missing."
    )


class Output(NamedTuple):
    """A field of an answer that has an entry for each row."""

    name: str
    values: Array
    """A vector, or a matrix with a column for each of the `labels`."""
    header: str
    """In a table; a matrix's columns add their labels to it."""
    labels: Sequence[Label] = ()


@dataclass
class Answer:
    """One entry for each row, in order."""

    predictions: Array
    probabilities: Floats | None
    empty: Ints
    """The rows that no training row is near."""
    warnings: list[RowWarning] = field(default_factory=list)
    lower: Floats | None = None
    upper: Floats | None = None
    classes: tuple[Label, ...] | None = None
    in_set: Bools | None = None
    """With `coverage`, whether each class is in each row's set."""
    levels: Sequence[float] = ()
    quantiles: Floats | None = None
    """A column for each of the `levels`."""
    standard_error: Floats | None = None
    mean_lower: Floats | None = None
    mean_upper: Floats | None = None
    slopes: dict[str, Floats] | None = None

    @property
    def is_empty(self) -> Bools:
        mask = np.zeros(len(self.predictions), bool)
        mask[self.empty] = True
        return mask

    @property
    def sets(self) -> list[list[Label]] | None:
        if self.in_set is None or self.classes is None:
            return None
        return [list(compress(self.classes, row)) for row in self.in_set.tolist()]

    def outputs(self) -> Iterator[Output]:
        """What was asked for, as arrays: the source of every table and tensor."""
        yield Output("predictions", self.predictions, "prediction")
        if self.probabilities is not None:
            yield Output("probabilities", self.probabilities, "probability", self.classes or ())
        for name in ("lower", "upper", "standard_error", "mean_lower", "mean_upper"):
            if (values := getattr(self, name)) is not None:
                yield Output(name, values, name)
        if self.in_set is not None:
            yield Output("sets", self.in_set, "in_set", self.classes or ())
        if self.quantiles is not None:
            yield Output("quantiles", self.quantiles, "quantile", self.levels)
        if self.slopes is not None:
            yield Output(
                "slopes", np.column_stack([*self.slopes.values()]), "slope", [*self.slopes]
            )

    def by_row(self) -> dict[str, Any]:
        """The same as JSON has them: each is the attribute of its name."""
        return {output.name: getattr(self, output.name) for output in self.outputs()}
