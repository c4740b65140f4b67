"""Refusals: what the library raises when the fault lies in what it was given."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from voisin.support.arrays import Ints

MOST_QUOTED = 12


class Refusal(ValueError):
    """The request or the data cannot be used. The message says why, and what would work.

    Any other exception is a defect in Voisin.
    """


class CellError(Refusal):
    """A value that cannot be used. Its row can be renumbered, where rows were left out."""

    def __init__(self, column: str, row: int, value: object, rule: str) -> None:
        super().__init__(column, row, value, rule)

    def __str__(self) -> str:
        column, row, value, rule = self.args
        shown = "no value" if value is None or value != value else f"{value!r:.80}"
        return f"Column {column!r} has {shown} in row {row}; {rule}."


@contextmanager
def rows_numbered(numbers: Ints | range | None) -> Iterator[None]:
    """Within this block, rows are a selection; errors name them by these numbers."""
    try:
        yield
    except CellError as error:
        if numbers is not None:
            column, row, *rest = error.args
            error.args = (column, int(numbers[row]), *rest)
        raise


def quote(value: object) -> str:
    """Show a user's value in a message, cut short if it is long."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def quote_all(values: Iterable[object]) -> str:
    """Show the first few of a user's values."""
    shown = list(values)
    more = f" and {len(shown) - MOST_QUOTED} more" if len(shown) > MOST_QUOTED else ""
    return ", ".join(map(quote, shown[:MOST_QUOTED])) + more
