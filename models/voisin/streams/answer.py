"""What a stream answers for the rows that it is sent."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np
import polars as pl

from voisin.data.target import Target
from voisin.fitting.answer import Output
from voisin.reading.cells import level_text
from voisin.support.arrays import Array, Bools, Floats
from voisin.support.settings import Label, Result


class StreamWarning(Result):
    column: str
    """A column, or a member."""
    reason: str
    """`no_member`: none was awake, so the target has no prediction. `in_training`: this member was
    trained on the row, and so sleeps there. The others are a model's, about its inputs."""
    rows: list[int]
    """Counted from 0."""


@dataclass
class StreamAnswer:
    """One entry for each row, in order. Where there is none, a number is NaN and a class None."""

    predictions: Array
    warnings: list[StreamWarning]
    ignored: list[str]
    """The columns that `columns` did not take: text, dates and identifiers."""
    lower: Floats | None = None
    upper: Floats | None = None
    classes: tuple[Label, ...] | None = None
    probabilities: Floats | None = None
    in_set: Bools | None = None

    @classmethod
    def of(cls, target: Target, made: Floats, bounds: Floats) -> Self:
        if not target.classes:
            lower, upper = bounds.T.copy()
            return cls(np.ascontiguousarray(made[:, 0]), [], [], lower, upper)
        labels = target.labels[target.choose(np.nan_to_num(made))].astype(object)
        labels[np.isnan(made[:, 0])] = None
        return cls(labels, [], [], None, None, target.classes, made, made >= bounds[:, :1])

    @property
    def sets(self) -> list[list[Label]] | None:
        if self.in_set is None or self.classes is None:
            return None
        return [list(compress(self.classes, row)) for row in self.in_set.tolist()]

    def outputs(self) -> Iterator[Output]:
        yield Output("predictions", self.predictions, "prediction")
        if self.lower is not None and self.upper is not None:
            yield Output("lower", self.lower, "lower")
            yield Output("upper", self.upper, "upper")
        if self.classes and self.probabilities is not None and self.in_set is not None:
            yield Output("probabilities", self.probabilities, "probability", self.classes)
            yield Output("sets", self.in_set, "in_set", self.classes)

    def by_row(self) -> dict[str, Any]:
        """The same as JSON has them: each is the attribute of its name."""
        return {output.name: getattr(self, output.name) for output in self.outputs()}

    def columns(self) -> dict[str, pl.Series]:
        """The same as a table has them."""
        columns: dict[str, Any] = {}
        for _, values, header, labels in self.outputs():
            headers = [f"{header}_{level_text(label)}" for label in labels]
            columns |= dict(zip(headers, values.T, strict=True)) if labels else {header: values}
        if self.classes:
            dtype = pl.Series(np.array(self.classes)).dtype
            columns["prediction"] = pl.Series(self.predictions.tolist(), dtype=dtype)
        return {name: pl.Series(name, v, nan_to_null=True) for name, v in columns.items()}
