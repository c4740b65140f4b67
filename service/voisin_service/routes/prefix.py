"""Serving under a path that a proxy gives the service."""

from collections.abc import Awaitable

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from voisin_service import addresses


class Prefix:
    """Middleware that takes the prefix off, unless the proxy has, and puts it in `Location`."""

    def __init__(self, app: ASGIApp, root_path: str) -> None:
        self._app = app
        self._root_path = root_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        def send_with_prefix(message: Message) -> Awaitable[None]:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if "location" in headers:
                    headers["location"] = self._root_path + headers["location"]
            return send(message)

        if scope["type"] == "http":
            addresses.root_path.set(self._root_path)
            if f"{scope['path']}/".startswith(f"{self._root_path}/"):
                scope["path"] = scope["path"].removeprefix(self._root_path)
        await self._app(scope, receive, send_with_prefix)
