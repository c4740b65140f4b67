"""Splits CSV and TSV into columns of text."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np
import polars as pl

from voisin.support.errors import quote

from . import layout, limits
from .errors import POLARS_ERRORS, TableError
from .names import clean_names
from .options import ReadAs, ReadOptions
from .separator import NO_SEPARATOR, check_not_spaced, find_separator, head_rows, split_lines
from .table import Expected, RawTable

_TAIL_BYTES = 1 << 14
_LONE_RETURN = re.compile(rb"\r[^\n]")
_LIKE_ZLIB = (b"x^", b"x\x01", b"x\xda")  # polars would unpack a file that starts with x^2


def read_delimited(
    data: bytes, encoding: str, options: ReadOptions, expected: Expected | None
) -> RawTable:
    data, separator = find_separator(data, options.separator)
    if separator == NO_SEPARATOR and expected is None:
        check_not_spaced(data)
    head = head_rows(data, separator)
    header_row, header, start = layout.find_header(head, options, expected)
    header = _full_header(header, head[start:], separator, data)
    limits.check_shape(0, len(header))
    if len(header) > 1:
        data = _without_footer(data, separator)
    body = _split(data, separator, head[:start], header)
    columns = [
        cells.alias(name)
        for name, title, cells in zip(clean_names(header), header, body, strict=True)
        if title.strip() or not _is_blank(cells).all()
    ]
    used = separator if len(header) > 1 else None
    read_as = ReadAs(format="csv", encoding=encoding, separator=used, header_row=header_row)
    return RawTable(columns, read_as)


def _full_header(
    header: Sequence[str], rows: layout.Rows, separator: str, data: bytes
) -> list[str]:
    """Add the name that R's `write.table` leaves out above its row names."""
    rows = [row for row in rows if row]
    if not rows or any(len(row) != len(header) + 1 for row in rows):
        return list(header)
    has_row_names = len({row[0] for row in rows}) == len(rows) and any(row[-1] for row in rows)
    # With commas and no quotes, the extra cell is more likely half of a number such as 1,5.
    is_from_r = separator != "," or f'\n"{rows[0][0]}",'.encode() in data[: 1 << 20]
    return ["", *header] if has_row_names and is_from_r else list(header)


def _without_footer(data: bytes, separator: str) -> bytes:
    lines = data[-_TAIL_BYTES:].splitlines(keepends=True)[-layout.HEAD_ROWS :]
    texts = [line.decode(errors="replace").rstrip("\r\n") for line in lines]
    # A note is prose, where a space follows each comma, unless the rows are written so too.
    if sum(f"{separator} " in text for text in texts) < len(texts) / 2:
        texts = [text.replace(f"{separator} ", " ") for text in texts]
    rows = [next(csv.reader([text], delimiter=separator)) for text in texts]
    footer = b"".join(lines[len(lines) - layout.count_footer(rows) :])
    is_in_a_cell = footer.count(b'"') % 2
    return data if is_in_a_cell or not footer.strip() else data[: -len(footer)]


def _split(data: bytes, separator: str, top: layout.Rows, header: list[str]) -> pl.DataFrame:
    """Give the rows below `top` as text, one column for each cell of the header."""
    body = _split_regular(data, separator, top, len(header))
    if body is None:
        body = _split_irregular(data, separator, len(top), header)
    limits.check_shape(*body.shape)
    if body.width > 1:
        return _without_blank_rows(body)
    # In a single column, an empty line between values is the only way to write a missing one.
    written = body.to_series().is_not_null().arg_true()
    return body.head(written[-1] + 1 if len(written) else 0)


def _is_blank(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().fill_null("") == ""


def _without_blank_rows(body: pl.DataFrame) -> pl.DataFrame:
    first = body.to_series(0)
    starts_visibly = (first >= "!") & (first < "\x7f")  # quicker to tell than blankness
    rows = (~starts_visibly.fill_null(False)).arg_true()
    for column in body.iter_columns():
        if rows.is_empty():
            return body
        rows = rows.filter(_is_blank(column.gather(rows)))
    return body.filter(pl.repeat(True, body.height, eager=True).scatter(rows, False))


def _split_regular(
    data: bytes, separator: str, top: layout.Rows, width: int
) -> pl.DataFrame | None:
    """Split at polars' speed, or return None if the text has something that it would misread."""
    has_padded_quotes = b'"' in data and f'{separator} "'.encode() in data
    if separator == " " or has_padded_quotes or _LONE_RETURN.search(data, 0, 1 << 20):
        return None
    n_lines = sum(1 + "".join(row).count("\n") for row in top)
    above = re.match(rb"(?:[^\n]*\n){%d}" % n_lines, data)
    if not above or (start := above.end()) == len(data) or data.startswith(_LIKE_ZLIB):
        return None
    # Short lines are padded to the full width, so a small file could ask for any amount of memory.
    if len(data) * width > limits.MAX_ROWS:
        limits.check_shape(_count(data, "\n", start), width)
    with suppress(*POLARS_ERRORS):
        body = pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            skip_lines=n_lines,
            infer_schema=False,
            infer_schema_length=1,
        )
        if body.width == width and not _may_have_short_rows(body, data, start, separator):
            return body
    return None


def _count(data: bytes, character: str, start: int) -> int:
    """Several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8, offset=start) == ord(character)))


def _may_have_short_rows(body: pl.DataFrame, data: bytes, start: int, separator: str) -> bool:
    """polars fills a short row with nulls; counting the separators shows whether it did."""
    if body.width == 1 or not body.to_series(-1).has_nulls():
        return False
    n_separators = _count(data, separator, start)
    if b'"' in data:
        n_separators -= sum(int(c.str.count_matches(separator, literal=True).sum()) for c in body)
    tail = data[-4096:]
    n_empty_lines = max(tail.count(b"\n", len(tail.rstrip(b"\r\n"))) - 1, 0)
    return n_separators != (body.width - 1) * (body.height - n_empty_lines)


def _split_irregular(data: bytes, separator: str, n_top: int, header: list[str]) -> pl.DataFrame:
    schema = {str(position): pl.String for position in range(len(header))}
    rows = _even_rows(islice(split_lines(data, separator, strict=True), n_top, None), header)
    parts, n_rows = [pl.DataFrame(schema=schema)], 0
    # By parts, so that only a few of the cells are Python objects at any time.
    while part := list(islice(rows, 1 + 500_000 // len(header))):
        n_rows += len(part)
        limits.check_shape(n_rows, len(header))
        parts.append(pl.DataFrame(part, schema=schema, orient="row"))
    return pl.concat(parts)


def _even_rows(rows: Iterator[list[str]], header: list[str]) -> Iterator[Sequence[str | None]]:
    """Give each row the header's width, where only empty cells make the difference."""
    width, number = len(header), 0
    n_named = max(position for position, name in enumerate(header, 1) if name.strip())
    try:
        for row in rows:
            if width > 1 and not "".join(row).strip():
                continue
            if 0 < len(row) < n_named or "".join(row[width:]).strip():
                raise TableError(
                    f"Row {number} (starting {quote(row[0])}) has {len(row)} cells where the "
                    f"header has {width}; give every row a cell for each column, put quotes around "
                    "cells that hold the separator, or send the right separator or header_row."
                )
            yield row if len(row) == width else [*row, *[None] * width][:width]
            number += 1
    except csv.Error as error:
        raise TableError(
            f"Row {number} has a quote that is not closed at the end of its cell; "
            'put the whole cell in quotes, and write a quote inside it as "".'
        ) from error
