"""What a model takes and what it predicts, and how it came from the user's table."""

from collections.abc import Set
from dataclasses import dataclass
from typing import get_args

from voisin.data.column_warning import ColumnWarning
from voisin.data.predictor import Features
from voisin.data.sample import Sample
from voisin.data.table import Use
from voisin.data.target import Task
from voisin.reading import ColumnType
from voisin.support.arrays import Ints
from voisin.support.settings import Label, Result
from voisin.support.tags import stored


@stored("source")
@dataclass(frozen=True, eq=False)
class Source:
    """How a sample came from the user's table."""

    row_numbers: Ints | None = None
    """Where its rows were, if some were left out."""
    n_rows_dropped: int = 0
    ignored: tuple[str, ...] = ()
    warnings: tuple[ColumnWarning, ...] = ()
    array_width: int | None = None
    """The number of columns, if the table was an array and so had no names."""


class Input(Result):
    name: str
    """The column's name."""
    type: ColumnType
    """It is read as this, whatever a later batch looks like."""
    required: bool
    """False for a column that only members of weight 0 use, and for one that is `optional`."""
    used_as: list[Use]
    """What the model takes the column as: a datetime is a `number` and may give a `calendar`, and
    whole numbers that are codes are a `category` too."""
    optional: bool = False
    """It comes last, and may be left out, also of rows sent as lists. It then counts as missing."""


class Description(Result):
    task: Task
    """As given, or as told from the target."""
    features: list[str]
    """In the order that rows without names follow."""
    classes: list[Label] | None
    """Sorted; the order of the probabilities."""
    positive_class: Label | None = None
    """For two classes, the one that `threshold`, `auc` and `average_precision` are about."""
    non_negative: bool = False
    """Whether predictions and bounds stop at 0."""
    inputs: list[Input]
    """What rows sent to the model must hold."""
    ignored: list[str]
    """Identifiers that the default features leave out."""
    warnings: list[ColumnWarning]
    """Columns that deserve a second look."""
    n_rows: int
    """The training rows."""
    n_rows_dropped: int
    """Rows left out because their target is missing."""

    @classmethod
    def of(
        cls,
        sample: Sample,
        source: Source,
        required: Features,
        uses: Set[tuple[int, Use]] = frozenset(),
    ) -> "Description":
        needed = set(required)
        return cls(
            task=sample.target.task,
            features=[column.name for column in sample.table.columns],
            classes=sample.target.classes and list(sample.target.classes),
            positive_class=sample.target.positive_class,
            non_negative=sample.target.non_negative,
            inputs=[
                Input(
                    name=column.name,
                    type=column.type,
                    required=j in needed and not column.is_optional,
                    used_as=[use for use in get_args(Use) if (j, use) in uses] or [column.used_as],
                    optional=column.is_optional,
                )
                for j, column in enumerate(sample.table.columns)
            ],
            ignored=list(source.ignored),
            warnings=list(source.warnings),
            n_rows=len(sample),
            n_rows_dropped=source.n_rows_dropped,
        )
