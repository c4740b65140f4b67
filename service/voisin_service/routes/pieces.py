"""Answers that are written, held and sent in pieces, so that no single step is long."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import orjson
from fastapi import Request, Response
from starlette.types import Receive, Scope, Send

from voisin_service.allowance import Abandoned
from voisin_service.routes.formats import AS_FILE
from voisin_service.routes.work import supervised

SEND_BYTES = 2**20
# A download up to this size is made before its status is sent, and so can still be refused.
AHEAD_BYTES = 2**22
_NUMBERS_AT_ONCE, _OBJECTS_AT_ONCE = 2**14, 2**8
_GAP = b"\0"  # which JSON always escapes
_NUMPY = orjson.OPT_SERIALIZE_NUMPY


class JsonList:
    """A list that is kept as the text of its items, and tells `count` of each piece's size."""

    def __init__(self, count: Callable[[int], None]) -> None:
        self.pieces: list[bytes] = []
        self._count = count

    def extend(self, items: Any) -> None:
        if len(items):
            text = _text_of(items)
            self.pieces += [b",", text] if self.pieces else [text]
            self._count(len(text))


def _text_of(items: Any) -> bytes:
    """orjson holds the GIL, so it is given a few items at a time."""
    is_array = isinstance(items, np.ndarray)
    step = (
        max(_NUMBERS_AT_ONCE * len(items) // (items.size or 1), 1) if is_array else _OBJECTS_AT_ONCE
    )
    if len(items) > step:
        return b",".join([_text_of(items[at : at + step]) for at in range(0, len(items), step)])
    # It hands back the arrays that it cannot read in place, such as those of text.
    return orjson.dumps(items, default=np.ndarray.tolist, option=_NUMPY)[1:-1]


def json_pieces(document: Mapping[str, Any]) -> list[bytes]:
    """The JSON of a document that may hold `JsonList`s at any depth."""
    lists: list[JsonList] = []

    def leave_gap(value: JsonList) -> orjson.Fragment:
        lists.append(value)
        return orjson.Fragment(b"[" + _GAP + b"]")

    first, *rest = orjson.dumps(document, default=leave_gap).split(_GAP)
    pieces = [first]
    for items, after in zip(lists, rest, strict=True):
        pieces += [*items.pieces, after]
    return pieces


def in_pieces(
    pieces: list[bytes], media_type: str, headers: Mapping[str, str] | None = None
) -> Response:
    size, headers = sum(map(len, pieces)), {**AS_FILE.get(media_type, {}), **(headers or {})}
    if size <= SEND_BYTES:
        return Response(b"".join(pieces), 200, headers, media_type)
    return _Pieces(pieces, iter(()), media_type, {**headers, "Content-Length": str(size)})


async def download(request: Request, pieces: Iterator[bytes], media_type: str) -> Response:
    """An answer of any size, whose pieces are made no faster than the client takes them."""
    ahead = await supervised(request, _next_pieces, pieces)
    if sum(map(len, ahead)) < AHEAD_BYTES:
        return in_pieces(ahead, media_type)
    return _Pieces(ahead, pieces, media_type, AS_FILE.get(media_type, {}))


class _Pieces(Response):
    def __init__(
        self, ready: list[bytes], more: Iterator[bytes], media_type: str, headers: dict[str, str]
    ) -> None:
        self._ready, self._more = ready, more
        self.status_code, self.media_type, self.background = 200, media_type, None
        self.init_headers(headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        while self._ready:
            for part in _parts(self._ready):
                await send({"type": "http.response.body", "body": part, "more_body": True})
                await asyncio.sleep(0)  # `send` yields only to a client that is slow
            try:
                self._ready = await supervised(Request(scope, receive), _next_pieces, self._more)
            except Abandoned:
                return
        await send({"type": "http.response.body", "body": b""})


def _next_pieces(pieces: Iterator[bytes]) -> list[bytes]:
    taken, size = [], 0
    for piece in pieces:
        taken.append(piece)
        if (size := size + len(piece)) >= AHEAD_BYTES:
            break
    return taken


def _parts(pieces: Iterable[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        for start in range(0, len(piece), SEND_BYTES):
            yield piece[start : start + SEND_BYTES]
