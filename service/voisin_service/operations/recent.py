"""Answers from the database that each request would otherwise ask for again."""

import threading
from collections.abc import Callable
from time import monotonic
from typing import Generic, TypeVar

Value = TypeVar("Value")

# The longest that another process's change goes unseen.
FRESH_SECONDS = 0.5


class Recent(Generic[Value]):
    """Remembers what a look-up returned, for up to half a second."""

    def __init__(self, look_up: Callable[[str], Value]) -> None:
        self._look_up = look_up
        self._asking = threading.Lock()
        self.forget()

    def peek(self, key: str) -> Value | None:
        """The remembered value, if there is one. Never blocks, so the event loop may call it."""
        return self._fresh().get(key)

    def get(self, key: str) -> Value:
        # Requests that miss together would each ask; they wait, briefly, for the first to do so.
        is_first = self._asking.acquire(timeout=0.1)
        try:
            # Taken first, so that a look-up which `forget` overtakes lands in discarded entries.
            entries = self._fresh()
            if key not in entries:
                entries[key] = self._look_up(key)
            return entries[key]
        finally:
            if is_first:
                self._asking.release()

    def forget(self) -> None:
        self._current: tuple[float, dict[str, Value]] = (monotonic() + FRESH_SECONDS, {})

    def _fresh(self) -> dict[str, Value]:
        """Entries expire together, which also bounds their number."""
        if monotonic() > self._current[0]:
            self.forget()
        return self._current[1]
