"""Tells which character separates the cells of a text table."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from voisin.support.errors import quote

from .errors import TableError
from .layout import HEAD_ROWS, NUMBER_LIKE, Rows

# In order of preference: a file that splits evenly on both ; and , has decimal commas.
_CANDIDATES = "\t;,|"
_WORDS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}
_EXCEL_HINT = re.compile(rb'"?sep=([^\w"\r\n])"?[,;\t]*(?:\r\n|\r|\n)')
_LONE_NUMBER = re.compile(r"[^\w,]?[-+]?\d[\d. \xa0]*(,\d+)+(\.\d+)?\s?[^\w,]?")

NO_SEPARATOR = "\x1f"
"""Splits nothing, for a table of one column."""

csv.field_size_limit(2**31 - 1)  # the default refuses cells that polars reads


def split_lines(data: bytes, separator: str, strict: bool = False) -> Iterator[list[str]]:
    """Split lazily, and with more patience for odd quotes and line ends than polars has."""
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    return csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict)


def head_rows(data: bytes, separator: str) -> Rows:
    """Give the first rows: fewer of them when they are very long."""
    rows, n_cells = [], 0
    for row in islice(split_lines(data, separator), HEAD_ROWS):
        rows.append(row)
        n_cells += len(row)
        if n_cells > 20_000 and len(rows) >= 6:
            break
    return rows


def find_separator(data: bytes, given: str | None) -> tuple[bytes, str]:
    """Return the text without Excel's `sep=` line, and its separator."""
    if hint := _EXCEL_HINT.match(data):
        data, given = data[hint.end() :], given or hint[1].decode("latin-1")
    if given is None:
        return data, _guess(data)
    separator = _WORDS.get(given.lower(), given)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise TableError(
            f"separator={quote(given)} is not one character; "
            "send one, or comma, semicolon, tab, pipe or space."
        )
    return data, separator


def _guess(data: bytes) -> str:
    start = data[: 1 << 20]
    heads = {mark: head_rows(data, mark) for mark in _CANDIDATES if mark.encode() in start}
    scores = {mark: _evenness(head) for mark, head in heads.items()}
    best = max(scores, key=scores.__getitem__, default=None)
    if best is None or not scores[best]:
        # Commas in quotes, if any, are inside the cells of one column.
        return "," if "," in heads and all(len(row) < 2 for row in heads[","]) else NO_SEPARATOR
    return NO_SEPARATOR if best == "," and _is_one_column_of_numbers(heads[best]) else best


def _evenness(head: Rows) -> float:
    """Give the share of rows that have the commonest number of cells, if that is a table."""
    widths = [len(row) for row in head if "".join(row).strip()]
    split = Counter(width for width in widths if width > 1)
    if not split or (widths[0] == 1 and widths[-1] == 1 and 2 * split.total() <= len(widths)):
        return 0.0
    return max(split.values()) / len(widths)


def _is_one_column_of_numbers(head: Rows) -> bool:
    """Whether the only commas are in numbers, below a single name."""
    header, *rows = (row for row in head if row)
    return len(header) == 1 and all(
        len(row) == 1 or _LONE_NUMBER.fullmatch(",".join(row)) for row in rows
    )


def check_not_spaced(data: bytes) -> None:
    """Refuse what would be one column of text when it looks like several, set apart by spaces."""
    rows = [cells for row in head_rows(data, " ") if (cells := [cell for cell in row if cell])]
    if len(rows) < 2 or len(rows[0]) < 2 or not any(map(NUMBER_LIKE.fullmatch, rows[1])):
        return
    if all(len(row) - len(rows[0]) in (0, 1) for row in rows):
        raise TableError(
            f"The header {quote(' '.join(rows[0]))} may name one column or several; "
            "send separator=space for several, or separator=comma for one."
        )
