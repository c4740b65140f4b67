"""An error that is no refusal is a defect: the client is not blamed, and the log has it."""

import json
import os

import pytest

from service.harness import LINE, Server, refusal, until

# Python runs this as it starts, in the API process and in its workers.
FAULTS = """
import voisin

def spoil(owner, name, is_due):
    sound = getattr(owner, name)

    def spoiled(*arguments, **options):
        if is_due(*arguments):
            int("Hor" + "tense")
        return sound(*arguments, **options)

    setattr(owner, name, spoiled)

spoil(voisin.Estimator, "ask", lambda _, rows, *more: "x" in rows and 13 in list(rows["x"]))
spoil(voisin.Plan, "run", lambda plan, *more: plan.description.features == ["late"])
spoil(voisin, "plan", lambda recipe: recipe.name == "early")
"""
UNLUCKY = {"x": [0, 13]}


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    server = Server(folder := tmp_path_factory.mktemp("faulty"))
    (folder / "sitecustomize.py").write_text(FAULTS)
    paths = filter(None, [str(folder), server.environment.get("PYTHONPATH")])
    server.environment["PYTHONPATH"] = os.pathsep.join(paths)
    with server:
        server.api.fit(LINE, name="line")
        yield server
    assert "Hortense" not in server.log.read_text()


def is_logged(server, **fields):
    def found():
        failures = [entry for entry in server.entries() if "exception" in entry]
        return [entry for entry in failures if fields.items() <= entry.items()]

    return until(found)[0]["exception"].endswith("ValueError")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/models/line/predict", {"columns": UNLUCKY}),
        ("/v1/models/line/predict?keep=x", {"columns": UNLUCKY}),
        (
            "/v2/models/line/infer",
            {"inputs": [{"name": "x", "datatype": "FP64", "shape": [1], "data": [13]}]},
        ),
    ],
)
def test_in_a_request_it_is_a_500(faulty, path, body):
    response = faulty.api.post(path, content=json.dumps(body))
    assert "Hortense" not in refusal(response, 500, "internal_error")
    assert is_logged(faulty, request_id=response.headers["x-request-id"])


def test_before_a_fit_it_is_a_500(faulty):
    response = faulty.api.request_fit(LINE, name="early")
    refusal(response, 500, "internal_error")
    assert is_logged(faulty, request_id=response.headers["x-request-id"])


def test_in_a_fit_it_is_a_500_that_names_the_model(faulty):
    response = faulty.api.request_fit({"late": LINE["x"], "y": LINE["y"]})
    assert "Hortense" not in refusal(response, 500, "internal_error")
    model = faulty.api.model(response.json()["model"])
    assert model["status"] == "failed"
    assert is_logged(faulty, job=model["id"])


def test_in_a_batch_it_is_a_500(faulty):
    api = faulty.api
    response = api.request_batch(api.model("line"), api.upload(UNLUCKY), wait=120)
    refusal(response, 500, "internal_error")
    [batch] = api.every("batches")
    assert batch["status"] == "failed"
    assert is_logged(faulty, job=batch["id"])
