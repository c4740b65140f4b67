"""Kill a busy service at random moments, and check that all it had acknowledged is there.

`make kills` runs this. It starts its own service on loopback, and stops by itself.
"""

import argparse
import random
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import polars as pl
import psutil

import voisin
from service import streaming
from service.harness import Server, has_ended, random_table, until

METHOD = {"kind": "knn", "scaling": "standard"}
QUERY = {"x0": [0.0, 1.0], "x1": [0.5, -2.0]}
MOST_STEPS = 2000


class Ledger:
    """What the service has answered 201 or 202 for, and what each must come to."""

    def __init__(self, api):
        self.table = random_table(20_000)
        self.source = api.upload(self.table)
        self.model = api.fit(self.source, METHOD)
        self.scored = api.frame(
            api.request_batch(self.model, self.source, wait=120).json()["result"]
        )
        self.datasets, self.models, self.batches = [], [], []
        self.job_ended = threading.Event()
        streaming.create(api, "sales", series="s", delay=1)
        self.observations = []

    def upload(self, api):
        self.datasets.append(api.upload(self.table))
        time.sleep(0.5)

    def fit(self, api):
        response = api.request_fit(self.source, METHOD, wait=0, name="again")
        self.models.append(response.raise_for_status().json()["id"])
        api.model(self.models[-1], wait=120)
        self.job_ended.set()

    def batch(self, api):
        response = api.request_batch(self.model, self.source, wait=0)
        self.batches.append(response.raise_for_status().json()["id"])
        api.batch(self.batches[-1], wait=120)
        self.job_ended.set()

    def observe(self, api):
        """Rows of three series, whose truths come with the next request's forecasts.

        A request that a kill cut short is never sent again: it must be there whole, or not at all.
        """
        number = len(self.observations)
        both = streaming.sales(60, seed=number).with_columns(pl.col("t") + 10 * number)
        rows = pl.concat([both[:30].select("t", "s", "y"), both[30:].drop("y")], how="diagonal")
        self.observations.append((rows, False))
        streaming.observe(api, "sales", rows)
        self.observations[number] = rows, True

    def stream_faults(self, api):
        found = streaming.history(api, "sales")
        begun = set(found.drop_nulls("forecast_a")["time"])
        alone = voisin.Stream(target="y", time="t", series="s", delay=1)
        for rows, is_acknowledged in self.observations:
            if is_acknowledged or rows["t"][-1] in begun:
                alone.observe(rows)
        if not found.equals(alone.history()):
            yield "The stream is not that of the requests that it took"

    def faults(self, api):
        yield from self.stream_faults(api)
        rows, predictions = api.frame(self.source), api.predict(self.model, QUERY)["predictions"]
        for dataset in self.datasets:
            if not api.frame(dataset).equals(rows):
                yield f"{dataset} differs"
        for ref in self.models:
            model = api.model(ref, wait=170)
            if model["risk"] != self.model["risk"]:
                yield f"{ref} is {model['status']}, with another risk"
            elif api.predict(ref, QUERY)["predictions"] != predictions:
                yield f"{ref} predicts otherwise"
        for ref in self.batches:
            batch = api.batch(ref, wait=170)
            if not (batch["result"] and api.frame(batch["result"]).equals(self.scored)):
                yield f"{ref} is {batch['status']}, with other rows"


def keep_asking(step, api):
    with suppress(httpx.TransportError):
        for _ in range(MOST_STEPS):
            step(api)


def kill_once(server, ledger, moments):
    ledger.job_ended.clear()
    with ThreadPoolExecutor(4) as pool:
        steps = (ledger.upload, ledger.fit, ledger.batch, ledger.observe)
        clients = [pool.submit(keep_asking, step, server.api) for step in steps]
        # Workers take seconds to start, and most kills should land in the middle of their work.
        if moments.random() < 0.8:
            ledger.job_ended.wait(120)
        time.sleep(moments.uniform(0, 1.5))
        workers = psutil.Process(server.process.pid).children(recursive=True)
        server.process.kill()
        for client in clients:
            client.result()
    server.stop(kill=True)
    until(lambda: all(map(has_ended, workers)), seconds=10)


def count_spare_files(server):
    """Once the queue is empty, and a restart has swept."""
    api = server.api
    for batch in api.every("batches"):
        api.batch(batch["id"], wait=170)
    models = [api.model(model["id"], wait=170) for model in api.every("models")]
    n_named = len(list(api.every("datasets"))) + sum(m["status"] == "ready" for m in models)
    server.stop()
    return len(server.start().all_files()) - n_named


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    moments = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        ledger = Ledger(server.api)
        for number in range(options.kills):
            kill_once(server, ledger, moments)
            print(f"Kill {number + 1} of {options.kills}", file=sys.stderr)
            server.start()
        faults = list(ledger.faults(server.api))
        n_again = sum(server.tries(job) > 1 for job in ledger.models + ledger.batches)
        n_spare = count_spare_files(server)
    print(
        f"{options.kills} kills. Acknowledged: {len(ledger.datasets)} datasets, "
        f"{len(ledger.models)} fits, {len(ledger.batches)} batches, "
        f"{sum(is_taken for _, is_taken in ledger.observations)} requests to a stream. "
        f"Jobs run again: {n_again}. "
        f"Lost or different: {len(faults)}. Spare files: {n_spare}.",
        *faults,
        sep="\n",
    )
    raise SystemExit(bool(faults or n_spare))


if __name__ == "__main__":
    main()
