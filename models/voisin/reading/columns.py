"""Types every column of a table, whatever file or data frame it came from."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from voisin.support.errors import quote_all
from voisin.support.threads import each

from . import cells, limits, units
from .ambiguity import settle, shown_values
from .clock import SECONDS
from .errors import TableError
from .names import select_names
from .numbers import check_finite
from .options import ColumnType, ReadAs, ReadOptions
from .spellings import as_written, spellings_of
from .stored_columns import as_category, as_text, column_type, copy_as_written, simplify
from .table import Expected, RawTable, TypedTable
from .text_columns import SETTINGS, Readings, read_plain, read_text

_CELLS_WORTH_THREADS = 400_000
_WHOLE = r"^[-+]?[0-9]+$"


def type_table(raw: RawTable, options: ReadOptions, expected: Expected | None) -> TypedTable:
    """Type the columns that are `expected`, or all of them."""
    columns = _select(raw, expected)
    training = expected.read_as if expected else None
    markers = options.missing_markers()
    if markers is None and training is not None:
        markers = training.missing
    types = dict(expected.types) if expected else _asked_types(raw.columns, options)
    typist = _Typist(raw, options, types, markers or [], expected)
    is_large = len(columns) * len(raw.columns[0]) >= _CELLS_WORTH_THREADS
    results = list((each if is_large else map)(lambda named: typist.read(*named), columns))
    shown = {setting: shown_values(results, setting) for setting in SETTINGS}
    settled = [settle(result, shown, raw.read_as, training) for result in results]
    frame = pl.DataFrame([typist.without_marked_numbers(result.values) for result in settled])
    notes = _notes(settled, options, keeps_spellings=expected is None)
    return TypedTable(frame, raw.read_as.model_copy(update={**notes, "missing": markers}))


def keep_categories(frame: pl.DataFrame) -> pl.DataFrame:
    """Mark each category whose text would pass for another type, were it typed again."""
    typist = _Typist(RawTable([], ReadAs(format="arrow")), ReadOptions(), {}, [], None)
    return pl.DataFrame(
        as_category(column)
        if column.dtype == pl.String and typist.read(column.name, column).values.dtype != pl.String
        else column
        for column in frame
    )


def _select(raw: RawTable, expected: Expected | None) -> list[tuple[str, pl.Series]]:
    if not raw.columns or raw.columns[0].is_empty():
        raise TableError("The table has no rows; send at least one, with the names of its columns.")
    positions = select_names([column.name for column in raw.columns], expected)
    if not positions:
        raise TableError("The table has none of the model's columns; send at least one of them.")
    limits.check_shape(len(raw.columns[0]), len(positions))
    return [(name, raw.columns[position]) for name, position in positions.items()]


def _asked_types(columns: list[pl.Series], options: ReadOptions) -> dict[str, ColumnType]:
    types, names = options.column_types(), [column.name for column in columns]
    if unknown := sorted(types.keys() - names):
        raise TableError(f"types names {quote_all(unknown)}; the columns are {quote_all(names)}.")
    return types


def _notes(columns: list[Readings], options: ReadOptions, keeps_spellings: bool) -> dict[str, Any]:
    """What `read_as` keeps: the settings that all the columns share, and their own notations."""
    notes: dict[str, Any] = {}
    for setting in SETTINGS:
        values = shown_values(columns, setting)
        notes[setting] = values.pop() if len(values) == 1 else getattr(options, setting)
    notes["units"] = {column.text.name: column.unit for column in columns if column.unit}
    notes["spellings"] = {
        column.text.name: spellings
        for column in columns
        if keeps_spellings and column.may_be_labels
        if (spellings := spellings_of(column.values, column.text))
    }
    return notes


@dataclass
class _Typist:
    raw: RawTable
    options: ReadOptions
    types: dict[str, ColumnType]
    markers: list[str]
    expected: Expected | None

    def read(self, name: str, column: pl.Series) -> Readings:
        """Read a column under the model's name for it."""
        wanted, stored = self.types.get(name), self.raw.stored_numbers.get(column.name)
        unit = SECONDS if isinstance(column.dtype, pl.Duration) else None
        if earlier := self.raw.earlier:
            unit = earlier.units.get(column.name)
            column = as_written(column, earlier) if wanted == "category" else column
        column = column if column.name == name else column.alias(name)
        if self.expected and self.expected.copies(name):
            return Readings.of(copy_as_written(column, is_csv=self.raw.read_as.format == "csv"))
        if wanted is None and isinstance(column.dtype, pl.Categorical | pl.Enum):
            wanted = "category"
        column = simplify(column)
        if wanted == "number" and isinstance(column.dtype, pl.Boolean):
            column = column.cast(pl.Int64)
        if isinstance(column.dtype, pl.String) or wanted not in (None, column_type(column)):
            readings = self._read_text(as_text(column), wanted, stored)
        else:
            check_finite(column, column)
            readings = Readings.of(column, unit)
        if readings.unit and wanted and self.expected:
            units.check_as_trained(readings.text, readings.unit, self.expected.read_as)
        return readings

    def without_marked_numbers(self, column: pl.Series) -> pl.Series:
        """Let `missing=-999` match by value, however the number was written or stored."""
        is_copied = self.expected and self.expected.copies(column.name)
        if not self.markers or is_copied or not column.dtype.is_numeric():
            return column
        values = pl.Series(self.markers).cast(pl.Float64, strict=False).drop_nulls().to_list()
        return cells.null_where(column, column.cast(pl.Float64).is_in(values))

    def _read_text(
        self, text: pl.Series, wanted: ColumnType | None, stored: pl.Series | None
    ) -> Readings:
        is_declared = wanted is None and self.raw.read_as.format in ("parquet", "arrow")
        is_simple = stored is None and not (self.markers or is_declared) and text.count() > 0
        if is_simple and (plain := read_plain(text, wanted, self.options)):
            return plain
        # Only in a grid of cells are outer spaces padding; elsewhere they were written on purpose.
        text = cells.clean(text, self.markers, is_padded=self.raw.is_grid)
        if is_declared:
            return self._read_declared_text(text) or Readings.of(text)
        typed = None if wanted == "category" else read_text(text, wanted, self.options, stored)
        return typed or Readings.of(text)

    def _read_declared_text(self, text: pl.Series) -> Readings | None:
        """Text that is stored as such has another type only where its own cells leave no doubt.

        pandas leaves dates as text, and numbers too if one cell is odd. Digits alone are codes.
        """
        with suppress(TableError):
            readings = read_text(text, None, self.options, None)
            if readings and isinstance(readings.values.dtype, pl.Array):
                return readings
            if readings and not readings.text.str.contains(_WHOLE).all():
                return replace(settle(readings, {}, self.raw.read_as, None), may_be_labels=True)
        return None
