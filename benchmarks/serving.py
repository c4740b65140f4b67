"""The service against MLServer, both serving the same k-NN, loaded by wrk on loopback.

It needs `wrk` on the PATH. MLServer is installed once, into an environment of its own.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import joblib
import numpy as np
import polars as pl
import sklearn
from benchmarks.tables import rows
from benchmarks.timing import print_table
from sklearn.neighbors import KNeighborsRegressor

from service.harness import ROOT, Server, random_table, until
from voisin.support.arrays import Floats

ENVIRONMENT = ROOT / ".cache" / "mlserver"
SECONDS = 5
REPORT = """
done = function(summary, latency)
  io.write(string.format("%f %f %d", summary.requests / summary.duration * 1e6,
    latency:percentile(99) / 1e3, summary.errors.status + summary.errors.timeout))
end
"""


class Load(NamedTuple):
    rate: float
    p99_ms: float


def load(url: str, body: dict[str, Any], connections: int, folder: Path) -> Load:
    script = folder / "load.lua"
    script.write_text(
        f'wrk.method = "POST"\nwrk.headers["Content-Type"] = "application/json"\n'
        f"wrk.body = [==[{json.dumps(body)}]==]\n{REPORT}"
    )
    command = [
        "wrk",
        "-t1",
        f"-c{connections}",
        f"-d{SECONDS}s",
        "--timeout=20s",
        "-s",
        script,
        url,
    ]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rate, p99, errors = output.splitlines()[-1].split()
    if int(errors):
        raise AssertionError(f"{url} failed {errors} requests.")
    return Load(float(rate), float(p99))


def _free_ports(n: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(n)]
        return [each.getsockname()[1] for each in sockets]


@contextmanager
def mlserver(model: KNeighborsRegressor, workers: int, folder: Path) -> Iterator[str]:
    """With its metrics, compression and request log off."""
    if not (ENVIRONMENT / "bin" / "mlserver").exists():
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
        # Its worker processes fail to start on a newer uvloop.
        packages = ["mlserver-sklearn", "uvloop<0.22", "httptools", "orjson"]
        packages.append(f"scikit-learn=={sklearn.__version__}")
        subprocess.run([ENVIRONMENT / "bin" / "pip", "install", "-q", *packages], check=True)
    http, grpc = _free_ports(2)
    joblib.dump(model, folder / "model.joblib")
    settings = {"host": "127.0.0.1", "http_port": http, "grpc_port": grpc, "debug": False}
    settings |= {"parallel_workers": workers, "metrics_endpoint": None, "gzip_enabled": False}
    (folder / "settings.json").write_text(json.dumps(settings))
    described = {"name": "m", "implementation": "mlserver_sklearn.SKLearnModel"}
    (folder / "model-settings.json").write_text(json.dumps(described))
    url = f"http://127.0.0.1:{http}/v2/models/m"

    def is_ready() -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/ready", trust_env=False).is_success
        return False

    with (folder / "mlserver.log").open("w") as log:
        command = [ENVIRONMENT / "bin" / "mlserver", "start", folder]
        process = subprocess.Popen(
            command, cwd=folder, stdout=log, stderr=log, start_new_session=True
        )
    try:
        until(is_ready)
        yield f"{url}/infer"
    finally:
        os.killpg(process.pid, signal.SIGKILL)  # with workers, it does not end when asked to
        process.wait()


def _tensor(queries: Floats) -> dict[str, Any]:
    tensor = {"name": "x", "datatype": "FP64", "shape": queries.shape}
    return {"inputs": [tensor | {"data": queries.ravel().tolist()}]}


def _check_infer(url: str, queries: Floats, expected: Floats) -> None:
    reply = httpx.post(url, json=_tensor(queries), trust_env=False, timeout=60).json()
    np.testing.assert_allclose(reply["outputs"][0]["data"], expected, atol=1e-9)


def _best_of_mlserver(
    X: Floats, y: Floats, cases: list[tuple[Floats, int]], expected: list[Floats], folder: Path
) -> list[tuple[float, str]]:
    best = [(0.0, "")] * len(cases)
    for workers, n_jobs in [(0, 1), (0, -1), (2, 1)]:
        with mlserver(KNeighborsRegressor(10, n_jobs=n_jobs).fit(X, y), workers, folder) as url:
            for i, (queries, connections) in enumerate(cases):
                _check_infer(url, queries, expected[i])
                rate = load(url, _tensor(queries), connections, folder).rate
                best[i] = max(best[i], (rate, f"parallel_workers={workers}, n_jobs={n_jobs}"))
    return best


def main(only: list[str]) -> None:
    (X, y), queries = rows(100_000, 4), rows(10_000, 4, seed=1)[0]
    cases = [(queries[:1], 16), (queries, 4)]
    with tempfile.TemporaryDirectory() as name, Server(Path(name)) as server:
        folder, api = Path(name), server.api
        table = pl.DataFrame(X).with_columns(y=y).write_csv().encode()
        api.fit(table, {"kind": "knn", "n_neighbors": 10, "scaling": "none"}, name="m")
        url = f"http://{server.address}/v1/models/m/predict"
        bodies = [{"rows": batch.tolist()} for batch, _ in cases]
        expected = [api.post(url, json=body).json()["predictions"] for body in bodies]
        theirs = _best_of_mlserver(X, y, cases, expected, folder)
        results = []
        for (batch, connections), body, answers, (peer, how) in zip(
            cases, bodies, expected, theirs, strict=True
        ):
            infer = f"http://{server.address}/v2/models/m/infer"
            _check_infer(infer, batch, answers)
            for route, sent, target in [(url, body, "4×"), (infer, _tensor(batch), "2×")]:
                rate = load(route, sent, connections, folder).rate
                work = f"`{route.split('/')[-1]}`, batches of {len(batch):,}"
                row = [work, f"{rate:,.0f}/s", f"{peer:,.0f}/s ({how})", f"{rate / peer:.1f}×"]
                results.append([*row, target])
        fit = api.request_fit(random_table(1_000_000, 8), {"kind": "kernel"}, wait=0).json()
        time.sleep(2)
        p99 = load(url, bodies[0], 16, folder).p99_ms
        if api.model(fit["id"])["status"] != "running":
            raise AssertionError("The large fit did not last as long as the load.")
        results.append(
            ["1 row, during a large fit: 99th percentile", f"{p99:.1f} ms", "", "", "20 ms"]
        )
    print_table(["Work", "Voisin", "MLServer at its best", "Ratio", "Target"], results)
