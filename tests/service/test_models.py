import re
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from service.harness import LINE, NEAREST, answer, refusal
from voisin_service.errors import NotFound
from voisin_service.operations.catalog import Catalog, load_estimator
from voisin_service.operations.datasets import read_frame

SHIFTED = LINE | {"y": [100 + y for y in LINE["y"]]}


def noisy(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 6, n)
    return {"x": x.tolist(), "y": (np.sin(x) + rng.normal(0, 0.3, n)).tolist()}


def first_prediction(api, ref):
    return api.predict(ref, {"x": [0]})["predictions"][0]


def test_a_model_shows_what_it_learned_from_a_table_with_text_and_holes(api, mass_model, penguins):
    assert (mass_model["status"], mass_model["progress"]) == ("ready", 1)
    assert (mass_model["task"], mass_model["n_rows_dropped"]) == ("regression", 2)
    sex = {"name": "sex", "type": "category", "required": True, "optional": False}
    assert sex | {"used_as": ["category"]} in mass_model["inputs"]
    assert mass_model["request"]["dataset"] == penguins
    assert mass_model["fitted"]["n_neighbors"] > 1
    risk = mass_model["risk"]
    assert risk["held_out"]["squared"] < risk["baseline"]["squared"] / 4
    assert answer(api.get(f"/v1/models/{mass_model['id']}/risk")) == risk


def test_the_request_shown_gives_the_same_model_again(api, mass_model):
    again = answer(api.post("/v1/models", json=mass_model["request"]), 201)
    assert (again["fitted"], again["risk"]) == (mass_model["fitted"], mass_model["risk"])


def test_a_datasets_name_means_its_newest(api, name):
    ids = [api.upload(table, name=name) for table in (LINE, SHIFTED)]
    assert api.fit(name)["request"]["dataset"] == ids[1]


def test_a_delete_that_races_a_fit_either_wins_or_is_refused(api):
    with ThreadPoolExecutor(2) as pool:
        for dataset in [api.upload(LINE) for _ in range(6)]:
            fit = pool.submit(api.request_fit, dataset)
            delete = pool.submit(api.delete, f"/v1/datasets/{dataset}")
            assert (fit.result().status_code, delete.result().status_code) in {
                (201, 409),
                (422, 204),
            }


def test_a_fit_that_is_not_waited_for_can_be_followed(api, name):
    response = api.request_fit(LINE, wait=0, name=name)
    queued = answer(response, 202)
    assert (queued["status"], queued["features"], queued["risk"]) == ("queued", ["x"], None)
    assert api.model(name, wait=60)["status"] == "ready"
    assert answer(api.get(response.headers["location"]))["id"] == queued["id"]


@pytest.mark.parametrize(
    ("validation", "n_held_out"),
    [
        ({"kind": "auto"}, 60),
        ({"kind": "kfold", "folds": 3}, 60),
        ({"kind": "holdout", "fraction": 0.25}, 15),
    ],
)
def test_validation_scores_the_rows_that_it_holds_out(api, validation, n_held_out):
    risk = api.fit(noisy(60), validation=validation)["risk"]
    assert (risk["empirical"]["n"], risk["empirical"]["squared"]) == (60, 0)
    assert risk["held_out"]["n"] == risk["baseline"]["n"] == n_held_out
    assert risk["held_out"]["squared"] > 0


def test_no_validation_gives_no_held_out_risk(api):
    risk = api.fit(noisy(60), validation={"kind": "none"})["risk"]
    assert risk["held_out"] is risk["baseline"] is None


def test_a_validation_dataset_is_scored_and_then_protected(api, name):
    other = api.upload(noisy(25, seed=1), name=name)
    model = api.fit(noisy(60), validation={"kind": "dataset", "dataset": name})
    assert model["request"]["validation"]["dataset"] == other
    risk = answer(api.post(f"/v1/models/{model['id']}/risk", json={"dataset": other}))
    assert model["risk"]["held_out"]["squared"] == pytest.approx(risk["squared"])
    assert model["id"] in refusal(api.delete(f"/v1/datasets/{other}"), 409, "in_use")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"target": "price"}, "price"),
        ({"features": ["x", "z"]}, "'z'"),
        ({"dataset": "ds_0"}, "ds_0"),
        ({"validation": {"kind": "dataset", "dataset": "ds_1"}}, "ds_1"),
        ({"name": "mdl_mine"}, "mdl_mine"),
        ({"name": "../up"}, "../up"),
        ({"metod": {}}, "metod"),
        ({"method": {"kind": "forest"}}, "forest"),
        ({"method": {"kind": "knn", "n_neighbours": 2}}, "n_neighbours"),
        ({"method": {"kind": "knn", "n_neighbors": 5}}, "n_neighbors"),
        ({"method": {"kind": "kernel", "bandwidth": -1}}, "bandwidth should be greater than 0 or"),
        ({"method": {"n_neighbors": 2}}, 'method needs a "kind"'),
        (
            {"method": {"kind": "aggregate", "dictionary": [{"kind": "model", "model": "no"}]}},
            "'no'",
        ),
    ],
)
def test_what_can_be_known_before_a_fit_is_refused_and_stores_nothing(api, fields, words):
    dataset = api.upload(LINE)
    assert words in refusal(api.request_fit(dataset, **fields), 422, "invalid_request")
    assert api.delete(f"/v1/datasets/{dataset}").status_code == 204


