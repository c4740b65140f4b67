"""Types a whole column of text, keeping every reading that its cells allow."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Literal, Self

import polars as pl

from . import cells, numbers, vectors
from .clock import CLOCK, SECONDS, read_seconds
from .dates import FULL_DATE, SHORT_DATE, WrittenDates, complete_dates, iso_dates
from .errors import TableError, first_cell
from .options import ColumnType, ReadOptions

Setting = Literal["decimal", "date_order"]
SETTINGS: tuple[Setting, ...] = ("decimal", "date_order")

_NOUNS = {"number": "a number", "datetime": "a date", "boolean": "true or false"}
_NOUNS["vector"] = "a vector such as [0.1, 0.2]"
_SAMPLE = 200
_INFINITY = r"^[-+]?(?i:inf|infinity|∞)$"
_PATTERNS: dict[ColumnType, list[str]] = {
    "boolean": [f"(?i)^(?:{'|'.join(cells.BOOLEANS)})$"],
    "datetime": [FULL_DATE, SHORT_DATE],
    "number": [numbers.DECORATED, CLOCK, _INFINITY],
    "vector": [vectors.VECTOR],
}
_CODE = r"^(?:[A-Za-z]+-?[0-9]+[A-Za-z]*|[0-9]+[A-Z]+|[0-9]+[a-d])$"
_OPEN_LEVEL = r"(?i)^(?:[<>≤≥]=? ?\d+|\d+ ?(?:\+|[-–] ?\d+|(?:or |and )?(?:more|over|less)))$"


@dataclass
class Readings:
    """A column under each value of `setting`, which one reading shows and several leave open."""

    text: pl.Series
    by_value: dict[str, pl.Series]
    setting: Setting | None = None
    unit: str | None = None
    may_be_labels: bool = False
    """Whether the text could serve as classes, as `36 months` or `2024-01` could."""

    @classmethod
    def of(cls, column: pl.Series, unit: str | None = None) -> Self:
        return cls(column, {"": column}, unit=unit)

    @property
    def values(self) -> pl.Series:
        """The reading that leaves the fewest cells unread."""
        return min(self.by_value.values(), key=pl.Series.null_count)

    @property
    def failed(self) -> pl.Series:
        return self.values.is_null() & self.text.is_not_null()

    def given(self, options: ReadOptions) -> Self:
        """Without the readings that the client rules out."""
        value = self.setting and getattr(options, self.setting)
        return replace(self, by_value={value: self.by_value[value]}) if value else self

    def whole(self) -> Self | None:
        """With the readings of every cell. If several agree, they show nothing of the setting."""
        whole = {key: v for key, v in self.by_value.items() if v.count() == self.text.count()}
        if not whole:
            return None
        first, *others = whole.values()
        if others and all(first.equals(other) for other in others):
            return replace(self, by_value={"": first}, setting=None)
        return replace(self, by_value=whole)


def read_plain(text: pl.Series, wanted: ColumnType | None, options: ReadOptions) -> Readings | None:
    """Read a clean column of numbers, booleans or ISO dates quickly, or return None."""
    if wanted in (None, "number"):
        for mark in [options.decimal] if options.decimal else [".", ","]:
            if readings := _read_plain_numbers(text, mark, asked=bool(wanted)):
                return readings
    values = cells.plain_booleans(text) if wanted in (None, "boolean") else None
    if values is None and wanted in (None, "datetime"):
        values = iso_dates(text)
    return None if values is None else Readings(text, {"": values})


def _read_plain_numbers(text: pl.Series, mark: str, asked: bool) -> Readings | None:
    pointed = text if mark == "." else numbers.swap_marks(text)
    if pointed is None or (values := numbers.plain_numbers(pointed)) is None:
        return None
    if values.dtype.is_integer():
        return Readings(text, {"": values}) if asked or not numbers.has_codes(text) else None
    if numbers.is_finite(values) and numbers.shows_decimal_point(pointed):
        return Readings(text, {mark: values}, "decimal")
    return None


def read_text(
    text: pl.Series, wanted: ColumnType | None, options: ReadOptions, stored: pl.Series | None
) -> Readings | None:
    """Read text as the wanted type, or as the type that it shows. None means a category."""
    types, asked = [wanted] if wanted else _likely_types(text), wanted is not None
    if not types:
        return None
    text = cells.without_placeholders(text)
    if not asked and text.count() == 0:
        return None
    if stored is None and (plain := read_plain(text, wanted, options)):
        return plain
    for type_ in types:
        if (attempt := _attempt(type_, text, options, stored, asked)) is None:
            continue
        if whole := attempt.given(options).whole():
            return Readings.of(vectors.as_vectors(whole.values)) if type_ == "vector" else whole
        if asked or (type_ != "boolean" and not attempt.may_be_labels and _has_strays(attempt)):
            raise _refusal(attempt, type_, options, asked)
    return None


def _likely_types(text: pl.Series) -> list[ColumnType]:
    """Give the types worth trying on the whole column: those that much of a sample may have."""
    values = text.drop_nulls().gather_every(text.count() // _SAMPLE or 1)
    sample = numbers.in_plain_signs(cells.without_placeholders(values).drop_nulls())
    return [
        type_
        for type_, patterns in _PATTERNS.items()
        if 3 * sum(sample.str.contains(pattern).sum() for pattern in patterns) >= len(sample)
    ]


def _attempt(
    type_: ColumnType, text: pl.Series, options: ReadOptions, stored: pl.Series | None, asked: bool
) -> Readings | None:
    """Read a column as one type under each value of its setting, with nulls where that fails."""
    if type_ == "boolean":
        return Readings(text, {"": cells.read_booleans(text, asked)})
    if type_ == "vector":
        lists = vectors.read_lists(text)
        return Readings(text, {"": lists}) if asked or not vectors.are_labels(text, lists) else None
    if type_ == "datetime":
        return _attempt_dates(text, options, asked)
    if asked and (flags := cells.read_booleans(text, asked=False)).count():
        text = flags.cast(pl.Int8).cast(pl.String).fill_null(text)
    if 2 * text.str.contains(CLOCK).sum() > text.count():
        return Readings(text, {"": read_seconds(text)}, None, SECONDS, may_be_labels=True)
    return _attempt_numbers(text, options, stored, asked)


def _attempt_dates(text: pl.Series, options: ReadOptions, asked: bool) -> Readings:
    written = WrittenDates(complete_dates(text, asked))
    if orders := written.orders():
        dates = {order: written.read(order) for order in (*orders, options.date_order) if order}
        return Readings(text, dates, "date_order")
    are_short = 2 * text.str.contains(SHORT_DATE).sum() > text.count()
    return Readings(text, {"": written.read("ymd")}, may_be_labels=are_short)


def _attempt_numbers(
    text: pl.Series, options: ReadOptions, stored: pl.Series | None, asked: bool
) -> Readings | None:
    written = numbers.WrittenNumbers(
        text if stored is None else cells.null_where(text, stored.is_not_null())
    )
    by_mark = {mark: _fill(written.read(mark), text, stored) for mark in ".,"}
    attempt = Readings(text, by_mark, "decimal")
    values = attempt.given(options).values
    is_whole = values.dtype.is_integer() or (values == values.round()).all()
    if not asked and ((is_whole and numbers.has_codes(text)) or written.are_labels()):
        return None
    if values.count() == text.count():
        numbers.check_finite(values, text)
        attempt.unit = written.unit(values)
        attempt.may_be_labels = attempt.unit is not None
    return attempt


def _fill(values: pl.Series, text: pl.Series, stored: pl.Series | None) -> pl.Series:
    """Add the cells that were stored as numbers, and infinities, so that they can be refused."""
    infinite = text.str.contains(_INFINITY)
    if infinite.any():
        values = values.cast(pl.Float64).set(infinite.fill_null(False), float("inf"))
    if stored is None:
        return values
    return pl.select(
        pl.when(text.is_not_null()).then(pl.coalesce(values, stored)).alias(text.name)
    ).to_series()


def _has_strays(attempt: Readings) -> bool:
    """Whether this is a typed column with faulty cells, and not labels of which some are digits."""
    readable = reduce(or_, (column.is_not_null() for column in attempt.by_value.values()))
    if readable.sum() == attempt.text.count():
        return True  # each cell can be read, but not all in the same way
    values, strays = attempt.values.drop_nulls(), attempt.text.filter(attempt.failed)
    share = len(values) / attempt.text.count()
    if not values.dtype.is_integer():
        return share >= 0.5
    n_levels = values.n_unique()
    are_levels = n_levels <= 10 and len(values) >= 3 * n_levels
    are_ranks = n_levels <= 20 and strays.str.contains(_OPEN_LEVEL).all()  # 1, 2, 3+
    if are_levels or are_ranks or strays.str.contains(_CODE).all():
        return False
    return share >= 0.8 or (share > 0.5 and strays.n_unique() <= 2)


def _refusal(attempt: Readings, type_: ColumnType, options: ReadOptions, asked: bool) -> TableError:
    failed, setting, noun = attempt.given(options).failed, attempt.setting, _NOUNS[type_]
    cell, row = first_cell(attempt.text, failed), failed.arg_true()[0]
    if setting is None or all(column[row] is None for column in attempt.by_value.values()):
        remedy = "send ISO dates such as 2024-01-31" if type_ == "datetime" else "correct it"
        reason = f"which is not {noun}; {remedy}, or name it in missing if it means no value"
    elif given := getattr(options, setting):
        reason = f"which is not {noun} with {setting}={given}; correct either"
    else:
        reason = f"which needs another {setting} than the other rows; write them all alike"
    if asked:
        return TableError(f"{cell}, {reason}.")
    return TableError(f"{cell}, {reason}. To keep text, send types={attempt.text.name}:category.")
