"""The README, the manual and the OpenAPI document tell the truth."""

import json
import re

import pytest

from service.harness import ROOT, answer, refusal
from voisin_service.errors import Code
from voisin_service.settings import ServiceSettings


@pytest.fixture(scope="module")
def document(api):
    return answer(api.get("/openapi.json"))


def examples(document, path):
    content = document["paths"][path]["post"]["requestBody"]["content"]
    return {key: item["value"] for key, item in content["application/json"]["examples"].items()}


def shown(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def errors_in(summary):
    return [float(value) for value in re.findall(r"RMSE ([\d.]+)", summary)]


def test_the_readme_runs_as_written(run_page):
    prediction = json.loads(run_page("README.md").splitlines()[-1])
    promised = json.loads(shown("README.md", "json")[0])
    assert prediction.keys() == promised.keys()
    assert prediction["predictions"] == pytest.approx(promised["predictions"], rel=0.05)


def test_the_tutorial_runs_as_written(run_page):
    printed = run_page("docs/tutorial.md")
    summary, predictions = shown("docs/tutorial.md", "text")
    assert errors_in(printed)[:4] == pytest.approx([*errors_in(summary), 385], rel=0.05)
    assert "".join(summary.splitlines(keepends=True)[1:4]) in printed
    assert predictions.splitlines()[0] in printed


def test_the_api_page_runs_as_written(run_page):
    printed = run_page("docs/api.md")
    assert "species,prediction" in printed
    assert json.loads(printed.splitlines()[-1])["imported"]


def test_the_clients_page_runs_as_written(run_page):
    assert run_page("docs/clients.md").splitlines()[-1].startswith("invalid_table")


def test_the_protocols_page_runs_as_written(run_page):
    result = json.loads(run_page("docs/inference-protocol.md").splitlines()[-2])
    promised = json.loads(shown("docs/inference-protocol.md", "json")[0])
    assert result.keys() == promised.keys()
    assert result["outputs"][0]["data"] == pytest.approx(promised["outputs"][0]["data"], rel=0.05)


def test_the_manuals_links_lead_to_files():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    links = [
        page.parent / link
        for page in pages
        for link in re.findall(r"\]\((?!https?:)([\w./-]+\.\w+)[#)]", page.read_text())
    ]
    assert len(links) > 20
    assert [link for link in links if not link.exists()] == []


def test_the_openapi_file_is_current(document):
    stored = json.loads((ROOT / "openapi" / "openapi.json").read_text())
    assert stored == document, "Run `make openapi`."


def test_every_reference_in_the_openapi_document_resolves(document):
    named = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(document)))
    assert named == set(document["components"]["schemas"])


def test_the_examples_of_the_docs_page_work_as_they_stand(api, document):
    for body in examples(document, "/v1/datasets").values():
        assert answer(api.post("/v1/datasets?name=penguins", json=body), 201)["n_rows"] == 25
    fits = examples(document, "/v1/models").values()
    models = [answer(api.post("/v1/models?wait=120", json=body), 201) for body in fits]
    assert {m["fitted"]["kind"] for m in models} == {"aggregate", "knn", "kernel", "partition"}
    paths = [f"/v1/models/{{ref}}/{route}" for route in ("predict", "risk", "explain")]
    for path in (*paths, "/v2/models/{ref}/infer"):
        for body in examples(document, path).values():
            answer(api.post(path.format(ref="penguins"), json=body))


def test_every_route_and_parameter_is_described(document):
    for operation in (item for path in document["paths"].values() for item in path.values()):
        assert operation["description"].replace("`", "").startswith(f"{operation['summary']}.")
        assert all(parameter["description"] for parameter in operation.get("parameters", ()))


def test_the_docs_page_needs_nothing_from_elsewhere(api):
    page = api.get("/docs").text
    assets = re.findall(r'(?:src|href)="(/[^"]+)"', page)
    assert "swagger-ui" in page
    assert "://" not in page
    assert {api.get(asset).status_code for asset in assets} == {200}


def test_a_wrong_path_or_method_is_a_problem_too(api):
    assert "/v1/nothing" in refusal(api.get("/v1/nothing"), 404, "not_found")
    assert "PUT" in refusal(api.put("/v1/datasets"), 405, "method_not_allowed")


def test_the_manual_lists_every_code_and_setting():
    api_page, operations = ((ROOT / "docs" / n).read_text() for n in ("api.md", "operations.md"))
    assert [code for code in Code if f"`{code}`" not in api_page] == []
    assert [
        n for n in ServiceSettings.model_fields if f"`VOISIN_{n.upper()}`" not in operations
    ] == []
