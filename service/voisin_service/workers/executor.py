"""What the dispatcher needs from whatever runs its jobs."""

from collections.abc import Callable
from typing import Any, Protocol

from voisin_service.operations.jobs import JobTry


class JobFailed(Exception):
    """The job cannot succeed. The message says why, to the client."""


class TryFailed(Exception):
    """This try failed, and another may not: a worker died, or storage was out of reach."""


class Interrupted(Exception):
    """The executor itself went away, which says nothing about the job."""


class Run(Protocol):
    """A try in progress, as a future. Its result raises one of the above, or `Superseded`."""

    def done(self) -> bool: ...

    def result(self) -> None: ...

    def cancel(self) -> object:
        """Drop the tasks that have not begun. Those that have, watch the job's record."""

    def add_done_callback(self, callback: Callable[[Any], object], /) -> None: ...


class Executor(Protocol):
    """Runs tries outside the API process. A try that succeeds records its own result."""

    def capacity(self) -> int:
        """How many tries to keep running now."""

    def start(self, job_try: JobTry, n_chunks: int) -> Run:
        """Run the try's chunks in any order, and then its last task."""

    def close(self) -> None: ...
