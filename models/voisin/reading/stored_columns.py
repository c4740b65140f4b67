"""Brings columns that come with a type to the few types that a dataset has."""

import polars as pl

from voisin.support.errors import quote

from .cells import level_text
from .errors import POLARS_ERRORS, TableError, first_cell
from .numbers import is_finite
from .options import ColumnType
from .vectors import as_vectors

_TICKS_A_DAY = {None: 1, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_DAYS = range(-719_162, 2_932_897)  # of the years 1 to 9999


def column_type(series: pl.Series, name: str | None = None) -> ColumnType:
    """What a model takes a typed column for. A type that it cannot take raises ValueError."""
    dtype = series.dtype
    if dtype.is_numeric() or isinstance(dtype, pl.Duration):
        return "number"
    if isinstance(dtype, pl.String | pl.Categorical | pl.Enum | pl.Null):
        return "category"
    if isinstance(dtype, pl.Boolean):
        return "boolean"
    if isinstance(dtype, pl.Date | pl.Datetime):
        return "datetime"
    if isinstance(dtype, pl.Array | pl.List):
        return "vector"
    raise TableError(
        f"Column {quote(name or series.name)} has the type {series.dtype.base_type()}; "
        "send numbers, booleans, text, dates or vectors, or leave the column out."
    )


def simplify(column: pl.Series) -> pl.Series:
    """Give a column as Int64, Float64, Boolean, String, Date, Datetime in UTC, or Array."""
    dtype = column.dtype
    if isinstance(dtype, pl.String | pl.Boolean | pl.Int64):
        return column
    if dtype.is_integer() or (isinstance(dtype, pl.Decimal) and dtype.scale == 0):
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == column.null_count() else column.cast(pl.String)
    if dtype.is_numeric():
        floats = column if isinstance(dtype, pl.Float64) else column.cast(pl.Float64)
        return floats if is_finite(floats) else floats.fill_nan(None)
    if isinstance(dtype, pl.Date | pl.Datetime):
        return _in_utc(column)
    if isinstance(dtype, pl.Duration):
        return column.dt.total_seconds(fractional=True)
    if isinstance(dtype, pl.Array | pl.List):
        return as_vectors(column)
    if isinstance(dtype, pl.Time):
        return column.dt.to_string("%H:%M:%S%.f")
    if not isinstance(dtype, pl.Binary):
        column_type(column)  # which refuses records, and whatever else is left
    try:
        return column.cast(pl.String)
    except POLARS_ERRORS as error:
        raise TableError(f"Column {quote(column.name)} has the type Binary; send text.") from error


def _in_utc(column: pl.Series) -> pl.Series:
    """The stored integers are in UTC already, whatever zone they are shown in."""
    ticks, unit = column.to_physical(), getattr(column.dtype, "time_unit", None)
    for tick in (ticks.min(), ticks.max()):
        if isinstance(tick, int) and tick // _TICKS_A_DAY[unit] not in _DAYS:
            raise TableError(
                f"{first_cell(ticks, ticks == tick)}, a date outside the years 1 to 9999; "
                "correct it, or leave the cell empty."
            )
    if column.dtype in (pl.Date, pl.Datetime("us")):
        return column
    return ticks.cast(pl.Datetime(unit or "us")).dt.cast_time_unit("us")


def as_text(column: pl.Series) -> pl.Series:
    """Write a typed column as a category's levels, so that 3.0 matches the category 3."""
    if isinstance(column.dtype, pl.String):
        return column
    if isinstance(column.dtype, pl.Array) and column.count():
        raise TableError(
            f"Column {quote(column.name)} has a list in row {column.is_not_null().arg_max()}; "
            "send one value in each of its cells."
        )
    if not column.count():
        return pl.Series(column.name, dtype=pl.String).clear(len(column))
    if not (column.dtype.is_float() or column.dtype == pl.Datetime):
        return column.cast(pl.String)
    values = column.unique()
    return column.replace_strict(values, pl.Series(map(level_text, values), dtype=pl.String))


def as_category(column: pl.Series) -> pl.Series:
    """Mark a column as a category, whatever its values look like."""
    # By default, polars would keep the levels among categories that the whole process shares.
    return as_text(simplify(column)).cast(pl.Categorical(pl.Categories.random()))


def copy_as_written(column: pl.Series, is_csv: bool) -> pl.Series:
    """Give a kept column. CSV text is a number only if that is written the same way again."""
    column = simplify(column)
    if is_csv:
        for dtype in (pl.Int64, pl.Float64):
            numbers = column.cast(dtype, strict=False)
            if numbers.cast(pl.String).equals(column) and numbers.is_finite().all():
                return numbers
    has_infinity = column.dtype.is_float() and column.is_infinite().any()
    return column.cast(pl.String) if has_infinity else column
