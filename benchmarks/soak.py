"""A mixed load on one service: its errors, its latency and its memory.

`make soak` runs this. It starts its own service on loopback, sends at fixed rates, and stops by
itself.
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import numpy as np
import psutil

from service.harness import Server, answer, random_table

N_FEATURES = 8
METHOD = {"kind": "knn", "scaling": "standard"}
PREDICT = "/v1/models/soak@live/predict"


class Client:
    """The things that users do. Each raises if the service refuses any part of it."""

    def __init__(self, api):
        self.api = api
        self.table, self.rows = random_table(5000, N_FEATURES), random_table(1000, N_FEATURES, 1)
        self.large = api.upload(random_table(50_000, N_FEATURES, 2))
        self.dataset = api.upload(self.table)
        self.scorer = api.fit(self.dataset, METHOD)
        self.versions = []
        self.fit_and_move_the_alias()

    def predict_one_row(self):
        answer(self.api.post(PREDICT, json={"rows": [[0.5] * N_FEATURES]}))

    def predict_1000_rows(self):
        answer(self.api.post(PREDICT, content=self.rows))

    def list_models(self):
        answer(self.api.get("/v1/models"))

    def upload_and_delete(self):
        self.api.delete(f"/v1/datasets/{self.api.upload(self.table)}").raise_for_status()

    def fit_and_move_the_alias(self):
        self.versions.append(self.api.fit(self.dataset, METHOD, name="soak")["id"])
        answer(self.api.put(f"/v1/models/{self.versions[-1]}/aliases/live"))
        if len(self.versions) > 3:
            self.api.delete(f"/v1/models/{self.versions.pop(0)}").raise_for_status()

    def score_a_batch(self):
        batch = answer(self.api.request_batch(self.scorer, self.large, wait=120), 201)
        for path in (f"datasets/{batch['result']}", f"batches/{batch['id']}"):
            self.api.delete(f"/v1/{path}").raise_for_status()


RATES = {
    Client.predict_one_row: 100,
    Client.predict_1000_rows: 5,
    Client.list_models: 2,
    Client.upload_and_delete: 1,
    Client.fit_and_move_the_alias: 1 / 5,
    Client.score_a_batch: 1 / 10,
}


@dataclass
class Tally:
    seconds: list[float] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def ticks(rate, duration):
    """At most `rate × duration` moments, evenly spaced, and none past the end."""
    start = time.monotonic()
    for number in range(int(rate * duration)):
        time.sleep(max(start + number / rate - time.monotonic(), 0))
        if time.monotonic() > start + duration:
            return
        yield


def drive(client, step, duration):
    tally = Tally()
    for _ in ticks(RATES[step], duration):
        started = time.perf_counter()
        try:
            step(client)
        except (AssertionError, httpx.HTTPError) as error:
            tally.errors.append(repr(error))
        tally.seconds.append(time.perf_counter() - started)
    return tally


def megabytes(processes):
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 1e6


def report(tallies, memory):
    print("| Step | Count | Errors | Median, ms | 99%, ms | Most, ms |\n|---|---|---|---|---|---|")
    for step, tally in tallies.items():
        times = " | ".join(f"{1000 * t:.1f}" for t in np.quantile(tally.seconds, [0.5, 0.99, 1]))
        name = step.__name__.replace("_", " ").capitalize()
        print(f"| {name} | {len(tally.seconds)} | {len(tally.errors)} | {times} |")
    print(
        "\n| Most resident MB, by fifth of the run | 1 | 2 | 3 | 4 | 5 |\n|---|---|---|---|---|---|"
    )
    for name, samples in zip(("API process", "Workers"), np.transpose(memory), strict=True):
        print(f"| {name} | {' | '.join(f'{p.max():.0f}' for p in np.array_split(samples, 5))} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="At least 10.")
    duration = max(parser.parse_args().seconds, 10)
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        client, process = Client(server.api), psutil.Process(server.process.pid)
        with ThreadPoolExecutor(len(RATES)) as pool:
            runs = {step: pool.submit(drive, client, step, duration) for step in RATES}
            memory = [
                (megabytes([process]), megabytes(server.workers())) for _ in ticks(1, duration)
            ]
    tallies = {step: run.result() for step, run in runs.items()}
    report(tallies, memory)
    if errors := {error for tally in tallies.values() for error in tally.errors}:
        raise SystemExit("\n".join(sorted(errors)[:10]))


if __name__ == "__main__":
    main()
