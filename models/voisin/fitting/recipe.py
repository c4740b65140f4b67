"""A whole fit described by column names: what the service, or an estimator, asks for."""

from typing import Annotated, Literal

from pydantic import Field

from voisin.aggregation.aggregate import Aggregate
from voisin.aggregation.combination import FittedAggregate
from voisin.aggregation.members.stored import StoredModel
from voisin.assessment.validation import (
    AutoValidation,
    Validation,
)
from voisin.data.target import Task
from voisin.local.kernel import FittedKernel, Kernel
from voisin.local.knn import KNN, FittedKNN
from voisin.local.partition import FittedPartition, Partition
from voisin.onnx.graph import FittedOnnx
from voisin.support.settings import Label, NotBoolean, Settings

Method = Annotated[Partition | KNN | Kernel | Aggregate, Field(discriminator="kind")]
Fitted = Annotated[
    FittedPartition | FittedKNN | FittedKernel | FittedAggregate | FittedOnnx,
    Field(discriminator="kind"),
]


class Recipe(Settings):
    target: str
    """The column to predict. Rows where it is missing are left out."""
    features: list[str] | None = Field(None, min_length=1)
    """By default the other columns, less the `sample_weight`, the `groups`, and identifiers that
    name a single row."""
    task: Task | Literal["auto"] = "auto"
    """`auto` is classification for a category, a boolean, or exactly the numbers 0 and 1, or −1
    and 1. A few consecutive whole numbers could be either, and are refused."""
    positive_class: Label | None = None
    """For two classes, the one that `threshold`, `auc` and `average_precision` are about. By
    default 1, true or yes where the labels are such a pair; else a class of under a quarter of the
    rows; else the last."""
    non_negative: bool | None = None
    """Whether predictions and bounds stop at 0. By default they do when no training target is
    negative, except under fixed textbook settings, `span`, and a dictionary of your own."""
    method: Method = Aggregate()
    """By default, an aggregate of the built-in dictionary."""
    validation: Validation = AutoValidation()
    """It only measures: the model is fitted on all the rows."""
    sample_weight: str | None = None
    """A column of weights. Only their ratios matter, and a weight of 0 is no row."""
    groups: str | None = None
    """A column whose equal values mark rows that must stay on one side of every split."""
    time: str | None = None
    """A column of dates or numbers, or `$row` for the order of the file. No row is then
    predicted from its future."""
    random_state: Annotated[int, Field(ge=0, lt=2**32), NotBoolean] = 0
    """The same request gives the same model."""

    def model_references(self) -> list[str]:
        """The stored models that the dictionary names."""
        members = self.method.dictionary if isinstance(self.method, Aggregate) else None
        return [
            m.model
            for m in members or []
            if isinstance(m, StoredModel) and isinstance(m.model, str)
        ]
