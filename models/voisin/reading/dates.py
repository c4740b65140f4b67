"""Reads columns of dates and times, as programs and people write them."""

from contextlib import suppress

import polars as pl
import pyarrow as pa

from .arrow_columns import from_arrow

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: str(number)
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, None)
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_FIELD = r"[0-9]{1,4}|[a-z]{3,9}"
FULL_DATE = (
    rf"(?i)^{_WEEKDAY}(?<a>{_FIELD})(?:st|nd|rd|th)?(?<gap>[-/.]|\.? +)"
    rf"(?<b>{_FIELD})(?:st|nd|rd|th)?(?:[-/.]|[.,]? +)(?<c>[0-9]{{1,4}})"
    r"(?:(?:t|,? +)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]{1,9}))?)? *(?<half>am|pm)?"
    r" *(?:z|utc|gmt)?(?<offset>[-+][0-9]{2}(?::?[0-9]{2})?)?)?$"
)
_YEAR = "(?:1[6-9]|2[01])[0-9]{2}"
SHORT_DATE = (
    rf"(?i)^(?:{_YEAR}(?:[-/][0-9]{{2}}|-[0-9]{{3}}|[- ]?Q[1-4]|-?W[0-9]{{2}}(?:-?[1-7])?"
    rf"|[0-9]{{4}}T[0-9].*|-[0-9]{{2}}-[0-9]{{2}}T[0-9]{{2}}Z?)|[a-z]{{3,9}}[- ]{_YEAR})$"
)
_COMPLETIONS = {
    r"^(\d{4})[-/](\d\d)$": "$1-$2-01",
    r"^([A-Z]+)[- ](\d{4})$": "1 $1 $2",
    **{rf"^(\d{{4}})[- ]?Q{q}$": f"$1-{3 * q - 2}-01" for q in (1, 2, 3, 4)},
    r"^(\d{4})-?W(\d\d)$": "$1-W$2-1",
    r"^(\d{4})W(\d\d)(\d)$": "$1-W$2-$3",
    r"^(\d{4})(\d\d)(\d\d)T": "$1-$2-${3}T",
    r"T(\d\d)(\d\d)(\d\d)": "T$1:$2:$3",
    r"T(\d\d)(\d\d)": "T$1:$2",
    r"T(\d\d)(Z?)$": "T$1:00$2",
}


def iso_dates(text: pl.Series) -> pl.Series | None:
    """Read a column that is wholly in one ISO form, or return None."""
    for type_ in (pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            text.head(20).to_arrow().cast(type_)  # turns most other columns away
            dates = from_arrow(text.name, text.to_arrow().cast(type_))
            return dates if dates.dt.year().is_between(1, 9999).all() else None
    return None


def complete_dates(text: pl.Series, asked: bool) -> pl.Series:
    """Spell out a month, a quarter, a week and ISO 8601's other short forms, as their first day."""
    if asked:  # elsewhere, 20240131 is a number
        text = text.str.replace(r"^([12][0-9]{3})([01][0-9])([0-3][0-9])$", "$1-$2-$3")
    if not text.str.contains(SHORT_DATE).any() or (not asked and _are_seasons(text)):
        return text
    cells = text.str.to_uppercase()
    for pattern, replacement in _COMPLETIONS.items():
        cells = cells.str.replace(pattern, replacement)
    for pattern, form in ((r"^\d{4}-W", "%G-W%V-%u"), (r"^\d{4}-\d{3}$", "%Y-%j")):
        days = cells.str.to_date(form, strict=False).cast(pl.String)
        cells = days.zip_with(cells.str.contains(pattern) & days.is_not_null(), cells)
    return cells


def _are_seasons(text: pl.Series) -> bool:
    """Whether these are such as 2010-11 and 2011-12, which each span two years."""
    year, end = (text.str.slice(at, 2).cast(pl.Int32, strict=False) for at in (2, 5))
    return end.drop_nulls().n_unique() > 1 and (end - year == 1).all()


class WrittenDates:
    """A column split into its fields, ready to be read in any order of day, month and year."""

    def __init__(self, text: pl.Series) -> None:
        self._name = text.name
        cells = text.str.normalize("NFKC").str.to_lowercase()
        self._parts = cells.str.extract_groups(FULL_DATE).struct.unnest()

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
