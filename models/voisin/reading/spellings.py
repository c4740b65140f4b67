"""Remembers how a column of few values was written, since `36 months` may be a class."""

import polars as pl

from voisin.support.errors import quote

from .errors import TableError
from .options import ReadAs
from .stored_columns import as_text
from .units import is_measure

MOST_SPELLINGS = 50
_FEW_CLASSES = 10


def spellings_of(values: pl.Series, text: pl.Series) -> dict[str, str] | None:
    """The first way in which each value was written, unless there are many."""
    if values.head(1000).n_unique() > MOST_SPELLINGS + 1:
        return None
    rows = [row for row in values.arg_unique().head(MOST_SPELLINGS + 2) if values[row] is not None]
    spellings = dict(zip(as_text(values[rows]), text[rows], strict=True))
    return spellings if len(spellings) <= MOST_SPELLINGS else None


def as_written(column: pl.Series, read_as: ReadAs) -> pl.Series:
    if spellings := read_as.spellings.get(column.name):
        return as_text(column).replace(spellings)
    return column


def has_written_classes(name: str, is_number: bool, read_as: ReadAs, task: str) -> bool:
    """Whether a target's classes are its cells as they were written, and not their values."""
    unit, spellings = read_as.units.get(name), read_as.spellings.get(name)
    if task == "classification" and unit and not spellings:
        raise TableError(
            f"The target {quote(name)} was read as numbers in {quote(unit)}; for classes, "
            f"upload it again with types={name}:category."
        )
    if task != "auto" or not spellings:
        return task == "classification" and bool(spellings)
    return not is_number or bool(unit and not is_measure(unit) and len(spellings) <= _FEW_CLASSES)
