"""Doing a request's work away from the event loop, for as long as its client waits."""

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

from fastapi import Request
from starlette.types import Receive, Scope

from voisin.support.threads import work_alone
from voisin_service.allowance import Allowance
from voisin_service.budget import MAX_WAITING

Result = TypeVar("Result")

ALLOWANCE = "voisin.allowance"
# More than can be waiting for memory or a turn, and apart from the threads of probes and look-ups.
_THREADS = ThreadPoolExecutor(3 * MAX_WAITING, "request")


def put_the_loop_first() -> None:
    """Call this on the event loop's thread, so that it waits for no other."""
    work_alone()
    # A small request asks for the GIL dozens of times, and by default waits 5 ms for each.
    sys.setswitchinterval(0.0001)


def allowance_of(scope: Scope) -> Allowance:
    """It is made when first wanted, and `Intake` ends it with the request."""
    if ALLOWANCE not in scope:
        service = scope["state"]["service"]
        scope[ALLOWANCE] = Allowance(service.memory, service.turns, service.parser.run)
    allowance: Allowance = scope[ALLOWANCE]
    return allowance


def in_thread(work: Callable[..., Result], *arguments: Any) -> asyncio.Future[Result]:
    """For work that may wait long, and goes on whatever the client does."""
    loop = asyncio.get_running_loop()
    return loop.run_in_executor(_THREADS, copy_context().run, work, *arguments)


async def supervised(
    request: Request, work: Callable[..., Result], *arguments: Any, takes_turns: bool = False
) -> Result:
    """Work in a thread, within the request's allowance. The body must have been read."""
    allowance = allowance_of(request.scope)
    watching = asyncio.create_task(_abandon_on_leaving(request.receive, allowance))
    try:
        return await in_thread(allowance.run, partial(work, *arguments), takes_turns)
    except asyncio.CancelledError:  # the server is stopping
        allowance.abandon()
        raise
    finally:
        watching.cancel()


async def _abandon_on_leaving(receive: Receive, allowance: Allowance) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    allowance.abandon()
