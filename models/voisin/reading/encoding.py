"""Turns text in any supported encoding into UTF-8."""

import codecs
import sys

import chardet

from voisin.support.errors import quote

from .errors import TableError

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
# Left to choose among all that it knows, chardet often takes Windows-1252 for something else.
_LEGACY = ("cp1252", "cp1251", "cp1253", "gb18030", "cp932", "cp949")


def to_utf8(data: bytes, given: str | None, known: str | None) -> tuple[bytes, str]:
    """Return the text as UTF-8 with no byte-order mark, and the encoding that it was in.

    A few rows cannot tell legacy encodings apart, so a model's rows have only its `known` one.
    """
    legacy = _LEGACY if known is None else ("cp1252" if known in _UNICODE else known,)
    try:
        encoding = given or _detect(data, (*_UNICODE, *legacy))
        # polars and jiter check UTF-8 as they parse, which spares two copies of the body.
        if encoding not in (None, "ascii", "utf-8"):
            data = data.decode(str(encoding)).encode()
    except (LookupError, ValueError) as error:
        raise wrong_encoding(given or legacy[0], error) from error
    if encoding is None:
        raise TableError(
            "The body is not a table in a known format; send CSV, TSV, JSON, JSON Lines, "
            "Parquet, Arrow, xlsx or xls. If it is text, send its encoding."
        )
    return data.removeprefix(codecs.BOM_UTF8), encoding


def _detect(data: bytes, candidates: tuple[str, ...]) -> str | None:
    return chardet.detect(
        data,
        include_encodings=candidates,
        no_match_encoding=None,
        max_bytes=sys.maxsize,  # len(data) would say the same, but makes chardet copy the body
        compat_names=False,
    )["encoding"]


def wrong_encoding(encoding: str, error: Exception) -> TableError:
    return TableError(
        f"The text cannot be read as {quote(encoding)} ({error}); "
        "send the right encoding, such as encoding=cp1252, or save the file as UTF-8."
    )
