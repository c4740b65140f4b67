"""One client's connection: what uvicorn's HTTP/1.1 protocol leaves undone."""

import asyncio
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 2**21
# In a request's scope once its whole body is here, which for a small one is before it starts.
HAS_ARRIVED = "voisin.has_arrived"


class Connection(HttpToolsProtocol):
    """Declines offers to upgrade, and drops a client that stalls where no route can see it."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._stall_seconds: float = self.app_state["service"].settings.stall_seconds
        self._stall: asyncio.TimerHandle | None = None
        self._head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._close_if_idle()

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        try:
            unread = self._feed(data)
            while unread:
                unread = self._feed(unread)
        except httptools.HttpParserError:
            return self.send_400_response("The request is not valid HTTP/1.1.")
        has_head = self.cycle is not None and self.cycle.scope is self.scope
        self._head_bytes = 0 if has_head else self._head_bytes + len(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response("The request's path and headers are too long.")
        elif self.cycle is None or self.cycle.response_complete:
            self._close_if_idle()

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self.scope[HAS_ARRIVED] = True  # type: ignore[literal-required]

    def pause_writing(self) -> None:
        super().pause_writing()
        # `close` would wait for the client to read what is left.
        self._stall = self.loop.call_later(self._stall_seconds, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._stall:
            self._stall.cancel()

    def _should_upgrade(self) -> bool:
        """Keeps the base class from starting a request whose body its parser is about to skip."""
        return True

    def _feed(self, data: bytes) -> bytes:
        """Parse the data. Java and `curl --http2` offer HTTP/2: return their request without it."""
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as offer:
            if self.scope["method"] == "CONNECT":
                raise httptools.HttpParserError from offer
            version = self.parser.get_http_version().encode()
            lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
            lines += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
            self.parser = httptools.HttpRequestParser(self)
            return b"\r\n".join([*lines, b"", data[offer.args[0] :]])
        return b""

    def _close_if_idle(self) -> None:
        """The base class starts this clock only at the end of an answer."""
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )
