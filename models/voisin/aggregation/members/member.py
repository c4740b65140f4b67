"""What a dictionary is made of: members, and the banks of predictors that they are fitted to."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from pydantic import Field

from voisin.data.predictor import Features, Learner, Predictor
from voisin.data.sample import Sample
from voisin.data.table import Column, Table
from voisin.support.arrays import Floats, Ints
from voisin.support.errors import Refusal
from voisin.support.progress import SILENT
from voisin.support.settings import Settings
from voisin.support.tags import stored


class Bank(ABC):
    """One or more fitted members, which are evaluated together."""

    @abstractmethod
    def evaluate(self, table: Table) -> tuple[Floats, Ints]:
        """Predictions of shape (members, rows, targets), and the rows that are empty."""

    @abstractmethod
    def inputs(self) -> Features: ...

    @abstractmethod
    def take(self, members: Ints) -> "Bank": ...

    @abstractmethod
    def seconds_per_row(self) -> float: ...

    def prepare(self) -> None:  # noqa: B027
        """Build now what the first `evaluate` would."""


@stored("aggregate.single")
@dataclass(frozen=True, eq=False)
class Single(Bank):
    predictor: Predictor

    def evaluate(self, table: Table) -> tuple[Floats, Ints]:
        values, empty = self.predictor.estimate(table)
        return values[None], empty

    def inputs(self) -> Features:
        return self.predictor.inputs()

    def take(self, members: Ints) -> "Single":
        return self

    def seconds_per_row(self) -> float:
        return self.predictor.seconds_per_row()

    def prepare(self) -> None:
        self.predictor.prepare()


class Member(Settings):
    """An entry of a dictionary. It is a `Learner` too, unless it is a family of members."""

    name: str | None = Field(None, min_length=1, max_length=200)
    """What the member is called in the answer. The default is its kind, or its column."""
    features: list[str] | None = Field(None, min_length=1)
    """By default the model's features, less the columns that are members themselves."""

    uses_features: ClassVar[bool] = True
    takes_vectors: ClassVar[bool] = True
    stops_early: ClassVar[bool] = False
    """Whether it learns until it gains no more on its fold's test rows."""

    def settled(self, stopped: list[Predictor]) -> "Member":
        """For one that stops early: the same, to run as long as the longest of those fits."""
        return self

    def learns(self, sample: Sample) -> bool:
        """Whether it could remember a row of the sample, and so must be cross-fitted."""
        return True

    def is_unchecked(self) -> bool:
        """Whether it was trained elsewhere, on rows that only the client knows."""
        return False

    def default_name(self) -> str:
        return str(getattr(self, "kind", type(self).__name__))

    def own_columns(self) -> list[str]:
        """The columns that hold this member's own predictions."""
        return []

    def named_columns(self) -> list[str]:
        """Every column that its settings name."""
        return [*self.own_columns(), *(self.features or [])]

    def known_columns(self) -> tuple[Column, ...]:
        """Those of an earlier fit. It can use them if the table has them, with all their levels."""
        return ()

    def suffixes(self, sample: Sample, features: Features) -> list[str]:
        """What is added to its name, for each of the members that it stands for."""
        return [""]

    def check(self, sample: Sample, features: Features) -> None:
        """Refuse, before any work, settings that do not suit these rows."""

    def fit_bank(self, sample: Sample, features: Features) -> Bank:
        assert isinstance(self, Learner)
        return Single(self.fit(sample, features, SILENT))


def require_one_number(sample: Sample, *probabilities: float) -> None:
    """Refuse a member that predicts one number, where that cannot describe the classes."""
    if sample.target.classes and not sample.target.is_binary:
        raise Refusal(f"it needs a regression or two classes, but there are {sample.target.width}.")
    if sample.target.classes and not all(0 <= value <= 1 for value in probabilities):
        raise Refusal(
            f"its values are probabilities of {sample.target.classes[1]!r}, within [0, 1]."
        )
