"""What the reader is told about a model, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from .options import ColumnType, ReadAs


@dataclass(frozen=True)
class Expected:
    """The columns that a model wants. All others are ignored."""

    types: Mapping[str, ColumnType]
    """Training's types, in the order of the model's features."""
    required: frozenset[str]
    """Must be in the table and in every record. The rest of `types` is read if present."""
    keep: tuple[str, ...] = ()
    """Also required, and copied as written unless they are in `types`."""
    positional: tuple[str, ...] | None = None
    """The names for rows sent as lists, when they differ from the order of `types`."""
    read_as: ReadAs | None = None
    """Training's, which holds where the batch leaves something open."""
    optional: tuple[str, ...] = ()
    """The last of the model's features. Rows sent as lists have all of them, or none."""
    reads_others: bool = False
    """Whether all other columns are read too, each as the type that its cells show."""

    last_match: list[Any] = field(default_factory=list, init=False, compare=False, repr=False)
    """The latest header, with its columns' positions. The next request's is nearly always equal."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys((*self.types, *self.keep)))

    def in_lists(self, width: int) -> tuple[str, ...]:
        """The names of the values in a row sent as a list; all of them, unless `width` is fewer."""
        names = self.positional or tuple(self.types)
        if width == len(names) - len(self.optional):
            return tuple(name for name in names if name not in self.optional)
        return names

    @property
    def has_markers(self) -> bool:
        """Whether training named values that mean a missing cell."""
        return bool(self.read_as and self.read_as.missing)

    @property
    def takes_plain_numbers(self) -> bool:
        return set(self.types.values()) == {"number"} and not self.has_markers

    def copies(self, name: str) -> bool:
        return name not in self.types and not self.reads_others

    def needs(self, name: str) -> bool:
        return name in self.required or name in self.keep


@dataclass
class TypedTable:
    frame: pl.DataFrame
    read_as: ReadAs


@dataclass(frozen=True)
class DatasetReference:
    """The body `{"dataset": "ID"}`."""

    dataset: str


@dataclass(frozen=True)
class Concat:
    """The body `{"concat": [ids]}`."""

    datasets: list[str]


@dataclass
class RawTable:
    """Columns as a format holds them, before they are typed."""

    columns: list[pl.Series]
    read_as: ReadAs
    stored_numbers: dict[str, pl.Series] = field(default_factory=dict)
    """For a text column, the cells that were stored as numbers: no decimal mark applies to them."""
    earlier: ReadAs | None = None
    """How a stored dataset's own file was read."""

    @property
    def is_grid(self) -> bool:
        """Whether these are the cells of a CSV file or of a sheet."""
        return self.read_as.header_row is not None
