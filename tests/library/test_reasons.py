"""Effects, contributions, drift and refits."""

from datetime import date, timedelta
from itertools import permutations
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import voisin

WORDS = ["good", "bad", "slow", "kind", "cheap", "late"]


def people(seed, n, towns="abc"):
    random = np.random.default_rng(seed)
    table = pl.DataFrame(
        {
            "x": random.normal(size=n),
            "visits": random.poisson(2, n),
            "town": random.choice(list(towns), n),
            "member": random.random(n) < 0.3,
            "day": [date(2020, 1, 1) + timedelta(int(d)) for d in random.integers(400, size=n)],
            "note": [" ".join(words) for words in random.choice(WORDS, (n, 4))],
            "place": random.normal(size=(n, 3)),
        }
    )
    mean = (
        2 * table["x"]
        + 3 * (table["town"] == "b").cast(int)
        + table["note"].str.count_matches("good")
    )
    return table, mean.to_numpy() + random.normal(size=n) / 4


@pytest.fixture(scope="module")
def mixed():
    return voisin.KNNRegressor().fit(*people(0, 200))


@pytest.mark.parametrize("column", ["x", "visits", "town", "member", "day"])
def test_an_effect_is_the_mean_prediction_with_the_column_set(mixed, column):
    effects, (table, _) = mixed.effects(column), people(0, 200)
    assert effects.values == sorted(set(effects.values))
    for value, prediction in list(zip(effects.values, effects.predictions, strict=True))[::4]:
        given = table.with_columns(pl.lit(value).alias(column))
        assert prediction == pytest.approx(mixed.predict(given).mean())


def test_contributions_are_by_the_users_columns_and_add_up(mixed):
    rows = people(1, 3)[0].with_columns(x=2.0, note=pl.lit("good good and new"))
    for item in mixed.explain(rows, contributions=True):
        assert set(item.contributions) == set(rows.columns)
        assert item.base + sum(item.contributions.values()) == pytest.approx(item.prediction)
        assert max(item.contributions, key=item.contributions.get) == "x"


def test_few_columns_get_the_exact_shapley_values():
    X = np.random.default_rng(0).normal(size=(40, 3))
    model = voisin.KernelRegressor(bandwidth=1.0).fit(X, X[:, 0] * X[:, 1] + X[:, 2])
    row, expected = np.array([1.0, -1.0, 0.5]), np.zeros(3)
    for order in permutations(range(3)):
        rows = X.copy()
        for j in order:
            before, rows[:, j] = model.predict(rows).mean(), row[j]
            expected[j] += (model.predict(rows).mean() - before) / 6
    [item] = model.explain([row], contributions=True)
    assert_allclose(list(item.contributions.values()), expected)
    assert item.base == pytest.approx(model.predict(X).mean())


