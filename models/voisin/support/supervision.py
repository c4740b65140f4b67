"""Lets whoever runs the library's work stop it, and ration its memory. By default nobody does."""

from contextvars import ContextVar
from typing import Protocol


class Supervisor(Protocol):
    """Either method may wait, or raise an error of its own, which ends the work."""

    def checkpoint(self) -> None: ...

    def need(self, purpose: str, n_bytes: int) -> None: ...


supervisor: ContextVar[Supervisor | None] = ContextVar("supervisor", default=None)


def checkpoint() -> None:
    """Say that the work could pause or stop here."""
    if current := supervisor.get():
        current.checkpoint()


def need(purpose: str, n_bytes: int) -> None:
    """Ask for memory before taking it. Purposes add up; within one, the largest need counts."""
    if current := supervisor.get():
        current.need(purpose, n_bytes)
