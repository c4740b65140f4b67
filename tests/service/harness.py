"""A real `voisin serve` process, and a client with the steps that tests repeat."""

import io
import json
import os
import re
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from unittest import mock

import httpx
import numpy as np
import polars as pl
import psutil

from voisin_service.operations.keys import create_key
from voisin_service.operations.sweeping import FOLDERS
from voisin_service.settings import ServiceSettings
from voisin_service.storage import Store
from voisin_service.storage.records import JobRecord

ROOT = Path(__file__).parents[2]
VOISIN = str(Path(sys.executable).with_name("voisin"))
PENGUINS = ROOT / "examples" / "penguins.csv"
NEAREST = {"kind": "knn", "n_neighbors": 1, "scaling": "none"}
LINE = {"x": [0, 10, 20, 30], "y": [1.5, 2.5, 4.5, 8.5]}

# On 40,000 rows, this outlasts any test.
SLOW = {"method": {"kind": "kernel"}, "validation": {"kind": "kfold", "folds": 200}}


def random_table(n_rows, n_features=2, seed=0):
    """Parquet with the features x0, x1... and a target y that depends on the first."""
    X = np.random.default_rng(seed).normal(size=(n_rows, n_features + 1))
    frame = pl.DataFrame(X, schema=[*(f"x{j}" for j in range(n_features)), "y"])
    buffer = io.BytesIO()
    frame.with_columns(y=pl.col("x0").sin() + pl.col("y") / 4).write_parquet(buffer)
    return buffer.getvalue()


def until(condition, seconds=60):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.02)
    return result


def answer(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def refusal(response, status, code):
    """Check that a response is this problem, and return its detail."""
    problem = answer(response, status)
    kind = "json" if response.url.path.startswith("/v2") else "problem+json"
    assert response.headers["content-type"] == f"application/{kind}"
    assert (problem["status"], problem["code"]) == (status, code), problem
    return problem["detail"]


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def plain_environment():
    """This process's environment, less what could point a test at somebody's real service."""
    foreign = ("VOISIN_", "AWS_", "PG", "DASK_")
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(foreign) and not name.lower().endswith("_proxy")
    }


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def spawned_by(process):
    """The live children that `multiprocessing` started to do work."""
    children = []
    for child in psutil.Process(process.pid).children():
        with suppress(psutil.NoSuchProcess):
            if "spawn_main" in " ".join(child.cmdline()):
                children.append(child)
    return children


class Api(httpx.Client):
    def upload(self, table, **params):
        """Store bytes, or a mapping of columns, and return the dataset's id."""
        body = {"content": table} if isinstance(table, bytes) else {"json": {"columns": table}}
        return answer(self.post("/v1/datasets", params=params, **body), 201)["id"]

    def request_fit(self, table, method=NEAREST, wait=120, headers=None, **fields):
        """Ask for a fit on a dataset's id, or on a table that is uploaded first."""
        dataset = table if isinstance(table, str) else self.upload(table)
        body = {"dataset": dataset, "target": "y", "method": method} | fields
        return self.post("/v1/models", params={"wait": wait}, json=body, headers=headers)

    def fit(self, table, method=NEAREST, **fields):
        return answer(self.request_fit(table, method, **fields), 201)

    def ask(self, model, route, columns, **params):
        ref = model if isinstance(model, str) else model["id"]
        return self.post(f"/v1/models/{ref}/{route}", params=params, json={"columns": columns})

    def predict(self, model, columns, **params):
        return answer(self.ask(model, "predict", columns, **params))

    def model(self, ref, wait=0):
        return answer(self.get(f"/v1/models/{ref}", params={"wait": wait}))

    def request_batch(self, model, dataset, headers=None, **params):
        path = f"/v1/models/{model['id']}/batches"
        return self.post(path, params=params, json={"dataset": dataset}, headers=headers)

    def batch(self, batch_id, wait=0):
        return answer(self.get(f"/v1/batches/{batch_id}", params={"wait": wait}))

    def frame(self, dataset):
        headers = {"accept": "application/vnd.apache.parquet"}
        response = self.get(f"/v1/datasets/{dataset}/rows", headers=headers)
        return pl.read_parquet(response.raise_for_status().content)

    def every(self, kind):
        """All the datasets, models or batches, through their pages."""
        page = answer(self.get(f"/v1/{kind}"))
        yield from page["items"]
        while page["next"]:
            page = answer(self.get(f"/v1/{kind}", params={"cursor": page["next"]}))
            yield from page["items"]


class Server:
    """The service on a folder of its own. It can be stopped and started again."""

    def __init__(self, folder, *options, **settings):
        folder.mkdir(exist_ok=True)
        self.data_dir = folder / "data"
        self.log = folder / "service.log"
        self.options = options
        self.launcher = [VOISIN]
        self.environment = plain_environment()
        self.environment |= {f"VOISIN_{k.upper()}": str(v) for k, v in settings.items()}

    def start(self):
        command = [
            *self.launcher,
            "serve",
            "--port",
            "0",
            "--data-dir",
            self.data_dir,
            *self.options,
        ]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self.environment)
        self.address = until(self._address, seconds=300)
        self.api = Api(base_url=f"http://{self.address}", timeout=180, trust_env=False)
        return self

    def stop(self, kill=False):
        self.api.close()
        (self.process.kill if kill else self.process.terminate)()
        self.process.wait(60)

    def command(self, *arguments):
        command = [VOISIN, *arguments, "--data-dir", self.data_dir]
        return subprocess.run(
            command, capture_output=True, text=True, env=self.environment, timeout=60
        )

    def first_key(self):
        [key] = re.findall(r"voisin_[\w-]{43}", self.log.read_text())
        return key

    def new_key(self, role):
        with self.store() as store:
            return create_key(store, role)

    def workers(self):
        return spawned_by(self.process)

    @contextmanager
    def store(self):
        """The service's own records and files, wherever they are."""
        with mock.patch.dict(os.environ, self.environment, clear=True):
            store = Store.of(ServiceSettings(data_dir=self.data_dir))
        with closing(store.database):
            yield store

    def files(self, folders=("datasets", "models")):
        with self.store() as store:
            return sorted(key for folder in folders for key in store.files.written(folder))

    def all_files(self):
        return self.files(FOLDERS)

    def damage(self, resource_id, change):
        [key] = [key for key in self.files() if resource_id in key]
        with self.store() as store:
            store.files.write(key, change(store.files.read(key)))

    def tries(self, job_id):
        with self.store() as store, store.database.reading() as session:
            return session.get_one(JobRecord, job_id).tries

    def entries(self):
        """The log's whole lines of JSON."""
        return list(map(json.loads, re.findall(r"^({.*})\n", self.log.read_text(), re.MULTILINE)))

    def _address(self):
        text = self.log.read_text()
        assert self.process.poll() is None, text
        found = re.search(r"running on http://(127\.0\.0\.1:\d+)", text)
        return found and "startup complete" in text and found[1]

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
