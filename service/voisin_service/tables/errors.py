"""The two refusals, and the wording that their messages share."""

from collections.abc import Iterable

import polars as pl

# A panic derives from BaseException, so it has to be named.
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


class TableError(ValueError):
    """A table cannot be read; the message says where, and what would work."""


class TableTooLarge(TableError):
    """A table is past one of the stated limits."""


def quote(value: object) -> str:
    """Show a user's value in a message, cut short if it is long."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def quote_all(values: Iterable[object]) -> str:
    """Show the first few of a user's values."""
    shown = list(values)
    more = f" and {len(shown) - 8} more" if len(shown) > 8 else ""
    return ", ".join(map(quote, shown[:8])) + more


def first_cell(column: pl.Series, where: pl.Series) -> str:
    """Point at the first cell of `column` for which `where` holds."""
    row = where.arg_true()[0]
    return f"Column {quote(column.name)} has {quote(column[row])} in row {row}"


def first_line(error: BaseException) -> str:
    """Give a library's reason without its advice, which is about that library's own options."""
    return str(error).partition("\n")[0][:200]
