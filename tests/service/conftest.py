import os
import re
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import pytest

from service.cluster import Cluster
from service.harness import PENGUINS, ROOT, VOISIN, Server


def pytest_addoption(parser):
    parser.addoption("--cluster", action="store_true", help="Test on PostgreSQL, S3 and Dask.")


def pytest_collection_modifyitems(config, items):
    """Tests of the shared service run either way, and the others only where they belong."""
    on_cluster = config.getoption("cluster", default=False)

    def belongs(item):
        return "server" in item.fixturenames or ("cluster" in item.fixturenames) == on_cluster

    config.hook.pytest_deselected(items=[item for item in items if not belongs(item)])
    items[:] = filter(belongs, items)


@pytest.fixture(scope="session")
def server(request, tmp_path_factory):
    """One service for all the tests that neither stop it nor lock it."""
    kind = Cluster if request.config.getoption("cluster", default=False) else Server
    with kind(tmp_path_factory.mktemp("service"), max_body_size="4MB") as started:
        running = started.servers[0] if kind is Cluster else started
        yield running
    assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """One whose parts may be stopped."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture(scope="session")
def api(server):
    return server.api


@pytest.fixture
def name():
    """A model name that no other test uses."""
    return f"m{uuid4().hex}"


@pytest.fixture(scope="session")
def penguins(api):
    return api.upload(PENGUINS.read_bytes())


@pytest.fixture(scope="session")
def mass_model(api, penguins):
    return api.fit(penguins, {"kind": "knn", "scaling": "standard"}, target="body_mass_g")


@pytest.fixture(scope="session")
def species_model(api, penguins):
    return api.fit(penguins, {"kind": "kernel", "scaling": "standard"}, target="species")


@pytest.fixture
def run_page(server, tmp_path):
    """Run a page's shell and Python blocks in order, and return what they print."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = server.environment | {
        "VOISIN_URL": f"http://{server.address}",
        "PATH": f"{Path(VOISIN).parent}{os.pathsep}{os.environ['PATH']}",
    }
    curl = 'curl() { command curl --fail-with-body "$@" && echo; }\n'

    def run_block(language, code):
        code = code.replace("localhost:8000", server.address).replace(".venv/bin/", "")
        command = ["sh", "-ec", curl + code] if language == "sh" else [sys.executable, "-c", code]
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
        )
        assert (result.returncode, result.stderr) == (0, ""), code + result.stdout
        return result.stdout

    def run(page):
        found = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
        return "".join(run_block(*block) for block in found if not block[1].startswith("make"))

    return run
