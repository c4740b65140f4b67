"""Answers from the database that each request would otherwise ask for again."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from cachetools import TTLCache

Value = TypeVar("Value")

# The longest that another process's change goes unseen.
FRESH_SECONDS = 0.5
MAX_ENTRIES = 10_000


class Recent(Generic[Value]):
    """Remembers what a look-up returned, for half a second."""

    def __init__(self, look_up: Callable[[str], Value]) -> None:
        self._look_up = look_up
        self._lock = threading.Lock()
        self.forget()

    def peek(self, key: str) -> Value | None:
        """The remembered value, if there is one. Never blocks, so the event loop may call it."""
        with self._lock:
            return self._entries.get(key)

    def get(self, key: str) -> Value:
        # Taken first, so that a look-up which `forget` overtakes lands in the discarded cache.
        entries = self._entries
        value = self.peek(key)
        if value is None:
            value = self._look_up(key)
            with self._lock:
                entries[key] = value
        return value

    def forget(self) -> None:
        self._entries: TTLCache[str, Value] = TTLCache(MAX_ENTRIES, FRESH_SECONDS)
