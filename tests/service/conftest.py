from uuid import uuid4

import pytest

from service.cluster import Cluster
from service.harness import PENGUINS, Server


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