@pytest.mark.parametrize(
    "body", [b"{", b'{"random_state": NaN}', b'{"target": "\\ud800"}', b"\xff"]
)
def test_a_body_that_is_not_json_is_refused(api, body):
    assert "not JSON" in refusal(api.post("/v1/models", content=body), 422, "invalid_request")


def test_a_dictionary_too_large_for_memory_is_refused_before_it_is_made(api):
    dictionary = [{"kind": "halfspaces", "count": 100_000}] * 2000
    response = api.request_fit(LINE, {"kind": "aggregate", "dictionary": dictionary})
    assert "too large" in refusal(response, 422, "invalid_request")


def test_a_deeply_nested_value_is_refused(api):
    response = api.post("/v1/models", content=b'{"target": %b}' % (b"[" * 1000 + b"]" * 1000))
    assert "target should be a valid string" in refusal(response, 422, "invalid_request")


def test_na_as_a_label_must_be_settled_at_upload(api):
    table = b"x,y\n1,EU\n2,NA\n3,AS\n"
    assert "missing=NA" in refusal(api.request_fit(table), 422, "invalid_request")
    as_class, as_hole = api.upload(table, missing=""), api.upload(table, missing="NA")
    assert api.fit(as_class)["classes"] == ["AS", "EU", "NA"]
    assert api.fit(as_hole)["classes"] == ["AS", "EU"]
    joined = answer(api.post("/v1/datasets", json={"concat": [as_hole, api.upload(table)]}), 201)
    assert "missing=NA" in refusal(api.request_fit(joined["id"]), 422, "invalid_request")


def test_a_name_follows_its_newest_version_and_never_reuses_a_number(api, name):
    api.fit(LINE, name=name)
    assert first_prediction(api, name) == 1.5
    api.fit(SHIFTED, name=name)
    assert (first_prediction(api, name), first_prediction(api, f"{name}@1")) == (101.5, 1.5)
    assert api.delete(f"/v1/models/{name}@2").status_code == 204
    assert first_prediction(api, name) == 1.5
    refusal(api.ask(f"{name}@2", "predict", LINE), 404, "not_found")
    api.fit(LINE, name=name)
    listed = answer(api.get("/v1/models", params={"name": name}))["items"]
    assert [model["version"] for model in listed] == [3, 1]


def test_an_alias_moves_and_protects_its_model(api, name):
    api.fit(LINE, name=name)
    api.fit(SHIFTED, name=name)
    for version, expected in [(2, 101.5), (1, 1.5)]:
        assert answer(api.put(f"/v1/models/{name}@{version}/aliases/live"))["aliases"] == ["live"]
        assert first_prediction(api, f"{name}@live") == expected
    assert "'live'" in refusal(api.delete(f"/v1/models/{name}@1"), 409, "in_use")
    assert api.delete(f"/v1/models/{name}/aliases/live").status_code == 204
    refusal(api.get(f"/v1/models/{name}@live"), 404, "not_found")
    assert api.delete(f"/v1/models/{name}@1").status_code == 204


def test_an_alias_needs_a_named_model(api, mass_model):
    response = api.put(f"/v1/models/{mass_model['id']}/aliases/live")
    assert "no name" in refusal(response, 422, "invalid_request")


def test_delete_and_cancel_take_no_reference_that_can_move(api, name):
    api.fit(LINE, name=name)
    assert f"{name}@1" in refusal(api.delete(f"/v1/models/{name}"), 422, "invalid_request")
    assert f"{name}@1" in refusal(api.post(f"/v1/models/{name}/cancel"), 422, "invalid_request")
    refusal(api.post(f"/v1/models/{name}@1/cancel"), 409, "already_finished")


