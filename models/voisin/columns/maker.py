"""What every kind of derived column has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Self

from voisin.data.predictor import Features
from voisin.data.sample import Sample
from voisin.data.table import Column, Table, Use
from voisin.support.arrays import Floats


class Maker(ABC):
    """Makes some more columns of numbers from a table's own."""

    @abstractmethod
    def columns(self, table: Table) -> list[Column]: ...

    @abstractmethod
    def make(self, table: Table) -> Floats: ...

    def learned(self, sample: Sample) -> tuple[Self, Floats]:
        """The same columns, learned from these rows; and their values there, for which no row's
        own target was used."""
        return self, self.make(sample.table)


def derived_columns(table: Table, j: int, use: Use, parts: Iterable[str]) -> list[Column]:
    origin = table.columns[j]
    source = j if origin.source is None else origin.source
    return [Column(f"{origin.name}\0{part}", source=source, use=use) for part in parts]


def leading(table: Table, features: Features, most: int) -> Features:
    """The features, with only the first few of each vector's coordinates."""
    seen: dict[int | None, int] = {}

    def is_kept(column: Column) -> bool:
        seen[column.source] = seen.get(column.source, 0) + column.is_coordinate
        return not column.is_coordinate or seen[column.source] <= most

    return tuple(j for j in features if is_kept(table.columns[j]))
