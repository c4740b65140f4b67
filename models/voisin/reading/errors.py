"""The two refusals, and the wording that their messages share."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from zipfile import BadZipFile

import polars as pl

from voisin.support.errors import Refusal, quote

# A panic derives from BaseException, so it has to be named.
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
DAMAGE: tuple[type[Exception], ...] = (OSError, EOFError, ValueError, LookupError, OverflowError)
DAMAGE += (struct.error, zlib.error, BadZipFile)


class TableError(Refusal):
    """A table cannot be read; the message says where, and what would work."""


class TableTooLarge(TableError):
    """A table is past one of the stated limits."""


def first_cell(column: pl.Series, where: pl.Series) -> str:
    """Point at the first cell of `column` for which `where` holds."""
    row = where.arg_true()[0]
    return f"Column {quote(column.name)} has {quote(column[row])} in row {row}"


@contextmanager
def unreadable(what: str, remedy: str, *own_errors: type[BaseException]) -> Iterator[None]:
    """Turn what a library raises on a damaged file into a refusal."""
    try:
        yield
    except BaseException as error:
        is_panic = type(error).__name__ == "PanicException"  # each Rust library has its own
        if isinstance(error, Refusal) or not (is_panic or isinstance(error, own_errors)):
            raise
        reason = str(error).partition("\n")[0][:200]  # the rest is about the library's options
        raise TableError(f"{what} ({reason}); {remedy}.") from error
