"""Reads columns of numbers, as programs and people write them."""

import math
import re

import polars as pl

from voisin.support.errors import quote

from . import units
from .errors import TableError, first_cell
from .units import MEASURE, SYMBOL, WORD

DECORATED = (
    rf"^(?<open>\()?(?<sign>[-+])? ?(?<before>{SYMBOL})? ?(?<inner>[-(])?"
    rf"(?<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?(?:[eE][-+]?[0-9]+)?)(?<trailing>[-)])?"
    rf"(?<after> ?(?:{SYMBOL}|{MEASURE})| {WORD})?(?<close>\))?$"
)
_OTHER_MARK = {".": ",", ",": "."}
_THOUSANDS_OR_DECIMALS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_DIGITS_AND_COMMA = re.compile(r"[-+0-9,eE]*")
_SETTLED_POINT = re.compile(r"-?(0\.\d+|\d+\.(\d{1,2}|\d{4,}))")


def plain_numbers(text: pl.Series) -> pl.Series | None:
    """Read a column that holds nothing but numbers as programs write them, or return None."""
    head = text.head(20)
    for dtype in (pl.Int64(), pl.Float64()):
        # The first cells turn most other columns away before the whole is tried.
        if head.cast(dtype, strict=False).null_count() == head.null_count():
            numbers = text.cast(dtype, strict=False)
            if numbers.null_count() == text.null_count():
                return numbers
    return None


def swap_marks(text: pl.Series) -> pl.Series | None:
    """Exchange commas and points, unless the first cells show that these are not numbers."""
    if not all(_DIGITS_AND_COMMA.fullmatch(cell or "") for cell in text.head(20).to_list()):
        return None
    return text.str.replace_many([",", "."], [".", ","])


def shows_decimal_point(text: pl.Series) -> bool:
    """Whether some plain number has a point that cannot be separating thousands."""
    if any(_SETTLED_POINT.fullmatch(cell or "") for cell in text.head(20).to_list()):
        return True
    with_point = text.filter(text.str.contains(".", literal=True))
    return not with_point.str.contains(_THOUSANDS_OR_DECIMALS).all()


def has_codes(text: pl.Series) -> bool:
    """Whether some cell is digits that a number would not keep: 007, or a 20-digit id."""
    lengths = text.str.len_bytes()
    if not (has_several := lengths > 1).any():
        return False
    suspects = text.filter((has_several & (text < "1")) | (lengths >= 19))
    digits = suspects.filter(suspects.str.contains("^[0-9]{2,}$"))
    return digits.str.starts_with("0").any() or digits.cast(pl.Int64, strict=False).has_nulls()


def in_plain_signs(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFKC").str.replace_many(["−", "–", "’"], ["-", "-", "'"])


class WrittenNumbers:
    """A column split into sign, digits and symbol, ready to be read with either decimal mark."""

    def __init__(self, text: pl.Series) -> None:
        self._text = text
        self._parts = in_plain_signs(text).str.extract_groups(DECORATED).struct.unnest()
        symbol = pl.concat_str("before", "after", ignore_nulls=True).str.strip_chars()
        self._symbols = self._parts.select(symbol).to_series()

    def read(self, mark: str) -> pl.Series:
        """Give the numbers, with null for each cell that is not one under this decimal mark."""
        signs = pl.concat_str("open", "sign", "inner", "trailing", "close", ignore_nulls=True)
        sign = signs.replace_strict({"": "", "+": "", "-": "-", "()": "-"}, default=None)
        digits = pl.col("digits")
        bare = digits.str.replace_all(f"[{_OTHER_MARK[mark]}' ]", "").str.replace(",", ".")
        plain = self._parts.select(pl.when(digits.str.contains(_pattern(mark))).then(sign + bare))
        text = plain.to_series().alias(self._text.name)
        numbers = plain_numbers(text)
        return text.cast(pl.Float64, strict=False) if numbers is None else numbers

    def are_labels(self) -> bool:
        """Whether these are labels such as `5 min` and `2 h`, or `2 years` and `never`."""
        written = self._symbols.filter(self._text.is_not_null())
        words = written.filter(~written.str.contains(f"^(?:{SYMBOL})?$"))
        found = units.distinct(words.unique().head(3))
        if len(found) > 1:  # many amounts in kg and in g are numbers, to be refused
            return self._text.n_unique() <= 10 or not all(map(units.is_measure, found))
        return 0 < len(words) < len(written) and not units.is_measure(found[0])

    def unit(self, numbers: pl.Series) -> str | None:
        """The unit of all the numbers. $ beside €, or 5% beside 0.05, is refused."""
        counted = (numbers != 0).fill_null(False)
        found = units.distinct(self._symbols.filter(counted).unique(maintain_order=True))
        scales = [unit for unit in found if unit or "%" in found]
        if len(scales) > 1:
            raise TableError(
                f"{first_cell(self._text, (self._symbols == scales[1]) & counted)}, among numbers "
                f"in {quote(scales[0] or 'no unit')}; write them all in one unit, or send "
                f"types={self._text.name}:category."
            )
        return scales[0] if scales else None


def _pattern(mark: str) -> str:
    group = re.escape(_OTHER_MARK[mark])
    grouped = "|".join(f"[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+" for gap in (group, " ", "'"))
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    return rf"^(?:[0-9]*|{grouped}{lakhs})(?:{re.escape(mark)}[0-9]*)?(?:[eE][-+]?[0-9]+)?$"


def is_finite(floats: pl.Series) -> bool:
    """A quick proof that there is neither NaN nor infinity. An overflow may deny it wrongly."""
    return math.isfinite(floats.sum())


def check_finite(numbers: pl.Series, shown: pl.Series) -> None:
    if not numbers.dtype.is_float() or is_finite(numbers):
        return
    if (infinite := numbers.is_infinite()).any():
        raise TableError(
            f"{first_cell(shown, infinite)}, which is infinite; "
            "replace it by a finite number, or leave the cell empty."
        )
