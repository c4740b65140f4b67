"""The README, the manual and the OpenAPI document tell the truth."""

import json
import re
import subprocess

import pytest

from service.harness import ROOT, answer, refusal
from voisin_service.errors import Code
from voisin_service.settings import Settings


@pytest.fixture(scope="module")
def document(api):
    return answer(api.get("/openapi.json"))


def examples(document, path):
    content = document["paths"][path]["post"]["requestBody"]["content"]
    return {key: item["value"] for key, item in content["application/json"]["examples"].items()}


def run_requests(server, page):
    """Run a page's blocks of curl commands as one script, and return what they print."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    script = "".join(block for block in blocks if "curl" in block)
    curl = 'curl() { command curl --noproxy "*" --fail-with-body "$@" && echo; }\n'
    command = ["sh", "-ec", curl + script.replace("localhost:8000", server.address)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=180)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.splitlines()


def test_the_readme_and_then_the_api_page_run_as_written(server):
    model, prediction = map(json.loads, run_requests(server, "README.md"))
    shown = json.loads(re.search(r"```json\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1])
    assert model["risk"]["held_out"]["squared"] < model["risk"]["baseline"]["squared"] / 4
    assert prediction.keys() == shown.keys()
    assert prediction["predictions"] == pytest.approx(shown["predictions"], rel=0.05)
    assert any(
        line.startswith("species,prediction") for line in run_requests(server, "docs/api.md")
    )


def test_the_openapi_file_is_current(document):
    stored = json.loads((ROOT / "openapi" / "openapi.json").read_text())
    assert stored == document, "Run `make openapi`."


def test_every_reference_in_the_openapi_document_resolves(document):
    named = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(document)))
    assert named == set(document["components"]["schemas"])


def test_the_examples_of_the_docs_page_work(api, document, penguins):
    for body in examples(document, "/v1/datasets").values():
        assert answer(api.post("/v1/datasets", json=body), 201)["n_rows"] > 1
    # The README's test fits the default method.
    for key, body in examples(document, "/v1/models").items():
        if key != "default":
            answer(api.post("/v1/models?wait=120", json=body | {"dataset": penguins}), 201)
    for route in ("predict", "risk", "explain"):
        for body in examples(document, f"/v1/models/{{ref}}/{route}").values():
            answer(api.post(f"/v1/models/penguins/{route}", json=body))


def test_the_docs_page_needs_nothing_from_elsewhere(api):
    page = api.get("/", follow_redirects=True).text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert "swagger-ui" in page
    assert "://" not in page
    assert {api.get(asset).status_code for asset in assets} == {200}


def test_a_wrong_path_or_method_is_a_problem_too(api):
    assert "/v1/nothing" in refusal(api.get("/v1/nothing"), 404, "not_found")
    assert "PUT" in refusal(api.put("/v1/datasets"), 405, "method_not_allowed")


def test_the_manual_lists_every_code_and_setting():
    api_page, operations = ((ROOT / "docs" / n).read_text() for n in ("api.md", "operations.md"))
    assert [code for code in Code if f"`{code}`" not in api_page] == []
    assert [n for n in Settings.model_fields if f"`VOISIN_{n.upper()}`" not in operations] == []
