"""Streams over HTTP. `make test-cluster` runs those of the shared service on PostgreSQL too."""

import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import voisin
from service.harness import LINE, ROOT, Server, answer, refusal, until
from service.streaming import ask, create, history, observe, sales, write_at_once

AIRLINE = ROOT / "examples" / "airline.csv"


def test_the_daily_loop(api, name):
    made = api.post("/v1/streams", json={"name": name, "target": "y", "time": "t", "rule": "mlpol"})
    assert made.headers["location"] == f"/v1/streams/{name}"
    assert answer(made, 201) == answer(api.get(f"/v1/streams/{name}"))
    assert observe(api, name, [{"t": "2027-01-05", "low": 8, "high": 12, "note": "sunny"}]) == {
        **{"stream": name, "predictions": [10], "lower": [None], "upper": [None]},
        **{"ignored": ["note"], "warnings": []},
    }
    assert observe(api, name, [{"t": "2027-01-05", "y": 12}])["predictions"] == [10]
    today = observe(api, name, [{"t": "2027-01-06", "low": 9, "high": 13}, {"t": "2027-01-07"}])
    assert today["predictions"] == [13, None]
    assert today["lower"][0] < 13 < today["upper"][0]
    assert today["warnings"] == [{"column": "y", "reason": "no_member", "rows": [1]}]

    observe(api, name, [{"t": "2027-01-05", "y": 8, "low": None}])
    assert answer(ask(api, name, "predict", [{"low": 1, "high": 5}]))["predictions"] == [1]
    columns = api.post(f"/v1/streams/{name}/predict", json={"low": [1, 2], "high": [5, 6]})
    assert answer(columns)["predictions"] == [1, 2]
    stream = answer(api.get(f"/v1/streams/{name}"))
    assert (stream["n_rows"], stream["risk"]["stream"]["loss"]) == (3, 4)
    assert {m["name"]: m["weight"] for m in stream["members"]} == {"low": 1, "high": 0}
    assert answer(api.get(f"/v1/streams/{name}/history"))["items"][0] == {
        **{"time": "2027-01-05", "target": 8, "prediction": 10, "lower": None, "upper": None},
        **{"weights": {"low": 0.5, "high": 0.5}, "forecasts": {"low": 8, "high": 12}},
    }
    assert name in [item["name"] for item in api.every("streams")]
    assert api.delete(f"/v1/streams/{name}").status_code == 204
    refusal(ask(api, name, "observations", [{"t": "2027-01-05"}]), 404, "not_found")
    assert create(api, name)["n_rows"] == history(api, name).height == 0


def test_a_file_is_a_backtest_like_the_librarys(api, name):
    settings = {"target": "passengers", "time": "month", "delay": 45}
    create(api, name, **settings)
    local = voisin.Stream(**settings)
    expected = local.observe(voisin.read_table(AIRLINE))
    response = api.post(
        f"/v1/streams/{name}/observations?keep=month",
        content=AIRLINE.read_bytes(),
        headers={"accept": "text/csv"},
    )
    table = pl.read_csv(response.raise_for_status().content)
    assert table.columns == ["month", "prediction", "lower", "upper", "warnings"]
    assert table["prediction"].to_list() == expected.predictions.tolist()
    assert_frame_equal(history(api, name), local.history(), check_exact=True)
    recent = answer(api.get(f"/v1/streams/{name}?since=1960-01-01"))
    assert recent["risk"] == local.summary(since="1960-01-01").risk.model_dump()
    assert recent["risk"]["stream"]["n"] == 12
    stored = {"dataset": api.upload(AIRLINE.read_bytes())}
    again = answer(api.post(f"/v1/streams/{name}/observations", json=stored))
    assert again["predictions"] == expected.predictions.tolist()


def test_series_stay_text_and_dates_keep_their_order(api, name):
    create(api, name, series="store")
    for text in (b"t;store;a;y\n13/01/2024;007;1,5;2\n", b"t;store;a\n01/02/2024;NA;1,250\n"):
        answer(api.post(f"/v1/streams/{name}/observations", content=text))
    rows = history(api, name).select("series", pl.col("time").cast(pl.String), "forecast_a").rows()
    assert rows == [("007", "2024-01-13", 1.5), ("NA", "2024-02-01", 1.25)]


