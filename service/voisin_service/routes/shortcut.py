"""The short way to `predict` and `infer`, for a small body with no query string."""

import re
from collections.abc import Awaitable

from fastapi import Request, Response
from pydantic import NonNegativeInt, TypeAdapter
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from voisin.reading import QUICK_BYTES
from voisin_service.routes import inference, predictions
from voisin_service.routes.bodies import body_of
from voisin_service.routes.tensors import JSON_LENGTH
from voisin_service.schemas.predictions import PredictQuery

_PATH = re.compile(r"/v1/models/(?P<predict>[^/]+)/predict|/v2/models/(?P<infer>[^/]+)/infer")
_ROUTES = {
    "predict": predictions.any_role_router.routes[0],
    "infer": inference.model_router.routes[0],
}
_NO_QUERY = PredictQuery()
_LENGTH: TypeAdapter[int | None] = TypeAdapter(NonNegativeInt | None)


class Shortcut:
    """Middleware that calls a route's function itself, and so skips the route's dependencies.

    Routing, and finding each parameter absent, take longer than predicting a row. A prediction
    changes nothing, so one that fails goes the usual way too, and is refused there.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_plain = scope.get("method") == "POST" and not scope["query_string"]
        match = _PATH.fullmatch(scope["path"]) if is_plain else None
        if match is None:
            return await self._app(scope, receive, send)
        if not 0 < int(dict(scope["headers"]).get(b"content-length", 0)) <= QUICK_BYTES:
            return await self._app(scope, receive, send)
        try:
            body = await body_of(Request(scope, receive))
        except ClientDisconnect:
            return None
        await self._answer(scope, match, body, send)

    async def _answer(self, scope: Scope, path: re.Match[str], body: bytes, send: Send) -> None:
        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        try:
            response = await _call(Request(scope, replay), path)
        except Exception:
            return await self._app(scope, replay, send)
        scope["route"] = _ROUTES[str(path.lastgroup)]
        await response(scope, replay, send)


def _call(request: Request, path: re.Match[str]) -> Awaitable[Response]:
    if path["predict"]:
        return predictions.predict(request, path["predict"], _NO_QUERY)
    json_length = _LENGTH.validate_python(request.headers.get(JSON_LENGTH))
    return inference.infer(request, path["infer"], json_length)
