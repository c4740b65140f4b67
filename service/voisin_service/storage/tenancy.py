"""Whether an API process has its data folder to itself."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def occupying(data_dir: Path, if_alone: Callable[[], None]) -> Iterator[None]:
    """Mark the folder as in use, after calling `if_alone` unless another process uses it too.

    The system drops the mark when the process ends, however it ends.
    """
    with (data_dir / "serve.lock").open("a") as lock:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if_alone()
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield
