"""Refuses a workbook that is too large once unpacked, before calamine loads it."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from functools import reduce

from . import limits

_SHARED_TEXTS = "xl/sharedstrings.xml"
_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]+)(\d+)["'][^<>/]*>""")
_SHARED_CELL = re.compile(rb"""\st=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,10})<""")
_SHARED_TEXT_START = re.compile(rb"<(?:\w+:)?si[\s/>]")


def unpacked_size(data: bytes) -> int:
    """As a workbook declares it. If it cannot be told, reading the file says why."""
    with suppress(Exception), zipfile.ZipFile(io.BytesIO(data)) as archive:
        return sum(member.file_size for member in archive.infolist())
    return len(data)


def check_workbook_size(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        archive.getinfo("xl/workbook.xml")
        limits.check_unpacked(unpacked_size(data))
        for member in archive.infolist():
            extent = _extent(_pieces(archive, member))
            limits.check_limit(extent, limits.MAX_SHEET_CELLS, "cells in a sheet")
        _check_shared_texts(archive)


def _pieces(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """A member's XML in pieces, which overlap since a tag may straddle two reads."""
    # calamine unpacks all that there is, so look one byte past the size that is declared.
    longer = copy(member)
    longer.file_size += 1
    with archive.open(longer) as xml:
        piece = b""
        while more := xml.read(1 << 22):
            yield (piece := piece[-256:] + more)
        if xml.tell() > member.file_size:
            raise zipfile.BadZipFile("a part is larger than it says")


def _extent(pieces: Iterator[bytes]) -> int:
    """Count the cells up to the farthest filled one: calamine holds them all, empty or not."""
    n_rows = n_columns = 0
    for piece in pieces:
        if cells := _FILLED_CELL.findall(piece):
            n_rows = max(n_rows, *map(int, {row for _, row in cells}))
            n_columns = max(n_columns, *map(_column_number, {column for column, _ in cells}))
    return n_rows * n_columns


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - 64, letters[:8].upper(), 0)


def _check_shared_texts(archive: zipfile.ZipFile) -> None:
    """A text is stored once, but calamine copies it into each cell that shows it."""
    shared = b"".join(archive.read(n) for n in archive.namelist() if n.lower() == _SHARED_TEXTS)
    lengths = dict(enumerate(map(len, _SHARED_TEXT_START.split(shared)[1:])))
    total = 0
    for member in archive.infolist():
        for piece in _pieces(archive, member):
            total += sum(lengths.get(int(index), 0) for index in _SHARED_CELL.findall(piece))
            limits.check_unpacked(total)
