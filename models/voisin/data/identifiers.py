"""Telling identifiers, which name a row and predict nothing, from features."""

import re
from collections.abc import Iterable
from typing import Literal

import polars as pl

from voisin.reading.frames import Frame, as_series, column_type
from voisin.support.settings import Result

_HEADER = re.compile(
    r"""\s*( | (?i: unnamed:\ \d+ | \.\.\.\d+ | row[\W_]?(names?|number|num|no|id) | [ug]uid
                   | (.*[\W_])?id | id[\W_].* | __index_level_\d+__ )
           | .*[a-z](Id|ID) )\s*""",
    re.VERBOSE,
)
_ENOUGH_ROWS = 10  # fewer values can all differ by chance


class ColumnWarning(Result):
    column: str
    """The column's name."""
    reason: Literal["looks_like_identifier", "repeated_identifier", "not_held_out"]
    """A stable code."""
    detail: str
    """What to do about it."""


def is_identifier(name: str, series: pl.Series) -> bool:
    """Its header says so, or it is text that never repeats."""
    if _HEADER.fullmatch(name):
        return True
    return column_type(series, name) == "category" and _distinct_share(series) == 1


def identifier_warnings(
    frame: Frame, features: Iterable[str], ignored: Iterable[str], has_groups: bool
) -> list[ColumnWarning]:
    warnings = [
        ColumnWarning(
            column=name,
            reason="looks_like_identifier",
            detail=f"{name!r} looks like an identifier. If it is one, leave it out of `features`.",
        )
        for name in features
        if _looks_like_identifier(name, as_series(name, frame[name]))
    ]
    for name in () if has_groups else ignored:
        if as_series(name, frame[name]).drop_nulls().is_duplicated().any():
            detail = (
                f"Values of {name!r} repeat. If those rows belong together, name it as `groups`,"
                " or the held-out risk will be too low."
            )
            warnings.append(ColumnWarning(column=name, reason="repeated_identifier", detail=detail))
    return warnings


def _distinct_share(series: pl.Series) -> float:
    present = series.drop_nulls()
    return present.n_unique() / len(present) if len(present) >= _ENOUGH_ROWS else 0.0


def _looks_like_identifier(name: str, series: pl.Series) -> bool:
    if _HEADER.fullmatch(name):
        return True
    if series.dtype.is_integer():  # a counter, perhaps with gaps
        width = float(series.max() or 0) - float(series.min() or 0)  # type: ignore[arg-type]
        return len(series) / 2 < width < 2 * len(series) and _distinct_share(series) == 1
    return column_type(series, name) == "category" and _distinct_share(series) > 0.8
