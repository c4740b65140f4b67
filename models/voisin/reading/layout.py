"""Finds the table in a grid of cells: its header, its rows, and what does not belong."""

import math
import re
from collections.abc import Sequence

import polars as pl

from voisin.support.errors import quote, quote_all

from .errors import TableError
from .names import clean_name

HEAD_ROWS = 120
"""How many rows are looked at to find the separator and the header."""

Rows = Sequence[Sequence[str]]

NUMBER_LIKE = re.compile(r"\s*[-+]?(\d[\d.,]*|\.\d+)([eE][-+]?\d+)?\s*")
_YEAR = re.compile(r"\s*(1[89]|20)\d\d\s*")
_TOTAL = re.compile(
    r"\s*((grand |sub)?totals?|totale|totaal|sum|summe|somme|gesamt)\b.{0,20}", re.I
)


def find_header(head: Rows, header_row: int | None) -> int:
    """Give the position of the row of names, below any title, comments or group names."""
    filled = {position: cells for position, row in enumerate(head) if (cells := _filled(row))}
    if not filled:
        raise TableError("The table is empty; send a header and at least one row.")
    if header_row is not None:
        if header_row not in filled:
            raise TableError(f"header_row={header_row} is empty; give the row of column names.")
        return header_row
    header = _likely_header(head, filled)
    _check_is_header(head[header], header)
    return header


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


def _check_is_header(row: Sequence[str], position: int) -> None:
    """Refuse a first row of data, which would otherwise be lost and name the columns."""
    names = [cell.strip() for cell in row if cell.strip()]
    numbers = [name for name in names if NUMBER_LIKE.fullmatch(name)]
    if 2 * len(numbers) >= len(names) and _has_numbers(numbers) and not _is_series(numbers):
        raise TableError(
            f"The first row ({quote_all(names)}) looks like data, not column names; "
            f"add a header, or send header_row={position} if these are the names."
        )


def _is_series(numbers: list[str]) -> bool:
    """Whether these could be pandas' default names, or the wavelengths of a spectrum."""
    if numbers == [str(position) for position in range(len(numbers))]:
        return True
    values = pl.Series(numbers).cast(pl.Float64, strict=False).drop_nulls().to_list()
    return len(values) >= 8 and sorted(set(values)) in (values, values[::-1])


def is_blank(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().fill_null("") == ""


def blank_rows(body: pl.DataFrame) -> pl.Series:
    """Give the positions of the rows with nothing in them."""
    first = body.to_series(0)
    starts_visibly = (first >= "!") & (first < "\x7f")  # quicker to tell than blankness
    rows = (~starts_visibly.fill_null(False)).arg_true()
    for column in body.iter_columns():
        if rows.is_empty():
            break
        rows = rows.filter(is_blank(column.gather(rows)))
    return rows


def without_rows(body: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    if rows.is_empty():
        return body
    return body.filter(pl.repeat(True, body.height, eager=True).scatter(rows, False))


def name_columns(header: Sequence[str], body: pl.DataFrame) -> dict[int, str]:
    """Name the columns by position, leaving out those with neither a name nor a value."""
    return {
        position: clean_name(name, position)
        for position, name in enumerate(header)
        if name.strip() or not is_blank(body.to_series(position)).all()
    }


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
