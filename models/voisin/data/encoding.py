"""From typed columns to tables, and back."""

from collections.abc import Collection, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from voisin.data.table import UNSEEN, Column, Table
from voisin.reading.frames import ColumnType, Frame, as_series, column_type, level_text
from voisin.support.arrays import LARGEST, Floats, Ints
from voisin.support.errors import CellError, Refusal

SIZE_RULE = f"infinity and sizes above {LARGEST:g} are refused"
_MICROSECONDS_A_DAY = 86_400e6
_FEW_ROWS = 2000  # below this, Python's own loops beat a call to polars


def numbers(name: str, values: Any, type: ColumnType = "number") -> Floats:
    """Anything but a category, as floats: NaN if missing, and days since 1970 for a date."""
    is_floats = isinstance(values, np.ndarray) and values.dtype == float
    if (is_floats or isinstance(values, list)) and type != "datetime":
        try:
            return np.asarray(values, np.float64)
        except (TypeError, ValueError):
            pass  # the long way names the value
    series = values if isinstance(values, pl.Series) else as_series(name, values)
    if series.dtype == pl.Float64 and type != "datetime":
        return series.to_numpy()
    found = column_type(series, name)
    if (found == "datetime") == (type == "datetime") and found != "category":
        if found == "datetime":
            return series.dt.epoch("us").cast(pl.Float64).to_numpy() / _MICROSECONDS_A_DAY
        return series.cast(pl.Float64).to_numpy()
    may_be_digits = (found, type) == ("category", "number")
    converted = series if may_be_digits else pl.repeat(None, len(series), eager=True)
    converted = converted.cast(pl.Float64, strict=False)
    for row in (converted.is_null() & series.is_not_null()).arg_true()[:1]:
        raise CellError(name, row, series[row], f"it must be a {type}")
    return converted.to_numpy()


def category_codes(column: Column, values: Any) -> tuple[Floats, Ints]:
    """The level of each value, and the rows that have none."""
    if len(values) < _FEW_ROWS:
        items = values if isinstance(values, list) else as_series(column.name, values).to_list()
        texts = {item: level_text(item) for item in set(items)}
        levels = {item: column.code(text) for item, text in texts.items()}
        has_missing = None in texts.values()
        rows = [row for row, item in enumerate(items) if texts[item] is None] if has_missing else []
        return np.array(list(map(levels.get, items)), np.float64), np.array(rows, np.int64)
    series = as_series(column.name, values)
    if series.dtype in (pl.Categorical, pl.Enum, pl.Null):
        series = series.cast(pl.String)
    seen = series.unique()
    codes = pl.Series([column.code(level_text(value)) for value in seen], dtype=pl.Float64)
    missing = series.is_null().arg_true().to_numpy().astype(np.int64)
    return series.replace_strict(seen, codes).to_numpy(), missing


def describe(name: str, values: Any) -> Column:
    """A training column's type and levels."""
    series = as_series(name, values)
    type = column_type(series, name)
    if type != "category":
        return Column(name, type)
    levels = series.cast(pl.String).unique().sort(nulls_last=True)
    return Column(name, type, tuple(levels))


def encode(
    frame: Frame, columns: Sequence[Column], required: Collection[int]
) -> tuple[Table, dict[int, Ints]]:
    """The `required` columns as a table, the others being missing; and categories' empty cells."""
    absent = [columns[j].name for j in required if columns[j].name not in frame]
    if absent:
        raise Refusal(f"The rows lack the columns {absent[:20]}; a missing value is a null.")
    given = {j: frame[columns[j].name] for j in required}
    lengths = {len(values) for values in given.values() or frame.values()}
    if len(lengths) != 1 or 0 in lengths:
        raise Refusal(f"The columns must have one length, above 0; got {sorted(lengths)}.")
    values, missing = np.empty((lengths.pop(), len(columns))), {}
    for j, column in enumerate(columns):
        if j not in given:
            values[:, j] = UNSEEN if column.type == "category" else np.nan
        elif column.type == "category":
            values[:, j], missing[j] = category_codes(column, given[j])
        else:
            values[:, j] = numbers(column.name, given[j], column.type)
    return Table(tuple(columns), values), missing


def check_sizes(table: Table) -> None:
    """Refuse infinity, and numbers whose squares overflow."""
    low, high, _ = table.ranges
    for j in np.flatnonzero((low < -LARGEST) | (high > LARGEST))[:1]:
        row = int(np.flatnonzero(np.abs(table.values[:, j]) > LARGEST)[0])
        raise table.cell_error(row, j, SIZE_RULE)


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
