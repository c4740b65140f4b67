"""Rows as one float matrix: numbers, booleans and days as they are, and categories as codes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from voisin.compiled.columns import column_ranges
from voisin.data.words import count_terms
from voisin.reading.cells import level_text
from voisin.reading.options import ColumnType, DateOrder, DecimalMark, ReadAs
from voisin.support.arrays import Array, Bools, Floats, Ints, read_only
from voisin.support.errors import CellError
from voisin.support.lazy import lazy
from voisin.support.tags import stored
from voisin.support.threads import each_slice

Use = Literal["number", "category", "calendar", "words", "vector"]

UNSEEN = -1
_FORMULA_GUARD = re.compile(r"^'(?=\s*[-+=@])")  # CSV meant for spreadsheets writes -x as '-x
_SPARE_ZEROS = re.compile(r"^(-?\d+)(?:(\.\d*[1-9])0+|\.0+|,00?)$")  # 17.0 is 17
_NO_RANGE = np.array([[np.inf], [-np.inf], [0.0]])


@stored("column")
@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType = "number"
    levels: tuple[str | None, ...] = ()
    """A category's values as written, in the order of their codes. None is the empty cell."""
    sentinels: tuple[float, ...] = ()
    """Values that stand for "unknown". Whatever learns its scales takes them as missing."""
    is_identifier: bool = False
    """A category that names something of which the table has several rows, such as a patient."""
    is_optional: bool = False
    """The textbook methods ignore it, and rows sent to the model may lack it."""
    is_text: bool = False
    """A category whose cells are several words each."""
    length: int = 0
    """The numbers in each of a vector's cells."""
    source: int | None = None
    """For a derived column, the user's column that it comes from."""
    use: Use | None = None
    """For a derived column, what it takes that column as."""
    is_coordinate: bool = False
    """One of a vector's numbers, which all have the same unit."""
    unit: str | None = field(default=None, compare=False)
    decimal: DecimalMark | None = field(default=None, compare=False)
    date_order: DateOrder | None = field(default=None, compare=False)

    @property
    def used_as(self) -> Use:
        return self.use or (self.type if self.type in ("category", "vector") else "number")

    @lazy
    def read_as(self) -> ReadAs:
        """How training's numbers or dates were written, if they came as text."""
        units = {self.name: self.unit} if self.unit else {}
        return ReadAs(format="arrow", decimal=self.decimal, date_order=self.date_order, units=units)

    @lazy
    def terms(self) -> csr_array:
        """The words of each level, and a last row of none. All the folds of a fit share them."""
        return count_terms([*self.levels, None])

    @lazy
    def _codes(self) -> dict[str | None, int]:
        codes = {level: code for code, level in enumerate(self.levels)}
        spelled = [codes[marker] for marker in ("NA", "#N/A") if marker in codes]
        return {None: spelled[0], **codes} if spelled else codes

    @lazy
    def _loose_codes(self) -> dict[str, int]:
        matches = defaultdict(list)
        for code, level in enumerate(self.levels):
            if level is not None:
                matches[_loosely(level)].append(code)
        return {text: codes[0] for text, codes in matches.items() if len(codes) == 1}

    def with_levels_of(self, other: "Column") -> "Column":
        """If `other` is the same category, this one with the levels that it would not match."""
        if (other.name, other.type) != (self.name, self.type):
            return self
        new = [level for level in other.levels if self.code(level) == UNSEEN]
        return replace(self, levels=(*self.levels, *new))

    def code(self, text: str | None) -> int:
        """The level that a value matches: exactly, or but for case, outer spaces and a last .0."""
        code = self._codes.get(text, UNSEEN)
        if code != UNSEEN or text is None:
            return code
        if (level := level_text(text)) != text:
            return self.code(level)
        return self._loose_codes.get(_loosely(text), UNSEEN)


def _loosely(text: str) -> str:
    text = _FORMULA_GUARD.sub("", text.strip()).strip().casefold()
    return _SPARE_ZEROS.sub(r"\1\2", text)


