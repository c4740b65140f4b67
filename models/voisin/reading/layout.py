"""Finds the table in a grid of cells: its header, its rows, and what does not belong."""

import math
import re
from collections.abc import Sequence
from typing import Literal

import polars as pl

from voisin.support.errors import quote, quote_all

from .cells import value_of
from .errors import TableError
from .names import match_names
from .options import ReadOptions
from .table import Expected
from .units import is_measure

HEAD_ROWS = 120
"""How many rows are looked at to find the separator and the header."""

Rows = Sequence[Sequence[str]]

NUMBER_LIKE = re.compile(r"\s*[-+]?(\d[\d.,]*|\.\d+)([eE][-+]?\d+)?\s*")
_YEAR = re.compile(r"\s*(1[89]|20)\d\d\s*")
_DATE = re.compile(r"\s*(\d{4}-\d\d|\d\d?[-/.]\d\d?[-/.]\d\d|\d\d?:\d\d)[-\d\s:.+TZ]*")
_BRACKETED = re.compile(r"[(\[](?![-+$€£.\s]*\d)[^,]+[)\]]")  # (4) is a number
_ALIKE = {("number", "number"), ("number", "year"), ("year", "year"), ("date", "date")}
_TOTAL = re.compile(
    r"\s*((grand |sub)?totals?|totale|totaal|sum|summe|somme|gesamt)\b.{0,20}", re.I
)


def find_header(
    head: Rows, options: ReadOptions, expected: Expected | None
) -> tuple[int | Literal["none"], Sequence[str], int]:
    """Give the header's position below any titles, its names, and where the data starts."""
    filled = {position: cells for position, row in enumerate(head) if (cells := _filled(row))}
    if not filled:
        raise TableError("The table is empty; send a header and at least one row.")
    if options.header_row == "none":
        return "none", _default_names(len(head[min(filled)]), expected), min(filled)
    header = _likely_header(head, filled) if options.header_row is None else options.header_row
    if header not in filled:
        raise TableError(f"header_row={header} is empty; give the row of column names.")
    matched = expected and match_names(expected.names, head[header])
    is_known = expected and matched and len(matched) >= len(expected.required)
    if options.header_row is None and not is_known and _is_data(head[header], head[header + 1 :]):
        raise TableError(
            f"The first row ({quote_all(head[header])}) looks like data, not column names; "
            f"add a header, or send header_row=none, or header_row={header} if these are the names."
        )
    return header, head[header], header + 1 + _starts_with_units(head[header + 1 :])


def _starts_with_units(rows: Rows) -> bool:
    """Whether the first row holds nothing but such as `kg` and `[days]`, and is above numbers."""
    cells = {at: cell.strip() for at, cell in enumerate(rows[0] if rows else ()) if value_of(cell)}
    below = ([row[at] for row in rows[1:] if at < len(row)] for at in cells)
    are_units = all(_BRACKETED.fullmatch(cell) or is_measure(cell) for cell in cells.values())
    return are_units and "number" in map(_kind, below)


def _default_names(width: int, expected: Expected | None) -> Sequence[str]:
    """For a model whose columns have other names, they are in the order of rows sent as lists."""
    names = [f"column_{number}" for number in range(1, width + 1)]
    if expected and not expected.required <= set(names) and len(expected.in_lists(width)) == width:
        return expected.in_lists(width)
    return names


def _filled(row: Sequence[str]) -> set[int]:
    return {position for position, cell in enumerate(row) if cell.strip()}


def _likely_header(head: Rows, filled: dict[int, set[int]]) -> int:
    used = set().union(*list(filled.values())[len(filled) // 2 :])
    # A saved index has no name, so the first column does not count.
    named = used - {min(used)} or used
    candidates = [
        row for row, cells in filled.items() if not _is_title(head[row], cells, used)
    ] or list(filled)
    first = candidates[0]
    full = next((row for row in candidates if named <= filled[row]), first)
    if full == first or _has_numbers(head[full]):
        return first
    # A row with empty cells is a header too, unless the full one below is plainly not data.
    return full if any(_has_numbers(row) for row in head[full + 1 : full + 3]) else first


def _is_title(row: Sequence[str], cells: set[int], used: set[int]) -> bool:
    if row[min(cells)].startswith("#") and len(cells) < len(used) - 1:
        return True
    is_pandas_series = len(used) == 2 and cells == {max(used)}
    return len(cells) == 1 < len(used) and not is_pandas_series


def _has_numbers(row: Sequence[str]) -> bool:
    return any(NUMBER_LIKE.fullmatch(cell) and not _YEAR.fullmatch(cell) for cell in row)


def _is_data(row: Sequence[str], below: Rows) -> bool:
    """Whether a first row is like those below it. It would be lost, and name the columns."""
    below = [other for other in below if len(other) >= len(row) and other != row]
    columns = [(cell, [other[at] for other in below]) for at, cell in enumerate(row)]
    kinds = [(_kind([cell]), _kind(cells)) for cell, cells in columns]
    if any(top == "text" and rest not in ("text", None) for top, rest in kinds):
        return False
    if not _ALIKE.isdisjoint(kinds):
        return not _is_series(row)
    return len(row) > 1 and all(cell in cells for cell, cells in columns)


def _kind(cells: Sequence[str]) -> str | None:
    """What most of the cells are, if any has a value."""
    values = [cell for cell in cells if value_of(cell)]
    for kind, pattern in (("year", _YEAR), ("date", _DATE), ("number", NUMBER_LIKE)):
        if 2 * sum(1 for value in values if pattern.fullmatch(value)) > len(values):
            return kind
    return "text" if values else None


def _is_series(row: Sequence[str]) -> bool:
    """Whether its numbers could be pandas' default names, years, or a spectrum's wavelengths."""
    numbers = [cell.strip() for cell in row if NUMBER_LIKE.fullmatch(cell)]
    if numbers == [str(position) for position in range(len(numbers))]:
        return len(numbers) > 1 or row[-1].strip() == "0"
    values = pl.Series(numbers).cast(pl.Float64, strict=False).drop_nulls().to_list()
    fewest = 2 if all(map(_YEAR.fullmatch, numbers)) else 8
    return len(values) >= fewest and sorted(set(values)) in (values, values[::-1])


def count_footer(tail: Rows) -> int:
    """Count the last rows that are notes: lines of one cell of text, below a blank one."""
    n_rows = 0
    for number, row in enumerate(reversed(tail), 1):
        cells = _filled(row)
        if not cells:
            n_rows = number
        elif cells != {0} or NUMBER_LIKE.fullmatch(row[0]):
            # Where a blank line follows every row, the last one may be a row that was cut short.
            is_spaced = len(tail) > number + 1 and not _filled(tail[-number - 1])
            return 0 if is_spaced or len(row) < 2 else n_rows
    return 0


def check_no_totals(cells: Sequence[pl.Series], frame: pl.DataFrame) -> None:
    """Refuse a last row that is labelled as a total and does add up the others."""
    if frame.height < 3:
        return
    last = (column[-1] for column in cells)
    label = next((cell for cell in last if isinstance(cell, str) and cell.strip()), "")
    if _TOTAL.fullmatch(label) and any(map(_ends_in_sum, frame.iter_columns())):
        raise TableError(
            f"Row {frame.height - 1} ({quote(label)}) is the total of the rows above; remove it."
        )


def _ends_in_sum(column: pl.Series) -> bool:
    if not column.dtype.is_numeric() or not column[-1]:
        return False
    return math.isclose(float(column[:-1].cast(pl.Float64).sum()), column[-1], rel_tol=1e-3)
