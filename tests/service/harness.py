"""A real `voisin serve` process, and a client with the steps that tests repeat."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil

ROOT = Path(__file__).parents[2]
VOISIN = str(Path(sys.executable).with_name("voisin"))
PENGUINS = ROOT / "examples" / "penguins.csv"
NEAREST = {"kind": "knn", "n_neighbors": 1, "scaling": "none"}
LINE = {"x": [0, 10, 20, 30], "y": [1.5, 2.5, 4.5, 8.5]}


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
    assert response.headers["content-type"] == "application/problem+json"
    assert (problem["status"], problem["code"]) == (status, code), problem
    return problem["detail"]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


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


class Server:
    """The service on a folder of its own. It can be stopped and started again."""

    def __init__(self, folder, *options, **settings):
        self.data_dir = folder / "data"
        self.log = folder / "service.log"
        self.options = options
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("VOISIN_")}
        self.environment |= {f"VOISIN_{k.upper()}": str(v) for k, v in settings.items()}

    def start(self):
        command = [VOISIN, "serve", "--port", "0", "--data-dir", self.data_dir, *self.options]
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

    def workers(self):
        children = psutil.Process(self.process.pid).children()
        return [p for p in children if not has_ended(p) and "spawn_main" in " ".join(p.cmdline())]

    def files(self):
        return sorted(path for path in (self.data_dir / "files").rglob("*") if path.is_file())

    def _address(self):
        text = self.log.read_text()
        assert self.process.poll() is None, text
        found = re.search(r"running on http://(127\.0\.0\.1:\d+)", text)
        return found and "startup complete" in text and found[1]

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
