"""Cleans column names, and finds the columns that a model wants."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches

from voisin.support.errors import quote, quote_all

from .errors import TableError
from .table import Expected


def clean_names(names: Iterable[str]) -> list[str]:
    cleaned = (unicodedata.normalize("NFC", name.strip()) for name in names)
    return [name or f"Unnamed: {position}" for position, name in enumerate(cleaned)]


def match_names(wanted: Sequence[str], names: Collection[str]) -> dict[str, str]:
    """The name that each wanted column has: its own, or one apart from case and outer spaces.

    A column is left out unless just one name fits it, and that name fits no other.
    """
    found = {name: name for name in wanted if name in names}
    if len(found) == len(wanted):
        return found
    absent = _by_loose_name(name for name in wanted if name not in found)
    spare = _by_loose_name(name for name in map(str, names) if name not in found)
    found |= {v[0]: spare[key][0] for key, v in absent.items() if len(v) == 1 == len(spare[key])}
    return {name: found[name] for name in wanted if name in found}


def _by_loose_name(names: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[unicodedata.normalize("NFC", name.strip()).casefold()].append(name)
    return groups


def select_names(names: Sequence[str], expected: Expected | None) -> dict[str, int]:
    """Give the position of each column to read, by the name and in the order that it will have."""
    positions = {name: position for position, name in enumerate(names)}
    chosen = match_names(expected.names if expected else list(positions), positions)
    if expected and (len(chosen) < len(expected.names) or expected.reads_others):
        taken = set(chosen.values())
        others = {name: name for name in positions if name not in taken}
        check_present(chosen | others, expected)
        chosen |= others if expected.reads_others else {}
    counts = Counter(names) if len(positions) < len(names) else {}
    for name in chosen.values():
        # polars takes some names for patterns, and a name ends at a NUL on its way to pyarrow.
        if name == "*" or "\0" in name or (name[:1] == "^" and name[-1] == "$"):
            raise TableError(f"A column cannot be named {quote(name)}; rename it.")
        if counts.get(name, 1) > 1:
            raise TableError(f"{counts[name]} columns are named {quote(name)}; rename all but one.")
    return {name: positions[given] for name, given in chosen.items()}


def check_present(names: Collection[str], expected: Expected, holder: str = "The table") -> None:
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
