"""The executor of a single machine: one process for each running try, kept for the next."""

import multiprocessing
import os
import signal
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from voisin import warm_up
from voisin_service.operations.fitting import run_fit
from voisin_service.operations.jobs import Attempt
from voisin_service.storage import Store
from voisin_service.workers.executor import WorkerDied
from voisin_service.workers.orphans import exit_with_parent

# Fits yield the processor to predictions.
NICENESS = 10


class LocalExecutor:
    """Separate processes, since a shared pool cannot stop one job and breaks when one dies."""

    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir
        # One starts ahead, so that the first fit does not wait for its imports.
        self._idle = [_Worker(data_dir)]
        self._busy: dict[Attempt, _Worker] = {}

    def start(self, attempt: Attempt) -> None:
        self._idle = [worker for worker in self._idle if worker.process.is_alive()]
        worker = self._idle.pop() if self._idle else _Worker(self._data_dir)
        self._busy[attempt] = worker
        with suppress(ConnectionError):  # `is_done` reports a worker that died just now
            worker.pipe.send(attempt)

    def is_done(self, attempt: Attempt) -> bool:
        worker = self._busy[attempt]
        if not worker.pipe.poll():
            return False
        del self._busy[attempt]
        try:
            worker.pipe.recv()
        except (EOFError, ConnectionError) as error:
            worker.kill()
            raise WorkerDied(f"exit code {worker.process.exitcode}") from error
        self._idle.append(worker)
        return True

    def stop(self, attempt: Attempt) -> None:
        self._busy.pop(attempt).kill()
        self._idle = self._idle or [_Worker(self._data_dir)]

    def close(self) -> None:
        for worker in (*self._idle, *self._busy.values()):
            worker.kill()


class _Worker:
    def __init__(self, data_dir: Path) -> None:
        # A fork would copy the locks of this process's threads.
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_work, args=(data_dir, far_end), daemon=True)
        self.process.start()
        far_end.close()

    def kill(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


def _work(data_dir: Path, pipe: Connection) -> None:
    # Ctrl-C reaches the whole process group, and it is for the service to stop its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(NICENESS)
    exit_with_parent()
    store = Store.open(data_dir)
    warm_up()
    with suppress(EOFError, ConnectionError):
        while True:
            run_fit(store, pipe.recv())
            pipe.send(None)
