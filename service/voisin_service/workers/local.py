"""The executor of a single machine."""

from concurrent.futures import ThreadPoolExecutor

from voisin_service.operations.jobs import JobTry, WorkItem
from voisin_service.settings import ServiceSettings
from voisin_service.storage import Store
from voisin_service.workers.executor import Run
from voisin_service.workers.processes import Workers


class LocalExecutor:
    """Runs a try's tasks one after another, since each of them uses every core."""

    def __init__(self, store: Store, settings: ServiceSettings) -> None:
        self._slots = settings.fit_slots
        self._workers = Workers(store, settings)
        self._threads = ThreadPoolExecutor(self._slots, "slot")

    def capacity(self) -> int:
        return self._slots

    def start(self, job_try: JobTry, n_chunks: int) -> Run:
        return self._threads.submit(self._run, job_try, n_chunks)

    def close(self) -> None:
        self._workers.interrupt()
        self._threads.shutdown()
        self._workers.close()

    def _run(self, job_try: JobTry, n_chunks: int) -> None:
        for chunk in (*range(n_chunks), None):
            self._workers.run(WorkItem(job_try, chunk))
