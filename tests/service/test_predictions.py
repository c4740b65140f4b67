import io

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from service.harness import LINE, PENGUINS, answer, refusal

BIRDS = pl.read_csv(PENGUINS).drop_nulls().gather_every(60)
COLUMNS = BIRDS.to_dict(as_series=False)


def path(model, route="predict"):
    return f"/v1/models/{model['id']}/{route}"


def as_csv(api, model, columns, **params):
    headers = {"accept": "text/csv"}
    return api.post(path(model), json={"columns": columns}, params=params, headers=headers)


@pytest.fixture(scope="module")
def switch_model(api):
    table = {"x": [0, 1, 2, 3, 4, 5], "y": [False, False, True, False, True, True]}
    return api.fit(table, {"kind": "knn", "n_neighbors": 3, "scaling": "none"})


def test_every_form_of_the_same_rows_gives_the_same_answer(api, mass_model):
    parquet = io.BytesIO()
    BIRDS.write_parquet(parquet)
    bodies = [
        {"json": {"rows": BIRDS.to_dicts()}},
        {"json": BIRDS.to_dicts()},
        {"json": {"rows": BIRDS.select(mass_model["features"]).rows()}},
        {"json": {"dataset": api.upload(COLUMNS)}},
        {"content": BIRDS.write_csv(separator=";", decimal_comma=True)},
        {"content": BIRDS.write_ndjson()},
        {"files": {"file": parquet.getvalue()}},
    ]
    expected = api.predict(mass_model, COLUMNS)
    assert set(expected) == {"model", "predictions", "empty", "warnings"}
    assert_allclose(expected["predictions"], BIRDS["body_mass_g"], rtol=0.25)
    assert [answer(api.post(path(mass_model), **body)) for body in bodies] == [expected] * 7


def test_a_large_request_agrees_with_a_small_one(api, mass_model):
    many = pl.concat([BIRDS] * 500).to_dict(as_series=False)
    few = api.predict(mass_model, COLUMNS)["predictions"]
    assert_allclose(api.predict(mass_model, many)["predictions"], few * 500)


def test_classification_gives_labels_probabilities_and_sets(api, species_model):
    result = api.predict(species_model, COLUMNS, coverage=0.9)
    assert result["classes"] == ["Adelie", "Chinstrap", "Gentoo"]
    assert result["predictions"] == COLUMNS["species"]
    assert_allclose(np.sum(result["probabilities"], axis=1), 1)
    table = pl.read_csv(as_csv(api, species_model, COLUMNS, coverage=0.9).content)
    assert_allclose(table["probability_Gentoo"], np.array(result["probabilities"])[:, 2])
    assert table["in_set_Adelie"].to_list() == ["Adelie" in labels for labels in result["sets"]]


def test_intervals_hold_the_prediction_and_widen_with_coverage(api, mass_model):
    narrow, wide = (api.predict(mass_model, COLUMNS, coverage=c) for c in (0.5, 0.95))
    bounds = [wide["lower"], narrow["lower"], wide["predictions"], narrow["upper"], wide["upper"]]
    assert (np.diff(bounds, axis=0) > 0).all()


@pytest.mark.parametrize(
    ("accept", "read"),
    [
        ("text/csv", pl.read_csv),
        ("application/vnd.apache.parquet", pl.read_parquet),
        ("application/vnd.apache.arrow.file", pl.read_ipc),
    ],
)
def test_a_table_answer_holds_what_the_json_does(api, mass_model, accept, read):
    rows = COLUMNS | {"ring": list("abcdef"), "island": ["Anvers", *COLUMNS["island"][1:]]}
    params = {"keep": "ring,year", "coverage": 0.8}
    result = api.predict(mass_model, rows, **params)
    assert result["kept"] == {"ring": rows["ring"], "year": rows["year"]}
    response = api.post(
        path(mass_model), json={"columns": rows}, params=params, headers={"accept": accept}
    )
    table = read(response.content)
    assert response.headers["voisin-model"] == mass_model["id"]
    assert table.columns == ["ring", "year", "prediction", "lower", "upper", "empty", "warnings"]
    assert_allclose(table["prediction"], result["predictions"])
    assert_allclose(table["upper"], result["upper"])
    assert table["warnings"].to_list() == ["island: unseen", *[None] * 5]


def test_kept_text_is_not_retyped_and_is_no_formula_in_csv(api):
    model = api.fit(LINE)
    result = answer(api.post(path(model), params={"keep": "zip"}, content=b"x,zip\n0,01230\n"))
    assert result["kept"] == {"zip": ["01230"]}
    table = pl.read_csv(as_csv(api, model, {"x": [0], "note": ["=1+1"]}, keep="note").content)
    assert not table["note"][0].startswith("=")


def test_a_kept_column_cannot_hide_the_prediction(api, switch_model):
    response = as_csv(api, switch_model, {"x": [0], "prediction": [1]}, keep="prediction")
    assert "'prediction'" in refusal(response, 422, "invalid_request")


