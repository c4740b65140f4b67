"""Errors as `application/problem+json` (RFC 9457)."""

import logging
from collections.abc import Mapping
from functools import partial
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Scope

from voisin import Refusal
from voisin.reading import TableError, TableTooLarge
from voisin_service.allowance import Abandoned
from voisin_service.errors import Code, DamagedFile, FitFailed, JobDefect, ServiceError
from voisin_service.routes.faults import describe_faults

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
V2_MEDIA_TYPE = "application/json"  # KServe's client looks for `error` in no other
CLIENT_LEFT = 499  # as nginx logs it; only the log and the metrics see it
STATUSES = {
    Code.UNAUTHORIZED: 401,
    Code.FORBIDDEN: 403,
    Code.NOT_FOUND: 404,
    Code.METHOD_NOT_ALLOWED: 405,
    Code.NOT_ACCEPTABLE: 406,
    Code.STALLED: 408,
    Code.IN_USE: 409,
    Code.NOT_READY: 409,
    Code.ALREADY_FINISHED: 409,
    Code.TOO_LARGE: 413,
    Code.INVALID_REQUEST: 422,
    Code.INVALID_TABLE: 422,
    Code.FIT_FAILED: 422,
    Code.IDEMPOTENCY_KEY_REUSED: 422,
    Code.QUEUE_FULL: 429,
    Code.DAMAGED_FILE: 500,
    Code.INTERNAL_ERROR: 500,
    Code.STORAGE_UNAVAILABLE: 503,
    Code.BUSY: 503,
}
MEANINGS = {
    401: "The key is missing, wrong or revoked.",
    403: "The key's role does not allow this; or there is no key, and the request is not local.",
    404: "There is no such resource.",
    406: "No format in `Accept` is offered.",
    408: "The body stopped arriving.",
    409: "The resource's state does not allow this.",
    413: "The request, or its answer, is too large.",
    422: "The request cannot be used as it is; `detail` says what would work.",
    429: "The queue is full; `Retry-After` says when to try again.",
    503: "The database or the disk is failing, or other requests hold the memory.",
}
HEADERS = {
    Code.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    Code.QUEUE_FULL: {"Retry-After": "10"},
    Code.STORAGE_UNAVAILABLE: {"Retry-After": "5"},
    Code.BUSY: {"Retry-After": "5"},
    Code.STALLED: {"Connection": "close"},
}
REFUSALS = (
    ServiceError,
    Refusal,
    RequestValidationError,
    HTTPException,
    ClientDisconnect,
    Abandoned,
)


class Problem(BaseModel):
    """Why a request was refused."""

    title: str = Field(description="The name of the HTTP status.")
    status: int = Field(description="The HTTP status.")
    code: Code = Field(description="The kind of problem, for programs to go by.")
    detail: str = Field(description="What was wrong, and what would work.")
    model: str | None = Field(default=None, description="The id of a model whose fit failed.")
    error: str | None = Field(
        default=None, description="Under /v2, `detail` again, where that protocol looks for it."
    )


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The refusals that a route declares."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": MEANINGS[status], "content": content} for status in statuses}


def problem(
    scope: Scope,
    code: Code,
    detail: str,
    model: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    status, is_v2 = STATUSES[code], scope["path"].startswith("/v2")
    body = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        code=code,
        detail=detail,
        model=model,
        error=detail if is_v2 else None,
    )
    headers = headers or HEADERS.get(code)
    media_type = V2_MEDIA_TYPE if is_v2 else MEDIA_TYPE
    return Response(body.model_dump_json(exclude_none=True), status, headers, media_type)


def handle_problems(app: FastAPI) -> None:
    """Make every refusal leave the application as a problem."""
    for kind in REFUSALS:
        app.add_exception_handler(kind, refuse)


async def refuse(request: Request, error: Exception) -> Response:
    answer = partial(problem, request.scope)
    match error:
        case FitFailed() | JobDefect():
            return answer(error.code, str(error), model=error.model_id)
        case DamagedFile():
            logger.error(str(error).partition(":")[0])  # the rest could quote its rows
            return answer(error.code, str(error))
        case ServiceError():
            return answer(error.code, str(error))
        case TableError():
            code = Code.TOO_LARGE if isinstance(error, TableTooLarge) else Code.INVALID_TABLE
            return answer(code, str(error))
        case Refusal():
            return answer(Code.INVALID_REQUEST, str(error))
        case RequestValidationError():
            return answer(Code.INVALID_REQUEST, describe_faults(error.errors()))
        case HTTPException(status_code=405):
            allowed = _allowed_methods(request)
            detail = f"{request.method} {request.scope['path']} is not allowed; use {allowed}."
            return answer(Code.METHOD_NOT_ALLOWED, detail, headers={"Allow": allowed})
        case HTTPException():
            return answer(*_from_framework(request, error), headers=error.headers)
    return Response(status_code=CLIENT_LEFT)


def _allowed_methods(request: Request) -> str:
    """Of all the routes of this path. The router names only those of the first."""
    routes = iter_route_contexts(request.app.routes)
    matching = (route for route in routes if route.path_regex.match(request.scope["path"]))
    # The docs page's files are no route, and have no methods to show.
    methods = {method for route in matching for method in route.methods or ["GET"]}
    return ", ".join(sorted(methods | {"HEAD"} if "GET" in methods else methods))


def _from_framework(request: Request, error: HTTPException) -> tuple[Code, str]:
    route = f"{request.method} {request.scope['path']}"
    match error.status_code:
        case 404:
            return Code.NOT_FOUND, f"There is no route {route}; /docs lists them."
        case 413:
            return Code.TOO_LARGE, "The body exceeds VOISIN_MAX_BODY_SIZE."
    return Code.INVALID_REQUEST, error.detail
