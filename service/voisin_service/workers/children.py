"""Processes that this one starts and talks to. None outlives it."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import psutil

from voisin_service import logs

# Children yield the processor to predictions.
NICENESS = 10


class Child:
    """Runs `serve(pipe, *arguments)`, which ends when the pipe does."""

    def __init__(self, serve: Callable[..., None], *arguments: Any) -> None:
        # A fork would copy the locks of this process's threads.
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_run, args=(serve, far_end, *arguments), daemon=True)
        self.process.start()
        far_end.close()

    def memory(self) -> int:
        try:
            return psutil.Process(self.process.pid).memory_info().rss
        except psutil.NoSuchProcess:
            return 0

    def kill(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


def exit_with_parent() -> None:
    """In a process that `multiprocessing` started, exit as soon as the parent is gone."""
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


def _exit_after(parent: BaseProcess) -> None:
    parent.join()
    os._exit(1)


def _run(serve: Callable[..., None], pipe: Connection, *arguments: Any) -> None:
    exit_with_parent()
    # Ctrl-C reaches the whole process group, and it is for the service to stop its children.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(NICENESS)
    # If they together exhaust the memory, Linux then kills one of them and not the API process.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    logs.configure()
    with suppress(EOFError, ConnectionError):
        serve(pipe, *arguments)
