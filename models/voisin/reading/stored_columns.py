"""Brings columns that come with a type to the few types that a dataset has."""

import polars as pl

from voisin.support.errors import quote

from .errors import POLARS_ERRORS, TableError, first_cell
from .numbers import is_finite


def simplify(column: pl.Series) -> pl.Series:
    """Give a column as Int64, Float64, Boolean, String, Date, or Datetime in UTC."""
    try:
        return _simplify(column)
    except POLARS_ERRORS as error:
        raise _unsupported(column) from error


def _simplify(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, pl.String | pl.Boolean | pl.Int64):
        return column
    if dtype.is_integer() or (isinstance(dtype, pl.Decimal) and dtype.scale == 0):
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == column.null_count() else column.cast(pl.String)
    if dtype.is_numeric():
        floats = column.cast(pl.Float64)
        return floats if is_finite(floats) else floats.fill_nan(None)
    if isinstance(dtype, pl.Date | pl.Datetime):
        return _in_utc(column)
    if isinstance(dtype, pl.Duration):
        return column.dt.total_seconds(fractional=True)
    if dtype.is_nested():
        raise _unsupported(column)
    return column.cast(pl.String)


def _in_utc(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Datetime):
        # The stored integers are in UTC already, whatever zone they are shown in.
        column = column.to_physical().cast(pl.Datetime(column.dtype.time_unit))
    outside = ~column.dt.year().is_between(1, 9999).fill_null(False) & column.is_not_null()
    if outside.any():
        raise TableError(
            f"{first_cell(column.to_physical(), outside)}, a date outside the years 1 to 9999; "
            "correct it, or leave the cell empty."
        )
    return column if column.dtype == pl.Date else column.dt.cast_time_unit("us")


def _unsupported(column: pl.Series) -> TableError:
    return TableError(
        f"Column {quote(column.name)} has the type {column.dtype.base_type()}; "
        "send numbers, booleans, text or dates, or leave the column out."
    )


def as_text(column: pl.Series) -> pl.Series:
    """Write a typed column as a CSV file would have it, so that 3.0 matches the category 3."""
    if column.dtype.is_float():
        unsigned_zeros = column.set((column == 0).fill_null(False), 0.0)
        return unsigned_zeros.cast(pl.String).str.strip_suffix(".0")
    text = column.cast(pl.String)
    return text.str.strip_suffix(".000000") if column.dtype == pl.Datetime else text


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
