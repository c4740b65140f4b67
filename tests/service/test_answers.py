"""Quantiles, bands, reasons, drift and refits, over HTTP."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from service.harness import PENGUINS, answer, refusal

CSV = {"accept": "text/csv"}
AT = {"x": [0.2, 0.5, 0.8]}


def wave(n, seed=0):
    random = np.random.default_rng(seed)
    x = random.random(n)
    return {"x": x.tolist(), "y": (np.sin(6 * x) + random.normal(size=n) / 4).tolist()}


@pytest.fixture(scope="module")
def line(api):
    return api.fit(wave(300), {"kind": "kernel", "degree": 1})


def test_json_a_table_and_a_batch_give_the_same_whole_answer(api, line):
    asked = {"quantiles": "0.9,0.1", "coverage": 0.8, "confidence": 0.95, "slopes": True}
    given = api.predict(line, AT, **asked)
    assert_allclose(given["quantiles"], np.transpose([given["upper"], given["lower"]]))
    assert_allclose(given["slopes"]["x"], 6 * np.cos(6 * np.array(AT["x"])), atol=2)
    path = f"/v1/models/{line['id']}/predict"
    table = pl.read_csv(api.post(path, params=asked, json={"columns": AT}, headers=CSV).content)
    assert table["quantile_0.1"].to_list() == given["lower"]
    assert table["slope_x"].to_list() == given["slopes"]["x"]
    for name in ("standard_error", "mean_lower", "mean_upper"):
        assert table[name].to_list() == given[name]
    batch = answer(api.request_batch(line, api.upload(AT), wait=120, **asked), 201)
    assert batch["options"]["quantiles"] == [0.9, 0.1]
    assert_frame_equal(api.frame(batch["result"]), table)


def test_tensors_take_quantiles_as_text(api, line):
    tensor = {"name": "x", "shape": [3], "datatype": "FP64", "data": AT["x"]}
    body = {"inputs": [tensor], "parameters": {"quantiles": "0.1,0.9", "slopes": True}}
    outputs = answer(api.post(f"/v2/models/{line['id']}/infer", json=body))["outputs"]
    [found] = [output for output in outputs if output["name"] == "quantiles"]
    expected = api.predict(line, AT, quantiles=[0.1, 0.9])["quantiles"]
    assert (found["shape"], found["data"]) == ([3, 2], np.ravel(expected).tolist())


@pytest.mark.parametrize("levels", ["0", "0.5,1", "half", "", "nan", "0.00001"])
def test_levels_that_cannot_be_given_are_refused(api, line, levels):
    response = api.ask(line, "predict", AT, quantiles=levels)
    assert "quantiles" in refusal(response, 422, "invalid_request")


def test_a_band_in_many_numbers_says_that_it_leaves_out_bias(api, mass_model):
    path = f"/v1/models/{mass_model['id']}/predict?confidence=0.9"
    last = answer(api.post(path, content=PENGUINS.read_bytes()))["warnings"][-1]
    assert last == {"column": "body_mass_g", "reason": "bias_not_covered", "rows": [*range(344)]}


def test_effects_contributions_and_drift_speak_of_the_users_columns(api, mass_model):
    path, birds = f"/v1/models/{mass_model['id']}", pl.read_csv(PENGUINS)
    effects = answer(api.get(f"{path}/effects", params={"column": "species"}))
    assert effects["values"] == ["Adelie", "Chinstrap", "Gentoo"]
    as_gentoo = birds.drop_nulls("body_mass_g").with_columns(species=pl.lit("Gentoo"))
    predicted = api.predict(mass_model, as_gentoo.to_dict(as_series=False))["predictions"]
    assert effects["predictions"][2] == pytest.approx(np.mean(predicted))
    assert "island" in refusal(api.get(f"{path}/effects?column=beak"), 422, "invalid_request")
    bird = birds[:1].write_csv()
    [item] = answer(api.post(f"{path}/explain?contributions=true", content=bird))["explanations"]
    assert list(item["contributions"]) == mass_model["features"]
    assert item["base"] + sum(item["contributions"].values()) == pytest.approx(item["prediction"])
    assert "base" not in answer(api.post(f"{path}/explain", content=bird))["explanations"][0]
    in_cm = birds.with_columns(pl.col("bill_depth_mm") / 10).write_csv()
    drift = answer(api.post(f"{path}/drift", content=in_cm))
    assert [own["column"] for own in drift["columns"] if own["drifted"]] == ["bill_depth_mm"]
    assert drift["far_share"] > 0.9


def test_cells_come_in_pages_or_as_a_table(api, line):
    model = api.fit(wave(100), {"kind": "partition", "cells": "quantile", "n_cells": 5})
    path = f"/v1/models/{model['id']}/cells"
    first = answer(api.get(path, params={"limit": 3}))
    second = answer(api.get(path, params={"cursor": first["next"]}))
    table = pl.read_csv(api.get(path, headers=CSV).content)
    assert (first["items"] + second["items"], second["next"]) == (table.to_dicts(), None)
    assert table["n_rows"].to_list() == [20] * 5
    assert "partition" in refusal(api.get(f"/v1/models/{line['id']}/cells"), 422, "invalid_request")


def test_a_refit_is_the_same_request_on_all_the_rows(api, name):
    old, new = wave(60), wave(30, seed=1)
    api.fit(old, {"kind": "knn"}, name=name)
    again = {"json": {"columns": new}, "headers": {"idempotency-key": name}}
    made, repeated = (answer(api.post(f"/v1/models/{name}/refit", **again), 201) for _ in "12")
    whole = api.fit({column: old[column] + new[column] for column in old}, {"kind": "knn"})
    assert (made["version"], made["n_rows"], repeated["id"]) == (2, 90, made["id"])
    assert made["risk"] == whole["risk"]
    assert api.predict(name, AT)["model"] == made["id"]


def test_an_untuned_refit_keeps_the_settings_and_the_intervals(api, name):
    old, new = (wave(n, n) | {"g": [i % 10 for i in range(n)], "w": [2] * n} for n in (60, 300))
    first = api.fit(old, {"kind": "knn"}, name=name, groups="g", sample_weight="w")
    made = answer(api.ask(name, "refit", new, retune=False), 201)
    assert (made["fitted"], made["n_rows"]) == (first["fitted"], 360)
    assert made["risk"]["held_out"] is None
    given = api.predict(name, AT, coverage=0.8)
    fixed = {"kind": "knn", "n_neighbors": first["fitted"]["n_neighbors"]}
    whole = api.fit(made["request"]["dataset"], fixed, features=["x"])
    assert_allclose(given["predictions"], api.predict(whole, AT)["predictions"])
    assert np.less(given["lower"], given["upper"]).all()


@pytest.mark.parametrize("retune", [True, False])
@pytest.mark.parametrize("labels", [("a", "b"), (3, 7)])
def test_a_refit_keeps_the_positive_class(api, labels, retune):
    table = {"x": [*range(20)], "y": [labels[0]] * 3 + [labels[1]] * 17}
    first = api.fit(table, task="classification")
    new = {"x": [*range(-20, 0)], "y": [labels[0]] * 20}
    made = answer(api.ask(first, "refit", new, retune=retune), 201)
    assert made["positive_class"] == first["positive_class"] == labels[0]
    assert repr(made["classes"]) == repr(first["classes"])


def test_a_refit_that_is_refused_stores_nothing(api, server):
    model = api.fit(wave(30), {"kind": "aggregate", "dictionary": [{"kind": "linear"}]})
    before = server.files()
    response = api.ask(model, "refit", wave(5), retune=False)
    assert "aggregate" in refusal(response, 422, "invalid_request")
    assert "'y'" in refusal(api.ask(model, "refit", AT), 422, "invalid_table")
    assert server.files() == before


def test_the_page_on_answers_runs_as_written(run_page):
    lines = run_page("docs/answers.md").splitlines()[-5:]
    quantiles, explained, effects, drift, refitted = map(json.loads, lines)
    assert len(quantiles["quantiles"][0]) == 3
    assert "species" in explained["explanations"][0]["contributions"]
    assert effects["values"] == ["female", "male", None]
    assert not any(column["drifted"] for column in drift["columns"])
    assert refitted["n_rows"] == 343
