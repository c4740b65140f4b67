"""Time and added memory at a usual size and at ten times that, each in a new process. For Linux."""

import ctypes
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import orjson
import polars as pl
from benchmarks.tables import METHODS, WRITERS, houses
from benchmarks.timing import Work, duration, in_new_process, memory, post, print_table, timed

import voisin
from service.harness import Server, until

Rows = Iterator[list[str]]
HEADER = ["Time", "At 10×", "Growth", "Added memory", "At 10×"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost(work: Work, pid: int | str = "self") -> Cost:
    """The memory is that of one run: the process's peak, less what it held before."""
    ctypes.CDLL(None).malloc_trim(0)
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # forgets the peak so far
    before, seconds = memory("VmRSS", pid), timed(work)[0]
    megabytes = max(memory("VmHWM", pid) - before, 0)
    return Cost(min(seconds, *(timed(work)[0] for _ in range(2))), megabytes)


def compared(name: str, usual: Cost, large: Cost) -> list[str]:
    times = duration(usual.seconds), duration(large.seconds)
    memories = f"{usual.megabytes:,.0f} MB", f"{large.megabytes:,.0f} MB"
    return [name, *times, f"{large.seconds / usual.seconds:.1f}×", *memories]


def _use(file: bytes) -> dict[str, Cost]:
    voisin.warm_up()
    queries = houses(10_000, seed=1)
    costs, model = {"load": cost(partial(voisin.loads, file))}, voisin.loads(file)
    costs["predict"] = cost(partial(model.answer, queries))
    costs["intervals"] = cost(partial(model.answer, queries, 0.9))
    return costs | {"explain": cost(partial(model.explain, queries[:100]))}


def _fitted(method: dict[str, Any], n_rows: int) -> bytes:
    return voisin.dumps(voisin.plan(voisin.Recipe(target="y", method=method), houses(n_rows)).run())


def training() -> None:
    def measure(name: str) -> Rows:
        usual, large = (in_new_process(_use, _fitted(METHODS[name], n)) for n in (20_000, 200_000))
        for use in usual:
            yield compared(f"{name}, {use}", usual[use], large[use])

    print_table(["20,000 training rows", *HEADER], (r for name in METHODS for r in measure(name)))


def _served(folder: Path, path: str, write: Any, frame: pl.DataFrame) -> Cost:
    small, body = write(frame[:100]), write(frame)
    with Server(folder) as server:
        # Its worker must be done starting, or the two would share the cores.
        until(lambda: not server.workers()[0].cpu_percent(0.2))
        post(server.api, path, small)
        return cost(partial(post, server.api, path, body), server.process.pid)


def requests() -> None:
    writers = WRITERS | {"lists": lambda frame: orjson.dumps({"rows": frame.drop("y").rows()})}
    cases = {f"Upload, {name}": ("/v1/datasets", name, 200_000) for name in WRITERS}
    cases["Upload, xlsx"] = ("/v1/datasets", "xlsx", 20_000)
    cases["Predict, CSV"] = ("/v1/models/m/predict", "CSV", 100_000)
    cases["Predict, JSON"] = ("/v1/models/m/predict", "JSON", 100_000)
    cases["Predict, JSON lists"] = ("/v1/models/m/predict", "lists", 100_000)
    cases["Intervals, Parquet"] = ("/v1/models/m/predict?coverage=0.9", "Parquet", 100_000)
    cases["Risk, Parquet"] = ("/v1/models/m/risk", "Parquet", 100_000)
    cases["Explain, Parquet"] = ("/v1/models/m/explain", "Parquet", 2000)

    def measure(name: str, folder: Path) -> list[str]:
        path, format, n_rows = cases[name]
        frames = (houses(n, seed=1) for n in (n_rows, 10 * n_rows))
        costs = (_served(folder, path, writers[format], frame) for frame in frames)
        return compared(f"{name}: {n_rows:,} rows", *costs)

    with tempfile.TemporaryDirectory() as folder:
        with Server(Path(folder)) as server:
            server.api.fit(WRITERS["Parquet"](houses(20_000)), METHODS["knn"], name="m")
        print_table(["Over HTTP", *HEADER], (measure(name, Path(folder)) for name in cases))


def main(only: list[str]) -> None:
    for group in (training, requests):
        if not only or group.__name__ in only:
            group()
