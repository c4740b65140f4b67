"""An ONNX model is served, scored, blended and moved as any other is."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from onnx import helper

import voisin
from onnx_files import NUMBERS, TABLE, constant, export, graph, loop
from service.harness import SLOW, Server, answer, random_table, refusal

CSV = TABLE.to_csv(index=False).encode()
node = helper.make_node


def send(api, data, **params):
    return api.post("/v1/models/import", content=data, params={"wait": 120} | params)


def import_(api, source, target, **params):
    file = export(source, target)
    return answer(send(api, file.data, **file.names | params), 201)


def post(api, model, route, content=CSV):
    return api.post(f"/v1/models/{model['id']}/{route}", content=content)


@pytest.fixture(scope="module")
def boosted(api):
    return import_(api, "xgboost", "body_mass_g", features=",".join(NUMBERS))


@pytest.mark.parametrize(
    ("source", "target", "params"),
    [
        ("pipeline", "body_mass_g", {}),
        ("pipeline", "species", {}),
        ("xgboost", "species", {}),
        ("lightgbm", "heavy", {"classes": "false,true"}),
    ],
)
def test_it_predicts_and_is_scored_as_its_source(api, source, target, params):
    model, expected = import_(api, source, target, **params), export(source, target).expected
    assert (model["fitted"]["kind"], model["request"]["method"]["kind"]) == ("onnx", "onnx")
    assert (model["imported"], model["n_rows"], model["risk"]["empirical"]) == (True, 0, None)
    predicted, risk = answer(post(api, model, "predict")), answer(post(api, model, "risk"))
    assert_allclose(predicted.get("probabilities", predicted["predictions"]), expected, 2e-6, 1e-6)
    if model["classes"]:
        assert model["classes"] == sorted(TABLE[target].unique())
        wrong = np.array(model["classes"])[expected.argmax(axis=1)] != TABLE[target]
        assert risk["zero_one"] == pytest.approx(wrong.mean())
    else:
        assert risk["mae"] == pytest.approx(np.abs(expected - TABLE[target]).mean(), 1e-5)
    assert risk["n_in_training"] is None


def test_batches_and_the_inference_protocol(api, boosted):
    expected = export("xgboost", "body_mass_g").expected
    batch = answer(api.request_batch(boosted, api.upload(CSV), wait=120), 201)
    assert_allclose(api.frame(batch["result"])["prediction"], expected, 2e-6)
    rows = TABLE[NUMBERS][:2].to_numpy()
    tensor = {"name": "X", "shape": [2, 3], "datatype": "FP32", "data": rows.ravel().tolist()}
    inferred = answer(api.post(f"/v2/models/{boosted['id']}/infer", json={"inputs": [tensor]}))
    assert_allclose(inferred["outputs"][0]["data"], expected[:2], 2e-6)
    assert "training rows" in refusal(post(api, boosted, "explain"), 422, "invalid_request")


def test_it_and_a_blend_of_it_move_as_files(api, boosted):
    members = [{"kind": "model", "model": boosted["id"]}, {"kind": "linear"}]
    blend = api.fit(CSV, {"kind": "aggregate", "dictionary": members}, target="body_mass_g")
    assert blend["fitted"]["members"][0]["weight"] > 0
    for model in (boosted, blend):
        file = api.get(f"/v1/models/{model['id']}/export").content
        expected = answer(post(api, model, "predict"))["predictions"]
        assert voisin.loads(file).predict(TABLE).tolist() == expected
        moved = answer(send(api, file), 201)
        assert answer(post(api, moved, "predict"))["predictions"] == expected
        assert moved["request"] == model["request"]
        assert "own names" in refusal(send(api, file, target="y"), 422, "invalid_request")


@pytest.mark.parametrize(
    ("file", "params", "reason"),
    [
        (graph(node("Abs", ["x"], ["out"])), {}, "needs target="),
        (CSV, {"target": "y"}, "not an ONNX model"),
        (graph(loop("")), {"target": "y"}, "unbounded loop"),
        (graph(node("Add", ["x", "nothing"], ["out"])), {"target": "y"}, "cannot be loaded"),
    ],
    ids=range(4),
)
def test_a_refused_file_leaves_nothing(server, api, name, file, params, reason):
    before = server.files()
    assert reason in refusal(send(api, file, name=name, **params), 422, "invalid_request")
    assert api.get(f"/v1/models/{name}").status_code == 404
    assert set(server.files()) <= set(before)


def test_the_manuals_page_runs_as_written(run_page):
    _, alone, _, blend, predicted = map(json.loads, run_page("docs/onnx.md").splitlines())
    assert all(member["weight"] > 0 for member in blend["fitted"]["members"])
    assert blend["risk"]["held_out"]["rmse"] < alone["rmse"]
    assert not blend["warnings"]
    assert predicted["lower"] < predicted["predictions"] < predicted["upper"]


def endless():
    """Each turn of its bounded loop multiplies two large matrices."""

    def step(before, after):
        return [
            node("Expand", [before, "shape"], ["wide"]),
            node("MatMul", ["wide", "wide"], ["product"]),
            node("ReduceMin", ["product"], [after]),
        ]

    weights = [constant("n", 100_000), constant("shape", [1500, 1500])]
    return graph(loop("n", step=step), weights=weights)


def test_a_graph_waits_for_a_worker_runs_under_its_limits_and_is_backed_up(tmp_path):
    file, slow = export("xgboost", "body_mass_g"), random_table(40_000)
    with Server(tmp_path / "first", workers=1) as server:
        api = server.api
        fit = answer(api.request_fit(slow, wait=0, **SLOW), 202)
        model = answer(send(api, file.data, **file.names, wait=0), 202)
        refusal(post(api, model, "predict"), 409, "not_ready")
        answer(api.post(f"/v1/models/{fit['id']}/cancel"))
        assert api.model(model["id"], wait=120)["status"] == "ready"
        own = api.get(f"/v1/models/{model['id']}/export").content
        assert answer(send(api, own, wait=0), 202)["status"] != "ready"
        assert server.command("backup", tmp_path / "copy").returncode == 0
    restored = Server(tmp_path / "second", max_fit_seconds=3)
    assert restored.command("restore", tmp_path / "copy").returncode == 0
    with restored:
        assert_allclose(
            answer(post(restored.api, model, "predict"))["predictions"], file.expected, 2e-6
        )
        response = send(restored.api, endless(), target="y")
        assert "VOISIN_MAX_FIT_SECONDS" in refusal(response, 422, "invalid_request")
