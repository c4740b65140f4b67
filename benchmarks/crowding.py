"""How long small requests take while large ones keep the same API process busy."""

import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import orjson
from benchmarks.tables import METHODS, WRITERS, houses
from benchmarks.timing import print_table

from service.harness import Api, Server, random_table

SECONDS = 12
RATE = 50  # small requests a second
TARGET_MS = 100


class Load(NamedTuple):
    name: str
    clients: int
    path: str
    body: bytes


def _loads(api: Api) -> Iterator[Load]:
    fit = partial(api.fit, validation={"kind": "none"})
    fit(random_table(100_000, 8), {"kind": "kernel", "bandwidth": 1.0}, name="slow")
    fit(WRITERS["Parquet"](houses(20_000)), METHODS["knn"], name="houses")
    labels = {"x0": list(range(2000)), "y": [f"c{row // 2}" for row in range(2000)]}
    fit(labels, name="classes", task="classification")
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
    yield Load("Uploading 100,000 rows as xlsx", 2, "/v1/datasets", WRITERS["xlsx"](many[:100_000]))
    values = np.random.default_rng(0).normal(size=2_000_000).tolist()
    tensor = {"name": "X", "datatype": "FP64", "shape": [1_000_000, 2], "data": values}
    body = orjson.dumps({"inputs": [tensor]})
    yield Load("A million rows as a JSON tensor", 2, "/v2/models/small/infer", body)


def _keep_sending(url: str, body: bytes, stop: threading.Event) -> int:
    """Count the answers. With a timeout, httpx would copy the body after each write."""
    n_answers = 0
    with httpx.Client(trust_env=False, timeout=None) as client:
        while not stop.is_set():
            with client.stream("POST", url, content=body) as response:
                response.raise_for_status()
                for _ in response.iter_raw():
                    pass
            n_answers += 1
    return n_answers


def _small_requests(api: Api) -> np.ndarray:
    """Milliseconds for a probe, one row, and 257 rows, in turn.

    They are sent by the clock. If each waited for the last, a freeze would count only once.
    """
    rows = np.random.default_rng(0).normal(size=(257, 2)).tolist()
    requests = [api.build_request("GET", "/health/ready")] + [
        api.build_request("POST", "/v1/models/small/predict", content=orjson.dumps({"rows": some}))
        for some in (rows[:1], rows)
    ]

    def send(request: httpx.Request, due: float) -> float:
        api.send(request).raise_for_status()
        return 1000 * (time.perf_counter() - due)

    with ThreadPoolExecutor(20) as clients:
        sent, start = [], time.perf_counter()
        for number in range(SECONDS * RATE):
            due = start + number / RATE
            time.sleep(max(due - time.perf_counter(), 0))
            sent.append(clients.submit(send, requests[number % len(requests)], due))
        return np.array([future.result() for future in sent])


def _beside(server: Server, load: Load) -> list[str]:
    stop, url = threading.Event(), f"http://{server.address}{load.path}"
    with ThreadPoolExecutor(load.clients) as clients:
        sending = [clients.submit(_keep_sending, url, load.body, stop) for _ in range(load.clients)]
        try:
            times = _small_requests(server.api)
        finally:
            stop.set()
        n_large = sum(client.result() for client in sending)
    median, tail, most = np.percentile(times, [50, 99, 100])
    figures = (f"{value:.1f} ms" for value in (median, tail, most))
    verdict = f"{TARGET_MS} ms" + ("" if tail < TARGET_MS else ", missed")
    return [load.name, str(load.clients), str(n_large), *figures, verdict]


def main(only: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        server.api.fit(random_table(10_000), {"kind": "knn", "n_neighbors": 10}, name="small")
        server.api.predict("small", {"x0": [0], "x1": [0]})
        loads = (
            load
            for load in _loads(server.api)
            if not only or any(word in load.name.lower() for word in only)
        )
        header = ["Large requests", "Clients", "Answered", "Small ones: median", "99%", "Most"]
        print_table([*header, "Target, 99%"], (_beside(server, load) for load in loads))
