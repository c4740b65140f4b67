"""Requests generated from the OpenAPI document get no 500, and no answer that it does not list."""

import subprocess
import sys
from pathlib import Path

from service.harness import PENGUINS, Server, plain_environment
from service.streaming import create

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)
# Most requests name things that exist, so that they get past the 404. None waits for a job.
CONFIGURATION = """
[parameters]
"query.wait" = 0
"path.ref" = { dictionary = "refs", probability = 0.8 }
"path.name" = { dictionary = "refs", probability = 0.8 }
"path.id" = { dictionary = "ids", probability = 0.8 }
[dictionaries.refs]
values = ["penguins", "species"]
[dictionaries.ids]
values = %r
"""


def test_generated_requests_stay_within_the_document(tmp_path):
    with Server(tmp_path, fit_slots=1, max_fit_seconds=60) as server:
        api = server.api
        dataset = api.upload(PENGUINS.read_bytes(), name="penguins")
        model = api.fit(dataset, name="penguins", target="body_mass_g")
        api.fit(dataset, name="species", target="species")
        for name in ("penguins", "species"):
            api.put(f"/v1/models/{name}/aliases/kept").raise_for_status()
        create(api, "penguins")
        batch = api.request_batch(model, dataset).json()["id"]
        (tmp_path / "schemathesis.toml").write_text(CONFIGURATION % [dataset, batch])
        command = [Path(sys.executable).with_name("schemathesis"), "run"]
        command += [f"http://{server.address}/openapi.json", "--checks", ",".join(CHECKS)]
        command += ["--phases", "fuzzing", "--seed", "0", "--max-examples", "8"]
        command += ["--suppress-health-check", "all", "--generation-database", "none"]
        result = subprocess.run(
            command, cwd=tmp_path, env=plain_environment(), capture_output=True, timeout=900
        )
    assert result.returncode == 0, result.stdout.decode() + result.stderr.decode()
    assert "Traceback" not in server.log.read_text()
