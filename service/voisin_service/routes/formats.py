"""The formats that a table can be answered in, chosen by `Accept`."""

from functools import lru_cache
from typing import Any

from fastapi import Request
from python_multipart.multipart import parse_options_header

from voisin_service.errors import NotAcceptable
from voisin_service.routes.observer import ANSWER_HEADERS
from voisin_service.table_files import TableFormat

MEDIA_TYPES: dict[TableFormat, str] = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.file",
    "arrow_stream": "application/vnd.apache.arrow.stream",
}
_ENDINGS: dict[TableFormat, str] = {
    "parquet": "parquet",
    "arrow": "arrow",
    "arrow_stream": "arrows",
}
# None stands for JSON, whose shape is each route's own.
OFFERS: dict[str, TableFormat | None] = {
    "application/json": None,
    **{media_type: name for name, media_type in MEDIA_TYPES.items()},
    "application/x-parquet": "parquet",
    "text/*": "csv",
    "application/*": None,
    "*/*": None,
}
# A browser, and the docs page, save an answer whole only if it is said to be a file.
AS_FILE = {
    MEDIA_TYPES[name]: {"Content-Disposition": f'attachment; filename="table.{ending}"'}
    for name, ending in _ENDINGS.items()
}
FILE_SCHEMA = {"type": "string", "format": "binary"}
TABLE_ANSWERS: dict[int | str, dict[str, Any]] = {
    200: {"content": {media_type: {"schema": FILE_SCHEMA} for media_type in MEDIA_TYPES.values()}}
}


def table_format(request: Request) -> TableFormat | None:
    """The format that the client prefers, or None for JSON."""
    request.scope[ANSWER_HEADERS] = [(b"vary", b"Accept")]
    return _negotiate(request.headers.get("accept") or "*/*")


@lru_cache(maxsize=64)
def _negotiate(accept: str) -> TableFormat | None:
    ranges = [parse_options_header(part) for part in accept.lower().split(",")]
    qualities = {media_type.decode("latin-1"): _quality(options) for media_type, options in ranges}
    offered = [media_type for media_type in qualities if media_type in OFFERS]
    best = max(offered, key=lambda name: (qualities[name], "*" not in name), default=None)
    if best is None or not qualities[best] > 0:
        choices = ", ".join(["application/json", *MEDIA_TYPES.values()])
        raise NotAcceptable(f"Nothing in Accept: {accept!r} is offered; use one of {choices}.")
    return OFFERS[best]


def _quality(options: dict[bytes, bytes]) -> float:
    try:
        return float(options.get(b"q", 1))
    except ValueError:
        return 0.0
