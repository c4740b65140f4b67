"""A file, a frame given to an estimator and a frame sent by the client give the same model."""

import gzip
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import voisin
from service.harness import answer, refusal
from voisin_service.client import Client
from voisin_service.table_files import write_table

SETTINGS = {"n_neighbors": 1, "scaling": "standard"}
KNN = {"kind": "knn", **SETTINGS}
N = 40
X = np.random.default_rng(0).random(N)
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta((300 * X).round(), "D")


@pytest.fixture
def client(server):
    with Client(f"http://{server.address}") as connected:
        yield connected


def test_every_way_in_gives_the_same_model(client):
    columns = {
        "day": (DAYS, "datetime"),
        "day as text": (DAYS[::-1].strftime("%Y-%m-%d"), "datetime"),
        "price": ([" ", *(f"{x:.4f}" for x in X[1:])], "number"),
        "weight": ([f"{i % 9} kg" for i in range(N)], "number"),
        "wait": (pd.to_timedelta((200_000 * X).round(), "s"), "number"),
        "bin": (pd.cut(X, 3), "category"),
        "mixed": ([1, "a", 2.5, "b", "c"] * 8, "category"),
        "flag": (X > 0.5, "boolean"),
    }
    frame = pd.DataFrame({name: values for name, (values, _) in columns.items()} | {"y": X**2})
    training, later = frame[:30], frame[30:].drop(columns="y")
    file = training.to_csv(index=False).encode()
    types, queries = [type_ for _, type_ in columns.values()], later.to_csv(index=False).encode()
    settings, answers = {"n_neighbors": 3}, []
    for table in (training, pd.read_csv(io.BytesIO(file)), voisin.read_table(file)):
        estimator = voisin.KNNRegressor(**settings).fit(table[list(columns)], table["y"])
        assert [column.type for column in estimator.description_.inputs] == types
        answers += [estimator.predict(rows) for rows in (later, voisin.read_table(queries))]
    for table in (file, training):
        model = client.fit(
            table, "y", method={"kind": "knn", **settings}, validation={"kind": "none"}
        )
        assert [column["type"] for column in model["inputs"]] == types
        answers += [client.predict(model["id"], rows)["predictions"] for rows in (later, queries)]
    np.testing.assert_allclose(answers, [answers[0]] * len(answers), rtol=1e-9)


@pytest.mark.parametrize("labels", [["36 months", "60 months"], ["2024-01", "2024-02"]])
def test_a_class_comes_back_as_it_was_given(client, labels):
    frame = pl.DataFrame({"x": [0, 1, 5, 6], "y": np.repeat(labels, 2)})
    for table in (frame, frame.write_csv().encode()):
        model = client.fit(table, "y", method=KNN)
        assert client.predict(model["id"], [[0], [6]])["predictions"] == labels
    estimator = voisin.KNNClassifier(**SETTINGS).fit(frame[["x"]], frame["y"])
    assert estimator.predict({"x": [0, 6]}).tolist() == labels


def test_bins_can_be_classes():
    estimator = voisin.KNNClassifier(**SETTINGS).fit({"x": [1, 9]}, pd.cut([1, 9], [0, 5, 10]))
    assert estimator.predict({"x": [8]}).tolist() == ["(5, 10]"]


@pytest.mark.parametrize(("trained", "sent"), [(1, 1.0), (1.0, 1)])
def test_a_code_matches_in_every_format(client, trained, sent):
    file = f"c,y\n{trained},10\n{trained + 1},20\n".encode()
    model = client.fit(file, "y", method=KNN, read={"types": {"c": "category"}})
    rows = pl.DataFrame({"c": [sent], "z": ["a"]})
    for table in (*(write_table(rows, form) for form in ("csv", "parquet")), rows.to_dicts()):
        prediction = client.predict(model["id"], table)
        assert (prediction["predictions"], prediction["warnings"]) == ([10], [])


def test_the_library_and_the_service_refuse_another_unit(api):
    model = api.fit(b"w,y\n1 kg,1\n500 kg,500\n", KNN)
    assert "'kg'" in refusal(api.ask(model, "predict", {"w": ["500 g"]}), 422, "invalid_table")
    estimator = voisin.KNNRegressor(**SETTINGS).fit({"w": ["1 kg", "500 kg"]}, [1, 500])
    with pytest.raises(voisin.Refusal, match=r"'g'.*'kg'"):
        estimator.predict({"w": ["500 g"]})


def test_the_headers_of_a_request_say_how_to_read_it(api):
    body = gzip.compress("town\nŁódź\n".encode("cp1250"))
    headers = {"content-encoding": "gzip", "content-type": "text/csv; charset=windows-1250"}
    dataset = answer(api.post("/v1/datasets", content=body, headers=headers), 201)
    assert api.frame(dataset["id"]).item() == "Łódź"


def test_nan_in_a_tensor_is_a_missing_value(api):
    model = api.fit({"x": [1, 3, 8], "y": [1.5, 3.5, 8.5]}, KNN)
    body = b'{"inputs": [{"name": "x", "shape": [1, 1], "datatype": "FP64", "data": [NaN]}]}'
    reply = answer(api.post(f"/v2/models/{model['id']}/infer", content=body))
    assert (reply["outputs"][0]["data"], reply["parameters"]["warnings"]) == (
        [3.5],
        "x: missing in rows [0]",
    )


def test_weights_reach_the_last_step_of_a_pipeline():
    x, y, weights = X[:, None], 1 + X**3, 1 + 50 * (X > 0.7)
    member = make_pipeline(StandardScaler(), LinearRegression())
    aggregate = voisin.AggregateRegressor([member]).fit(x, y, weights)
    np.testing.assert_allclose(
        aggregate.predict(x), LinearRegression().fit(x, y, weights).predict(x)
    )
