"""A model moves between services, and into Python, as one file."""

import json

import numpy as np
import polars as pl
import pytest
from safetensors import numpy as tensors

import voisin
from service.harness import LINE, PENGUINS, Server, answer, refusal
from voisin.files import archive

MEMBERS = [{"kind": "knn", "n_neighbors": 3, "scaling": "standard"}, {"kind": "linear"}]


def export(api, model):
    response = api.get(f"/v1/models/{model['id']}/export")
    assert response.status_code == 200, response.text
    return response.content


def import_(api, data, **params):
    return api.post("/v1/models/import", content=data, params=params)


def post_penguins(api, model, route, **params):
    path = f"/v1/models/{model['id']}/{route}"
    result = answer(api.post(path, content=PENGUINS.read_bytes(), params=params))
    return {field: value for field, value in result.items() if field != "model"}


def test_a_model_answers_the_same_in_another_service(api, penguins, species_model, tmp_path):
    method = {"kind": "aggregate", "dictionary": MEMBERS}
    models = [species_model, api.fit(penguins, method, target="body_mass_g")]
    with Server(tmp_path) as other:
        for model in models:
            moved = answer(import_(other.api, export(api, model), name="moved"), 201)
            assert (moved["status"], moved["imported"], model["imported"]) == ("ready", True, False)
            for field in ("request", "fitted", "risk", "inputs", "classes"):
                assert moved[field] == model[field]
            for route, params in (("predict", {"coverage": 0.9}), ("risk", {}), ("explain", {})):
                here = post_penguins(api, model, route, **params)
                assert post_penguins(other.api, moved, route, **params) == here
        assert moved["version"] == 2
        assert answer(other.api.get("/v1/datasets"))["items"] == []
        assert "moved@2" in other.api.get("/v1/models/moved/report").text
        member = {"kind": "aggregate", "dictionary": [{"kind": "model", "model": "moved"}]}
        unvalidated = {"target": "body_mass_g", "validation": {"kind": "none"}}
        user = other.api.fit(PENGUINS.read_bytes(), member, **unvalidated)
        assert user["pinned"] == {"moved": moved["id"]}


def test_python_opens_an_exported_file(api, mass_model, tmp_path):
    (tmp_path / "model").write_bytes(export(api, mass_model))
    predictions = voisin.load(tmp_path / "model").predict(pl.read_csv(PENGUINS))
    assert predictions.tolist() == post_penguins(api, mass_model, "predict")["predictions"]


def test_a_model_saved_in_python_is_served(api):
    X, y = np.arange(12.0).reshape(6, 2), list("aabbcc")
    estimator = voisin.KNNClassifier(n_neighbors=1, scaling="none").fit(X, y)
    data = voisin.dumps(estimator, {"by": "a script"})
    model = answer(api.post("/v1/models/import", files={"file": data}), 201)
    path = f"/v1/models/{model['id']}"
    assert model["request"]["method"]["n_neighbors"] == 1
    assert answer(api.post(f"{path}/predict", json={"rows": X.tolist()}))["predictions"] == y
    assert answer(api.post(f"{path}/risk", json={"rows": [[0, 1, "b"]]}))["zero_one"] == 1
    assert voisin.loads(export(api, model)).notes_["by"] == "a script"


def test_an_imported_model_reads_rows_as_its_training_table_was_read(api):
    dataset = api.upload(b"x;y\n1,5;1\n1500,5;2,5\n", decimal=",")
    moved = answer(import_(api, export(api, api.fit(dataset))), 201)
    predicted = api.post(f"/v1/models/{moved['id']}/predict", content=b"x;z\n1.500;a\n")
    assert answer(predicted)["predictions"] == [2.5]


def test_an_imported_model_depends_on_no_dataset(api):
    model = api.fit(LINE)
    moved = answer(import_(api, export(api, model)), 201)
    assert api.delete(f"/v1/models/{model['id']}").status_code == 204
    assert api.delete(f"/v1/datasets/{model['request']['dataset']}").status_code == 204
    assert api.predict(moved, {"x": [19]})["predictions"] == [4.5]
    kept = api.ask(moved, "explain", {"x": [19]}, keep="x")
    assert "imported" in refusal(kept, 422, "invalid_request")
    assert api.delete(f"/v1/models/{moved['id']}").status_code == 204


def test_an_import_can_be_repeated_under_one_key(api, mass_model, name):
    request = {"content": export(api, mass_model), "headers": {"Idempotency-Key": name}}
    first, again = (api.post(f"/v1/models/import?name={name}", **request) for _ in range(2))
    assert answer(first, 201)["id"] == answer(again, 201)["id"]
    assert answer(api.get(first.headers["Location"]))["version"] == 1
    refusal(api.post("/v1/models/import", **request), 422, "idempotency_key_reused")


def test_a_model_with_every_type_of_feature_is_imported(api):
    table = LINE | {
        "flag": [None, True, False, True],
        "day": ["2024-01-05", None, "2024-03-01", "2024-02-01"],
        "time": ["2024-01-05T10:30:00"] * 3 + [None],
        "town": ["a", "a", None, "b"],
    }
    model = api.fit(table)
    moved = answer(import_(api, export(api, model)), 201)
    assert len(moved["features"]) == 5
    assert api.predict(moved, table)["predictions"] == LINE["y"]


def from_the_future(data):
    return rewritten(data, lambda manifest: manifest.update(version=archive.VERSION + 1))


def incoherent(data):
    return rewritten(data, lambda manifest: manifest["objects"][-1]["fields"].update(held_out=7))


def rewritten(data, change):
    """The file with another manifest, and the checksum that goes with it."""
    arrays = tensors.load(data)
    manifest = json.loads(arrays["manifest"].tobytes())
    change(manifest)
    arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
    del arrays["checksum"]
    return tensors.save(arrays | {"checksum": np.array([archive._checksum(arrays)], np.uint32)})


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda data: b"", "damaged"),
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "checksum"),
        (lambda data: PENGUINS.read_bytes(), "not a Voisin model"),
        (lambda data: tensors.save({"weight": np.zeros(3)}), "not a Voisin model"),
        (incoherent, "damaged"),
        (from_the_future, "upgrade Voisin"),
    ],
)
def test_a_bad_file_is_refused_and_stores_nothing(api, mass_model, name, spoil, reason):
    response = import_(api, spoil(export(api, mass_model)), name=name)
    assert reason in refusal(response, 422, "invalid_request")
    assert api.get(f"/v1/models/{name}").status_code == 404


def test_an_oversized_file_is_refused(api):
    assert "VOISIN_MAX_BODY_SIZE" in refusal(import_(api, bytes(4_000_001)), 413, "too_large")
