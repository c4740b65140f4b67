"""What single cells of text mean: padding, missing values, and true or false."""

from collections.abc import Sequence

import polars as pl

_PADDING = " \t\r\n\0\xa0\u2009\u202f\u3000\u200b\ufeff"
_NOT_A_VALUE = [
    *("na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "\\n"),
    *("-", "--", "–", "—", "?", ".", ".."),
    *("#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
]
_BOOLEANS = {
    **dict.fromkeys(("true", "vrai", "wahr", "verdadero"), True),
    **dict.fromkeys(("false", "faux", "falsch", "falso"), False),
}
# On their own these are labels or numbers, which come back as they were written.
_ASKED_BOOLEANS = {
    **_BOOLEANS,
    **dict.fromkeys(("yes", "y", "t", "1", "1.0"), True),
    **dict.fromkeys(("no", "n", "f", "0", "0.0"), False),
}


def trim(text: pl.Series) -> pl.Series:
    return text.str.strip_chars(_PADDING)


def null_where(column: pl.Series, mask: pl.Series) -> pl.Series:
    return column.set(mask.fill_null(False), None) if mask.any() else column


def without_markers(column: pl.Series, markers: Sequence[str]) -> pl.Series:
    """Null the empty cells of text, and the values that the client says are missing."""
    if column.dtype == pl.String:
        return null_where(column, trim(column).is_in(["", *markers]))
    if markers and column.dtype.is_numeric():
        values = pl.Series(markers).cast(pl.Float64, strict=False).drop_nulls().to_list()
        return null_where(column, column.cast(pl.Float64).is_in(values))
    return column


def without_placeholders(text: pl.Series) -> pl.Series:
    """Null `NA` and its like, which among numbers, dates or booleans can mean nothing else."""
    return null_where(text, text.str.to_lowercase().is_in(_NOT_A_VALUE))


def read_booleans(text: pl.Series, asked: bool) -> pl.Series:
    """Give true and false, with null for each cell that is neither."""
    words = _ASKED_BOOLEANS if asked else _BOOLEANS
    return text.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)


def as_category(text: pl.Series) -> pl.Series:
    """Give an accent one form, since macOS stores it as a character of its own."""
    return text.str.normalize("NFC") if text.str.contains(r"[^\x00-\u02ff]").any() else text
