"""Where it is installed and run: containers, read-only disks, upgrades, and S3 that fails."""

import ast
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

import pytest

import voisin
from service.cluster import HOST
from service.harness import LINE, Server, answer, plain_environment, until
from service.sandbox import READ_ONLY, needs_sandbox
from voisin.compiled import cache
from voisin_service import settings as settings_module
from voisin_service.cli.server import DEFAULT_PORT
from voisin_service.machine import memory_limit
from voisin_service.settings import ServiceSettings
from voisin_service.storage import Store
from voisin_service.storage.migrations import migrate
from voisin_service.workers import sweeper

GIB = 2**30


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/", {"memory.max": GIB}),
        ("0::/pods/one", {"pods/memory.max": GIB, "pods/one/memory.max": "max"}),
        ("4:memory:/docker/one\n3:cpu:/", {"memory/memory.limit_in_bytes": GIB}),
    ],
)
def test_a_containers_memory_limit_is_found(tmp_path, membership, limits):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, content in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert memory_limit(tmp_path) == GIB


@pytest.mark.parametrize(("limit", "workers"), [(2 * GIB, 1), (8 * GIB, 4), (64 * GIB, 2)])
def test_fits_caches_and_requests_together_stay_under_it(monkeypatch, limit, workers):
    monkeypatch.setattr(settings_module, "memory_limit", lambda: limit)
    settings = ServiceSettings(workers=workers)
    total = settings.fit_bytes + workers * (settings.cache_bytes + settings.request_bytes)
    assert limit / 2 < total < limit


def test_the_cache_counts_a_models_text():
    levels = [f"{row % 50:02}" * 5000 for row in range(200)]
    model = voisin.KNNRegressor(1).fit({"x": levels}, [row / 7 for row in range(200)])
    assert model.nbytes > 50 * 10_000


def test_a_kubernetes_service_of_the_same_name_does_not_set_the_port(tmp_path):
    show = "import uvicorn; uvicorn.run = lambda *_, port, **more: print(port)"
    command = [sys.executable, "-c", f"{show}; from voisin_service.cli import app; app()", "serve"]
    for given, port in (("tcp://10.0.0.7:80", DEFAULT_PORT), ("9000", 9000)):
        environment = Server(tmp_path, port=given, data_dir=tmp_path).environment
        assert subprocess.check_output(command, env=environment, text=True) == f"{port}\n"


@needs_sandbox
def test_it_runs_with_a_read_only_root_as_a_user_with_no_name_or_home(tmp_path):
    voisin.warm_up()  # as the image's build does
    server = Server(tmp_path)
    server.data_dir.mkdir()
    server.launcher[:0] = [*READ_ONLY, "--bind", server.data_dir, server.data_dir]
    server.environment["HOME"] = "/"
    with server:
        api, dataset = server.api, server.api.upload(LINE)
        model = api.fit(dataset)
        assert api.predict(model, LINE)["predictions"] == LINE["y"]
        answer(api.request_batch(model, dataset, wait=120), 201)
        assert "<svg" in api.get(model["report"]).text
    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def installed(tmp_path):
    """A copy of the library with no compiled loops, and a way to run one of them there."""
    package = tmp_path / "voisin"
    shutil.copytree(Path(voisin.__file__).parent, package, ignore=shutil.ignore_patterns("__py*"))
    header = "from voisin.compiled.jit import inlined, kernel\n"
    (package / "compiled" / "step.py").write_text(f"{header}@inlined\ndef step(): return 1\n")
    loop = "from voisin.compiled.step import step\n@kernel\ndef loop(): return step()\n"
    (package / "compiled" / "loop.py").write_text(header + loop)
    show = "from voisin.compiled.loop import loop; print(loop(), len(loop.stats.cache_hits))"
    environment = plain_environment() | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": ""}

    def run(*launcher):
        command = [*launcher, sys.executable, "-B", "-c", show]
        value, n_hits = subprocess.check_output(command, env=environment).split()
        return int(value), "loaded" if int(n_hits) else "compiled"

    return package, run


def test_an_upgrade_of_a_step_recompiles_the_loops_that_call_it(installed):
    package, run = installed
    assert [run(), run()] == [(1, "compiled"), (1, "loaded")]
    step = package / "compiled" / "step.py"
    step.write_text(step.read_text().replace("return 1", "return 2"))
    assert run() == (2, "compiled")


@needs_sandbox
def test_with_no_writable_folder_loops_are_compiled_or_read(installed):
    _, run = installed
    assert [run(*READ_ONLY), run(), run(*READ_ONLY)] == [(1, "compiled")] * 2 + [(1, "loaded")]


def test_the_loops_import_nothing_of_ours_that_the_cache_does_not_follow():
    root = Path(voisin.__file__).parents[1]
    followed = {".".join(path.relative_to(root).with_suffix("").parts) for path in cache.SOURCES}
    imported = {
        node.module if node.module in followed else f"{node.module}.{name.name}"
        for path in cache.SOURCES
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("voisin")
        for name in node.names
    }
    assert "voisin.compiled.jit" in imported
    assert imported <= followed


@contextmanager
def fake_s3(refusals=0):
    """An empty bucket that knows only the plain DELETE. Gives its address and the deletes sent."""
    deletes = []

    class Handler(BaseHTTPRequestHandler):
        def do_DELETE(self):
            deletes.append((self.path, dict(self.headers)))
            self.reply(403 if len(deletes) <= refusals else 204, b"")

        def do_GET(self):
            self.reply(200, b"<ListBucketResult></ListBucketResult>")

        def reply(self, status, body):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{HOST}:{server.server_port}", deletes
        server.shutdown()


@contextmanager
def store_on(endpoint, folder, **variables):
    keys = {"storage_access_key": "ours", "storage_secret_key": "secret"}
    ours = Server(folder, storage_url="s3://bucket", storage_endpoint=endpoint, **keys)
    with mock.patch.dict(os.environ, ours.environment | variables, clear=True):
        store = Store.of(ServiceSettings(data_dir=folder))
        migrate(store.database)
        yield store
    store.database.close()


def test_a_delete_that_fails_is_logged_and_tried_until_it_holds(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(sweeper, "RETRY_SECONDS", 0.01)
    with fake_s3(refusals=2) as (endpoint, deletes), store_on(endpoint, tmp_path) as store:
        store.files.delete("models/one")
        assert "Could not delete models/one" in caplog.text
        with sweeper.sweeping(store):
            until(lambda: len(deletes) == 3)
        store.files.retry_deletes()
    assert [path for path, _ in deletes] == ["/bucket/models/one"] * 3


def test_amazons_other_variables_do_not_override_or_join_the_settings(tmp_path):
    with fake_s3() as (endpoint, deletes), fake_s3() as (other, strays):
        variables = {
            "AWS_ENDPOINT_URL_S3": other,
            "AWS_ENDPOINT_URL": other,
            "AWS_ACCESS_KEY_ID": "theirs",
            "AWS_SESSION_TOKEN": "theirs",
            "AWS_SKIP_SIGNATURE": "true",
        }
        with store_on(endpoint, tmp_path, **variables) as store:
            store.files.delete("models/one")
    [(_, headers)] = deletes
    assert "Credential=ours/" in headers["authorization"]
    assert ("theirs" in str(headers), strays) == (False, [])
