"""What every request leaves behind: an id in its answer, a count, and perhaps a line in the log."""

import itertools
import logging
import re
import secrets
from collections.abc import Awaitable
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from voisin_service import logs
from voisin_service.errors import Code
from voisin_service.routes.metrics import durations
from voisin_service.routes.problems import problem

logger = logging.getLogger(__name__)

HEADER = b"x-request-id"
# In a request's scope: headers for its answer, whatever that turns out to be.
ANSWER_HEADERS = "voisin.answer_headers"
PLAIN_ID = re.compile(rb"[\w.:-]{1,128}")


class Observer:
    """Middleware that is on the path of one-row predictions, and so does little."""

    def __init__(self, app: ASGIApp, log_all: bool) -> None:
        self._app = app
        self._log_all = log_all
        self._ids = map(f"{secrets.token_hex(6)}-%x".encode().__mod__, itertools.count())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = perf_counter(), 0
        request_id = self._id_of(scope)
        logs.request_id.set(request_id.decode())

        def send_with_id(message: Message) -> Awaitable[None]:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                more = scope.get(ANSWER_HEADERS, ())
                message["headers"] = [*message.get("headers", ()), *more, (HEADER, request_id)]
            return send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception:
            logger.exception("The request met an internal error")
            if not status:
                detail = "The service met an internal error; its log has the cause."
                await problem(scope, Code.INTERNAL_ERROR, detail)(scope, receive, send_with_id)
        self._record(scope, status, perf_counter() - started)

    def _id_of(self, scope: Scope) -> bytes:
        """A proxy's own id is kept, so that its log and this one can be joined."""
        for name, value in scope["headers"]:
            if name == HEADER and PLAIN_ID.fullmatch(value):
                return bytes(value)
        return next(self._ids)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # The operation and not the path, so that no client can add series.
        durations(getattr(scope.get("route"), "name", "none"), status).observe(seconds)
        if status != 200 or self._log_all:
            # The query string is left out, since it can hold values of the client's table.
            fields = {"method": scope["method"], "path": scope["path"], "status": status}
            logger.info("Answered", extra=fields | {"ms": round(1000 * seconds, 2)})
