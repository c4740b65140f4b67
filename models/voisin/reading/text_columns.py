"""Types a whole column of text, keeping every reading that its cells allow."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from voisin.reading.frames import ColumnType

from . import cells
from .dates import WrittenDates, complete_dates, iso_dates
from .errors import TableError, first_cell
from .numbers import (
    WrittenNumbers,
    check_finite,
    has_codes,
    is_finite,
    may_have_a_number,
    plain_numbers,
    shows_decimal_point,
    swap_marks,
)
from .options import ReadOptions

Setting = Literal["decimal", "date_order"]

_NOUNS = {"number": "a number", "datetime": "a date", "boolean": "true or false"}
_SAMPLE = 200
_INFINITY = r"^[-+]?(?i:inf|infinity|∞)$"
_MAY_BE: dict[ColumnType, Callable[[str], object]] = {
    "boolean": cells.BOOLEANS.__contains__,
    "datetime": re.compile(r"\w[-/., ]+\w+[-/., ]+[0-9]").search,
    "number": re.compile(rf"\D{{0,6}}\d[\d\W]*(e[-+]?\d+)?\D{{0,6}}2?$|{_INFINITY}").match,
}
_CODE = r"^(?:[A-Za-z]+-?[0-9]+[A-Za-z]*|[0-9]+[A-Z]+|[0-9]+[a-d])$"


@dataclass
class Readings:
    """A column under each value of `setting` that reads all of it.

    One reading shows what the setting is, and several leave it open.
    """

    setting: Setting
    by_value: dict[str, pl.Series]
    text: pl.Series


@dataclass
class _Attempt:
    """A column read as one type under each value of a setting, with nulls where that failed."""

    type: ColumnType
    text: pl.Series
    by_value: dict[str, pl.Series]
    setting: Setting | None = None
    given: str | None = None
    """The client's value of the setting, which rules out the others."""

    @property
    def allowed(self) -> dict[str, pl.Series]:
        return {self.given: self.by_value[self.given]} if self.given else self.by_value

    @property
    def best(self) -> pl.Series:
        return min(self.allowed.values(), key=pl.Series.null_count)

    @property
    def failed(self) -> pl.Series:
        return self.best.is_null() & self.text.is_not_null()

    def result(self) -> pl.Series | Readings | None:
        n_values = self.text.count()
        whole = {key: column for key, column in self.allowed.items() if column.count() == n_values}
        if not whole:
            return None
        first, *others = whole.values()
        is_same = bool(others) and all(first.equals(other) for other in others)
        return (
            first if self.setting is None or is_same else Readings(self.setting, whole, self.text)
        )


def read_plain(
    text: pl.Series, wanted: ColumnType | None, options: ReadOptions
) -> pl.Series | Readings | None:
    """Read a clean column of numbers, booleans or ISO dates quickly, or return None."""
    if wanted in (None, "number"):
        for mark in [options.decimal] if options.decimal else [".", ","]:
            if (numbers := _read_plain_numbers(text, mark, asked=bool(wanted))) is not None:
                return numbers
    if wanted in (None, "boolean") and (booleans := cells.plain_booleans(text)) is not None:
        return booleans
    return iso_dates(text) if wanted in (None, "datetime") else None


def _read_plain_numbers(text: pl.Series, mark: str, asked: bool) -> pl.Series | Readings | None:
    pointed = text if mark == "." else swap_marks(text)
    if pointed is None or (numbers := plain_numbers(pointed)) is None:
        return None
    if numbers.dtype.is_integer():
        return numbers if asked or not has_codes(text) else None
    if is_finite(numbers) and shows_decimal_point(pointed):
        return Readings("decimal", {mark: numbers}, text)
    return None


def read_text(
    text: pl.Series, wanted: ColumnType | None, options: ReadOptions, stored: pl.Series | None
) -> pl.Series | Readings | None:
    """Read text as the wanted type, or as the type that it shows. None means a category."""
    types = [wanted] if wanted else _likely_types(text)
    if not types:
        return None
    text = cells.without_placeholders(text)
    if wanted is None and text.count() == 0:
        return None
    if stored is None and (plain := read_plain(text, wanted, options)) is not None:
        return plain
    for type_ in types:
        attempt = _attempt(type_, text, options, stored, asked=wanted is not None)
        if attempt is None:
            continue
        if (result := attempt.result()) is not None:
            return result
        if wanted or _has_strays(attempt):
            raise _refusal(attempt, asked=wanted is not None)
    return None


