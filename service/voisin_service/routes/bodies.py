"""Reading request bodies. Their content decides how, since a bare `curl` labels them as forms."""

from collections.abc import Callable, Coroutine
from typing import Any

import orjson
from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders

from voisin_service.errors import InvalidRequest

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


async def table_bytes(request: Request) -> bytes:
    """A table's file: the raw body, or the multipart field `file`."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await request.body()
    async with request.form() as form:
        fields = form.multi_items()
        if [name for name, _ in fields] != ["file"]:
            raise InvalidRequest(
                f"The form has the fields {[name for name, _ in fields]}; send the table as its "
                "only field, `file`, and any options in the query string."
            )
        file = form["file"]
        return file.encode() if isinstance(file, str) else await file.read()


class JsonRoute(APIRoute):
    """A route whose body is JSON, whatever its Content-Type says."""

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def handle_as_json(request: Request) -> Response:
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            return await handle(_StrictJsonRequest(request.scope, request.receive))

        return handle_as_json


class _StrictJsonRequest(Request):
    async def json(self) -> Any:
        # Python's own parser lets in NaN, infinity, and text that cannot be encoded again.
        return orjson.loads(await self.body())
