"""The short way to `predict` for a small body with no query string."""

import re
from contextlib import suppress

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from voisin_service.routes.predictions import any_role_router, predict
from voisin_service.schemas.predictions import PredictQuery
from voisin_service.tables import QUICK_BYTES

PATH = re.compile(r"/v1/models/([^/]+)/predict")
NO_QUERY = PredictQuery()


class Shortcut:
    """Middleware that calls the route's function itself, so the route must have no dependencies.

    Routing, and finding each parameter absent, take longer than predicting a row. A prediction
    changes nothing, so one that fails goes the usual way too, and is refused there.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_plain = scope.get("method") == "POST" and not scope["query_string"]
        match = PATH.fullmatch(scope["path"]) if is_plain else None
        if match is None:
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        if not 0 < int(request.headers.get("content-length", 0)) <= QUICK_BYTES:
            return await self._app(scope, receive, send)
        with suppress(ClientDisconnect):
            await self._answer(request, match[1], await request.body(), send)

    async def _answer(self, request: Request, ref: str, body: bytes, send: Send) -> None:
        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        try:
            response = await predict(request, ref, NO_QUERY)
        except Exception:
            return await self._app(request.scope, replay, send)
        request.scope["route"] = any_role_router.routes[0]
        await response(request.scope, replay, send)
