"""Something scarce that requests share: bytes of memory, or turns at the processor."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

MAX_WAITING = 200
_LOOK_SECONDS = 0.1


@dataclass(eq=False)
class _Waiter:
    wanted: int
    held: int
    granted: threading.Event = field(default_factory=threading.Event)


class Budget:
    """Whoever fits is served at once, and the others in order of arrival as they come to fit."""

    def __init__(self, total: int) -> None:
        self.total = self.free = total
        self._waiters: list[_Waiter] = []
        self._lock = threading.Lock()

    def take(self, wanted: int, held: int, is_patient: Callable[[], bool]) -> bool:
        """Take more than the `held` that the caller has, waiting for as long as it is patient."""
        with self._lock:
            if wanted <= self.free:
                self.free -= wanted
                return True
            # Waiters keep what they hold, so one that needs some of that would wait for ever.
            is_stuck = wanted + held + sum(waiter.held for waiter in self._waiters) > self.total
            if is_stuck or len(self._waiters) >= MAX_WAITING:
                return False
            self._waiters.append(waiter := _Waiter(wanted, held))
        while is_patient() and not waiter.granted.wait(_LOOK_SECONDS):
            pass
        with self._lock:
            if not waiter.granted.is_set():
                self._waiters.remove(waiter)
            return waiter.granted.is_set()

    def give_back(self, amount: int) -> None:
        with self._lock:
            self.free += amount
            for waiter in self._waiters.copy():
                if waiter.wanted <= self.free:
                    self.free -= waiter.wanted
                    self._waiters.remove(waiter)
                    waiter.granted.set()
