"""What single cells of text mean: padding, missing values, and true or false."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import polars as pl

_PADDING = " \t\r\n\0\x1a\xa0\u2009\u202f\u3000\u200b\ufeff"
_CLEAN = r"^[!-~\xa1-\u02ff](?:[ -\u02ff]*[!-~\xa1-\u02ff])?$"
_NOT_A_VALUE = [
    *("na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "\\n"),
    *("-", "--", "–", "—", "?", ".", ".."),
    *("#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
]
BOOLEANS = {
    **dict.fromkeys(("true", "vrai", "wahr", "verdadero"), True),
    **dict.fromkeys(("false", "faux", "falsch", "falso"), False),
}
# On their own these are labels or numbers, which come back as they were written.
_ASKED_BOOLEANS = {
    **BOOLEANS,
    **dict.fromkeys(("yes", "y", "t", "1", "1.0"), True),
    **dict.fromkeys(("no", "n", "f", "0", "0.0"), False),
}


def null_where(column: pl.Series, mask: pl.Series) -> pl.Series:
    return column.clone().scatter(mask.arg_true(), None) if mask.any() else column


def clean(text: pl.Series, markers: Sequence[str], is_padded: bool) -> pl.Series:
    """Null the empty cells and the client's `markers`, and give each accent one form."""
    repeats = len(text) > 10_000 and text.head(1000).n_unique() < 500
    if not markers and (text.unique() if repeats else text).str.contains(_CLEAN).all():
        return text
    trimmed = text.str.strip_chars(_PADDING)
    text = null_where(trimmed if is_padded else text, trimmed.is_in(["", *markers]))
    return text.str.normalize("NFC")  # macOS stores an accent as a character of its own


def level_text(value: Any) -> str | None:
    """One value as a category's level, so that 17, 17.0 and "17" are the same; None if missing."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value) if value.strip(_PADDING) else None
    if value is None or type(value).__name__ == "NAType" or value != value:
        return None
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def value_of(cell: str) -> str | None:
    """Give one cell trimmed and in lower case, or None if it is `NA` or its like."""
    value = cell.strip(_PADDING).lower()
    return None if value in _NOT_A_VALUE else value


def without_placeholders(text: pl.Series) -> pl.Series:
    """Trim, and null `NA` and its like, which among numbers or dates can mean nothing else."""
    text = text.str.strip_chars(_PADDING)
    return null_where(text, text.str.to_lowercase().is_in(_NOT_A_VALUE))


def read_booleans(text: pl.Series, asked: bool) -> pl.Series:
    """Give true and false, with null for each cell that is neither."""
    words = _ASKED_BOOLEANS if asked else BOOLEANS
    return text.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)


def plain_booleans(text: pl.Series) -> pl.Series | None:
    """Read a column that spells true and false in one of the usual ways, or return None."""
    for true, false in (("true", "false"), ("True", "False"), ("TRUE", "FALSE")):
        if text[0] in (true, false):
            booleans = text == true
            return booleans if (booleans | (text == false)).all() else None
    return None
