"""What a fit noticed about a column, which its user should know."""

from typing import Literal

from voisin.support.settings import Result
from voisin.support.tags import stored


@stored("column_warning")
class ColumnWarning(Result):
    column: str
    """The column's name; the target's, where the warning is about the whole model."""
    reason: Literal[
        "looks_like_identifier",
        "repeated_identifier",
        "repeated_rows",
        "sentinel",
        "not_held_out",
        "too_good",
        "no_better_than_baseline",
    ]
    """A stable code."""
    detail: str
    """What to do about it."""
