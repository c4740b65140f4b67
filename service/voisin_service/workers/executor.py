"""What the dispatcher needs from whatever runs its jobs."""

from typing import Protocol

from voisin_service.operations.jobs import Attempt


class WorkerDied(Exception):
    """The worker ended before its try did. The message says how."""


class Executor(Protocol):
    """Runs tries outside the API process. A try records its own result or failure."""

    def start(self, attempt: Attempt) -> None: ...

    def is_done(self, attempt: Attempt) -> bool:
        """Whether the try has ended, after which it is forgotten. May raise `WorkerDied`."""

    def stop(self, attempt: Attempt) -> None:
        """End a try now, and forget it."""

    def close(self) -> None: ...
