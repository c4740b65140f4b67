"""From typed columns to tables, and back."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from voisin.data.table import UNSEEN, Column, Table
from voisin.reading import ReadAs, column_type
from voisin.reading.cells import level_text
from voisin.reading.frames import Frame, as_frame, as_series, as_type
from voisin.reading.names import match_names
from voisin.support.arrays import LARGEST, Floats, Ints
from voisin.support.errors import Refusal

SIZE_RULE = f"infinity and sizes above {LARGEST:g} are refused"
_MICROSECONDS_A_DAY = 86_400e6
_FEW_ROWS = 2000  # below this, Python's own loops beat a call to polars


def numbers(name: str, values: Any) -> Floats:
    """A target or weights, as floats: NaN if missing."""
    return _floats(Column(name), values)


def _floats(column: Column, values: Any) -> Floats:
    """Anything but a category, as floats: NaN if missing, and days since 1970 for a date."""
    is_floats = isinstance(values, np.ndarray) and values.dtype == float and values.ndim == 1
    if is_floats and column.type == "number":
        return values
    cells = as_type(column.name, values, column.type, column.read_as)
    if isinstance(cells, list):
        return np.array(cells, np.float64)
    if column.type == "datetime":
        return cells.dt.epoch("us").to_numpy() / _MICROSECONDS_A_DAY
    return np.asarray(cells.to_numpy(), np.float64)


def category_codes(column: Column, values: Any) -> tuple[Floats, Ints]:
    """The level of each value, and the rows that have none."""
    cells = as_type(column.name, values, "category", column.read_as)
    if len(cells) < _FEW_ROWS:
        texts = cells if isinstance(cells, list) else cells.to_list()
        levels = {text: column.code(text) for text in set(texts)}
        empty = {text for text in levels if level_text(text) is None}
        rows = [row for row, text in enumerate(texts) if text in empty] if empty else []
        return np.array(list(map(levels.get, texts)), np.float64), np.array(rows, np.int64)
    series = pl.Series(cells, dtype=pl.String)
    seen = series.unique()
    codes = pl.Series(list(map(column.code, seen)), dtype=pl.Float64)
    blank = [text for text in seen.drop_nulls() if level_text(text) is None]
    missing = series.is_in(blank).fill_null(True).arg_true().to_numpy().astype(np.int64)
    return series.replace_strict(seen, codes).to_numpy(), missing


def describe(name: str, series: pl.Series, read_as: ReadAs | None = None) -> Column:
    """A typed training column's type and levels, and how its text was written."""
    type = column_type(series, name)
    if type == "category":
        return Column(name, type, tuple(series.cast(pl.String).unique().sort(nulls_last=True)))
    if read_as is None:
        return Column(name, type)
    unit = read_as.units.get(name)
    return Column(name, type, unit=unit, decimal=read_as.decimal, date_order=read_as.date_order)


def encode(
    frame: Frame, columns: Sequence[Column], required: Collection[int]
) -> tuple[Table, dict[int, Ints]]:
    """The `required` columns as a table, the others being missing; and categories' empty cells."""
    names = match_names([column.name for column in columns], frame)
    if absent := [columns[j].name for j in required if columns[j].name not in names]:
        raise Refusal(f"The rows lack the columns {absent[:20]}; a missing value is a null.")
    given = {j: frame[names[columns[j].name]] for j in required}
    values, missing = np.empty((_length(given.values() or frame.values()), len(columns))), {}
    for j, column in enumerate(columns):
        if j not in given:
            values[:, j] = UNSEEN if column.type == "category" else np.nan
        elif column.type == "category":
            values[:, j], missing[j] = category_codes(column, given[j])
        else:
            values[:, j] = _floats(column, given[j])
    return Table(tuple(columns), values), missing


def _length(columns: Iterable[Any]) -> int:
    try:
        lengths = set(map(len, columns))
    except TypeError as error:
        raise Refusal('Each column must be a list of values, as in {"x": [1]}.') from error
    if len(lengths) != 1 or 0 in lengths:
        raise Refusal(f"The columns must have one length, above 0; got {sorted(lengths)}.")
    return lengths.pop()


def check_sizes(table: Table) -> None:
    """Refuse infinity, and numbers whose squares overflow."""
    low, high, _ = table.ranges
    for j in np.flatnonzero((low < -LARGEST) | (high > LARGEST))[:1]:
        row = int(np.flatnonzero(np.abs(table.values[:, j]) > LARGEST)[0])
        raise table.cell_error(row, j, SIZE_RULE)


def backend_of(X: Any) -> str | None:
    """The library that `decode` should answer in, to give a member what the user gave."""
    if as_frame(X) is None:
        return None
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return str(frame.implementation) if isinstance(frame, nw.DataFrame) else "polars"


def decode(table: Table, features: Sequence[int], backend: str | None) -> Any:
    """Some columns as a data frame of that library, or as an array."""
    if backend is None:
        return table.values[:, list(features)]
    columns: dict[str, Any] = {}
    for j in features:
        column, values = table.columns[j], table.values[:, j]
        if column.type == "category":
            levels = np.array([*column.levels, None])
            columns[column.name] = levels[values.astype(np.int64)].tolist()
        elif column.type == "datetime":
            columns[column.name] = np.round(values * _MICROSECONDS_A_DAY).astype("datetime64[us]")
        else:
            columns[column.name] = values
    if backend == "polars":
        return pl.DataFrame(columns, nan_to_null=True)
    return nw.from_dict(columns, backend=backend).to_native()  # type: ignore[arg-type]


def require_columns(frame: Frame, names: Sequence[str]) -> None:
    for name in names:
        if name not in frame:
            raise Refusal(f"There is no column {name!r}; the columns are {list(frame)[:30]}.")


def column_of(frame: Frame, name: str) -> pl.Series:
    require_columns(frame, [name])
    return as_series(name, frame[name]).alias(name)
