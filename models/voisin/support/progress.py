"""The share of a fit that is done, as its parts finish in any order."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """A part of the work, worth `share` of the whole."""

    advance: Callable[[float], None] = lambda share: None
    share: float = 1.0

    @classmethod
    def reporting_to(cls, report: Callable[[float], None] | None) -> "Progress":
        lock, done = threading.Lock(), 0.0

        def advance(share: float) -> None:
            nonlocal done
            with lock:
                done = min(done + share, 1.0)
                if report:
                    report(done)

        return cls(advance)

    def split(self, costs: Sequence[float]) -> list["Progress"]:
        """Hand this part on to smaller ones, which must each finish in its place."""
        total = sum(costs)
        return [Progress(self.advance, self.share * cost / total) for cost in costs]

    def finish(self) -> None:
        self.advance(self.share)


SILENT = Progress()
