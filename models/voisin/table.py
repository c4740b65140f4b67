"""Rows as one float matrix: numbers, booleans and days as they are, and categories as codes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from voisin.arrays import Floats, Ints
from voisin.kernels.columns import column_ranges
from voisin.threads import each_slice

ColumnType = Literal["number", "boolean", "category", "datetime"]
UNSEEN = -1


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType = "number"
    levels: tuple[str | None, ...] = ()
    """A category's values as written, in the order of their codes. None is the empty cell."""

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        codes = {level: code for code, level in enumerate(self.levels)}
        spelled = [codes[marker] for marker in ("NA", "#N/A") if marker in codes]
        return {None: spelled[0], **codes} if spelled else codes

    @cached_property
    def _loose_codes(self) -> dict[str, int]:
        matches = defaultdict(list)
        for code, level in enumerate(self.levels):
            if level is not None:
                matches[level.strip().casefold()].append(code)
        return {text: codes[0] for text, codes in matches.items() if len(codes) == 1}

    def with_levels_of(self, other: "Column") -> "Column":
        """If `other` is the same category, this one with the levels that it would not match."""
        if (other.name, other.type) != (self.name, self.type):
            return self
        new = [level for level in other.levels if self.code(level) == UNSEEN]
        return replace(self, levels=(*self.levels, *new))

    def code(self, text: str | None) -> int:
        """The level that a value matches: exactly, or else apart from case and outer spaces."""
        code = self._codes.get(text, UNSEEN)
        if code == UNSEEN and text is not None:
            return self._loose_codes.get(text.strip().casefold(), UNSEEN)
        return code


@dataclass(frozen=True, eq=False)
class Table:
    """A missing number is NaN. A category is never NaN: one that matches no level is UNSEEN."""

    columns: tuple[Column, ...]
    values: Floats

    def __post_init__(self) -> None:
        if self.values.shape[1:] != (len(self.columns),) or self.values.dtype != np.float64:
            raise ValueError("The values do not fit the table's columns.")

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {column.name: j for j, column in enumerate(self.columns)}

    @cached_property
    def ranges(self) -> Floats:
        """Three rows: each column's least value, its greatest, and its number of holes."""

        def measure(rows: slice) -> Floats:
            out = np.zeros((3, len(self.columns)))
            out[0], out[1] = np.inf, -np.inf
            column_ranges(self.values[rows], out)
            return out

        parts = np.array(each_slice(measure, len(self), 1 << 18))
        if len(parts) == 1:
            return parts[0]
        return np.array([parts[:, 0].min(0), parts[:, 1].max(0), parts[:, 2].sum(0)])

    def take(self, rows: Ints | slice) -> "Table":
        values = self.values[rows] if isinstance(rows, slice) else self.values.take(rows, axis=0)
        return Table(self.columns, values)

    def locate(self, names: Iterable[str]) -> tuple[int, ...]:
        return tuple(self.positions[name] for name in names)

    def numeric(self, features: Iterable[int]) -> list[int]:
        """Those of the features that are not categories."""
        return [j for j in features if self.columns[j].type != "category"]

    def as_columns(self, columns: Sequence[Column]) -> "Table":
        """The same rows as another model's columns; those that this table lacks are missing."""
        values = np.empty((len(self), len(columns)))
        for j, column in enumerate(columns):
            source = self.positions.get(column.name)
            if source is None or self.columns[source].type != column.type:
                values[:, j] = UNSEEN if column.type == "category" else np.nan
            elif column.type == "category":
                codes = [*map(column.code, self.columns[source].levels), UNSEEN]
                values[:, j] = np.array(codes)[self.values[:, source].astype(np.int64)]
            else:
                values[:, j] = self.values[:, source]
        return Table(tuple(columns), values)


def medians(values: Floats) -> Floats:
    """Each column's median over the values that it has, or 0 when it has none."""
    present = [column[~np.isnan(column)] for column in values.T]
    return np.array([np.median(column) if len(column) else 0.0 for column in present])


class CellError(ValueError):
    """A value that cannot be used. Its row can be renumbered, where rows were left out."""

    def __init__(self, column: str, row: int, value: object, rule: str) -> None:
        super().__init__(column, row, value, rule)

    def __str__(self) -> str:
        column, row, value, rule = self.args
        shown = "no value" if value is None or value != value else f"{value!r:.80}"
        return f"Column {column!r} has {shown} in row {row}; {rule}."

    @classmethod
    def at(cls, table: Table, row: int, j: int, rule: str) -> "CellError":
        return cls(table.columns[j].name, row, float(table.values[row, j]), rule)


@contextmanager
def rows_numbered(numbers: Ints | range | None) -> Iterator[None]:
    """Within this block, rows are a selection; errors name them by these numbers."""
    try:
        yield
    except CellError as error:
        if numbers is not None:
            column, row, *rest = error.args
            error.args = (column, int(numbers[row]), *rest)
        raise
