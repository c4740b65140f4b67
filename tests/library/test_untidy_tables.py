"""Copies, sentinels, identifiers and rare classes: no bad model, and no flattering score."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import voisin

SMALL = [{"kind": "additive"}, {"kind": "knn"}, {"kind": "extra_trees", "n_estimators": 10}]
METHODS = [{"kind": kind} for kind in ("partition", "knn", "kernel")]
METHODS += [{"kind": "aggregate", "dictionary": SMALL}]
by_method = pytest.mark.parametrize("method", METHODS, ids=lambda method: method["kind"])


def fit(frame, method, models=None, **fields):
    return voisin.plan(
        voisin.Recipe(target="y", method=method, **fields), frame, models=models
    ).run()


def waves(n=300, seed=0):
    a, b, useless, noise = np.random.default_rng(seed).normal(size=(4, n))
    return pl.DataFrame({"a": a, "b": b, "useless": useless, "y": 2 * a + np.sin(2 * b) + noise})


def fresh_r2(model):
    fresh = waves(2000, seed=1)
    return model.risk(fresh, fresh["y"]).r2


def reasons(model):
    return [warning.reason for warning in model.description_.warnings]


@by_method
def test_five_copies_of_each_row_teach_and_score_as_one(method):
    once, copied = fit(waves(), method), fit(pl.concat([waves()] * 5), method)
    assert fresh_r2(copied) == pytest.approx(fresh_r2(once), abs=0.03)
    assert copied.risk_report().held_out.r2 == pytest.approx(fresh_r2(copied), abs=0.06)
    assert reasons(copied) == ["repeated_rows"]


def test_rows_that_are_equal_by_chance_are_no_copies():
    flags = np.random.default_rng(0).integers(2, size=(400, 4))
    frame = pl.DataFrame(flags[:, :3]).with_columns(y=flags[:, 0] * flags[:, 3])
    assert reasons(fit(frame, {"kind": "knn"})) == []


@pytest.mark.parametrize("sentinel", [999999999, -999])
@pytest.mark.parametrize(
    "method", [*METHODS, {"kind": "aggregate", "dictionary": [{"kind": "linear"}]}]
)
def test_one_sentinel_harms_no_method(method, sentinel):
    marked = waves().with_columns(waves()["a"].scatter(7, sentinel))
    clean, model = (fit(rows, method, validation={"kind": "none"}) for rows in (waves(), marked))
    assert fresh_r2(model) > fresh_r2(clean) - 0.03
    assert reasons(model) == ["sentinel"]


def test_a_stored_model_of_another_target_cannot_remember_the_rows():
    noise = waves().with_columns(y=np.random.default_rng(5).normal(size=300))
    memory = fit(noise.with_columns(y=1.1 * pl.col("y")), {"kind": "knn", "n_neighbors": 1})
    dictionary = [{"kind": "model", "model": "memory"}, {"kind": "constant"}]
    model = fit(noise, {"kind": "aggregate", "dictionary": dictionary}, {"memory": memory})
    assert model.risk_report().held_out.r2 < 0.05
    assert "no_better_than_baseline" in reasons(model)


def test_validation_sees_the_members_of_weight_zero():
    random, scores = np.random.default_rng(0), []
    for _ in range(3):
        rows = pl.DataFrame({"x": random.random(40), "y": random.normal(size=40)})
        others = [
            pl.DataFrame({"x": random.random(30), "y": random.normal(size=30)}) for _ in range(100)
        ]
        models = {
            f"m{i}": voisin.KNNRegressor(1, scaling="none").fit(other[["x"]], other["y"])
            for i, other in enumerate(others)
        }
        method = {
            "kind": "aggregate",
            "dictionary": [{"kind": "model", "model": m} for m in models],
        }
        scores.append(fit(rows, method, models).risk_report().held_out.r2)
    assert np.mean(scores) < 0


def loans(n=1000):
    x, draw = np.random.default_rng(0).random((2, n))
    return pl.DataFrame({"x": x, "y": np.where(draw < 0.3 * x**5, "bad", "good")})


def test_a_rare_class_is_the_positive_one():
    model, risky = fit(loans(), {"kind": "knn"}), {"x": [0.99, 0.1]}
    assert model.description_.positive_class == "bad"
    assert model.risk_report().held_out.average_precision < 0.5
    assert model.risk_report(positive_class="good").held_out.average_precision > 0.95
    with pytest.raises(voisin.Refusal, match="Say which with positive_class"):
        model.answer(risky, threshold=0.1)
    asked = model.answer(risky, threshold=0.1, positive_class="bad")
    named = fit(loans(), {"kind": "knn"}, positive_class="bad").answer(risky, threshold=0.1)
    assert asked.predictions.tolist() == named.predictions.tolist() == ["bad", "good"]


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        (["yes"] * 9 + ["no"], "yes"),
        ([1] * 9 + [0], 1),
        (["a", "b"] * 5, "b"),
        (["a"] + ["b"] * 9, "a"),
    ],
)
def test_the_default_positive_class(labels, positive):
    model = voisin.KNNClassifier(1).fit(np.arange(10.0)[:, None], labels)
    assert model.description_.positive_class == positive


@by_method
def test_a_repeated_identifier_is_a_category_and_new_ones_have_their_own_risk(method):
    random = np.random.default_rng(0)
    product, effect = random.integers(60, size=600), random.normal(size=60)
    y = effect[product] + random.normal(size=600) / 5
    model = fit(
        pl.DataFrame({"product_id": 1000 + product, "x": random.random(600), "y": y}), method
    )
    report, last = model.risk_report(), model.description_.inputs[-1]
    assert (last.name, last.used_as, last.optional) == ("product_id", ["category"], True)
    assert report.held_out.r2 > 0.85
    assert report.new_groups.column == "product_id"
    assert report.new_groups.r2 < 0.1
    known, new = (model.answer({"product_id": [i], "x": [0.5]}, 0.9) for i in (1003, 5))
    assert new.upper - new.lower > 2 * (known.upper - known.lower)
    assert [warning.reason for warning in model.answer({"x": [0.5]}).warnings] == ["missing"]


def test_a_model_keeps_its_targets_name():
    frame = pd.DataFrame({"y": [1.0, 2, 3], "price": [5.0, 6, 7]})
    model = voisin.KNNRegressor(1).fit(frame[["y"]], frame["price"])
    assert voisin.loads(voisin.dumps(model)).target_ == "price"
    assert voisin.KNNRegressor(1).fit(frame[["y"]], [5, 6, 7]).target_ == "target"


def test_a_risk_tells_the_training_rows_from_the_new():
    model, new = fit(waves(), {"kind": "knn", "n_neighbors": 1}), waves(100, seed=2)
    both = pl.concat([waves().head(50), new])
    risk = model.risk(both, both["y"])
    assert risk.n_in_training == 50
    assert risk.new_rows.squared == pytest.approx(model.risk(new, new["y"]).squared)
    assert model.risk(waves(), waves()["y"]).new_rows is None


@pytest.mark.parametrize("features", [["b"], ["a", "b"]])
@pytest.mark.parametrize("degree", [0, 1])
def test_the_settings_that_are_reported_give_the_fit_again(features, degree):
    rows = waves().with_columns(b=1000 * pl.col("b"))
    model = voisin.KernelRegressor(degree=degree, features=features).fit(rows, rows["y"])
    settings = model.fitted_.model_dump(exclude={"kind"}, exclude_none=True)
    again = voisin.KernelRegressor(**settings, features=features).fit(rows, rows["y"])
    assert settings["scaling"] == ("none" if len(features) == 1 else "learned")
    assert_allclose(again.predict(rows), model.predict(rows))


@by_method
def test_importance_is_that_of_the_whole_model(method):
    a, b, useless = fit(waves(), method).diagnostics_.importance
    assert (a.column, b.column, useless.column) == ("a", "b", "useless")
    assert a.increase == pytest.approx(8, rel=0.3)  # twice the variance of 2a
    assert abs(useless.increase) < 0.1


@pytest.mark.parametrize("form", ["column", "frozen"])
@pytest.mark.parametrize("is_leaky", [False, True])
def test_a_member_that_has_seen_the_rows_is_doubted(form, is_leaky):
    rows, taught = waves(), waves(seed=0 if is_leaky else 3)
    X, forest = rows.drop("y"), ExtraTreesRegressor(10, random_state=0)
    forest.fit(taught.drop("y"), taught["y"])
    member = FrozenEstimator(forest)
    if form == "column":
        X, member = X.with_columns(f=forest.predict(X)), {"kind": "column", "column": "f"}
    model = voisin.AggregateRegressor([member, {"kind": "linear"}]).fit(X, rows["y"])
    assert reasons(model) == ["too_good"] * is_leaky


def test_weights_reach_the_last_step_of_a_pipeline():
    X, y, weights = np.arange(20.0)[:, None], np.arange(20.0) ** 2, np.arange(1, 21) / 20
    pipeline = make_pipeline(StandardScaler(), Ridge(1e-9))
    model = voisin.AggregateRegressor([pipeline]).fit(X, y, weights)
    assert_allclose(model.predict(X), Ridge(1e-9).fit(X, y, weights).predict(X), atol=1e-5)


def test_a_discreet_answer_does_not_tell_that_one_address_was_in_training():
    rows = waves().with_columns(email=pl.format("user{}@example.org", pl.int_range(300).clip(20)))
    model = fit(rows, {"kind": "knn"})
    there, absent = (
        model.ask(rows.head(1).with_columns(email=pl.lit(email)), voisin.Question(), discreet=True)
        for email in ("user77@example.org", "nobody@example.org")
    )
    assert there.warnings == absent.warnings != []
    assert there.predictions == absent.predictions