def _likely_types(text: pl.Series) -> list[ColumnType]:
    """Give the types worth trying on the whole column: those that much of a sample may have."""
    values = text.drop_nulls() if text.has_nulls() else text
    if len(values) > _SAMPLE:
        values = values.gather_every(len(values) // _SAMPLE)
    sample = [cell[:60] for cell in map(cells.value_of, values.to_list()) if cell]
    types = [
        type_
        for type_, may_be in _MAY_BE.items()
        if 3 * sum(1 for cell in sample if may_be(cell)) >= len(sample)
    ]
    # Labels such as `store 12` pass that glance, and reading them as numbers is slow.
    if "number" in types and sample and not _has_a_number(values):
        types.remove("number")
    return types


def _has_a_number(text: pl.Series) -> bool:
    text = cells.trim(text)
    return may_have_a_number(text) or text.str.contains(_INFINITY).any()


def _attempt(
    type_: ColumnType, text: pl.Series, options: ReadOptions, stored: pl.Series | None, asked: bool
) -> _Attempt | None:
    if type_ == "number":
        return _attempt_numbers(text, options, stored, asked)
    if type_ == "boolean":
        return _Attempt(type_, text, {"any": cells.read_booleans(text, asked)})
    written = WrittenDates(complete_dates(text) if asked else text)
    orders = written.orders()
    if not orders:
        return _Attempt(type_, text, {"any": written.read("ymd")})
    dates = {order: written.read(order) for order in (*orders, options.date_order) if order}
    return _Attempt(type_, text, dates, "date_order", options.date_order)


def _attempt_numbers(
    text: pl.Series, options: ReadOptions, stored: pl.Series | None, asked: bool
) -> _Attempt | None:
    written = WrittenNumbers(
        text if stored is None else cells.null_where(text, stored.is_not_null())
    )
    by_mark = {mark: _fill(written.read(mark), text, stored) for mark in ".,"}
    attempt = _Attempt("number", text, by_mark, "decimal", options.decimal)
    is_whole = attempt.best.dtype.is_integer() or (attempt.best == attempt.best.round()).all()
    if not asked and ((is_whole and has_codes(text)) or written.has_several_units()):
        return None
    if not attempt.failed.any():
        check_finite(attempt.best, text)
        written.check_one_scale(attempt.best)
    return attempt


def _fill(numbers: pl.Series, text: pl.Series, stored: pl.Series | None) -> pl.Series:
    """Add the cells that were stored as numbers, and infinities, so that they can be refused."""
    infinite = text.str.contains(_INFINITY)
    if infinite.any():
        numbers = numbers.cast(pl.Float64).set(infinite.fill_null(False), float("inf"))
    if stored is None:
        return numbers
    return pl.select(
        pl.when(text.is_not_null()).then(pl.coalesce(numbers, stored)).alias(text.name)
    ).to_series()


def _has_strays(attempt: _Attempt) -> bool:
    """Whether this is a typed column with faulty cells, and not labels of which some are digits."""
    readable = pl.DataFrame(
        {key: column.is_not_null() for key, column in attempt.by_value.items()}
    ).max_horizontal()
    if readable.sum() == attempt.text.count():
        return True  # each cell can be read, but not all in the same way
    values, strays = attempt.best.drop_nulls(), attempt.text.filter(attempt.failed)
    share = len(values) / attempt.text.count()
    if attempt.type == "boolean":
        return False
    if values.dtype.is_integer():
        are_levels = values.n_unique() <= 10 and len(values) >= 3 * values.n_unique()  # 1, 2, 3+
        are_codes = strays.str.contains(_CODE).all()
        if are_levels or are_codes:
            return False
        return share >= 0.8 or (share > 0.5 and strays.n_unique() <= 2)
    return share >= 0.5


def _refusal(attempt: _Attempt, asked: bool) -> TableError:
    cell, noun = first_cell(attempt.text, attempt.failed), _NOUNS[attempt.type]
    row = attempt.failed.arg_true()[0]
    is_readable = any(column[row] is not None for column in attempt.by_value.values())
    if is_readable and attempt.given:
        reason = f"which is not {noun} with {attempt.setting}={attempt.given}; correct either"
    elif is_readable:
        reason = f"which needs another {attempt.setting} than the other rows; write them all alike"
    else:
        reason = f"which is not {noun}; correct it, or name it in missing if it means no value"
    if asked:
        return TableError(f"{cell}, {reason}.")
    return TableError(f"{cell}, {reason}. To keep text, send types={attempt.text.name}:category.")
