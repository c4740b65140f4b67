"""Cleans column names, and finds the columns that a model wants."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from typing import TypeVar

from voisin.support.errors import quote, quote_all

from .errors import TableError
from .table import Expected

Value = TypeVar("Value")


def clean_name(name: str, position: int) -> str:
    return unicodedata.normalize("NFC", name.strip()) or f"Unnamed: {position}"


def is_usable(name: str) -> bool:
    """polars takes some names for patterns, and a name ends at a NUL on its way to pyarrow."""
    return not (name == "*" or (name.startswith("^") and name.endswith("$")) or "\0" in name)


def select_names(names: Sequence[str], expected: Expected | None) -> dict[str, int]:
    """Give the position of each column to read, in the order in which it is returned."""
    positions = {name: position for position, name in enumerate(names)}
    if expected is not None:
        check_present(positions, expected, "The table")
        positions = {name: positions[name] for name in expected.names if name in positions}
    for name in positions:
        if not is_usable(name):
            raise TableError(f"A column cannot be named {quote(name)}; rename it.")
    if len(positions) < len(names):
        for name, count in Counter(names).items():
            if count > 1 and name in positions:
                raise TableError(f"{count} columns are named {quote(name)}; rename all but one.")
    return positions


def select_fields(fields: Mapping[str, Value], expected: Expected | None) -> dict[str, Value]:
    """The values of the columns to read, under their clean names."""
    values = list(fields.values())
    positions = select_names([clean_name(key, at) for at, key in enumerate(fields)], expected)
    return {name: values[position] for name, position in positions.items()}


def positions_in_lists(expected: Expected) -> dict[str, int]:
    """Give the position of each column to read, in rows that are sent as lists."""
    positions = {name: at for at, name in enumerate(expected.in_lists)}
    if expected.keep:
        check_present(positions, expected, "The table")
    return {name: positions[name] for name in expected.types if name in positions}


def check_present(names: Collection[str], expected: Expected, holder: str) -> None:
    absent = [name for name in expected.names if name not in names and expected.needs(name)]
    if not absent:
        return
    spare = {name.casefold(): name for name in names if name not in expected.types}
    alike = get_close_matches(absent[0].casefold(), [name for name in spare if len(name) < 200], 1)
    hint = f" Rename {quote(spare[alike[0]])} if it is {quote(absent[0])}." if alike else ""
    raise TableError(
        f"{holder} lacks the column {quote_all(absent)}; it has {quote_all(names) or 'none'}."
        f"{hint} Send a missing value as null or an empty cell."
    )
