"""The short way to the routes that predict, for a body of known length with no query string."""

import re
from collections.abc import Awaitable

from fastapi import Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from voisin_service.routes import inference, predictions, streams
from voisin_service.routes.problems import REFUSALS, refuse
from voisin_service.routes.routers import GUARDS
from voisin_service.routes.tensors import JSON_LENGTH
from voisin_service.schemas.predictions import PredictQuery
from voisin_service.schemas.streams import RowsQuery

_PATH = re.compile(
    r"/v1/(?:models/(?P<predict>[^/]+)|streams/(?P<stream>[^/]+))/predict"
    r"|/v2/models/(?P<infer>[^/]+)/infer"
)
_ROUTES = {
    "predict": predictions.any_role_router.routes[0],
    "stream": streams.any_role_router.routes[0],
    "infer": inference.model_router.routes[0],
}
_NO_QUERY, _NO_STREAM_QUERY = PredictQuery(), RowsQuery()
_JSON_LENGTH = JSON_LENGTH.lower().encode()
_LENGTH = re.compile(rb"[0-9]{1,18}")


class Shortcut:
    """Middleware that calls a route's guards and function, and refuses as the router would.

    Routing, and finding each parameter absent, take longer than predicting a row. A request with
    any parameter that could be wrong is left to the router.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_plain = scope.get("method") == "POST" and not scope["query_string"]
        path = _PATH.fullmatch(scope["path"]) if is_plain else None
        if path is None:
            return await self._app(scope, receive, send)
        headers = dict(reversed(scope["headers"]))  # the first of a name counts
        length = headers.get(_JSON_LENGTH)
        if b"content-length" not in headers or not (length is None or _LENGTH.fullmatch(length)):
            return await self._app(scope, receive, send)
        scope["route"], request = _ROUTES[str(path.lastgroup)], Request(scope, receive)
        try:
            for guard in GUARDS:
                await guard(request)
            response = await _call(request, path, length)
        except REFUSALS as error:
            response = await refuse(request, error)
        await response(scope, receive, send)


def _call(request: Request, path: re.Match[str], json_length: bytes | None) -> Awaitable[Response]:
    if path["predict"]:
        return predictions.predict(request, path["predict"], _NO_QUERY)
    if path["stream"]:
        return streams.predict_by_stream(request, path["stream"], _NO_STREAM_QUERY)
    return inference.infer(request, path["infer"], int(json_length) if json_length else None)
