"""Takes the arrays of cells out of a JSON body, so that no cell becomes a Python object.

simdjson checks each array, and converts it if it holds only numbers. It flattens rows, and has no
buffer for text or nulls, so shapes and other cells are found from the brackets and commas.
A `ValueError` means only that `json_syntax` must parse the body, or say what is wrong with it.
"""

import re
from itertools import pairwise
from typing import Any

import numpy as np
import orjson
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import simdjson
from numpy.typing import NDArray

from . import limits
from .counting import PART_BYTES

Places = NDArray[np.int64]

LONG = 4000  # a shorter column is read as quickly into Python objects
_ARRAY_MARKS = re.compile(rb"(?:\A|:)(\[[\[\],]*\])")
_PART_CELLS = 1 << 13
_NOT_IN_CELL = "[, \t\r\n"


class CellArray:
    """A JSON array of rows of equally many cells, or of cells, which then make one column."""

    def __init__(self, body: bytes, marks: bytes, places: Places, parser: simdjson.Parser) -> None:
        self._body, self._places = body, places
        self.shape = _shape(marks)
        self.n_rows, self.width = (*self.shape, 1)[:2]
        self.floats = self._parse(parser)
        """Of shape (rows, width), if every cell is a number."""

    @property
    def _is_nested(self) -> bool:
        return len(self.shape) == 2

    def column(self, position: int) -> pl.Series:
        return self.flat() if self.width == 1 else self._read(self._row_starts() + position)

    def flat(self) -> pl.Series:
        """Every cell, row by row."""
        if self.floats is not None and _has_fraction(self._body, *self._places[[0, -1]]):
            return pl.Series(self.floats.ravel())
        if self.floats is not None and np.abs(self.floats).max() < 2**53:
            return pl.Series(self.floats.ravel().astype(np.int64))
        return self._read((self._row_starts()[:, None] + np.arange(self.width)).ravel())

    def _parse(self, parser: simdjson.Parser) -> NDArray[np.float64] | None:
        """A part at a time, which keeps simdjson's memory small and lets other threads run."""
        marks_in_row = self.width + 2 if self._is_nested else 1
        step = marks_in_row * (_PART_CELLS // self.width + 1)
        cuts = [*self._places[:-1:step].tolist(), int(self._places[-1])]
        parts = [_floats(parser, self._body[start + 1 : stop]) for start, stop in pairwise(cuts)]
        numbers = [part for part in parts if part is not None]
        if len(numbers) < len(parts):
            return None
        return np.concatenate(numbers).reshape(self.n_rows, self.width)

    def _row_starts(self) -> Places:
        """For each row, the number of the mark before its first cell."""
        rows = np.arange(self.n_rows)
        return 1 + rows * (self.width + 2) if self._is_nested else rows

    def _read(self, cells: Places) -> pl.Series:
        buffers = [None, pa.py_buffer(self._places), pa.py_buffer(self._body)]
        pieces = pa.Array.from_buffers(pa.large_string(), len(self._places) - 1, buffers)
        return _typed(pc.ascii_trim(pieces.take(cells), _NOT_IN_CELL))


def parse_around_arrays(body: bytes, key: str | None = None, least_cells: int = LONG) -> Any:
    """The document, with a `CellArray` for each array of cells, or for those under `key`."""
    if len(body) < 2 * least_cells:
        raise ValueError("the body is short")
    places = _find_marks(body)
    marks = np.frombuffer(body, np.uint8).take(places).tobytes()
    arrays: list[CellArray] = []
    parser, rest, done = simdjson.Parser(), bytearray(), 0
    for match in _ARRAY_MARKS.finditer(marks):
        start, stop = match.span(1)
        if key is None or key == orjson.loads(body[places[start - 2] + 1 : places[start - 1]]):
            if stop - start < least_cells or len(arrays) == limits.MAX_COLUMNS:
                raise ValueError("the arrays are short, or too many")
            rest += b"%b[%d]" % (body[done : places[start]], len(arrays))
            arrays.append(CellArray(body, match[1], places[start:stop], parser))
            done = places[stop - 1] + 1
    try:
        return _put_back(orjson.loads(rest + body[done:]), arrays, key, key is None)
    except RecursionError as error:
        raise ValueError(error) from error


def _put_back(value: Any, arrays: list[CellArray], key: str | None, is_taken: bool) -> Any:
    match value:
        case [int(number)] if is_taken:
            return arrays[number]
        case list():
            return [_put_back(item, arrays, key, False) for item in value]
        case dict():
            return {k: _put_back(item, arrays, key, key in (k, None)) for k, item in value.items()}
    return value


def _find_marks(body: bytes) -> Places:
    """Where the brackets, braces, commas and colons are, outside texts."""
    if b"\\" in body:
        body = body.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    codes, found, is_in_text = np.frombuffer(body, np.uint8), [], False
    for at in range(0, len(codes), PART_BYTES):
        part = codes[at : at + PART_BYTES]
        folded, quotes = part | 0x20, part == ord('"')  # folding turns brackets into braces
        is_mark = (folded == ord("{")) | (folded == ord("}")) | (part == ord(","))
        places = np.flatnonzero(is_mark | (part == ord(":")) | quotes)
        if is_in_text or quotes.any():
            quotes = quotes.take(places)
            inside = np.logical_xor.accumulate(quotes) ^ is_in_text
            places = places.compress(~(inside | quotes))
            is_in_text ^= bool(np.count_nonzero(quotes) % 2)
        found.append(places + at)
    return np.concatenate(found)


def _floats(parser: simdjson.Parser, cells: bytes) -> NDArray[np.float64] | None:
    try:
        array: Any = parser.parse(b"[%b]" % cells)
    except RuntimeError as error:  # a whole number past 64 bits
        raise ValueError(error) from error
    if not len(array):
        raise ValueError("a cell is left out")
    try:
        return np.frombuffer(array.as_buffer(of_type="d"))
    except TypeError:
        return None


def _has_fraction(numbers: bytes, start: int = 0, stop: int | None = None) -> bool:
    return any(numbers.find(sign, start, stop) >= 0 for sign in b".eE")


def _shape(marks: bytes) -> tuple[int, ...]:
    if marks == _joined(b"", len(marks) - 1):
        return (len(marks) - 1,)
    width = max(marks.index(b"]") - 1, 1)
    n_rows = len(marks) // (width + 2)
    if marks != _joined(_joined(b"", width), n_rows):
        raise ValueError("the rows differ")
    return n_rows, width


def _joined(item: bytes, count: int) -> bytes:
    """The marks of an array of equal items."""
    return b"[%b%b]" % ((item + b",") * (count - 1), item)


def _typed(cells: pa.LargeStringArray) -> pl.Series:
    """Cells as JSON spells them, which must be of one kind apart from nulls."""
    ends = np.frombuffer(cells.buffers()[1], np.int64, len(cells) + 1)
    if not np.diff(ends).all():
        raise ValueError("an array is empty")
    text = cells.buffers()[2][: ends[-1]].to_pybytes()
    initials = np.frombuffer(text, np.uint8).take(ends[:-1])
    kinds = set(np.flatnonzero(np.bincount(initials))) - {ord("n")}
    if not kinds:
        return pl.repeat(None, len(cells), eager=True)
    valid = pa.py_buffer(np.packbits(initials != ord("n"), bitorder="little"))
    cells = pa.Array.from_buffers(cells.type, len(cells), [valid, *cells.buffers()[1:]])
    if kinds == set(b'"'):
        if b"\\" in text:
            return pl.Series(cells).str.json_decode(pl.String)
        return pl.Series(pc.ascii_trim(cells, '"'))
    if kinds <= set(b"tf"):
        return pl.Series(cells.cast(pa.bool_()))
    if kinds <= set(b"-0123456789"):
        return pl.Series(cells.cast(pa.float64() if _has_fraction(text) else pa.int64()))
    raise ValueError("the cells are of several kinds")
