"""Turns text in any supported encoding into UTF-8."""

import chardet

from .errors import TableError, quote

# Left to choose among all that it knows, chardet often takes Windows-1252 for something else.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def to_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """Return the text as UTF-8 with no byte-order mark, and the encoding that it was in."""
    encoding = (
        encoding
        or chardet.detect(
            data, include_encodings=_ENCODINGS, max_bytes=len(data), compat_names=False
        )["encoding"]
    )
    if encoding is None:
        raise TableError(
            "The body is not a table in a known format; send CSV, TSV, JSON, JSON Lines, "
            "Parquet, Arrow or xlsx, uncompressed. If it is text, send its encoding."
        )
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode(), encoding
    except (LookupError, ValueError) as error:
        raise TableError(
            f"The text cannot be read as {quote(encoding)} ({error}); "
            "send the right encoding, such as encoding=cp1252, or save the file as UTF-8."
        ) from error
