"""What the machine gives this process: memory, and a place for temporary files."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil


def find_scratch_folder(data_dir: Path) -> None:
    """Under a read-only root there is no /tmp, which batches and the reports' plots need."""
    try:
        tempfile.gettempdir()
    except FileNotFoundError:
        os.environ["TMPDIR"] = str(data_dir) if os.access(data_dir, os.W_OK) else "/dev/shm"


def memory_limit(root: Path = Path("/")) -> int:
    """The machine's memory, or the limit of the container or service that holds this process."""
    limits = [psutil.virtual_memory().total]
    for file in _limit_files(root):
        with suppress(OSError, ValueError):  # absent, or `max`
            limits.append(int(file.read_text()))
    return min(limits)


def _limit_files(root: Path) -> Iterator[Path]:
    """Those of this process's control group and of all above it, in either of Linux's layouts.

    A container that sees only its own group finds it at the top, whatever the group is called.
    """
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, name in (line.split(":", 2) for line in memberships):
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            if not controllers:
                yield root / "sys/fs/cgroup" / folder / "memory.max"
            elif "memory" in controllers.split(","):
                yield root / "sys/fs/cgroup" / controllers / folder / "memory.limit_in_bytes"
