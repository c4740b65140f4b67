"""Who may call the service, decided before any body is read."""

from functools import lru_cache
from urllib.parse import urlsplit

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from voisin_service.errors import Forbidden, ServiceError, TooLarge, Unauthorized
from voisin_service.loopback import is_loopback
from voisin_service.operations.keys import Grant
from voisin_service.operations.recent import Recent
from voisin_service.routes.problems import problem
from voisin_service.schemas.roles import Role

PUBLIC_PATHS = frozenset({"/", "/docs", "/openapi.json", "/health/live", "/health/ready"})
DOCS_ASSETS = "/docs/static"


class Gate:
    """Middleware that refuses a request, or notes its role in the scope."""

    def __init__(self, app: ASGIApp, max_body_size: int) -> None:
        self._app = app
        self._max_body_size = max_body_size

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                await self._admit(scope)
            except ServiceError as error:
                return await problem(error.code, str(error))(scope, receive, send)
        await self._app(scope, receive, send)

    async def _admit(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        # Liveness must not depend on the database, and tells nothing.
        if scope["path"] != "/health/live":
            scope["role"] = await _role_of(scope, headers)
        if (size := int(headers.get("content-length", 0))) > self._max_body_size:
            raise TooLarge(
                f"The body has {size:,} bytes and VOISIN_MAX_BODY_SIZE is {self._max_body_size:,}; "
                "send Parquet, or upload the table in parts and join them with `concat`."
            )


async def admin_only(request: Request) -> None:
    if request.scope["role"] is not Role.ADMIN:
        raise Forbidden("A predict key may only read a model, and predict on rows that it sends.")


async def _role_of(scope: Scope, headers: Headers) -> Role | None:
    access: Recent[Grant] = scope["state"]["service"].access
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    key = credentials.strip() if scheme.lower() == "bearer" else ""
    grant = access.peek(key) or await run_in_threadpool(access.get, key)
    if not grant.needs_key:
        _check_local(headers.get("host", ""), headers.get("origin"))
    elif grant.role is None and not _is_public(scope["path"]):
        raise Unauthorized("Send a valid key, as the header `Authorization: Bearer KEY`.")
    return grant.role


def _is_public(path: str) -> bool:
    return path in PUBLIC_PATHS or path.startswith(f"{DOCS_ASSETS}/")


@lru_cache(maxsize=64)
def _check_local(host: str, origin: str | None) -> None:
    """With no key, keep out the pages of other sites, which a browser here would let in."""
    try:
        hostname = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        hostname = ""
    advice = "A service with no key only answers on localhost; `voisin keys create` lifts that."
    if not is_loopback(hostname):
        raise Forbidden(f"The Host {host!r} is not local. {advice}")
    if origin is not None and origin != f"http://{host}":
        raise Forbidden(f"The Origin {origin!r} is another site. {advice}")
