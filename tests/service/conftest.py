from uuid import uuid4

import pytest

from service.harness import PENGUINS, Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One service for all the tests that neither stop it nor lock it."""
    with Server(tmp_path_factory.mktemp("service"), max_body_size="4MB") as running:
        yield running
    assert "Traceback" not in running.log.read_text()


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
