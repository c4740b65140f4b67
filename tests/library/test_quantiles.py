"""Quantiles hold their shares: in each tail, within groups, and at a mass."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import voisin

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def run(table, **recipe):
    recipe = {"method": {"kind": "knn", "scaling": "standard"}} | recipe
    return voisin.plan(voisin.Recipe(target="y", **recipe), table).run()


def spending(seed, n):
    random = np.random.default_rng(seed)
    age, need = random.random((2, n))
    y = (random.random(n) < 0.5 + need / 2) * random.lognormal(3 + 2 * age, 1.0)
    return pl.DataFrame({"age": age, "need": need, "y": y})


@pytest.fixture(scope="module")
def spender():
    return run(spending(0, 2000), non_negative=True)


def test_each_tail_of_a_skewed_target_holds_its_share(spender):
    fresh = spending(1, 10_000)
    y, found = fresh["y"].to_numpy()[:, None], spender.answer(fresh, quantiles=LEVELS).quantiles
    assert found.min() == 0
    assert (np.diff(found) >= 0).all()
    assert_allclose((y > found).mean(axis=0)[2:], [0.5, 0.25, 0.05], atol=0.02)
    assert ((y < found).mean(axis=0) <= np.add(LEVELS, 0.02)).all()


def test_a_mass_at_zero_is_a_quantile_of_exactly_zero(spender):
    rows = {"age": [0.9, 0.9], "need": [0.05, 0.97]}  # 48% and 2% of such rows are 0
    seldom, often = spender.answer(rows, quantiles=[0.25]).quantiles[:, 0]
    assert seldom == 0 < often


def test_coverage_is_a_pair_of_quantiles_in_the_order_asked(spender):
    answer = spender.answer(spending(2, 50), 0.9, quantiles=np.array([0.95, 0.05]))
    assert_array_equal(answer.quantiles.T, [answer.upper, answer.lower])


def test_a_row_is_answered_alone_as_among_others(spender):
    rows = spending(2, 5)
    alone = [spender.answer(rows[i], quantiles=LEVELS).quantiles[0] for i in range(5)]
    assert_allclose(alone, spender.answer(rows, quantiles=LEVELS).quantiles)


@pytest.mark.parametrize("sizes_show", [True, False], ids=["in the mean", "in the noise alone"])
def test_coverage_holds_in_stores_of_any_size(sizes_show):
    def sales(seed, n):
        random = np.random.default_rng(seed)
        store, x = random.integers(6, size=n), random.random(n)
        y = np.geomspace(1, 300, 6)[store] * (sizes_show * (5 + x) + random.normal(size=n))
        return pl.DataFrame({"store": np.array(list("cafbed"))[store], "x": x, "y": y})

    fresh, method = sales(1, 12_000), {"kind": "partition", "edges": {"x": [0.5]}}
    answer = run(sales(0, 2000), method=method).answer(fresh, 0.9)
    inside = fresh["y"].is_between(pl.Series(answer.lower), pl.Series(answer.upper))
    shares = fresh.with_columns(inside).group_by("store").mean()["y"]
    assert 0.85 <= shares.min() <= shares.max() <= 0.95


def test_a_rating_stays_on_its_scale_and_a_growing_series_leaves_its_range():
    random = np.random.default_rng(0)
    x = random.random(400)
    ratings = run({"x": x, "y": (1 + 4 * x + random.normal(size=400)).round().clip(1, 5) + 10})
    assert_array_equal(ratings.answer({"x": [0.5]}, quantiles=[0.005, 0.995]).quantiles, [[11, 15]])
    line = {"kind": "kernel", "degree": 1}
    series = run({"x": x, "y": 100 * x + random.normal(size=400)}, method=line, time="x")
    answer = series.answer({"x": [1.2]}, 0.9)
    assert 110 < answer.lower[0] < 120 < answer.upper[0] < 130


def test_auto_validation_scores_more_rows_under_heavy_tails_only():
    heavy = spending(0, 3000).with_columns(pl.col("y") ** 2)
    assert run(heavy).risk_report().held_out.n == 3000
    assert run(heavy, validation={"kind": "holdout"}).risk_report().held_out.n == 600
    assert run(heavy.with_columns(pl.col("y").log1p())).risk_report().held_out.n == 600


def test_quantiles_need_a_validated_regression():
    X, y = np.arange(30.0)[:, None], np.arange(30) % 2
    with pytest.raises(voisin.Refusal, match="validate"):
        voisin.KNNRegressor().fit(X, y).answer(X, quantiles=[0.5])
    with pytest.raises(voisin.Refusal, match="regression"):
        voisin.KNNClassifier().fit(X, y).validate().answer(X, quantiles=[0.5])
