"""A body must keep coming, and its memory counts until the answer has been sent."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from voisin_service.errors import Stalled
from voisin_service.routes.connection import HAS_ARRIVED
from voisin_service.routes.work import ALLOWANCE, allowance_of, in_thread

# Less than this in VOISIN_STALL_SECONDS is a stall, or a trickle could hold memory for ever.
LEAST_PROGRESS_BYTES = 2**12


class Intake:
    """Middleware that watches a body arrive, and at the end gives back the request's memory."""

    def __init__(self, app: ASGIApp, stall_seconds: float) -> None:
        self._app = app
        self._stall_seconds = stall_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and HAS_ARRIVED not in scope:
            receive = _Arrival(scope, receive, self._stall_seconds).receive
        try:
            await self._app(scope, receive, send)
        finally:
            if ALLOWANCE in scope:
                scope.pop(ALLOWANCE).keep_only(0)


class _Arrival:
    def __init__(self, scope: Scope, receive: Receive, stall_seconds: float) -> None:
        self._allowance, self._receive = allowance_of(scope), receive
        self._stall_seconds = self._seconds_left = stall_seconds
        self._size = self._last_progress = 0
        self._is_over = False

    async def receive(self) -> Message:
        if self._is_over:
            return await self._receive()
        message = await self._next_part()
        self._is_over = not message.get("more_body")
        self._size += len(message.get("body", b""))
        if self._size >= self._last_progress + LEAST_PROGRESS_BYTES:
            self._last_progress, self._seconds_left = self._size, self._stall_seconds
        if not self._allowance.has("body", self._size):
            await in_thread(self._allowance.need, "body", self._size)
        return message

    async def _next_part(self) -> Message:
        """Only the time spent waiting for the client counts against it."""
        clock = asyncio.get_running_loop().time
        started = clock()
        try:
            async with asyncio.timeout(self._seconds_left):
                return await self._receive()
        except TimeoutError:
            raise Stalled(
                f"The body stalled after {self._size:,} bytes, for longer than "
                f"VOISIN_STALL_SECONDS, which is {self._stall_seconds:g}; send it again."
            ) from None
        finally:
            self._seconds_left -= clock() - started