def test_drawn_contributions_of_a_line_are_near_its_terms():
    X, slopes = np.random.default_rng(0).normal(size=(1500, 20)), np.linspace(-1, 1, 20)
    model = voisin.AggregateRegressor([{"kind": "linear"}]).fit(X, X @ slopes)
    first, alone = (model.explain(rows, contributions=True)[-1] for rows in (X[:2], X[1:2]))
    assert first.contributions == pytest.approx(alone.contributions)
    assert_allclose(list(first.contributions.values()), slopes * (X[1] - X.mean(0)), atol=0.12)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_contributions_for_classes_are_of_the_positive_or_the_predicted_one(n_classes):
    X = np.random.default_rng(0).normal(size=(90, 2))
    model = voisin.KNNClassifier(9, positive_class=0 if n_classes == 2 else None)
    for item in model.fit(X, X[:, 0].argsort().argsort() * n_classes // 90).explain(X[:6], 1, True):
        expected = item.probabilities[0 if n_classes == 2 else item.prediction]
        assert item.base + sum(item.contributions.values()) == pytest.approx(expected)


@pytest.mark.parametrize(
    "change",
    [
        pl.col("x") / 60,
        pl.when(pl.col("visits") > 1).then("visits"),
        pl.col("town").replace("a", "z"),
        pl.col("note").str.head(9),
        pl.col("place") + 2,
    ],
    ids=lambda change: change.meta.output_name(),
)
def test_drift_names_the_column_that_changed(mixed, change):
    first, *others = mixed.drift(people(1, 200)[0].with_columns(change)).columns
    assert (first.column, first.drifted) == (change.meta.output_name(), True)
    assert not any(other.drifted for other in others)


def test_rows_drawn_like_training_seldom_raise_an_alarm():
    def with_shops(seed, n):
        table, y = people(seed, n)
        return table.with_columns(
            town=np.random.default_rng(seed).choice([f"t{i}" for i in range(40)], n)
        ), y

    alarms, shares = [], []
    for seed in range(40):
        model = voisin.KNNRegressor(5, "standard").fit(*with_shops([seed, 0], 300))
        for n in (1, 10, 50, 100, 300, 1000):
            drift = model.drift(with_shops([seed, n], n)[0])
            alarms.append(any(column.drifted for column in drift.columns))
        shares.append(drift.far_share)
    assert np.mean(alarms) < 0.05
    assert 0.003 < np.mean(shares) < 0.03


def test_new_groups_are_no_drift():
    def patients(seed):
        ages = np.random.default_rng(seed).normal(size=40)
        return {"age": ages.repeat(25), "sex": np.where(ages % 1 < 0.5, "f", "m").repeat(25)}

    model = voisin.KNNRegressor(5, "standard")
    model.fit(patients(0), np.arange(1000), groups=np.arange(40).repeat(25))
    alarms = [c.drifted for seed in range(1, 21) for c in model.drift(patients(seed)).columns]
    assert sum(alarms) <= 1


@pytest.mark.parametrize("retune", [True, False])
@pytest.mark.parametrize(
    "estimator",
    [
        voisin.KNNRegressor(3, "none"),
        voisin.KernelRegressor(bandwidth=0.7),
        voisin.PartitionRegressor(cell_width=1.0),
    ],
    ids=str,
)
def test_with_fixed_settings_a_refit_is_a_fit_on_all_the_rows(estimator, retune):
    (old, y), (new, more) = people(0, 60), people(1, 40, towns="aAz")
    old, new = old["x", "town"], new.select(pl.col("x") * 3, pl.col("town").replace("A", "y"))
    weights, both = np.arange(100) % 4, pl.concat([old, new])
    first = clone(estimator).fit(old, y, weights[:60])
    refitted = voisin.loads(voisin.dumps(first.refit(new, more, weights, retune=retune)))
    expected = clone(estimator).fit(both, np.append(y, more), weights)
    assert_allclose(refitted.predict(both), expected.predict(both))
    assert (
        refitted.explain(new[1], 1)[0].neighbors[0].row
        == expected.explain(new[1], 1)[0].neighbors[0].row
    )
    assert first.description_.n_rows == 45


@pytest.mark.parametrize(
    "estimator",
    [
        voisin.KNNRegressor(),
        voisin.KernelRegressor(scaling="embedding"),
        voisin.PartitionRegressor(),
    ],
    ids=str,
)
def test_an_untuned_refit_takes_new_levels_and_keeps_its_intervals(estimator):
    first = clone(estimator).fit(*people(0, 100)).validate({"kind": "holdout"})
    (new, more), (last, y) = people(1, 100, towns="bz"), people(2, 30, towns="yz")
    refitted = first.refit(new, more + 50, retune=False).refit(last, y, retune=False)
    refitted = voisin.loads(voisin.dumps(refitted), thorough=True)
    assert (refitted.fitted_, refitted.description_.n_rows) == (first.fitted_, 230)
    assert refitted.risk_report().held_out is None
    answer = refitted.answer(new, coverage=0.8)
    assert answer.predictions.mean() > first.predict(new).mean() + 10
    assert (answer.lower < answer.upper).all()
    assert "unseen" not in [warning.reason for warning in answer.warnings]


def test_a_refit_takes_a_new_class_only_if_it_may_tune():
    model = voisin.KNNClassifier(1).fit([[0], [1], [2]], ["b", "c", "c"])
    assert model.refit([[9]], ["a"]).predict([[0], [9]]).tolist() == ["b", "a"]
    with pytest.raises(voisin.Refusal, match="retune=true"):
        model.refit([[9]], ["a"], retune=False)


def test_a_refit_needs_the_groups_of_all_the_rows():
    model = voisin.KNNRegressor(1).fit([[0], [1], [2]], [1, 2, 3], groups=[5, 5, 6])
    for groups in (None, [6]):
        with pytest.raises(voisin.Refusal, match="each of the 3 rows"):
            model.refit([[9]], [4], groups=groups)


def test_models_of_the_first_release_give_what_they_can_and_otherwise_say_to_refit():
    with ZipFile(Path(__file__).parents[1] / "stored" / "0.1.0.zip") as folder:
        files = [name for name in folder.namelist() if name.endswith(".safetensors")]
        models = [voisin.loads(folder.read(name)) for name in files]
    regressions = [m for m in models if m.task == "regression" and m.held_out_predictions()]
    assert regressions
    for model in regressions:
        rows, y = model.training_rows(5)
        [item] = model.explain(rows[:1], contributions=True)
        assert item.base + sum(item.contributions.values()) == pytest.approx(item.prediction)
        assert model.effects(rows.columns[0]).values
        assert not any(column.drifted for column in model.drift(rows).columns)
        with pytest.raises(voisin.Refusal, match="refit it"):
            model.answer(rows, quantiles=[0.5])
    first = next(model for model in regressions if model.fitted_.kind == "knn")
    rows, y = first.training_rows(5)
    assert first.refit(rows, y).answer(rows, quantiles=[0.5]).quantiles.shape == (5, 1)
