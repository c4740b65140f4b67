"""Reads columns of dates and times, as programs and people write them."""

import re
from datetime import date

import polars as pl
import pyarrow as pa

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: str(number)
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, None)
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_FIELD = r"[0-9]{1,4}|[a-z]{3,9}"
_PARTS = (
    rf"^{_WEEKDAY}(?<a>{_FIELD})(?:st|nd|rd|th)?(?<gap>[-/.]|\.? +)"
    rf"(?<b>{_FIELD})(?:st|nd|rd|th)?(?:[-/.]|[.,]? +)(?<c>[0-9]{{1,4}})"
    r"(?:(?:t|,? +)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]{1,9}))?)? *(?<half>am|pm)?"
    r" *(?:z|utc|gmt)?(?<offset>[-+][0-9]{2}(?::?[0-9]{2})?)?)?$"
)
_ISO = r"^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:]{8}(?:\.[0-9]+)?(Z|[-+][0-9:]{2,5})?)?$"


def iso_dates(text: pl.Series) -> pl.Series | None:
    """Read a column that is wholly in one ISO form, or return None."""
    first = (text.drop_nulls() if text.has_nulls() else text).head(1).to_list()
    match = re.match(_ISO, first[0]) if first else None
    if match and len(match[0]) == 10:
        return _iso_days(text)
    if match is None or not text.str.contains(_ISO).all():
        return None
    form = f"%Y-%m-%d{match[0][10]}%H:%M:%S%.f{'%#z' if match[1] else ''}"
    dates = text.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    dates = dates.to_physical().cast(pl.Datetime("us"))
    return dates if dates.null_count() == text.null_count() else None


def _iso_days(text: pl.Series) -> pl.Series | None:
    """pyarrow takes this one form only, where polars would need each cell matched first."""
    try:
        days = pl.Series(text.name, text.to_arrow().cast(pa.date32()))
    except pa.ArrowInvalid:
        return None
    return days if (days >= date(1000, 1, 1)).all() else None


def complete_dates(text: pl.Series) -> pl.Series:
    """Spell out 20240131 and 2024-01, which are dates only in a column known to hold dates."""
    text = text.str.replace(r"^([12][0-9]{3})([01][0-9])([0-3][0-9])$", "$1-$2-$3")
    return text.str.replace(r"^([12][0-9]{3})[-/]([01][0-9])$", "$1-$2-01")


class WrittenDates:
    """A column split into its fields, ready to be read in any order of day, month and year."""

    def __init__(self, text: pl.Series) -> None:
        self._name = text.name
        cells = text.str.normalize("NFKC").str.to_lowercase()
        self._parts = cells.str.extract_groups(_PARTS).struct.unnest()

    def orders(self) -> list[str]:
        """Give the orders that these spellings are used with, which is none if they spell it."""
        open_ = self._parts.filter(_is_all_digits() & (_length("a") <= 2))
        if open_.is_empty():
            return []
        if (open_["gap"] == ".").all():
            return ["dmy"]
        if open_.select(((pl.col("gap") == "-") & (_length("c") == 2)).all()).item():
            return ["dmy", "mdy", "ymd"]
        return ["dmy", "mdy"]

    def read(self, order: str) -> pl.Series:
        """Give the dates, with null for each cell that is not one in this order."""
        if self._parts["hour"].count() == 0:
            dates = _day(order).str.to_date("%Y-%m-%d", strict=False)
        else:
            dates = (
                pl.concat_str(_day(order), _time(), separator=" ")
                .str.to_datetime("%Y-%m-%d %H:%M:%S%.f%#z", time_unit="us", strict=False)
                .dt.replace_time_zone(None)
            )
        dates = pl.when(dates.dt.year().is_between(1, 9999)).then(dates)
        return self._parts.select(dates.alias(self._name)).to_series()


def _length(field: str) -> pl.Expr:
    return pl.col(field).str.len_bytes()


def _is_word(field: str) -> pl.Expr:
    return pl.col(field) >= "a"


def _is_all_digits() -> pl.Expr:
    return ~_is_word("a") & ~_is_word("b")


def _day(order: str) -> pl.Expr:
    # 1.2.10 is a version, and 10 11 12 is three numbers.
    is_short_dotted = (pl.col("gap") == ".") & (_length("a") + _length("b") + _length("c") < 6)
    is_other = _is_all_digits() & (is_short_dotted | (pl.col("gap") == " "))
    return (
        pl.when(is_other)
        .then(None)
        .when(_is_word("a"))
        .then(_in_order("mdy"))
        .when(_length("a") == 4)
        .then(_in_order("ymd"))
        .when(_is_word("b"))
        .then(_in_order("dmy"))
        .otherwise(_in_order(order))
    )


def _in_order(order: str) -> pl.Expr:
    year, month, day = (pl.col("abc"[order.index(letter)]) for letter in "ymd")
    century = pl.when(year >= "69").then(pl.lit("19")).otherwise(pl.lit("20"))
    digits = year.str.len_bytes()
    year = pl.when(digits == 4).then(year).when(digits == 2).then(century + year)
    return pl.concat_str(year, month.replace(_MONTH_NUMBERS), day, separator="-")


def _time() -> pl.Expr:
    hour, half = pl.col("hour").cast(pl.Int32).fill_null(0), pl.col("half")
    afternoon = 12 * (half == "pm").cast(pl.Int32)
    hour = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + afternoon)
    return pl.format(
        "{}:{}:{}.{}{}",
        hour,
        pl.col("minute").fill_null("00"),
        pl.col("second").fill_null("00"),
        pl.col("fraction").fill_null("0"),
        pl.col("offset").fill_null("+00"),
    )
