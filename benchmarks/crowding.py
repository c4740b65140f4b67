"""How long small requests take while large ones keep the same API process busy."""

import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import orjson
from benchmarks.tables import METHODS, WRITERS, houses
from benchmarks.timing import print_table

from service.harness import Api, Server, random_table

SECONDS = 8
PAUSE_SECONDS = 0.005


class Load(NamedTuple):
    name: str
    clients: int
    path: str
    body: bytes


def _loads(api: Api) -> Iterator[Load]:
    api.fit(random_table(100_000, 8), {"kind": "kernel", "bandwidth": 1.0}, name="slow")
    api.fit(WRITERS["Parquet"](houses(20_000)), METHODS["knn"], name="houses")
    labels = {"x0": list(range(2000)), "y": [f"c{row // 2}" for row in range(2000)]}
    api.fit(labels, name="classes", task="classification", validation={"kind": "none"})
    many = houses(500_000, seed=1)
    kernel = "/v1/models/slow/predict", random_table(30_000, 8)
    yield Load("A kernel on 30,000 rows", 1, *kernel)
    yield Load("Eight of those at once", 8, *kernel)
    yield Load(
        "50,000 rows of 1,000 classes", 2, "/v1/models/classes/predict", random_table(50_000)
    )
    yield Load(
        "Explaining 20,000 rows", 2, "/v1/models/houses/explain", WRITERS["CSV"](many[:20_000])
    )
    for name in ("CSV", "JSON"):
        yield Load(f"500,000 rows as {name}", 2, "/v1/models/houses/predict", WRITERS[name](many))
    yield Load("Uploading 500,000 rows as CSV", 2, "/v1/datasets", WRITERS["CSV"](many))


def _keep_sending(url: str, body: bytes, stop: threading.Event) -> None:
    with httpx.Client(trust_env=False, timeout=600) as client:
        while not stop.is_set():
            with client.stream("POST", url, content=body) as response:
                response.raise_for_status()
                for _ in response.iter_raw():
                    pass


def _small_requests(api: Api) -> np.ndarray:
    """Milliseconds for a probe, one row, and 257 rows, in turn."""
    rows = np.random.default_rng(0).normal(size=(257, 2)).tolist()
    requests = [api.build_request("GET", "/health/ready")] + [
        api.build_request("POST", "/v1/models/small/predict", content=orjson.dumps({"rows": some}))
        for some in (rows[:1], rows)
    ]
    times, end = [], time.perf_counter() + SECONDS
    while time.perf_counter() < end:
        for request in requests:
            time.sleep(PAUSE_SECONDS)
            started = time.perf_counter()
            api.send(request).raise_for_status()
            times.append(1000 * (time.perf_counter() - started))
    return np.array(times)


def _beside(server: Server, load: Load) -> list[str]:
    stop, url = threading.Event(), f"http://{server.address}{load.path}"
    with ThreadPoolExecutor(load.clients) as clients:
        sending = [clients.submit(_keep_sending, url, load.body, stop) for _ in range(load.clients)]
        try:
            times = _small_requests(server.api)
        finally:
            stop.set()
        for client in sending:
            client.result()
    figures = (f"{value:.1f} ms" for value in np.percentile(times, [50, 99, 100]))
    return [load.name, str(load.clients), str(len(times)), *figures, "100 ms"]


def main(only: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        server.api.fit(random_table(10_000), {"kind": "knn", "n_neighbors": 10}, name="small")
        server.api.predict("small", {"x0": [0], "x1": [0]})
        header = ["Large requests", "Clients", "Small ones", "Median", "99%", "Most", "Target, 99%"]
        print_table(header, (_beside(server, load) for load in _loads(server.api)))
