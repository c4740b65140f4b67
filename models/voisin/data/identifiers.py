"""Telling identifiers from features: those that name a row, and those that repeat."""

import re
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from voisin.data.column_warning import ColumnWarning
from voisin.reading import column_type

_ROW_NUMBER = r"""| (?i: unnamed:\ \d+ | \.\.\.\d+ | row[\W_]?(names?|number|num|no|id)
                     | __index_level_\d+__ )"""
_ID = r"(?i: [ug]uid | (.*[\W_])?id | id[\W_].* ) | .*[a-z](Id|ID)"
_ROW_HEADER, _ID_HEADER = (re.compile(rf"\s*({p})\s*", re.VERBOSE) for p in (_ROW_NUMBER, _ID))
_ENOUGH_ROWS = 10  # fewer values can all differ by chance
_REPEATED_SHARE = 0.1  # of the rows, for an identifier to be worth learning from


def is_identifier(series: pl.Series) -> bool:
    """Its header says so, or it is text that never repeats."""
    if has_its_header(series):
        return True
    return column_type(series) == "category" and _distinct_share(series) == 1


def repeated_identifiers(columns: Sequence[pl.Series], y: pl.Series) -> list[str]:
    """Those of the columns that name things with several rows each, such as products."""
    found = [
        series.name
        for series in columns
        if _ID_HEADER.fullmatch(series.name)
        and not _ROW_HEADER.fullmatch(series.name)
        and _is_discrete(series)
        and _repeats_often(series)
    ]
    if not found:
        return []
    # A row's own identifier comes along with its copies.
    others = [series for series in columns if series.name in found or not is_identifier(series)]
    distinct = pl.DataFrame([*others, y]).unique()
    return [name for name in found if _repeats_often(distinct[name])]


def as_levels(series: pl.Series) -> pl.Series:
    """An identifier as text, since the order of its numbers means nothing."""
    return (series.cast(pl.Int64) if series.dtype.is_float() else series).cast(pl.String)


def identifier_warnings(
    features: Iterable[pl.Series], ignored: Iterable[pl.Series]
) -> Iterator[ColumnWarning]:
    for name in (series.name for series in features if _looks_like_identifier(series)):
        detail = f"{name!r} looks like an identifier. If it is one, leave it out of `features`."
        yield ColumnWarning(column=name, reason="looks_like_identifier", detail=detail)
    for name in (series.name for series in ignored if series.drop_nulls().is_duplicated().any()):
        detail = (
            f"Values of {name!r} repeat. If those rows belong together, name it as `groups`,"
            " or the held-out risk will be too low."
        )
        yield ColumnWarning(column=name, reason="repeated_identifier", detail=detail)


def has_its_header(series: pl.Series) -> bool:
    return bool(_ROW_HEADER.fullmatch(series.name) or _ID_HEADER.fullmatch(series.name))


def _is_discrete(series: pl.Series) -> bool:
    if series.dtype.is_float():
        return bool(((series == series.round()) & (series.abs() < 2**63)).all())
    return series.dtype.is_integer() or series.dtype in (pl.String, pl.Categorical, pl.Enum)


def _repeats_often(series: pl.Series) -> bool:
    present = series.drop_nulls()
    n_repeated = present.is_duplicated().sum()
    return present.n_unique() > 1 and n_repeated >= max(2, _REPEATED_SHARE * len(series))


def _distinct_share(series: pl.Series) -> float:
    present = series.drop_nulls()
    return present.n_unique() / len(present) if len(present) >= _ENOUGH_ROWS else 0.0


def _looks_like_identifier(series: pl.Series) -> bool:
    if has_its_header(series):
        return True
    if series.dtype.is_integer():  # a counter, perhaps with gaps
        width = float(series.max() or 0) - float(series.min() or 0)  # type: ignore[arg-type]
        return len(series) / 2 < width < 2 * len(series) and _distinct_share(series) == 1
    return column_type(series) == "category" and _distinct_share(series) > 0.8
