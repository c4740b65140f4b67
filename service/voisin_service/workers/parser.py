"""The process that parses large JSON and workbooks for an API process.

Their parsers hold the GIL from start to end, so in a thread they would stop every other request.
"""

import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from voisin.support.supervision import checkpoint, need, supervisor
from voisin_service import collector
from voisin_service.errors import Busy
from voisin_service.logs import FRAMES_ELSEWHERE
from voisin_service.workers.children import Child

LOOK_SECONDS = 0.1
# A process keeps much of what a large body took.
RETIREMENT_BYTES = 2**29


class Parser:
    """It starts when it is first needed, and takes one body at a time."""

    def __init__(self) -> None:
        self._child: Child | None = None
        self._lock = threading.Lock()

    def run(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Call `work` there, within this thread's allowance."""
        while not self._lock.acquire(timeout=LOOK_SECONDS):
            checkpoint()
        is_reusable = False
        try:
            if not (self._child and self._child.process.is_alive()):
                self._child = Child(_serve)
            kind, outcome = _ask(self._child.pipe, work, arguments)
            is_reusable = self._child.memory() < RETIREMENT_BYTES
        except (EOFError, ConnectionError) as error:
            raise Busy("The service ran out of memory reading this; send fewer rows.") from error
        finally:
            if self._child and not is_reusable:
                self._child.kill()
            self._lock.release()
        if kind == "error":
            raise outcome
        return outcome


def _ask(pipe: Connection, work: Callable[..., Any], arguments: Any) -> tuple[str, Any]:
    pipe.send((work, arguments))
    while True:
        while not pipe.poll(LOOK_SECONDS):
            checkpoint()
        kind, content = pipe.recv()
        if kind != "need":
            return kind, content
        need(*content)
        pipe.send("granted")


class _Relay:
    """The `Supervisor` in that process. The request's own stops the work by killing it."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe

    def checkpoint(self) -> None:
        pass

    def need(self, purpose: str, n_bytes: int) -> None:
        self._pipe.send(("need", (purpose, n_bytes)))
        self._pipe.recv()

    def apart(self, work: Callable[..., Any], *arguments: Any) -> Any:
        return work(*arguments)


def _serve(pipe: Connection) -> None:
    collector.collect_rarely()
    supervisor.set(_Relay(pipe))
    while True:
        pipe.send(_outcome(*pipe.recv()))


def _outcome(work: Callable[..., Any], arguments: Any) -> tuple[str, Any]:
    try:
        return "result", work(*arguments)
    except Exception as error:
        setattr(error, FRAMES_ELSEWHERE, traceback.format_tb(error.__traceback__))
        return "error", error
