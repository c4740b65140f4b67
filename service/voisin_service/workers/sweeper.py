"""The thread of each API process that sweeps spare files, at start and then every hour."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from voisin_service.errors import StorageUnavailable
from voisin_service.operations.sweeping import sweep
from voisin_service.storage import Store

PERIOD_SECONDS = 3600


@contextmanager
def sweeping(store: Store) -> Iterator[None]:
    stopped = threading.Event()

    def run() -> None:
        while not stopped.is_set():
            with suppress(StorageUnavailable):
                sweep(store)
            stopped.wait(PERIOD_SECONDS)

    thread = threading.Thread(target=run, name="sweeper", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