@stored("table")
@dataclass(frozen=True, eq=False)
class Table:
    """A missing number is NaN. A category is never NaN: one that matches no level is UNSEEN."""

    columns: tuple[Column, ...]
    values: Floats
    contents: dict[str, Array] = field(default_factory=dict)
    """By column, what one number cannot hold: a matrix of vectors, whose values are only their
    fingerprints, or the cells of a text that may match no level."""

    def __post_init__(self) -> None:
        is_even = all(len(cells) == len(self) for cells in self.contents.values())
        if (
            self.values.shape[1:] != (len(self.columns),)
            or self.values.dtype != float
            or not is_even
        ):
            raise ValueError("The values do not fit the table's columns.")

    def __len__(self) -> int:
        return len(self.values)

    @lazy
    def positions(self) -> dict[str, int]:
        return {column.name: j for j, column in enumerate(self.columns)}

    @lazy
    def ranges(self) -> Floats:
        """Three rows: each column's least value, its greatest, and its number of missing values."""
        return value_ranges(self.values)

    @lazy
    def has_missing(self) -> bool:
        return any(self.ranges[2].tolist())

    def without_sentinels(self) -> "Table":
        marked = [j for j, column in enumerate(self.columns) if column.sentinels]
        if not marked:
            return self
        values = self.values.copy()
        for j in marked:
            values[np.isin(values[:, j], self.columns[j].sentinels), j] = np.nan
        return replace(self, values=values)

    def take(self, rows: Ints | slice) -> "Table":
        values = self.values[rows] if isinstance(rows, slice) else self.values.take(rows, axis=0)
        return Table(self.columns, values, {name: own[rows] for name, own in self.contents.items()})

    def mixed(self, rows: Ints, others: "Table", lenders: Ints, is_lent: Bools) -> "Table":
        """These rows, each with a row of `others` in the cells that `is_lent` marks."""
        contents = {}
        for name in self.contents.keys() | others.contents.keys():
            j = self.positions[name]
            own, lent = self.cells(j)[rows], others.cells(j)[lenders]
            contents[name] = np.where(is_lent[:, j].reshape(-1, *[1] * (own.ndim - 1)), lent, own)
        values = np.where(is_lent, others.values[lenders], self.values[rows])
        return Table(self.columns, values, contents)

    def cells(self, j: int) -> Array:
        """A category's texts, or the matrix of a vector, in which a missing one is NaN."""
        column = self.columns[j]
        if column.name in self.contents:
            return self.contents[column.name]
        if column.type == "vector":
            return np.full((len(self), column.length), np.nan)
        return np.array([*column.levels, None], object)[self.values[:, j].astype(np.int64)]

    def cell_error(self, row: int, j: int, rule: str) -> CellError:
        return CellError(self.columns[j].name, row, float(self.values[row, j]), rule)

    def locate(self, names: Iterable[str]) -> tuple[int, ...]:
        return tuple(self.positions[name] for name in names)

    def numeric(self, features: Iterable[int]) -> list[int]:
        """Those of the features that hold one quantity in each cell."""
        return [j for j in features if self.columns[j].type not in ("category", "vector")]

    def as_columns(self, columns: Sequence[Column]) -> "Table":
        """The same rows as another model's columns; those that this table lacks are missing."""
        values, contents = np.empty((len(self), len(columns))), {}
        for j, column in enumerate(columns):
            source = self.positions.get(column.name)
            own = None if source is None else self.columns[source]
            if source is None or not own or (own.type, own.length) != (column.type, column.length):
                values[:, j] = UNSEEN if column.type == "category" else np.nan
                continue
            if column.is_text or column.length:
                contents[column.name] = self.cells(source)
            if column.type == "category":
                codes = [*map(column.code, self.columns[source].levels), UNSEEN]
                values[:, j] = np.array(codes)[self.values[:, source].astype(np.int64)]
            else:
                values[:, j] = self.values[:, source]
        return Table(tuple(columns), values, contents)


def value_ranges(values: Floats) -> Floats:
    """Three rows: each column's least value, its greatest, and its number of NaN."""
    n_rows, width = values.shape

    def measure(block: Floats) -> Floats:
        out = _NO_RANGE.repeat(block.shape[1], axis=1)
        column_ranges(read_only(block), out[0], out[1], out[2])
        return out

    if n_rows < 1024:
        return measure(values)
    # Rows laid side by side give the loop over a narrow table's columns enough to vectorise.
    abreast = max(1, 256 // width)
    whole = n_rows // abreast * abreast
    wide = values[:whole].reshape(-1, abreast * width)
    parts = each_slice(lambda rows: measure(wide[rows]), len(wide), 4096)
    low, high, missing = np.hstack([*parts, measure(values[whole:])]).reshape(3, -1, width)
    return np.array([low.min(axis=0), high.max(axis=0), missing.sum(axis=0)])


def medians(values: Floats) -> Floats:
    """Each column's median over the values that it has, or 0 when it has none."""

    def median(column: Floats) -> float:
        present = column[~np.isnan(column)]
        if not len(present):
            return 0.0
        # NumPy selects one place several times faster than the two that its own median asks for.
        middle = len(present) // 2
        present.partition(middle)
        return float(present[middle] + present[: (len(present) + 1) // 2].max()) / 2

    return np.array([median(column) for column in values.T])
