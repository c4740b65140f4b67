"""Turns text in any supported encoding into UTF-8."""

import codecs
import sys
from contextlib import AbstractContextManager
from functools import partial

import chardet

from voisin.support.errors import quote

from .errors import TableError, unreadable
from .table import Expected

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
# Left to choose among all that it knows, chardet often takes Windows-1252 for something else.
_LEGACY = ("cp1252", "cp1251", "cp1253", "gb18030", "cp932", "cp949")
# len(data) would say the same as this max_bytes, but makes chardet copy the body.
_detect = partial(chardet.detect, no_match_encoding=None, max_bytes=sys.maxsize, compat_names=False)


def to_utf8(data: bytes, given: str | None, expected: Expected | None) -> tuple[bytes, str]:
    """Return the text as UTF-8 with no byte-order mark, and the encoding that it was in.

    A few rows cannot tell legacy encodings apart, so a model's rows have only training's.
    """
    known = expected.read_as.encoding if expected and expected.read_as else None
    legacy = (known if known and known not in _UNICODE else "cp1252",) if expected else _LEGACY
    with decoding(given or legacy[0], LookupError, ValueError):
        encoding = given or _detect(data, include_encodings=(*_UNICODE, *legacy))["encoding"]
        # polars and jiter check UTF-8 as they parse, which spares two copies of the body.
        if encoding not in (None, "ascii", "utf-8"):
            data = data.decode(str(encoding)).encode()
    if encoding is None:
        raise TableError(
            "The body is not a table in a known format; send CSV, TSV, JSON, JSON Lines, "
            "Parquet, Arrow, xlsx or xls. If it is text, send its encoding."
        )
    return data.removeprefix(codecs.BOM_UTF8), encoding


def decoding(encoding: str, *errors: type[Exception]) -> AbstractContextManager[None]:
    remedy = "send the right encoding, such as encoding=cp1252, or save the file as UTF-8"
    return unreadable(f"The text cannot be read as {quote(encoding)}", remedy, *errors)
