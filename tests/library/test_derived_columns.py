"""Dates, text, codes and vectors are used by what they say, and learned inside each fold."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsClassifier

import voisin

SMALL = [{"kind": "linear"}, {"kind": "gradient_boosting", "max_iter": 40}]
METHODS = [{"kind": kind} for kind in ("partition", "knn", "kernel")]
METHODS += [{"kind": "aggregate", "dictionary": SMALL}]
by_method = pytest.mark.parametrize("method", METHODS, ids=lambda method: method["kind"])
FILLER = [f"word{i}" for i in range(200)]


def fit(frame, method, validation="none", **fields):
    recipe = voisin.Recipe(target="y", method=method, validation={"kind": validation}, **fields)
    return voisin.plan(recipe, frame).run()


def uses(model):
    return {column.name: column.used_as for column in model.description_.inputs}


def r2(model, rows):
    return model.risk(rows, rows["y"]).r2


def hourly(days=40):
    when = np.datetime64("2024-01-01T00", "us") + np.arange(24 * days) * np.timedelta64(1, "h")
    hour, weekday = pl.col("when").dt.hour(), pl.col("when").dt.weekday()
    busy = 40 * hour.is_between(7, 19) * (1 + (weekday < 6))
    noise = np.random.default_rng(0).normal(size=len(when))
    return pl.DataFrame({"when": when}).with_columns(y=(busy + 3 * pl.Series(noise)).clip(0))


@by_method
def test_a_raw_timestamp_forecasts_its_hours_and_weekdays(method):
    past, future = hourly().head(24 * 33), hourly().tail(24 * 7)
    model = fit(past, method, "holdout", non_negative=True)
    answer, later = model.answer(future, 0.9), model.risk_report().later
    assert uses(model) == {"when": ["number", "calendar"]}
    assert r2(model, future) > 0.97
    assert (later.column, later.n) == ("when", pytest.approx(len(past) / 5, abs=1))
    assert future["y"].is_between(pl.Series(answer.lower), pl.Series(answer.upper)).mean() > 0.8
    assert answer.lower.min() == 0
    assert [figure.column for figure in model.diagnostics_.importance] == ["when"]
    both = pl.concat([future.head(2), past.head(2)])
    assert_allclose([each.prediction for each in model.explain(both)], model.predict(both))


def test_later_is_about_the_date_of_the_latest_median_and_a_sentinel_is_no_date():
    rows = hourly(10).with_columns(
        born=pl.col("when").shuffle(0) - dt.timedelta(9000),
        closed=pl.when(pl.int_range(240) % 3 == 0)
        .then(dt.datetime(9999, 12, 31))
        .otherwise(pl.col("when") - dt.timedelta(50)),
    )
    assert fit(rows, {"kind": "knn"}, "holdout").risk_report().later.column == "when"
    assert fit(rows, {"kind": "knn"}, "holdout", time="when").risk_report().later is None


def reviews(n, seed):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=n)
    words = [["awful", "stale", "不好吃"], ["great", "tasty", "délicieux"]]
    texts = [" ".join([*random.choice(FILLER, 8), random.choice(words[c])]) for c in y]
    return pl.DataFrame({"review": texts, "x": random.random(n), "y": y})


@by_method
def test_text_is_used_by_its_words_though_no_two_cells_are_equal(method):
    model, fresh = fit(reviews(300, 0), method), reviews(200, 1)
    assert uses(model) == {"x": ["number"], "review": ["words"]}
    assert model.risk(fresh, fresh["y"]).auc > 0.97
    assert model.answer(fresh).warnings == []
    assert model.predict({"x": [0.5], "review": ["So TASTY, delicieux!"]}) == [1]
    assert [warning.reason for warning in model.answer(fresh[["x"]]).warnings] == ["missing"]
    assert_array_equal(voisin.loads(voisin.dumps(model)).predict(fresh), model.predict(fresh))


def test_text_counts_in_importance_and_in_a_stored_member():
    stored, rows = fit(reviews(300, 0), {"kind": "knn"}, "auto"), reviews(100, 1)
    assert stored.diagnostics_.importance[0].column == "review"
    blend = voisin.AggregateClassifier([{"kind": "model", "model": stored}])
    blend.fit(rows.drop("y"), rows["y"])
    assert_allclose(blend.predict_proba(reviews(50, 2)), stored.predict_proba(reviews(50, 2)))


def stores(n, seed):
    random = np.random.default_rng(seed)
    store, size = random.integers(80, size=n), random.integers(50, size=n)
    y = np.random.default_rng(9).normal(size=80)[store] + size / 25 + random.normal(size=n) / 5
    return pl.DataFrame({"store": store, "size": size, "y": y})


@by_method
def test_a_whole_number_is_a_code_only_if_its_neighbours_say_nothing_of_it(method):
    model = fit(stores(800, 0), method)
    assert uses(model) == {"store": ["number", "category"], "size": ["number"]}
    assert r2(model, stores(500, 1)) > 0.88


@by_method
def test_columns_of_noise_earn_no_held_out_score(method):
    random = np.random.default_rng(0)
    rows = reviews(400, 0).with_columns(
        y=random.normal(size=400),
        town=random.integers(120, size=400).astype(str),
        vector=random.normal(size=(400, 40)),
    )
    rows = rows.with_columns(town="t" + pl.col("town"))
    assert -0.3 < fit(rows, method, "auto").risk_report().held_out.r2 < 0.03


def test_the_textbook_settings_derive_nothing():
    rows = hourly(5).with_columns(reviews(120, 0)["review"], store=stores(120, 0)["store"])
    for method in ({"kind": "knn", "scaling": "standard"}, {"kind": "kernel", "bandwidth": 1.0}):
        assert uses(fit(rows, method)) == {"when": ["number"], "store": ["number"]}


def embeddings(n, seed):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=n)
    vectors = np.random.default_rng(9).normal(size=(3, 48))[y] / 2 + random.normal(size=(n, 48))
    return pl.DataFrame(
        {"v": vectors * random.uniform(0.1, 10, (n, 1)), "y": np.array([*"abc"])[y]}
    )


@pytest.mark.parametrize(("scaling", "metric"), [("none", "euclidean"), ("auto", "cosine")])
def test_a_vectors_distance_is_euclidean_or_ranks_as_the_cosine(scaling, metric):
    rows, fresh = embeddings(300, 0), embeddings(100, 1)
    model = fit(rows, {"kind": "knn", "n_neighbors": 7, "scaling": scaling})
    peer = KNeighborsClassifier(7, metric=metric).fit(rows["v"].to_numpy(), rows["y"])
    assert uses(model) == {"v": ["vector"]}
    assert_allclose(model.predict_proba(fresh), peer.predict_proba(fresh["v"].to_numpy()))


@by_method
def test_a_vector_beside_other_columns(method):
    rows, fresh = (embeddings(300, seed).with_columns(x=pl.int_range(300) / 7) for seed in (0, 1))
    model = voisin.loads(voisin.dumps(fit(rows, method, "holdout")), thorough=True)
    assert model.risk(fresh, fresh["y"]).zero_one < 0.1
    assert model.risk(rows, rows["y"]).n_in_training == 300
    assert model.diagnostics_.importance[0].column == "v"
    answer = model.answer({"v": [None, [1.0] * 48], "x": [1, 2]})
    assert [(each.column, each.reason, each.rows) for each in answer.warnings] == [
        ("v", "missing", [0])
    ]
    with pytest.raises(voisin.Refusal, match="vectors of 48 numbers"):
        model.predict({"v": [[1.0, 2.0]], "x": [1]})


def test_a_vector_can_only_be_a_feature():
    with pytest.raises(voisin.Refusal, match="holds vectors"):
        voisin.plan(voisin.Recipe(target="v"), embeddings(20, 0))
    with pytest.raises(voisin.Refusal, match="holds vectors"):
        voisin.plan(voisin.Recipe(target="y", groups="v"), embeddings(20, 0))


def test_a_season_that_filling_gaps_would_miss_is_forecast():
    """The level wanders, so the days next to a gap say more of it than the season does."""
    days, random = np.arange(1400), np.random.default_rng(0)
    wander = np.convolve(random.normal(size=1419), np.ones(20) / 20, "valid")
    y = 10 * np.sin(2 * np.pi * days / 365.25) + 4 * wander + random.normal(size=1400) / 10
    rows = pl.DataFrame({"day": np.datetime64("2020-01-01") + days, "y": y})
    past, future, method = rows.head(1250), rows.tail(150), {"kind": "kernel", "scaling": "learned"}
    told, untold = (fit(past, method, **fields) for fields in ({"time": "day"}, {}))
    assert r2(untold, future) > max(0.8, r2(told, future) - 0.05)
    assert r2(untold, past) > 0.995


@pytest.mark.parametrize("kind", ["halfspaces", "basis"])
def test_a_family_of_members_leaves_vectors_out(kind):
    rows = embeddings(40, 0).with_columns(x=pl.int_range(40), y=pl.int_range(40) / 7)
    assert uses(fit(rows, {"kind": "aggregate", "dictionary": [{"kind": kind}]}))["x"] == ["number"]
    with pytest.raises(voisin.Refusal, match="takes no vector, and 'v' is one"):
        fit(rows, {"kind": "aggregate", "dictionary": [{"kind": kind, "features": ["v"]}]})
