"""The thread of each API process that retries failed deletes, and sweeps spare files hourly."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from voisin_service.errors import StorageUnavailable
from voisin_service.operations.sweeping import sweep
from voisin_service.storage import Store

RETRY_SECONDS = 10
SWEEP_SECONDS = 3600


@contextmanager
def sweeping(store: Store) -> Iterator[None]:
    stopped = threading.Event()

    def run() -> None:
        next_sweep = time.monotonic()
        while not stopped.is_set():
            store.files.retry_deletes()
            if time.monotonic() >= next_sweep:
                next_sweep = time.monotonic() + SWEEP_SECONDS
                with suppress(StorageUnavailable):
                    sweep(store)
            stopped.wait(RETRY_SECONDS)

    thread = threading.Thread(target=run, name="sweeper", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
