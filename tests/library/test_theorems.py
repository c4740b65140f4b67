"""The theory of local averaging and of convex aggregation, on the product's own estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import voisin

SIZES = (200, 2000, 20_000)
POINTS = np.random.default_rng(99).random((2000, 2))


def truth(X):
    return np.sin(5 * X[:, 0]) * np.cos(3 * X[:, 1])


def excess_risks(make):
    risks = []
    for n in SIZES:
        random = np.random.default_rng(n)
        X = random.random((n, 2))
        model = make(n).fit(X, truth(X) + random.normal(size=n) / 2)
        risks.append(np.mean((model.predict(POINTS) - truth(POINTS)) ** 2))
    return np.array(risks)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: voisin.PartitionRegressor(cell_width=n**-0.25),
        lambda n: voisin.KNNRegressor(int(n**0.5), scaling="none"),
        lambda n: voisin.KernelRegressor(bandwidth=n**-0.25 / 2),
        lambda n: voisin.PartitionRegressor(),
        lambda n: voisin.KNNRegressor(),
        lambda n: voisin.KernelRegressor(),
    ],
)
def test_excess_risk_falls_under_the_conditions(make):
    risks = excess_risks(make)
    assert (risks[1:] < 0.6 * risks[:-1]).all()  # the rate n^(−1/2) gives 0.32


def test_one_neighbour_stalls_at_the_noise():
    assert excess_risks(lambda n: voisin.KNNRegressor(1, scaling="none")).min() > 0.9 * 0.25


def test_a_fixed_cell_width_stalls_at_its_bias():
    risks = excess_risks(lambda n: voisin.PartitionRegressor(cell_width=0.5))
    assert risks[-1] > 0.9 * risks[-2]


@pytest.mark.parametrize("n", [20, 200, 2000])
@pytest.mark.parametrize(
    "model", [voisin.PartitionClassifier(), voisin.KNNClassifier(), voisin.KernelClassifier()]
)
def test_the_plug_in_inequality(model, n):
    random = np.random.default_rng(n)
    X = random.random((n, 2))
    model.fit(X, (random.random(n) < (1 + truth(X)) / 2).astype(int))
    eta = (1 + truth(POINTS)) / 2
    excess_zero_one = np.mean(abs(2 * eta - 1) * (model.predict(POINTS) != (eta >= 0.5)))
    excess_squared = np.mean((model.predict_proba(POINTS)[:, 1] - eta) ** 2)
    assert excess_zero_one <= 2 * np.sqrt(excess_squared)


@pytest.mark.parametrize("settings", [{"cell_width": 0.25}, {"edges": {"x0": [0.3, 0.5]}}, {}])
def test_a_partition_has_the_least_empirical_risk_on_its_cells(settings):
    random = np.random.default_rng(0)
    X = random.random((300, 2))
    y = truth(X) + random.normal(size=300) / 2
    for model, target in [
        (voisin.PartitionRegressor(**settings), y),
        (voisin.PartitionClassifier(**settings), (y > 0) * 1),
    ]:
        model.fit(X, target)
        cell = np.array([min(n.row for n in e.neighbors) for e in model.explain(X, top=300)])
        indicators = (cell[:, None] == np.unique(cell)) * 1.0
        best = indicators @ np.linalg.lstsq(indicators, target, rcond=None)[0]
        risk = model.risk_report().empirical
        assert risk.squared == pytest.approx(np.mean((best - target) ** 2))
        if target is not y:
            ones = target @ indicators
            assert risk.zero_one * 300 == pytest.approx(
                np.minimum(ones, indicators.sum(0) - ones).sum()
            )


def test_the_gaussian_tends_to_one_neighbour():
    X = np.random.default_rng(0).random((80, 2)).round(1)
    y, queries = truth(X) + np.arange(80) / 80, POINTS[:300].round(2)
    nearest = voisin.KNNRegressor(1, scaling="none").fit(X, y).predict(queries)
    gaps = [
        abs(voisin.KernelRegressor(bandwidth=h).fit(X, y).predict(queries) - nearest).max()
        for h in (0.1, 0.02, 1e-3, 1e-300)
    ]
    assert gaps[0] > gaps[1] > gaps[2]
    assert max(gaps[2:]) < 1e-12


def forecasts(seed, n=60, n_members=25):
    random = np.random.default_rng(seed)
    y = random.normal(size=n)
    errors = random.normal(size=(n, n_members)) * 10 ** random.uniform(-0.3, seed % 3, n_members)
    return y[:, None] + errors + random.normal(size=(n, 1)) * (seed % 2), y


def weigh(F, y, **settings):
    return voisin.AggregateRegressor([{"kind": "columns"}], **settings).fit(F, y)


def maurey_risk(F, y, n_draws):
    exact = weigh(F, y)
    variance = np.mean((F - (F @ exact.weights_)[:, None]) ** 2 @ exact.weights_)
    return exact.fitted_.objective + variance / n_draws


def test_maurey_s_identity():
    F, y = forecasts(0)
    risks = [
        weigh(F, y, solver="maurey", n_draws=4, random_state=s).fitted_.objective
        for s in range(400)
    ]
    assert abs(np.mean(risks) - maurey_risk(F, y, 4)) < 3 * np.std(risks) / 20
    assert np.std(risks) / 20 < 0.02 * np.mean(risks)


@pytest.mark.parametrize("n_draws", [1, 2, 7, 50])
def test_greedy_always_meets_maurey_s_bound(n_draws):
    for seed in range(30):
        F, y = forecasts(seed, n=5 + 3 * seed)
        model = weigh(F, y, solver="greedy", n_draws=n_draws)
        assert_allclose(model.weights_ * n_draws, np.round(model.weights_ * n_draws))
        assert np.mean((model.predict(F) - y) ** 2) <= maurey_risk(F, y, n_draws) * (1 + 1e-12)


@pytest.mark.parametrize(
    ("members", "slopes"),
    [(lambda n: 4, (-1.2, -0.8)), (lambda n: int(8 * n**0.5), (-1.2, -0.4))],
    ids=["few members", "more than the root of n"],
)
def test_the_oracle_inequality(members, slopes):
    """Members are independent signs, so weights w have the excess risk ‖w − best‖². With b = 2,
    the constant c₀ is taken to be 1."""
    sizes, excesses = [100, 400, 1600, 6400], []
    for n in sizes:
        random, n_members = np.random.default_rng(n), members(n)
        best, runs = np.full(n_members, 1 / n_members), []
        for _ in range(60 if n_members == 4 else 4):
            F = random.choice([-1.0, 1.0], (n, n_members))
            model = weigh(F, F @ best + random.choice([-1.0, 1.0], n))
            runs.append(((model.weights_ - best) ** 2).sum())
        assert model.fitted_.max_abs_value <= 2
        assert np.mean(runs) <= 2**2 * model.fitted_.rate
        excesses.append(np.mean(runs))
    assert slopes[0] <= np.polyfit(np.log(sizes), np.log(excesses), 1)[0] <= slopes[1]
