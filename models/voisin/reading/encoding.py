"""Turns text in any supported encoding into UTF-8."""

import codecs
import sys

import chardet

from voisin.support.errors import quote

from .errors import TableError

# Left to choose among all that it knows, chardet often takes Windows-1252 for something else.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def to_utf8(data: bytes, given: str | None) -> tuple[bytes, str]:
    """Return the text as UTF-8 with no byte-order mark, and the encoding that it was in."""
    encoding = given or _detect(data)
    try:
        # polars and orjson check UTF-8 as they parse, which spares two copies of the body.
        if encoding not in ("ascii", "utf-8"):
            data = data.decode(encoding).encode()
    except (LookupError, ValueError) as error:
        raise wrong_encoding(encoding, error) from error
    return data.removeprefix(codecs.BOM_UTF8), encoding


def _detect(data: bytes) -> str:
    # A limit of len(data) would say the same, but makes chardet copy the body twice.
    found = chardet.detect(
        data, include_encodings=_ENCODINGS, max_bytes=sys.maxsize, compat_names=False
    )
    if found["encoding"] is None:
        raise TableError(
            "The body is not a table in a known format; send CSV, TSV, JSON, JSON Lines, "
            "Parquet, Arrow or xlsx, uncompressed. If it is text, send its encoding."
        )
    return found["encoding"]


def wrong_encoding(encoding: str, error: Exception) -> TableError:
    return TableError(
        f"The text cannot be read as {quote(encoding)} ({error}); "
        "send the right encoding, such as encoding=cp1252, or save the file as UTF-8."
    )
