"""Streams over HTTP: a large backtest, one observation, and one prediction."""

import io
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from benchmarks.timing import duration, memory, post, print_table, timed

from service.harness import Server

MEMBERS = [f"m{j}" for j in range(10)]
BACKTEST_SECONDS = {"mlpol": 5, "auto": 60}
BACKTEST_MEGABYTES = 2000
OBSERVATION_SECONDS = 0.02
N_REQUESTS = 300


def history(n_series: int, n_steps: int) -> bytes:
    random, n_rows = np.random.default_rng(0), n_series * n_steps
    y = random.normal(100, 10, n_rows)
    forecasts = y[:, None] + random.normal(size=(n_rows, len(MEMBERS))) * np.linspace(1, 3, 10)
    steps, series = np.divmod(np.arange(n_rows), n_series)
    table = pl.DataFrame(forecasts, schema=MEMBERS).with_columns(t=steps, s=series, y=y)
    table.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def make(server: Server, name: str, rule: str) -> str:
    body = {"name": name, "target": "y", "time": "t", "series": "s", "rule": rule}
    server.api.post("/v1/streams", json=body).raise_for_status()
    return f"/v1/streams/{name}"


def processor_seconds(server: Server) -> float:
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def backtest(rule: str, n_series: int) -> list[str]:
    """On a service of its own, whose peak memory is then this request's."""
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        path, body = make(server, "test", rule), history(n_series, 1000)
        before = processor_seconds(server)
        seconds = timed(lambda: post(server.api, f"{path}/observations", body))[0]
        used, peak = processor_seconds(server) - before, memory("VmHWM", server.process.pid)
        summary = timed(lambda: server.api.get(path).raise_for_status())[0]
    is_met = seconds < BACKTEST_SECONDS[rule] and peak < BACKTEST_MEGABYTES
    target = f"{BACKTEST_SECONDS[rule]} s, 2 GB" + ("" if is_met else ", missed")
    return [rule, duration(seconds), duration(used), f"{peak:,.0f} MB", target, duration(summary)]


def one_by_one(server: Server, path: str, row: Callable[[int], dict]) -> tuple[float, float]:
    """The median time of a request, and the service's mean processor time."""
    bodies = [json.dumps({"rows": [row(i)]}).encode() for i in range(N_REQUESTS + 1)]
    post(server.api, path, bodies[0])
    before = processor_seconds(server)
    times = [timed(lambda body=body: post(server.api, path, body))[0] for body in bodies[1:]]
    return statistics.median(times), (processor_seconds(server) - before) / N_REQUESTS


def small_requests(server: Server, lengths: tuple[int, ...]) -> Iterator[list[str]]:
    forecasts = {name: 100.0 + j for j, name in enumerate(MEMBERS)}
    for n_steps in lengths:
        path = make(server, f"after{n_steps}", "auto")
        post(server.api, f"{path}/observations", history(1, n_steps))
        median, used = one_by_one(
            server,
            f"{path}/observations",
            lambda i, start=n_steps: forecasts | {"t": start + i, "s": "0", "y": 100 + i % 9},
        )
        target = "20 ms" + ("" if median < OBSERVATION_SECONDS else ", missed")
        yield [f"An observation, after {n_steps:,}", duration(median), duration(used), target]
    ours = one_by_one(server, f"{path}/predict", lambda _: forecasts | {"s": "0"})
    method = {"kind": "aggregate", "dictionary": [{"kind": "columns", "names": MEMBERS}]}
    model = server.api.fit(history(1, 500), method, features=MEMBERS)
    time.sleep(1)
    theirs = one_by_one(server, f"/v1/models/{model['id']}/predict", lambda _: forecasts)
    yield ["A stream's prediction", *map(duration, ours), f"{ours[0] / theirs[0]:.1f}× a model's"]
    yield ["A fitted aggregate's prediction", *map(duration, theirs), ""]


def main(words: list[str]) -> None:
    """With the word `small`, at a tenth of the sizes."""
    size = 100 if "small" in words else 1000
    header = [f"Backtest of {size:,} series × 1,000 steps × 10 members", "Time", "Processor"]
    header += ["Peak memory", "Target", "Then its risks"]
    print_table(header, (backtest(rule, size) for rule in BACKTEST_SECONDS))
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        header = ["One row of 10 members, by `auto`", "Median", "Processor", "Target"]
        print_table(header, small_requests(server, (100, 10 * size, 1000 * size)))