@pytest.mark.parametrize("query", [{}, {"series": "b"}, {"since": 300}])
def test_the_history_comes_in_pages(api, name, query):
    create(api, name, series="s", key="k")
    observe(api, name, sales(2700).with_columns(k=pl.col("t") % 2, t=pl.col("t") // 2))
    items, page = [], {"next": None}
    while not items or page["next"]:
        cursor = {"cursor": page["next"]} if items else {}
        page = answer(
            api.get(f"/v1/streams/{name}/history", params=query | cursor | {"limit": 225})
        )
        items += page["items"]
    table = history(api, name, **query)
    assert table.height == {"series": 900, "since": 900, None: 2700}[next(iter(query), None)]
    assert [(i["series"], i["time"], i["key"], i["weights"]["a"]) for i in items] == table.select(
        "series", "time", "key", "weight_a"
    ).rows()


def test_what_is_wrong_is_refused_and_stores_nothing(api, name):
    create(api, name, series="s")
    observe(api, name, sales(6))
    before, path = answer(api.get(f"/v1/streams/{name}")), f"/v1/streams/{name}"
    good = {"t": 9, "s": "new", "a": 1, "late": 2}
    for bad in ({"a": "oops"}, {"t": None}, {"s": None}, {"t": 9}, {"y": 1e99}):
        response = ask(api, name, "observations", [good, good | {"t": 10} | bad])
        assert response.status_code == 422
        assert "row 1" in response.json()["detail"].lower()
    assert answer(api.get(path)) == before
    body = {"name": name, "target": "y", "time": "t"}
    assert "exists" in refusal(api.post("/v1/streams", json=body), 409, "in_use")
    absent = body | {"name": f"{name}x", "dictionary": [{"kind": "model", "model": "absent"}]}
    assert "absent" in refusal(api.post("/v1/streams", json=absent), 422, "invalid_request")
    assert "'new'" in refusal(api.get(f"{path}?series=new"), 404, "not_found")
    assert "a number" in refusal(api.get(f"{path}?since=2024-01-01"), 422, "invalid_request")
    refusal(api.get(f"{path}/history?cursor=abc"), 422, "invalid_request")


def test_making_a_stream_is_safe_to_repeat(api, name):
    body, headers = {"name": name, "target": "y", "time": "t"}, {"Idempotency-Key": name}
    first, second = (answer(api.post("/v1/streams", json=body, headers=headers), 201) for _ in "12")
    assert first == second


def test_a_champion_and_a_challenger_are_pinned(api, name):
    champion = api.fit(LINE, name=name)
    challenger = api.fit({"x": [0, 10, 20, 30], "y": [0.5, 10.5, 20.5, 30.5]}, name=name)
    members = [{"kind": "model", "model": ref} for ref in (f"{name}@1", name)]
    pinned = create(api, name, dictionary=members)["pinned"]
    assert pinned == {f"{name}@1": champion["id"], name: challenger["id"]}
    api.fit(LINE, name=name)

    x = np.random.default_rng(0).uniform(0, 30, 100)
    observe(api, name, pl.DataFrame({"t": range(100), "x": x}))
    observe(api, name, pl.DataFrame({"t": range(100), "y": x}))
    seen = observe(api, name, [{"t": 100, "x": 30, "y": 8.5}])
    assert seen["warnings"] == [{"column": f"{name}@1", "reason": "in_training", "rows": [0]}]
    assert seen["predictions"] == [30.5]
    old, new = answer(api.get(f"/v1/streams/{name}"))["members"]
    measured = answer(api.ask(champion, "risk", {"x": x.tolist(), "y": x.tolist()}))
    assert old["risk"]["squared"] == pytest.approx(measured["squared"])
    assert old["difference"] > 3 * old["difference_se"] > 0
    assert new["weight"] > 0.8

    assert name in refusal(api.delete(f"/v1/models/{name}@2"), 409, "in_use")
    api.delete(f"/v1/streams/{name}")
    assert api.delete(f"/v1/models/{name}@2").status_code == 204


def test_a_stream_of_one_classifier_watches_it(api, name, species_model, penguins):
    create(
        api, name, target="species", dictionary=[{"kind": "model", "model": species_model["id"]}]
    )
    rows = api.frame(penguins).drop_nulls().with_row_index("t")
    rows = rows.with_columns(pl.col("bill_length_mm") + 0.33)
    found, own = observe(api, name, rows), api.predict(species_model, rows.to_dict(as_series=False))
    assert (found["predictions"], found["classes"]) == (own["predictions"], own["classes"])
    live = answer(api.get(f"/v1/streams/{name}"))["risk"]["stream"]
    assert live["zero_one"] == pytest.approx(
        (rows["species"] != pl.Series(own["predictions"])).mean()
    )
    held = [label in labels for label, labels in zip(rows["species"], found["sets"], strict=True)]
    assert live["coverage"] == pytest.approx(np.mean(held))
    first = answer(api.get(f"/v1/streams/{name}/history?limit=1"))["items"][0]
    assert list(first["probabilities"].values()) == pytest.approx(own["probabilities"][0])
    assert "Brier score" in api.get(f"/v1/streams/{name}/report").text


def test_an_onnx_model_is_a_member(api, name):
    from skl2onnx import to_onnx
    from sklearn.linear_model import LinearRegression

    X = np.arange(5, dtype=np.float32)[:, None]
    graph = to_onnx(LinearRegression().fit(X, 2 * X[:, 0]), X).SerializeToString()
    options = {"name": name, "target": "y", "features": "x"}
    answer(api.post("/v1/models/import", params=options, content=graph), 201)
    create(api, name, dictionary=[{"kind": "model", "model": name}, {"kind": "columns"}])
    found = observe(api, name, [{"t": t, "x": t, "guess": 10, "y": 2 * t} for t in range(20)])
    assert found["predictions"][0] == pytest.approx(5)
    assert found["predictions"][-1] == pytest.approx(38, abs=1)


@pytest.mark.parametrize("n_rows", [0, 1, 3, 900])
def test_the_report_shows_the_stream_and_escapes_its_names(api, name, n_rows):
    create(api, name, series="s")
    if n_rows:
        observe(api, name, sales(n_rows).rename({"a": "<script>a"}))
    response = api.get(f"/v1/streams/{name}/report?utm_source=mail")
    page = response.raise_for_status().text
    assert "<script" not in page
    assert re.findall("<h3>(.*)</h3>", page) == ["Running loss", "Weights", "Coverage"] * (
        n_rows > 3
    )
    if n_rows:
        rmse = answer(api.get(f"/v1/streams/{name}"))["risk"]["stream"]["rmse"]
        assert f"<b>{rmse:.4g}</b>" in page
    if n_rows > 3:
        assert "The latest rows" in api.get(f"/v1/streams/{name}/report?series=b").text


def test_writers_at_once_end_as_one_would(api, name):
    write_at_once([api] * 4, name)


def test_processes_share_a_stream_that_outlives_them_and_is_backed_up(tmp_path):
    first, second = Server(tmp_path / "first"), Server(tmp_path / "second")
    second.data_dir = first.data_dir
    with first, second:
        expected = write_at_once([first.api, second.api] * 2, "shared")
        assert first.command("backup", tmp_path / "copy").returncode == 0
        create(first.api, "last")
        observe(first.api, "last", [{"t": 1, "a": 2}])
        first.stop(kill=True)
        second.stop(kill=True)
        assert history(first.start().api, "last")["prediction"].to_list() == [2]

        second.data_dir = tmp_path / "restored"
        assert second.command("restore", tmp_path / "copy").returncode == 0
        assert_frame_equal(history(second.start().api, "shared"), expected, check_exact=True)

        model = first.api.fit(LINE)["id"]
        create(first.api, "watch", dictionary=[{"kind": "model", "model": model}])
        trained_on = [{"t": 1, "x": 10, "y": 2.5}]
        assert answer(ask(first.api, "watch", "predict", trained_on))["predictions"] == [None]
        key = first.command("keys", "create", "--role", "predict").stdout.split()[0]
        first.api.headers["Authorization"] = f"Bearer {key}"
        until(lambda: first.api.get("/v1/streams").status_code == 403)
        assert answer(ask(first.api, "last", "predict", [{"a": 3}]))["predictions"] == [3]
        assert answer(ask(first.api, "watch", "predict", trained_on))["warnings"] == []
        refusal(ask(first.api, "last", "observations", [{"t": 2, "a": 3}]), 403, "forbidden")
        refusal(first.api.post("/v1/streams/last/predict", json={"dataset": "x"}), 403, "forbidden")
        for path in ("", "/last", "/last/history", "/last/report"):
            refusal(first.api.get(f"/v1/streams{path}"), 403, "forbidden")
