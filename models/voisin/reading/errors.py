"""The two refusals, and the wording that their messages share."""

import polars as pl

from voisin.support.errors import Refusal, quote

# A panic derives from BaseException, so it has to be named.
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


class TableError(Refusal):
    """A table cannot be read; the message says where, and what would work."""


class TableTooLarge(TableError):
    """A table is past one of the stated limits."""


def first_cell(column: pl.Series, where: pl.Series) -> str:
    """Point at the first cell of `column` for which `where` holds."""
    row = where.arg_true()[0]
    return f"Column {quote(column.name)} has {quote(column[row])} in row {row}"


def first_line(error: BaseException) -> str:
    """Give a library's reason without its advice, which is about that library's own options."""
    return str(error).partition("\n")[0][:200]
