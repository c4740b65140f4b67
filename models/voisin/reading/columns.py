"""Types every column of a table, whatever format it came in."""

from dataclasses import dataclass

import polars as pl

from voisin.reading.frames import ColumnType, column_type
from voisin.support.errors import quote_all

from . import cells
from .ambiguity import settle, shown_values
from .dates import iso_dates
from .errors import TableError
from .numbers import check_finite
from .options import ReadAs, ReadOptions
from .stored_columns import as_text, copy_as_written, simplify
from .table import Expected, RawTable, TypedTable
from .text_columns import Readings, Setting, read_plain, read_text
from .threads import each_column

_SETTINGS: tuple[Setting, ...] = ("decimal", "date_order")


def type_table(
    raw: RawTable, columns: list[pl.Series], options: ReadOptions, expected: Expected | None
) -> TypedTable:
    """Type the chosen `columns` of a raw table."""
    training = expected.read_as if expected else None
    markers = options.missing_markers()
    if markers is None and training is not None:
        markers = training.missing
    # The usual request to predict: JSON whose values have training's types already.
    if len(raw.typed) == len(columns) and markers is None:
        return TypedTable(pl.DataFrame(columns), raw.read_as)
    types = dict(expected.types) if expected else _asked_types(columns, options)
    typist = _Typist(raw, options, types, markers or [], keeps_others=expected is not None)
    results = each_column(typist.read, columns, len(columns[0]))
    typed, settings = _settle_all(results, options, raw.read_as, training)
    frame = pl.DataFrame(list(map(typist.without_marked_numbers, typed)))
    return TypedTable(frame, raw.read_as.model_copy(update={**settings, "missing": markers}))


def _asked_types(columns: list[pl.Series], options: ReadOptions) -> dict[str, ColumnType]:
    types, names = options.column_types(), [column.name for column in columns]
    if unknown := sorted(types.keys() - names):
        raise TableError(f"types names {quote_all(unknown)}; the columns are {quote_all(names)}.")
    return types


def _settle_all(
    results: list[pl.Series | Readings],
    options: ReadOptions,
    source: ReadAs,
    training: ReadAs | None,
) -> tuple[list[pl.Series], dict[str, str | None]]:
    """Choose one reading of each column, and give the settings that all of them share."""
    readings = [result for result in results if isinstance(result, Readings)]
    shown = {setting: shown_values(readings, setting) for setting in _SETTINGS}
    used: dict[Setting, set[str]] = {setting: set() for setting in _SETTINGS}
    columns = []
    for result in results:
        if isinstance(result, Readings):
            value = settle(result, shown[result.setting], source, training)
            used[result.setting].add(value)
            result = result.by_value[value]
        columns.append(result)
    return columns, {
        setting: values.pop() if len(values) == 1 else getattr(options, setting)
        for setting, values in used.items()
    }


@dataclass
class _Typist:
    raw: RawTable
    options: ReadOptions
    types: dict[str, ColumnType]
    markers: list[str]
    keeps_others: bool
    """Whether a column with no given type is copied as written, where it would be inferred."""

    def read(self, column: pl.Series) -> pl.Series | Readings:
        wanted = self.types.get(column.name)
        if column.name in self.raw.typed and not self.markers:
            return column
        if wanted is None and self.keeps_others:
            return copy_as_written(column, is_csv=self.raw.read_as.format == "csv")
        column = simplify(column)
        if column.dtype == pl.String:
            return self._read_text(column, wanted)
        if wanted in (None, column_type(column)):
            check_finite(column, column)
            return column
        return self._read_text(as_text(column), wanted)

    def without_marked_numbers(self, column: pl.Series) -> pl.Series:
        """Let `missing=-999` match by value, however the number was written or stored."""
        if not self.markers or (self.keeps_others and column.name not in self.types):
            return column
        return cells.without_marked_numbers(column, self.markers)

    def _read_text(self, text: pl.Series, wanted: ColumnType | None) -> pl.Series | Readings:
        format = self.raw.read_as.format
        stored = self.raw.stored_numbers.get(text.name)
        if wanted is None and format in ("parquet", "arrow"):
            return self._read_declared_text(text)
        is_simple = stored is None and not self.markers and text.count() > 0
        if is_simple and (plain := read_plain(text, wanted, self.options)) is not None:
            return plain
        # Only in a grid of cells are outer spaces padding; elsewhere they were written on purpose.
        text = cells.clean(text, self.markers, is_padded=format in ("csv", "xlsx"))
        typed = None if wanted == "category" else read_text(text, wanted, self.options, stored)
        return text if typed is None else typed

    def _read_declared_text(self, text: pl.Series) -> pl.Series:
        """Text that a format declares stays text, but for ISO dates, which pandas leaves so."""
        text = cells.clean(text, self.markers, is_padded=False)
        dates = iso_dates(text)
        return text if dates is None else dates
