"""Lets whoever runs the library's work stop it, and ration its memory. By default nobody does."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

Result = TypeVar("Result")

# Parsing this much JSON or XML takes a few hundredths of a second.
APART_BYTES = 2**21


class Supervisor(Protocol):
    """Each method may wait, or raise an error of its own, which ends the work."""

    def checkpoint(self) -> None: ...

    def need(self, purpose: str, n_bytes: int) -> None: ...

    def apart(self, work: Callable[..., Result], /, *arguments: Any) -> Result: ...


supervisor: ContextVar[Supervisor | None] = ContextVar("supervisor", default=None)


def checkpoint() -> None:
    """Say that the work could pause or stop here."""
    if current := supervisor.get():
        current.checkpoint()


def need(purpose: str, n_bytes: int) -> None:
    """Ask for memory before taking it. Purposes add up; within one, the largest need counts."""
    if current := supervisor.get():
        current.need(purpose, n_bytes)


def apart(n_bytes: int, parse: Callable[..., Result], *arguments: Any) -> Result:
    """Parse this much text with code that holds the GIL: if it is long, perhaps in another process.

    The function, its arguments and its result must pickle, and should hold few Python objects.
    """
    current = supervisor.get() if n_bytes > APART_BYTES else None
    return current.apart(parse, *arguments) if current else parse(*arguments)
