"""Any library's data frame, or a mapping of columns, as typed polars columns."""

import math
from collections.abc import Mapping
from typing import Any, Literal

import narwhals as nw
import numpy as np
import polars as pl

from voisin.support.errors import Refusal

ColumnType = Literal["number", "boolean", "category", "datetime"]
Frame = Mapping[str, Any]  # columns by name: polars Series, lists or arrays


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
        missing = series.is_null().to_numpy()
        if series.dtype.is_numeric() and series.dtype != nw.Decimal:
            return pl.Series(
                name, (series.cast(nw.Float64) if missing.any() else series).to_numpy()
            )
        if series.dtype == nw.Datetime and getattr(series.dtype, "time_zone", None) is None:
            return pl.Series(name, series.cast(nw.Datetime("us")).to_numpy())
        values = [
            None if is_null else item
            for item, is_null in zip(series.to_list(), missing, strict=True)
        ]
        if series.dtype in (nw.Categorical, nw.Enum):
            values = list(map(level_text, values))
    elif not isinstance(values, list | tuple):
        values = np.asarray(values)
        if values.ndim != 1:
            raise Refusal(f"{name!r} must be one column, but has shape {values.shape}.")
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
    raise Refusal(f"Column {name!r} is of type {dtype}; use numbers, booleans, text or dates.")


def level_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if value != value:
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
