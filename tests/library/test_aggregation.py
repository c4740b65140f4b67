"""Members, solvers, and the rule that memorising never wins."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import naive
import voisin
from voisin import AggregateClassifier, AggregateRegressor

LEARNERS = [
    {"kind": "partition"},
    {"kind": "knn"},
    {"kind": "kernel", "degree": 1},
    {"kind": "linear"},
    {"kind": "additive"},
    {"kind": "random_forest", "n_estimators": 8},
    {"kind": "extra_trees", "n_estimators": 8},
    {"kind": "gradient_boosting", "max_iter": 15, "learning_rate": 0.3},
]
FAMILIES = [
    {"kind": "halfspaces", "count": 300},
    {"kind": "basis"},
    {"kind": "basis", "family": "legendre"},
]
ONE_NEIGHBOR = {"kind": "knn", "n_neighbors": 1, "scaling": "none"}


def mixed(n=300, seed=0):
    random = np.random.default_rng(seed)
    x, town = random.uniform(-1, 1, n), random.choice(["Aix", "Brest", "Caen"], n)
    other = np.where(random.random(n) < 0.1, np.nan, random.normal(size=n))
    y = 2 * x + (town == "Aix") / 2 + random.normal(size=n) / 5
    return pl.DataFrame({"x": x, "other": other, "town": town}), y


def run(frame, dictionary, models=None, **recipe):
    method = {"kind": "aggregate", "dictionary": dictionary}
    return voisin.plan(
        voisin.Recipe(target="y", method=method, **recipe), frame, models=models
    ).run()


@pytest.mark.parametrize(
    ("member", "cuts"),
    [(m, cuts) for m in LEARNERS for cuts in (None, [0], [-0.7, 0.7])]
    + [(m, cuts) for m in FAMILIES for cuts in (None, [0])],
    ids=str,
)
def test_every_member_learns_and_is_saved(member, cuts):
    (X, y), (queries, truth) = mixed(), mixed(seed=1)
    if cuts:
        y, truth = np.digitize(y, cuts), np.digitize(truth, cuts)
    estimator = AggregateClassifier if cuts else AggregateRegressor
    model, constant = estimator([member]).fit(X, y), estimator([{"kind": "constant"}]).fit(X, y)
    risk = model.risk(queries, truth)
    assert risk.squared < 0.5 * constant.risk(queries, truth).squared
    assert voisin.loads(voisin.dumps(model)).risk(queries, truth) == risk
    assert model.weights_.sum() == pytest.approx(1)
    for explanation in model.explain(queries[:3]) if not cuts else []:
        total = sum(m.weight * m.prediction for m in explanation.members)
        assert total == pytest.approx(explanation.prediction)


def test_an_explained_row_has_its_weight_in_every_member():
    X = np.random.default_rng(0).normal(size=(300, 2))
    members = [{"kind": "kernel", "bandwidth": 0.4, "features": [name]} for name in ("x0", "x1")]
    model, queries = AggregateRegressor(members).fit(X, X.sum(axis=1)), X[:5] + 0.1
    assert model.weights_.min() > 0.2
    for x, explained in zip(queries, model.explain(queries, top=20), strict=True):
        shares = np.array(
            [naive.kernel_weights(X[:, [j]], x[[j]], 0.4, "gaussian") for j in (0, 1)]
        )
        shares *= (model.weights_ / shares.sum(axis=1))[:, None]
        weights = shares.sum(axis=0)
        rows = np.argsort(-weights)[:20]
        distances = np.abs(X - x)[rows, shares[:, rows].argmax(axis=0)]
        listed = [(near.row, near.weight, near.distance) for near in explained.neighbors]
        assert_allclose(listed, np.column_stack([rows, weights[rows], distances]))
        assert explained.other_weight == pytest.approx(1 - weights[rows].sum())


@pytest.mark.parametrize("member", LEARNERS[3:], ids=str)
def test_a_class_with_one_row(member):
    X, y = mixed(40)
    labels = ["rare", *np.where(y[1:] > 0, "up", "down")]
    assert_allclose(AggregateClassifier([member]).fit(X, labels).predict_proba(X).sum(axis=1), 1)


def test_the_built_in_dictionary_is_no_worse_than_its_best_member():
    X, y = mixed(150)
    model = run(X.with_columns(y=y), None, validation={"kind": "holdout"})
    assert model.fitted_.objective <= min(member.squared for member in model.fitted_.members)
    assert (
        model.risk_report().held_out.squared < 1.2 * model.risk_report().best_member.squared < 0.1
    )


def test_solvers_and_what_they_report():
    F, y = {"f": [1, 2, 4, 0], "g": [3, 2, 1, 5], "twin": [1, 2, 4, 0]}, np.array([7, 6, 6, 10])
    fit = lambda solver: AggregateRegressor([{"kind": "columns"}], solver).fit(F, y)  # noqa: E731
    assert_allclose(fit("span").weights_, [0.5, 2, 0.5])
    assert fit("span").fitted_.objective == pytest.approx(0, abs=1e-20)
    assert fit("select").weights_.tolist() == [0, 1, 0]
    fitted = fit("greedy").fitted_
    assert [member.squared for member in fitted.members] == pytest.approx([39, 20.5, 39])
    assert (fitted.n_draws, fitted.max_abs_value) == (2, 10)
    assert fitted.rate == pytest.approx((np.log(np.e * 3 / 2) / 4) ** 0.5)


def test_sample_weights_are_repeats_for_fixed_members():
    random = np.random.default_rng(0)
    F, y, counts = random.normal(size=(30, 4)), random.normal(size=30), random.integers(1, 4, 30)
    weighted = AggregateRegressor([{"kind": "columns"}]).fit(F, y, counts)
    repeated = AggregateRegressor([{"kind": "columns"}]).fit(F.repeat(counts, 0), y.repeat(counts))
    assert_allclose(weighted.weights_, repeated.weights_)
    assert weighted.fitted_.objective == pytest.approx(repeated.fitted_.objective)


def test_a_member_of_weight_zero_is_neither_needed_nor_stored():
    X, y = mixed()
    dictionary = [{"kind": "column", "column": c} for c in ("exact", "x")] + [LEARNERS[5]]
    model = AggregateRegressor(dictionary).fit(X.with_columns(exact=y), y)
    assert [item.name for item in model.description_.inputs if item.required] == ["exact"]
    assert model.predict({"exact": [3.0]}) == [3]
    assert b"trees.scorer" not in voisin.dumps(model)
    assert model.answer({"exact": [3.0, None]}).empty.tolist() == [1]


def test_columns_of_probabilities():
    frame, labels = {"p": [0.9, 0.2], "q": [0.1, 0.8]}, ["no", "yes"]
    for member in (
        {"column": "p", "probability_of": "no"},
        {"column": "q", "probability_of": "yes"},
        {"class_columns": {"yes": "q", "no": "p"}},
    ):
        model = AggregateClassifier([{"kind": "column", **member}]).fit(frame, labels)
        assert_allclose(model.predict_proba(frame), [[0.9, 0.1], [0.2, 0.8]])
        assert model.fitted_.objective == pytest.approx(0.025)
    with pytest.raises(ValueError, match="probability_of"):
        AggregateClassifier([{"kind": "column", "column": "p"}]).fit(frame, labels)
    with pytest.raises(ValueError, match=r"'p' has 1\.5 in row 1"):
        AggregateClassifier([{"kind": "column", "column": "p"}]).fit({"p": [0, 1.5]}, [0, 1])


def test_a_halfspace_holds_its_boundary():
    member = {
        "kind": "halfspace",
        "normal": {"x0": 1, "x1": 1},
        "offset": 0.8,
        "above": 5,
        "below": -5,
    }
    model = AggregateRegressor([member]).fit([[0, 0], [1, 1]], [0, 1])
    assert model.predict([[0.1, 0.7], [0.1, 0.69]]).tolist() == [5, -5]


def noise(n=400):
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {"x": random.normal(size=n), "c": random.choice(["a", "b"], n), "y": random.normal(size=n)}
    )


def memory_of(rows, **recipe):
    return voisin.plan(voisin.Recipe(target="y", method=ONE_NEIGHBOR, **recipe), rows).run()


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("overlap", ["same", "shuffled part", "rounded"])
def test_a_stored_model_gets_no_weight_for_memorising(overlap, nested):
    everything = noise(600)
    stored = memory_of(everything[:400])
    if nested:
        stored = run(everything[:400], [{"kind": "model", "model": "inner"}], {"inner": stored})
    rows = everything[200:].sample(fraction=1, shuffle=True, seed=0).select("y", "c", "x")
    rows = {
        "same": everything[:400],
        "rounded": rows.with_columns(pl.col("x", "y").round_sig_figs(15)),
    }.get(overlap, rows)
    models = {"memory": voisin.loads(voisin.dumps(stored))}
    model = run(rows, [{"kind": "model", "model": "memory"}, {"kind": "constant"}], models)
    assert model.weights_[0] < 0.15
    assert model.fitted_.members[0].squared > 1.6 * rows["y"].var()
    assert model.risk_report().held_out.squared > 0.95 * rows["y"].var()


def test_a_stored_model_forgets_the_validation_dataset():
    rows = noise()
    stored = memory_of(rows)
    method = {"kind": "aggregate", "dictionary": [{"kind": "model", "model": "m"}]}
    recipe = voisin.Recipe(
        target="y", method=method, validation={"kind": "dataset", "dataset": "d"}
    )
    model = voisin.plan(recipe, rows[:200], models={"m": stored}, validation_frame=rows[200:]).run()
    assert model.risk_report().held_out.squared > 1.4


def test_a_stored_model_of_other_rows_predicts_as_it_is():
    (X, y), (other, target) = mixed(), mixed(seed=1)
    stored = voisin.KNNRegressor().fit(X, y)
    other = other.filter(mask := other["town"] != "Aix").select("town", "other", "x")
    model = AggregateRegressor([FrozenEstimator(stored)]).fit(other, target[mask])
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(other), stored.predict(other))
    assert_allclose(model.predict(X), stored.predict(X))  # with a level that only it has seen
    assert model.fitted_.objective == pytest.approx(stored.risk(other, target[mask]).squared)


def test_any_estimator_is_a_member_but_cannot_be_saved():
    X, y = mixed()
    frame = pd.DataFrame({"x": X["x"].to_numpy(), "town": X["town"].to_list()})
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    dictionary = [("line", make_pipeline(encoder, LinearRegression())), voisin.KNNRegressor(1)]
    model = AggregateRegressor(dictionary).fit(frame, y)
    assert [member.name for member in model.fitted_.members] == ["line", "knn"]
    assert model.weights_[0] > 0.8
    with pytest.raises(ValueError, match="Pipeline, which only pickle could store"):
        voisin.dumps(model)
    labels = np.where(y > 0, "up", "down")
    assert AggregateClassifier([GaussianNB()]).fit(frame[["x"]], labels).score(frame, labels) > 0.85


def test_a_member_that_fails_is_named():
    X, y = mixed()
    with pytest.raises(ValueError, match=r"Member 'line' cannot be fitted: .*NaN"):
        AggregateRegressor([("line", LinearRegression())]).fit(X.drop("town"), y)


def test_a_dictionary_too_large_is_refused_before_it_starts():
    recipe = voisin.Recipe(
        target="y",
        method={"kind": "aggregate", "dictionary": [{"kind": "halfspaces", "count": 100_000}]},
    )
    with pytest.raises(ValueError, match="too large for memory; use 50,000 members at most"):
        voisin.plan(recipe, noise(10_000))


def test_progress_moves_by_member_and_by_fold():
    recipe = voisin.Recipe(target="y", method={"kind": "aggregate", "dictionary": LEARNERS[3:5]})
    shares = []
    voisin.plan(recipe, noise(50)).run(shares.append)
    assert shares == sorted(shares)
    assert len(set(shares)) >= 2 * 4 * 6
    assert shares[-1] == pytest.approx(1)


def with_a_constant(rows, stored, **recipe):
    return run(
        rows, [{"kind": "model", "model": "m"}, {"kind": "constant"}], {"m": stored}, **recipe
    )


@pytest.mark.parametrize(
    "disguise", ["within another", "repeated", "six decimals", "float32", "column"]
)
def test_memorising_in_disguise(disguise):
    rows, other = noise(400)[:200], noise(400)[200:]
    stored = memory_of(pl.concat([rows, rows]) if disguise == "repeated" else rows)
    if disguise == "within another":
        stored = run(other, [{"kind": "model", "model": "m"}], {"m": stored})
    elif disguise == "six decimals":
        rows = rows.with_columns(pl.col("x", "y").round(6))
    elif disguise == "float32":
        rows = rows.with_columns(pl.col("x", "y").cast(pl.Float32))
    elif disguise == "column":
        members = [{**ONE_NEIGHBOR, "features": ["x"]}, {"kind": "column", "column": "f"}]
        stored = run(rows.with_columns(f=1e3), members).set_params(solver="select")
        stored.fit(rows.drop("y").with_columns(f=1e3), rows["y"])
    model = with_a_constant(rows, stored)
    assert model.weights_[0] < 0.25
    assert model.risk_report().held_out.squared > 0.9 * rows["y"].var()


def test_a_stored_model_forgets_the_rest_of_a_group():
    group = np.repeat(np.arange(100), 4)
    rows = noise(100)[group].with_columns(pl.col("x") + np.arange(400) % 4 / 1e4, g=group)
    model = with_a_constant(rows[::2], memory_of(rows, features=["x"]), groups="g")
    assert model.risk_report().held_out.squared > 0.9 * rows["y"].var()


def test_rows_that_are_equal_by_chance_are_forgotten_one_for_one():
    random = np.random.default_rng(0)
    x = random.integers(8, size=2040)
    rows = pl.DataFrame({"x": x, "y": 3.0 * x + random.integers(2, size=2040)})
    model = with_a_constant(rows[:40], memory_of(rows[40:]))
    assert model.fitted_.members[0].squared == pytest.approx(0.25, abs=0.02)


def test_a_value_that_a_stored_model_cannot_take_is_refused_before_the_fit():
    rows = noise(20).with_columns(y=pl.col("y") > 0, f=0.5)
    stored = run(rows, [{"kind": "column", "column": "f"}])
    method = {"kind": "aggregate", "dictionary": [{"kind": "model", "model": "m"}]}
    wrong = rows.with_columns(f=rows["f"].scatter(3, 7))
    with pytest.raises(ValueError, match=r"'f' .* row 3; a probability .*member 'm'"):
        voisin.plan(voisin.Recipe(target="y", method=method), wrong, models={"m": stored})


def test_one_mistyped_value_does_not_ruin_the_default_model():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 2))
    model = AggregateRegressor().fit(X, X.sum(axis=1) + random.normal(size=200) / 10)
    assert 2 < model.predict([[999, 0]])[0] < 8


@pytest.mark.parametrize(("unit", "offset"), [(1e-14, 0), (1, 1e9)])
@pytest.mark.parametrize("twin", [False, True])
def test_span_in_any_units(unit, offset, twin):
    a, b = np.random.default_rng(0).normal(size=(2, 50))
    F = np.column_stack([a * unit + offset, b, np.ones(50), *[b] * twin])
    assert AggregateRegressor([{"kind": "columns"}], "span").fit(F, a + b).fitted_.objective < 1e-10
