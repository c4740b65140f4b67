"""What keeps a score from flattering, and a warning from telling, as a client meets it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

import voisin
from service.harness import Server, answer, bearer, refusal

KNN = {"kind": "knn", "n_neighbors": 15, "scaling": "standard"}


def loans(n_rows, seed):
    x = np.random.default_rng(seed).normal(size=(3, n_rows))
    y = np.where(x[0] + x[2] / 2 > 1.7, "bad", "good")
    return {"debt": x[0].tolist(), "age": x[1].tolist(), "y": y.tolist()}


def sales(n_rows=600):
    random = np.random.default_rng(0)
    product, x = random.integers(0, 20, n_rows), random.normal(size=n_rows)
    y = 3 * random.normal(size=20)[product] + x + random.normal(size=n_rows) / 10
    return {"product_id": (1000 + product).tolist(), "x": x.tolist(), "y": y.tolist()}


@pytest.fixture(scope="module")
def loan_model(api):
    return api.fit(loans(800, seed=0), KNN)


def test_a_rare_class_is_the_positive_one_in_predictions_risks_and_batches(api, loan_model):
    assert loan_model["positive_class"] == "bad"
    fresh, asked = loans(400, seed=1), {"threshold": 0.1, "positive_class": "bad"}
    predicted = api.predict(loan_model, fresh, **asked)
    chance, is_bad = np.array(predicted["probabilities"])[:, 0], np.array(fresh["y"]) == "bad"
    assert predicted["predictions"] == np.where(chance >= 0.1, "bad", "good").tolist()

    risk = answer(api.ask(loan_model, "risk", fresh, **asked))
    assert risk["average_precision"] == pytest.approx(average_precision_score(is_bad, chance))
    assert risk["zero_one"] == pytest.approx(np.mean((chance >= 0.1) != is_bad))
    other = answer(api.ask(loan_model, "risk", fresh, positive_class="good"))
    assert other["average_precision"] == pytest.approx(average_precision_score(~is_bad, 1 - chance))
    stored = answer(api.get(f"/v1/models/{loan_model['id']}/risk?positive_class=good"))
    assert stored["held_out"]["average_precision"] > 0.95
    assert loan_model["risk"]["held_out"]["average_precision"] < 0.8

    batch = answer(api.request_batch(loan_model, api.upload(fresh), wait=120, **asked), 201)
    assert api.frame(batch["result"])["prediction"].to_list() == predicted["predictions"]


@pytest.mark.parametrize(
    ("asked", "words"),
    [({"threshold": 0.1}, "positive_class"), ({"positive_class": "fair"}, "'fair'")],
)
def test_a_threshold_is_refused_until_its_class_is_clear(api, loan_model, asked, words):
    fresh = loans(20, seed=1)
    for response in (
        api.ask(loan_model, "predict", fresh, **asked),
        api.ask(loan_model, "risk", fresh, **asked),
        api.request_batch(loan_model, api.upload(fresh), **asked),
    ):
        assert words in refusal(response, 422, "invalid_request")


@pytest.mark.parametrize(("labels", "written"), [((0, 1), "0"), ((False, True), "false")])
def test_a_query_names_a_class_that_is_no_text(api, labels, written):
    table = {"x": [0, 1, 2, 3], "y": [labels[0], *[labels[1]] * 3]}
    model = api.fit(table, KNN | {"n_neighbors": 3}, task="classification")
    predicted = api.predict(model, {"x": [0, 3]}, threshold=0.3, positive_class=written)
    assert predicted["predictions"] == list(labels)


def test_risk_tells_training_rows_from_new_ones(api, loan_model):
    seen, fresh = loans(800, seed=0), loans(200, seed=1)
    mixed = {name: seen[name][:50] + fresh[name] for name in seen}
    risks = [answer(api.ask(loan_model, "risk", rows)) for rows in (seen, mixed, fresh)]
    assert [risk["n_in_training"] for risk in risks] == [800, 50, 0]
    assert risks[0]["new_rows"] is None
    assert risks[1]["new_rows"]["n"] == 200
    assert risks[1]["new_rows"]["squared"] == pytest.approx(risks[2]["squared"])


def test_a_saved_model_is_scored_on_its_own_target_beside_a_feature_y(api):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["x", "y"])
    frame["price"] = 1000 + 100 * frame["x"] + 50 * frame["y"]
    training, fresh = frame[:150], frame[150:]
    estimator = voisin.KNNRegressor(3).fit(training[["x", "y"]], training["price"])
    model = answer(api.post("/v1/models/import", content=voisin.dumps(estimator)), 201)
    assert model["request"]["target"] == "price"
    risk = answer(api.ask(model, "risk", fresh.to_dict("list")))
    errors = estimator.predict(fresh[["x", "y"]]) - fresh["price"]
    assert risk["squared"] == pytest.approx(np.mean(errors**2))
    unlabelled = api.ask(model, "risk", fresh[["x", "y"]].to_dict("list"))
    assert "price" in refusal(unlabelled, 422, "invalid_table")


def test_a_repeated_identifier_is_used_and_may_be_left_out(api):
    model = api.fit(sales(), {"kind": "knn"})
    assert model["features"] == ["x", "product_id"]
    assert [column["optional"] for column in model["inputs"]] == [False, True]
    assert model["risk"]["new_groups"]["rmse"] > 3 * model["risk"]["held_out"]["rmse"]

    path = f"/v1/models/{model['id']}"
    expected = api.predict(model, {"x": [0.5], "product_id": [None]})
    assert expected["warnings"] == [{"column": "product_id", "reason": "missing", "rows": [0]}]
    for body in ({"json": {"rows": [[0.5]]}}, {"json": [{"x": 0.5}]}, {"content": "x\n0.5\n"}):
        assert answer(api.post(f"{path}/predict", **body)) == expected
    assert answer(api.post(f"{path}/predict", json={"rows": [[0.5, 1003]]}))["warnings"] == []

    error = expected["predictions"][0] - 7
    for body in ({"rows": [[0.5, 7]]}, {"rows": [[0.5, None, 7]]}, [{"x": 0.5, "y": 7}]):
        assert answer(api.post(f"{path}/risk", json=body))["squared"] == pytest.approx(error**2)
    batch = answer(api.request_batch(model, api.upload({"x": [0.5]}), wait=120), 201)
    assert api.frame(batch["result"])["prediction"].to_list() == expected["predictions"]
    for name in ("x", "matrix"):
        tensor = {"name": name, "datatype": "FP64", "shape": [1, 1], "data": [0.5]}
        inferred = answer(api.post(f"/v2/models/{model['id']}/infer", json={"inputs": [tensor]}))
        assert inferred["outputs"][0]["data"] == expected["predictions"]


def test_a_predict_key_cannot_tell_a_rare_level_from_an_unseen_one(tmp_path):
    people = ["ann@a.example"] + ["shop@a.example", "team@a.example"] * 10
    asked = ["ann@a.example", "bob@a.example", "shop@a.example"]
    tensor = {"name": "mail", "datatype": "BYTES", "shape": [3], "data": asked}

    def unseen(api):
        as_csv = {"json": {"columns": {"mail": asked}}, "headers": {"accept": "text/csv"}}
        table = api.post("/v1/models/mail/predict", **as_csv).text.splitlines()[1:]
        inferred = answer(api.post("/v2/models/mail/infer", json={"inputs": [tensor]}))
        [warning] = api.predict("mail", {"mail": asked})["warnings"]
        assert [row for row, line in enumerate(table) if "unseen" in line] == warning["rows"]
        assert inferred["parameters"]["warnings"] == f"mail: unseen in rows {warning['rows']}"
        return warning["rows"]

    with Server(tmp_path, "--locked") as server:
        api = server.api
        api.headers = bearer(server.new_key("admin"))
        api.fit({"mail": people, "y": np.linspace(0, 1, 21).tolist()}, KNN, name="mail")
        assert unseen(api) == [1]
        api.headers = bearer(server.new_key("predict"))
        assert unseen(api) == [0, 1]
        assert "ann@" not in api.get("/v1/models/mail").text
