"""What one request may use of the memory and the processor that all requests share."""

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from voisin.support.supervision import supervisor
from voisin_service.budget import Budget
from voisin_service.errors import Busy, TooLarge

Result = TypeVar("Result")

# A request takes this much without asking, so a small one never waits for a large one.
FREE_BYTES = 2**22
FREE_SECONDS = 0.02
WAIT_SECONDS = 20


class Abandoned(Exception):
    """The client has left, so its work ends."""


class Allowance:
    """The `Supervisor` of a request's work."""

    def __init__(self, memory: Budget, turns: Budget, apart: Callable[..., Any]) -> None:
        self.apart = apart
        self._memory, self._turns = memory, turns
        self._needs: dict[str, int] = {}
        self._held = 0
        self._has_turn = False
        self._taking_turns: tuple[int, float] | None = None  # which thread, from what CPU time
        self._is_abandoned = False

    def run(self, work: Callable[[], Result], takes_turns: bool) -> Result:
        """Do work on this thread. With `takes_turns`, it must reach a checkpoint often."""
        token = supervisor.set(self)
        if takes_turns:
            self._taking_turns = threading.get_ident(), time.thread_time() + FREE_SECONDS
        try:
            return work()
        finally:
            self._taking_turns = None
            self._end_turn()
            supervisor.reset(token)

    def abandon(self) -> None:
        self._is_abandoned = True

    def checkpoint(self) -> None:
        """Once the work has shown itself to be long, it queues behind other long work here."""
        thread, start = self._taking_turns or (None, 0.0)
        if thread == threading.get_ident() and time.thread_time() > start:
            self._end_turn()
            self._has_turn = self._turns.take(1, 0, lambda: not self._is_abandoned)
            if not self._has_turn:
                raise self._refusal()
        if self._is_abandoned:
            raise Abandoned

    def need(self, purpose: str, n_bytes: int) -> None:
        if self.has(purpose, n_bytes):
            return
        self._end_turn()  # whoever has the memory may need a turn to finish
        deadline = time.monotonic() + WAIT_SECONDS
        if not self.has(
            purpose, n_bytes, lambda: time.monotonic() < deadline and not self._is_abandoned
        ):
            raise self._refusal()

    def has(self, purpose: str, n_bytes: int, is_patient: Callable[[], bool] = bool) -> bool:
        """Take the memory if it is to be had. By default this does not wait."""
        needs = self._needs | {purpose: max(n_bytes, self._needs.get(purpose, 0))}
        charge = sum(needs.values()) - FREE_BYTES
        if charge > self._memory.total:
            raise TooLarge(
                f"The request needs about {charge:,} bytes of memory, and "
                f"VOISIN_MAX_REQUEST_MEMORY is {self._memory.total:,}. Send fewer rows at a time; "
                "a stored dataset of any size can be scored by POST /v1/models/{ref}/batches."
            )
        if charge > self._held:
            if not self._memory.take(charge - self._held, self._held, is_patient):
                return False
            self._held = charge
        self._needs = needs
        return True

    def keep_only(self, n_bytes: int) -> None:
        """A step has ended: give back all that it needed but this much."""
        n_bytes = min(n_bytes, sum(self._needs.values()))
        spare = self._held - max(n_bytes - FREE_BYTES, 0)
        self._needs, self._held = {"kept": n_bytes}, self._held - spare
        if spare:
            self._memory.give_back(spare)

    def _end_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            self._turns.give_back(1)

    def _refusal(self) -> Exception:
        if self._is_abandoned:
            return Abandoned()
        return Busy("Other large requests leave no room for this one now; send it again shortly.")
