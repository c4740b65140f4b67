"""Reading request bodies. Their content decides how, since a bare `curl` labels them as forms."""

import io
import sys
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import orjson
from fastapi import Request, Response
from fastapi.routing import APIRoute
from python_multipart.multipart import parse_options_header
from starlette.datastructures import MutableHeaders, UploadFile
from starlette.formparsers import MultiPartParser
from starlette.requests import ClientDisconnect

from voisin.reading import ReadOptions
from voisin_service.errors import InvalidRequest, TooLarge
from voisin_service.routes.access import admin_only

Options = TypeVar("Options", bound=ReadOptions)
Handler = Callable[[Request], Coroutine[Any, Any, Response]]

# Settings parse into far more memory than a table does. This holds 100,000 members.
MAX_SETTINGS_BYTES = 2**25
# A table is read in memory anyway, and a copy on the disk would fail when that is full.
MultiPartParser.spool_max_size = sys.maxsize


async def body_of(request: Request) -> bytes:
    """`request.body()` would hold a large one twice, and stop the event loop to join its parts."""
    body = io.BytesIO()
    while (message := await request.receive())["type"] == "http.request":
        body.write(message.get("body", b""))
        if not message.get("more_body"):
            return body.getvalue()
    raise ClientDisconnect


async def table_bytes(request: Request) -> bytes:
    """A table's file: the raw body, or the multipart field `file`."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await body_of(request)
    async with request.form() as form:
        file = form.get("file")
        if len(form.multi_items()) != 1 or not isinstance(file, UploadFile):
            raise InvalidRequest(
                f"The form has the fields {list(form)}; send the table as a file in its only "
                "field, `file` (curl -F file=@table.csv), and any options in the query string."
            )
        return await file.read()


def charset_of(request: Request) -> str | None:
    charset = parse_options_header(request.headers.get("content-type"))[1].get(b"charset")
    return charset.decode("latin-1").lower() if charset else None


def with_charset(request: Request, options: Options) -> Options:
    """The `charset` of the body counts as `encoding`, unless that is given too."""
    charset = None if options.encoding else charset_of(request)
    return options.model_copy(update={"encoding": charset}) if charset else options


class JsonRoute(APIRoute):
    """An admin's route whose body is JSON, whatever its Content-Type says."""

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def handle_as_json(request: Request) -> Response:
            await admin_only(request)  # FastAPI would read the body before it calls any guard
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            strict = _StrictJsonRequest(request.scope, request.receive)
            if len(await strict.body()) > MAX_SETTINGS_BYTES:
                raise TooLarge(
                    f"The body has more than {MAX_SETTINGS_BYTES:,} bytes; send only settings "
                    "here, and rows to POST /v1/datasets."
                )
            return await handle(strict)

        return handle_as_json


class _StrictJsonRequest(Request):
    async def json(self) -> Any:
        # Python's own parser lets in NaN, infinity, and text that cannot be encoded again.
        return orjson.loads(await self.body())