def test_warnings_point_at_values_that_are_missing_unseen_or_far(api, mass_model):
    odd = {"bill_depth_mm": None, "island": "Anvers", "flipper_length_mm": 9000}
    rows = [BIRDS.row(0, named=True) | {column: value} for column, value in odd.items()]
    warnings = answer(api.post(path(mass_model), json=rows))["warnings"]
    assert {item["column"]: item["rows"] for item in warnings} == {
        column: [row] for row, column in enumerate(odd)
    }


def test_a_threshold_replaces_one_half_in_predictions_and_in_risk(api, switch_model):
    rows = {"x": [0.9, 3.9], "y": [True, True]}
    assert api.predict(switch_model, rows)["predictions"] == [False, True]
    assert api.predict(switch_model, rows, threshold=0.3)["predictions"] == [True, True]
    assert answer(api.ask(switch_model, "risk", rows))["zero_one"] == 0.5
    assert answer(api.ask(switch_model, "risk", rows, threshold=0.3))["zero_one"] == 0
    stored = answer(api.get(path(switch_model, "risk"), params={"threshold": 0.3}))
    assert stored["empirical"]["zero_one"] == 0.5 != switch_model["risk"]["empirical"]["zero_one"]


def test_risk_uses_the_weights_sent_and_skips_rows_with_no_target(api):
    model = api.fit(LINE | {"w": [1, 1, 2, 2]}, sample_weight="w")
    rows = {"x": [0, 10, 20], "y": [2.5, 5.5, None]}
    plain = answer(api.ask(model, "risk", rows))
    weighted = answer(api.ask(model, "risk", rows | {"w": [3, 1, 1]}))
    assert (plain["n"], plain["squared"], weighted["squared"]) == pytest.approx((2, 5, 3))


def test_explanations_add_up_and_point_at_rows_of_the_dataset(api):
    table = {"x": [5, 0, 1, 9], "y": [None, 2.0, 4.0, 50.0], "who": ["Ax", "By", "Cz", "Dw"]}
    model = api.fit(table, {"kind": "knn", "n_neighbors": 2, "scaling": "none"}, features=["x"])
    [item] = answer(api.ask(model, "explain", {"x": [0.2]}, keep="who"))["explanations"]
    assert {(n["row"], n["kept"]["who"]) for n in item["neighbors"]} == {(1, "By"), (2, "Cz")}
    assert sum(n["weight"] * n["target"] for n in item["neighbors"]) == item["prediction"] == 3
    [item] = answer(api.ask(model, "explain", {"x": [0.2]}, top=1))["explanations"]
    assert (len(item["neighbors"]), item["other_weight"]) == (1, 0.5)


def test_diagnostics_hold_the_curve_that_chose_the_setting(api, mass_model):
    diagnostics = answer(api.get(path(mass_model, "diagnostics")))
    curve = diagnostics["tuning_curve"]
    assert curve["values"][np.argmin(curve["squared"])] == mass_model["fitted"]["n_neighbors"]
    assert [scale["name"] for scale in diagnostics["feature_scales"]] == mass_model["features"]
    assert diagnostics["consistency"]["non_empty_share"] == 1


@pytest.mark.parametrize(
    ("route", "change", "params", "code", "words"),
    [
        ("predict", {"year": None}, {}, "invalid_table", "year"),
        ("predict", {"year": ["soon"] * 6}, {}, "invalid_table", "soon"),
        ("predict", {}, {"keep": "ring"}, "invalid_table", "ring"),
        ("predict", {}, {"coverge": 0.9}, "invalid_request", "coverge"),
        ("predict", {}, {"coverage": "nan"}, "invalid_request", "coverage"),
        ("predict", {}, {"coverage": 0.99999}, "invalid_request", "coverage"),
        ("predict", {}, {"threshold": 0.4}, "invalid_request", "threshold"),
        ("risk", {"body_mass_g": None}, {}, "invalid_table", "body_mass_g"),
        ("explain", {}, {"keep": "ring"}, "invalid_request", "ring"),
    ],
)
def test_a_refusal_names_what_is_wrong(api, mass_model, route, change, params, code, words):
    columns = {name: values for name, values in (COLUMNS | change).items() if values}
    assert words in refusal(api.ask(mass_model, route, columns, **params), 422, code)


def test_a_model_knows_its_categories_in_the_services_own_csv(api):
    dataset = api.upload({"g": ["-", "A+", "-x", "@home"], "y": ["+", "-", "=", "-"]})
    model = api.fit(dataset)
    file = api.get(f"/v1/datasets/{dataset}/rows", headers={"accept": "text/csv"}).content
    assert file == b"g,y\n-,+\nA+,-\n'-x,'=\n'@home,-\n"
    result = answer(api.post(path(model), content=file))
    assert (result["predictions"], result["warnings"]) == (["+", "-", "=", "-"], [])
    assert answer(api.post(path(model, "risk"), content=file))["zero_one"] == 0


def test_an_arrow_stream_is_offered(api):
    headers = {"accept": "application/vnd.apache.arrow.stream"}
    response = api.post(path(api.fit(LINE)), json={"rows": [[10]]}, headers=headers)
    assert pl.read_ipc_stream(response.content)["prediction"].to_list() == [2.5]
