"""Entering a key once in a browser. It keeps a pass, which opens the pages and nothing else."""

import re
from urllib.parse import parse_qsl, quote

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from voisin_service.addresses import address
from voisin_service.errors import Forbidden, TooLarge, Unauthorized
from voisin_service.operations import keys
from voisin_service.routes.html import page
from voisin_service.routes.parameters import StoreDep

router = APIRouter(include_in_schema=False)

COOKIE = "voisin_pass"
PAGES = re.compile(r"/|/v1/(models|streams)/[^/]+/report")
# Anyone may send this form.
MAX_FORM_BYTES = 2**14


def sign_in_page(wanted: str, fault: str | None = None) -> Response:
    """`wanted` is the page to go on to: its path, with its query."""
    response = page("sign_in", 401, next=wanted, fault=fault, days=keys.PASS_LIFE.days)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


@router.post("/sign-in")
async def sign_in(request: Request, store: StoreDep) -> Response:
    _check_own_page(request)
    if not 0 <= int(request.headers.get("content-length", -1)) <= MAX_FORM_BYTES:
        raise TooLarge(f"Send the form with a Content-Length of at most {MAX_FORM_BYTES:,}.")
    form = dict(parse_qsl((await request.body()).decode("latin-1")))
    wanted = form.get("next", "/")
    try:
        token = await run_in_threadpool(keys.issue_pass, store, form.get("key", "").strip())
    except Unauthorized as error:
        return sign_in_page(wanted, str(error))
    response = _go_to(wanted)
    response.set_cookie(
        COOKIE,
        token,
        max_age=int(keys.PASS_LIFE.total_seconds()),
        path=address("") or "/",
        secure=request.headers.get("origin", "").startswith("https:"),
        httponly=True,
        samesite="lax",  # so that a link in a mail opens its report
    )
    return response


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    _check_own_page(request)
    response = _go_to("/")
    if COOKIE in request.cookies:
        response.delete_cookie(COOKIE, path=address("") or "/")
    return response


def _check_own_page(request: Request) -> None:
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise Forbidden("Only the service's own pages can sign a browser in or out.")


def _go_to(wanted: str) -> Response:
    path, mark, query = wanted.partition("?")
    target = quote(path, "/@") + mark + query if PAGES.fullmatch(path) else "/"
    return RedirectResponse(target, 303)
