"""From data frames, and mappings of columns, to tables and back."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from voisin.arrays import LARGEST, Floats, Ints
from voisin.table import UNSEEN, CellError, Column, ColumnType, Table

Frame = Mapping[str, Any]  # columns by name: polars Series, lists or arrays

SIZE_RULE = f"infinity and sizes above {LARGEST:g} are refused"
_MICROSECONDS_A_DAY = 86_400e6
_FEW_ROWS = 2000  # below this, Python's own loops beat a call to polars


class _Columns(Mapping[str, pl.Series]):
    """Any library's data frame as polars columns, converted when they are asked for."""

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self.frame, self.labels = frame, {str(label): label for label in frame.columns}

    def __getitem__(self, name: str) -> pl.Series:
        return as_series(name, self.frame.get_column(self.labels[name]))

    def __contains__(self, name: object) -> bool:
        return name in self.labels

    def __iter__(self) -> Any:
        return iter(self.labels)

    def __len__(self) -> int:
        return len(self.labels)


def as_frame(X: Any) -> Frame | None:
    """The columns of a data frame or a mapping; None for anything else, such as an array."""
    if isinstance(X, np.ndarray):
        return None
    if type(X) is dict:
        return X
    if isinstance(X, pl.DataFrame):
        return X.to_dict()
    if isinstance(X, Mapping) and not hasattr(X, "shape"):  # a sparse matrix may be a dict too
        return X
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return _Columns(frame) if isinstance(frame, nw.DataFrame) else None


def backend_of(X: Any) -> str | None:
    """The library that `decode` should answer in, to give a member what the user gave."""
    frame = as_frame(X)
    if isinstance(frame, _Columns):
        return str(frame.frame.implementation)
    return None if frame is None else "polars"


def as_series(name: str, values: Any) -> pl.Series:
    """A column in any form, with NaN as null."""
    series: pl.Series = values if isinstance(values, pl.Series) else _convert(name, values)
    # Only a sum that is NaN can have a NaN in it, and it is much quicker to find.
    has_nan = series.dtype.is_float() and math.isnan(series.sum())
    return series.fill_nan(None) if has_nan else series


def _convert(name: str, values: Any) -> pl.Series:
    series = nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        holes = series.is_null().to_numpy()
        if series.dtype.is_numeric() and series.dtype != nw.Decimal:
            return pl.Series(name, (series.cast(nw.Float64) if holes.any() else series).to_numpy())
        if series.dtype == nw.Datetime and getattr(series.dtype, "time_zone", None) is None:
            return pl.Series(name, series.cast(nw.Datetime("us")).to_numpy())
        values = [
            None if hole else item for item, hole in zip(series.to_list(), holes, strict=True)
        ]
        if series.dtype in (nw.Categorical, nw.Enum):
            values = list(map(_text, values))
    elif not isinstance(values, list | tuple):
        values = np.asarray(values)
        if values.ndim != 1:
            raise ValueError(f"{name!r} must be one column, but has shape {values.shape}.")
        if values.dtype.kind == "M":
            values = values.astype("datetime64[us]")
        if values.dtype.kind != "O":
            return pl.Series(name, values)
    values = [None if item != item else item for item in values]
    return pl.Series(name, values, strict=False)


def column_type(series: pl.Series, name: str | None = None) -> ColumnType:
    """What a model takes a column for. A type that it cannot take raises ValueError."""
    dtype, name = series.dtype, name or series.name
    if dtype == pl.Boolean:
        return "boolean"
    if dtype.is_numeric() or dtype == pl.Null:
        return "number"
    if dtype in (pl.Date, pl.Datetime):
        return "datetime"
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "category"
    raise ValueError(f"Column {name!r} is of type {dtype}; use numbers, booleans, text or dates.")


def numbers(name: str, values: Any, type: ColumnType = "number") -> Floats:
    """Anything but a category, as floats: NaN for a hole, and days since 1970 for a date."""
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


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if value != value:
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def category_codes(column: Column, values: Any) -> tuple[Floats, Ints]:
    """The level of each value, and the rows that have none."""
    if len(values) < _FEW_ROWS:
        items = values if isinstance(values, list) else as_series(column.name, values).to_list()
        texts = {item: _text(item) for item in set(items)}
        levels = {item: column.code(text) for item, text in texts.items()}
        has_holes = None in texts.values()
        rows = [row for row, item in enumerate(items) if texts[item] is None] if has_holes else []
        return np.array(list(map(levels.get, items)), np.float64), np.array(rows, np.int64)
    series = as_series(column.name, values)
    if series.dtype in (pl.Categorical, pl.Enum, pl.Null):
        series = series.cast(pl.String)
    seen = series.unique()
    codes = pl.Series([column.code(_text(value)) for value in seen], dtype=pl.Float64)
    holes = series.is_null().arg_true().to_numpy().astype(np.int64)
    return series.replace_strict(seen, codes).to_numpy(), holes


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
    """The `required` columns as a table, the others being missing; and each category's holes."""
    absent = [columns[j].name for j in required if columns[j].name not in frame]
    if absent:
        raise ValueError(f"The rows lack the columns {absent[:20]}; a missing value is a null.")
    given = {j: frame[columns[j].name] for j in required}
    lengths = {len(values) for values in given.values() or frame.values()}
    if len(lengths) != 1 or 0 in lengths:
        raise ValueError(f"The columns must have one length, above 0; got {sorted(lengths)}.")
    values, holes = np.empty((lengths.pop(), len(columns))), {}
    for j, column in enumerate(columns):
        if j not in given:
            values[:, j] = UNSEEN if column.type == "category" else np.nan
        elif column.type == "category":
            values[:, j], holes[j] = category_codes(column, given[j])
        else:
            values[:, j] = numbers(column.name, given[j], column.type)
    return Table(tuple(columns), values), holes


def check_sizes(table: Table) -> None:
    """Refuse infinity, and numbers whose squares overflow."""
    low, high, _ = table.ranges
    for j in np.flatnonzero((low < -LARGEST) | (high > LARGEST))[:1]:
        row = int(np.flatnonzero(np.abs(table.values[:, j]) > LARGEST)[0])
        raise CellError.at(table, row, j, SIZE_RULE)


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
            raise ValueError(f"There is no column {name!r}; the columns are {list(frame)[:30]}.")
