"""Who may call the service, decided before any body is read."""

from functools import lru_cache
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from voisin_service.errors import Forbidden, ServiceError, TooLarge, Unauthorized
from voisin_service.loopback import is_loopback
from voisin_service.operations.keys import Grant, honours_pass
from voisin_service.operations.recent import Recent
from voisin_service.routes.observer import ANSWER_HEADERS
from voisin_service.routes.problems import problem
from voisin_service.routes.signing_in import COOKIE, PAGES, sign_in_page
from voisin_service.schemas.roles import Role

LIVE_PATHS = frozenset({"/health/live", "/v2/health/live"})
PUBLIC_PATHS = frozenset(
    {"/docs", "/openapi.json", "/sign-in", "/sign-out", "/health/ready", "/v2/health/ready"}
)
DOCS_ASSETS = "/docs/static"


class Gate:
    """Middleware that refuses a request, or notes its role in the scope."""

    def __init__(self, app: ASGIApp, max_body_size: int, origins: tuple[str, ...]) -> None:
        self._app = app
        self._origins = origins
        self._counting_app = RequestBodyLimitMiddleware(app, max_body_size)
        self._max_body_size = max_body_size

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        scope["path"] = scope["path"].rstrip("/") or "/"
        headers = dict(scope["headers"])
        try:
            # Liveness must not depend on the database, and tells nothing.
            if scope["path"] not in LIVE_PATHS:
                scope["role"] = await _role_of(scope, headers, self._origins)
            self._check_size(int(headers.get(b"content-length", 0)))
        except ServiceError as error:
            return await _refusal(scope, error)(scope, receive, send)
        # The server holds a body to its declared length, so only a stream needs counting.
        app = self._app if b"content-length" in headers else self._counting_app
        await app(scope, receive, send)

    def _check_size(self, size: int) -> None:
        if size > self._max_body_size:
            raise TooLarge(
                f"The body has {size:,} bytes and VOISIN_MAX_BODY_SIZE is {self._max_body_size:,}; "
                "send Parquet, or upload the table in parts and join them with `concat`."
            )


def is_admin(request: Request) -> bool:
    return request.scope["role"] is Role.ADMIN


async def admin_only(request: Request) -> None:
    if not is_admin(request):
        raise Forbidden("A predict key may only read a model, and predict on rows that it sends.")


async def _role_of(
    scope: Scope, headers: dict[bytes, bytes], origins: tuple[str, ...]
) -> Role | None:
    access: Recent[Grant] = scope["state"]["service"].access
    scheme, _, credentials = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    key = credentials.strip() if scheme.lower() == "bearer" else ""
    grant = access.peek(key) or await run_in_threadpool(access.get, key)
    if not grant.needs_key:
        _check_local(headers.get(b"host", b""), headers.get(b"origin"), origins)
    elif grant.role is None and not _is_public(scope["path"]):
        if await _has_pass(scope):
            return Role.ADMIN
        raise Unauthorized("Send a valid key, as the header `Authorization: Bearer KEY`.")
    return grant.role


async def _has_pass(scope: Scope) -> bool:
    """A browser sends its cookie whoever asks it to, so the pass counts only for reading a page."""
    if not _reads_page(scope):
        return False
    # Caches know to keep out of an answer to `Authorization`, but not of one to a cookie.
    scope[ANSWER_HEADERS] = [(b"cache-control", b"no-store")]
    token, store = Request(scope).cookies.get(COOKIE), scope["state"]["service"].store
    return token is not None and await run_in_threadpool(honours_pass, store, token)


def _reads_page(scope: Scope) -> bool:
    return scope["method"] in ("GET", "HEAD") and bool(PAGES.fullmatch(scope["path"]))


def _refusal(scope: Scope, error: ServiceError) -> Response:
    is_browser = "text/html" in Request(scope).headers.get("accept", "")
    if isinstance(error, Unauthorized) and is_browser and _reads_page(scope):
        query = scope["query_string"].decode("latin-1")
        return sign_in_page(f"{scope['path']}?{query}" if query else scope["path"])
    return problem(scope, error.code, str(error))


def _is_public(path: str) -> bool:
    return path in PUBLIC_PATHS or path.startswith(f"{DOCS_ASSETS}/")


@lru_cache(maxsize=64)
def _check_local(raw_host: bytes, raw_origin: bytes | None, listed: tuple[str, ...]) -> None:
    """With no key, keep out the pages of other sites, which a browser here would let in."""
    host = raw_host.decode("latin-1")
    try:
        hostname = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        hostname = ""
    advice = "A service with no key only answers on localhost; `voisin keys create` lifts that."
    if not is_loopback(hostname):
        raise Forbidden(f"The Host {host!r} is not local. {advice}")
    origin = None if raw_origin is None else raw_origin.decode("latin-1")
    if origin not in (None, f"http://{host}", f"https://{host}", *listed):
        raise Forbidden(
            f"The Origin {origin!r} is another site, and VOISIN_ALLOWED_ORIGINS does not name it. "
            f"{advice}"
        )