def test_a_dataset_goes_only_after_its_models(server, api):
    before = server.files()
    dataset = api.upload(LINE)
    model = api.fit(dataset)
    assert model["id"] in refusal(api.delete(f"/v1/datasets/{dataset}"), 409, "in_use")
    assert api.delete(f"/v1/models/{model['id']}").status_code == 204
    assert api.delete(f"/v1/datasets/{dataset}").status_code == 204
    assert server.files() == before


def test_repeats_with_one_idempotency_key_make_one_version(api, name):
    dataset, headers = api.upload(LINE), {"idempotency-key": name}
    with ThreadPoolExecutor(3) as pool:
        models = list(pool.map(lambda _: api.fit(dataset, name=name, headers=headers), range(3)))
    assert {(model["id"], model["version"]) for model in models} == {(models[0]["id"], 1)}
    refusal(api.request_fit(dataset, headers=headers), 422, "idempotency_key_reused")


def test_a_stored_member_is_pinned_protected_and_gains_nothing_by_memorising(api, name):
    rng = np.random.default_rng(0)
    dataset = api.upload({"x": rng.random(120).tolist(), "y": rng.normal(size=120).tolist()})
    member = api.fit(dataset, NEAREST, name=name)
    dictionary = [{"kind": "model", "model": name}, {"kind": "constant"}]
    blend = api.fit(dataset, {"kind": "aggregate", "dictionary": dictionary})
    assert blend["pinned"] == {name: member["id"]}
    assert blend["fitted"]["members"][0]["weight"] < 0.3
    api.fit(SHIFTED, name=name)
    assert abs(first_prediction(api, blend)) < 1
    assert blend["id"] in refusal(api.delete(f"/v1/models/{name}@1"), 409, "in_use")
    assert api.delete(f"/v1/models/{blend['id']}").status_code == 204
    assert api.delete(f"/v1/models/{name}@1").status_code == 204


def test_what_a_stored_member_needs_is_checked_before_the_fit(api):
    forecast = {"kind": "aggregate", "dictionary": [{"kind": "column", "column": "p"}]}
    forecast["solver"] = "span"  # whose weights cannot make up for a missing member
    member = {"kind": "model", "model": api.fit(LINE | {"p": LINE["x"]}, forecast)["id"]}
    table = SHIFTED | {"p": [1, None, 3, 4]}
    response = api.request_fit(table, {"kind": "aggregate", "dictionary": [member]})
    assert "'p' has no value in row 1" in refusal(response, 422, "invalid_request")


def test_a_damaged_model_fails_alone(server, api):
    damaged, sound = api.fit(LINE), api.fit(LINE)
    server.damage(damaged["id"], lambda data: data[:-9])
    assert damaged["id"] in refusal(api.ask(damaged, "predict", LINE), 500, "damaged_file")
    assert first_prediction(api, sound) == 1.5


def test_what_is_deleted_while_it_is_read_is_not_found(server, api, monkeypatch):
    dataset, model = api.upload(LINE), api.fit(LINE)["id"]
    with server.store() as store:
        read = store.files.read
        for path, resource_id, reader in [
            ("datasets", dataset, read_frame),
            ("models", model, load_estimator),
        ]:

            def read_too_late(key, url=f"/v1/{path}/{resource_id}"):
                api.delete(url).raise_for_status()
                return read(key)

            monkeypatch.setattr(store.files, "read", read_too_late)
            with pytest.raises(NotFound):
                reader(store, resource_id)


def test_a_deleted_model_leaves_any_cache_before_that_grows(server, api):
    gone, kept, new = (api.fit(LINE)["id"] for _ in range(3))
    with server.store() as store:
        catalog = Catalog(store, budget=2**30)
        held = {ref: weakref.ref(catalog.get(ref).estimator) for ref in (gone, kept)}
        api.delete(f"/v1/models/{gone}").raise_for_status()
        catalog.get(new)
        assert {ref for ref, estimator in held.items() if estimator() is not None} == {kept}


def test_an_alias_is_not_removed_through_another_version(api, name):
    _, second = (api.fit(LINE, name=name) for _ in range(2))
    api.put(f"/v1/models/{name}@2/aliases/live").raise_for_status()
    assert second["id"] in refusal(
        api.delete(f"/v1/models/{name}@1/aliases/live"), 404, "not_found"
    )
    assert api.model(f"{name}@live")["id"] == second["id"]


def test_no_route_ignores_an_unknown_query_field(api):
    for path, operations in answer(api.get("/openapi.json"))["paths"].items():
        is_api = path.startswith(("/v1", "/v2/models")) and not path.endswith("/report")
        for method in operations if is_api else ():
            response = api.request(method, re.sub(r"{\w+}", "x", path), params={"typo": 1}, json={})
            assert "typo" in refusal(response, 422, "invalid_request"), (method, path)
