"""Members that the client spells out: columns of predictions, constants and half-spaces."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from voisin.aggregation.members.member import Member, require_one_number
from voisin.data.predictor import Estimate, Features, Learner, Predictor
from voisin.data.sample import Sample
from voisin.data.table import Table, medians
from voisin.local.base import check_names
from voisin.support.arrays import Floats
from voisin.support.errors import Refusal
from voisin.support.progress import SILENT, Progress
from voisin.support.settings import Label, Number
from voisin.support.tags import stored

_SUM_TOLERANCE = 0.02  # probabilities saved with two decimals do not add up to exactly 1


class Given(Member):
    uses_features: ClassVar[bool] = False

    def learns(self, sample: Sample) -> bool:
        return False


@stored("member.column")
class ColumnMember(Given, Learner):
    """The client's own predictor: a column of out-of-sample predictions.

    In a row where it is missing, the other members' weights are scaled up.
    """

    kind: Literal["column"] = "column"
    column: str | None = None
    """The predictions or, for two classes, the probability of one."""
    probability_of: Label | None = None
    """That class. It may be left out when it is plainly 1 or true."""
    class_columns: dict[str, str] | None = None
    """In place of `column`: for each class, the column of its probability."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.column is None) == (self.class_columns is None):
            raise Refusal("give either column or class_columns")
        return self

    def default_name(self) -> str:
        return "+".join(self.own_columns())

    def is_unchecked(self) -> bool:
        return True

    def joint_columns(self) -> list[list[str]]:
        return [self.own_columns()]

    def own_columns(self) -> list[str]:
        return [self.column] if self.column is not None else [*(self.class_columns or {}).values()]

    def check(self, sample: Sample, features: Features) -> None:
        for j in sample.table.locate(self.own_columns()):
            column = sample.table.columns[j]
            if column.type in ("category", "datetime", "vector"):
                raise Refusal(f"column {column.name!r} is a {column.type}, not predictions.")
            if sample.table.ranges[2, j] == len(sample):
                raise Refusal(f"column {column.name!r} has no value in any row.")
        self.check_rows(sample)

    def check_rows(self, sample: Sample) -> None:
        self.fit(sample, (), SILENT).estimate(sample.table)

    def fit(self, sample: Sample, features: Features, progress: Progress) -> "ColumnValues":
        columns = sample.table.locate(self.own_columns())
        if sample.target.classes is None:
            if self.class_columns is not None or self.probability_of is not None:
                raise Refusal("class_columns and probability_of are for classification.")
            return ColumnValues(columns, None)
        if self.class_columns is not None:
            order = [sample.target.position(label) for label in self.class_columns]
            if sorted(order) != list(range(sample.target.width)):
                raise Refusal(
                    f"class_columns must name each of {list(sample.target.classes)} once."
                )
            return ColumnValues(columns, tuple(order))
        if not sample.target.is_binary:
            raise Refusal(
                f"one column cannot describe {sample.target.width} classes; use class_columns."
            )
        if self.probability_of is None and sample.target.classes not in [(0, 1), (-1, 1)]:
            raise Refusal(f"say which of {list(sample.target.classes)} it is the probability_of.")
        label = 1 if self.probability_of is None else self.probability_of
        return ColumnValues(columns, (sample.target.position(label),))


class Columns(Given):
    """One `column` member for each name, named after it."""

    kind: Literal["columns"] = "columns"
    names: list[str] | None = Field(None, min_length=1)
    """By default, every feature but `time`."""
    probability_of: Label | None = None
    """For two classes, the one whose probability the columns hold."""

    def expand(self, default_names: list[str]) -> list[ColumnMember]:
        names = self.names or self.features or default_names
        return [ColumnMember(column=name, probability_of=self.probability_of) for name in names]


@stored("column.predictor")
@dataclass(frozen=True, eq=False)
class ColumnValues(Predictor):
    columns: Features
    classes: tuple[int, ...] | None
    """The class whose probability each column holds."""

    def estimate(self, table: Table) -> Estimate:
        values = table.values[:, list(self.columns)]
        if self.classes is None:
            return Estimate(values)
        self._refuse(table, (values < 0) | (values > 1), "a probability lies within [0, 1]")
        if len(self.columns) == 1:
            second = values if self.classes[0] else 1 - values
            return Estimate(np.hstack([1 - second, second]))
        totals = values.sum(axis=1, keepdims=True)
        self._refuse(table, abs(totals - 1) > _SUM_TOLERANCE, "the class_columns must add up to 1")
        return Estimate((values / totals)[:, np.argsort(self.classes)])

    def _refuse(self, table: Table, wrong: np.ndarray, rule: str) -> None:
        if wrong.any():
            row, at = np.argwhere(wrong)[0]
            raise table.cell_error(int(row), self.columns[at], rule)

    def inputs(self) -> Features:
        return self.columns

    def seconds_per_row(self) -> float:
        return 1e-7


@stored("member.constant")
class Constant(Given, Learner):
    """The same prediction for every row."""

    kind: Literal["constant"] = "constant"
    value: Number | None = None
    """By default the training mean, or the class frequencies. For two classes, a value is the
    probability of the second."""

    def learns(self, sample: Sample) -> bool:
        return self.value is None

    def check(self, sample: Sample, features: Features) -> None:
        if self.value is not None:
            require_one_number(sample, self.value)

    def fit(self, sample: Sample, features: Features, progress: Progress) -> "ConstantValue":
        if self.value is None:
            return ConstantValue(sample.mean)
        return ConstantValue(sample.target.expand(np.array(self.value)))


@stored("constant.predictor")
@dataclass(frozen=True, eq=False)
class ConstantValue(Predictor):
    value: Floats

    def estimate(self, table: Table) -> Estimate:
        return Estimate(np.tile(self.value, (len(table), 1)))

    def inputs(self) -> Features:
        return ()


@stored("member.halfspace")
class Halfspace(Given, Learner):
    """`above` where normal·x ≥ offset, and `below` elsewhere."""

    kind: Literal["halfspace"] = "halfspace"
    normal: dict[str, Number] = Field(min_length=1)
    """Coefficients by feature name. A missing number takes the training median."""
    offset: Number = 0.0
    """Where the boundary lies."""
    above: Number = 1.0
    """The prediction on and above it."""
    below: Number = 0.0
    """The prediction below it."""

    def named_columns(self) -> list[str]:
        return list(self.normal)

    def check(self, sample: Sample, features: Features) -> None:
        require_one_number(sample, self.above, self.below)
        check_names("normal", self.normal, sample.table, sample.table.locate(self.normal))

    def fit(self, sample: Sample, features: Features, progress: Progress) -> "HalfspacePredictor":
        columns = sample.table.locate(self.normal)
        fills = medians(sample.table.values[:, list(columns)])
        sides = sample.target.expand(np.array([self.below, self.above]))
        return HalfspacePredictor(
            columns, fills, np.array([*self.normal.values()]), self.offset, sides
        )


@stored("halfspace.predictor")
@dataclass(frozen=True, eq=False)
class HalfspacePredictor(Predictor):
    columns: Features
    fills: Floats
    normal: Floats
    offset: float
    sides: Floats

    def estimate(self, table: Table) -> Estimate:
        values = table.values[:, list(self.columns)]
        terms = np.where(np.isnan(values), self.fills, values) * self.normal
        # A row within a few rounding errors of the boundary is on it.
        above = terms.sum(axis=1) + 1e-15 * np.abs(terms).sum(axis=1) >= self.offset
        return Estimate(self.sides[above.astype(np.int64)])

    def inputs(self) -> Features:
        return self.columns
