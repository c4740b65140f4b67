"""Held-out risk, intervals and sets say what they claim."""

import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator, RegressorMixin

import voisin
from voisin.data import splits

METHODS = [
    {"kind": "partition"},
    {"kind": "partition", "cells": "grid"},
    {"kind": "knn"},
    {"kind": "kernel"},
    {"kind": "kernel", "degree": 1},
    {
        "kind": "aggregate",
        "dictionary": [{"kind": "knn"}, {"kind": "linear"}, {"kind": "constant"}],
    },
]


def run(X, y, extra=None, **recipe):
    frame = pl.DataFrame({**{f"x{j}": x for j, x in enumerate(X.T)}, "y": y, **(extra or {})})
    return voisin.plan(voisin.Recipe(target="y", **recipe), frame).run()


def gain(model):
    report = model.risk_report()
    return 1 - report.held_out.squared / report.baseline.squared


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_pure_noise_does_not_beat_the_baseline(method):
    gains = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        gains.append(
            gain(run(random.normal(size=(120, 30)), random.normal(size=120), method=method))
        )
    assert np.mean(gains) < 0.02


def test_a_category_of_many_levels_does_not_leak_its_means():
    random = np.random.default_rng(0)
    levels = {"level": random.integers(300, size=600).astype(str)}
    for method in (
        {"kind": "partition"},
        {"kind": "aggregate", "dictionary": [{"kind": "linear"}]},
    ):
        assert (
            gain(run(random.normal(size=(600, 1)), random.normal(size=600), levels, method=method))
            < 0.02
        )


@pytest.mark.parametrize("method", METHODS[2:], ids=str)
def test_near_duplicates_help_only_without_groups(method):
    random = np.random.default_rng(0)
    group = np.repeat(np.arange(80), 4)
    X = random.normal(size=(80, 4))[group] + random.normal(size=(320, 4)) / 1000
    y = random.normal(size=80)[group]
    assert gain(run(X, y, method=method)) > 0.8
    assert gain(run(X, y, {"g": group}, method=method, groups="g")) < 0.03


class Spy(RegressorMixin, BaseEstimator):
    """Its features are a row's time and group; it notes what it predicts from what."""

    pairs = []  # noqa: RUF012

    def fit(self, X, y):
        self.X_ = X
        return self

    def predict(self, X):
        self.pairs.append((self.X_, X))
        return np.zeros(len(X))


@pytest.mark.parametrize("validation", [{"kind": "kfold", "folds": 3}, {"kind": "holdout"}])
@pytest.mark.parametrize("roles", [["time"], ["groups"], ["time", "groups"]], ids=str)
def test_no_row_is_predicted_from_its_future_or_its_group(roles, validation):
    random = np.random.default_rng(0)
    X = random.integers(30, size=(400, 2)).astype(float)
    given = {role: X[:, int(role == "groups")] for role in roles}
    Spy.pairs.clear()
    voisin.AggregateRegressor([Spy()]).fit(X, random.normal(size=400), **given).validate(validation)
    assert len(Spy.pairs) >= 10  # four inner folds in each of two fits, and the tests
    for train, test in Spy.pairs:
        assert "time" not in roles or train[:, 0].max() < test[:, 0].min()
        assert "groups" not in roles or not np.isin(test[:, 1], train[:, 1]).any()


def test_a_random_walk_looks_easy_only_without_time():
    walk = np.random.default_rng(0).normal(size=600).cumsum()
    X, method = np.arange(600.0)[:, None], {"kind": "knn"}
    shuffled, forward = run(X, walk, method=method), run(X, walk, method=method, time="$row")
    assert forward.risk_report().held_out.n == 500
    assert forward.risk_report().held_out.squared > 10 * shuffled.risk_report().held_out.squared


def test_folds_are_stratified():
    y = np.repeat([0, 1, 2], [80, 15, 5])
    sample = voisin.KNNClassifier(1, "none").fit(np.zeros((100, 1)), y).model_.fit.sample
    for _, test in [*splits.folds(sample, 5, "test"), *splits.holdout(sample, 0.2, "test")]:
        assert np.bincount(y[test]).tolist() == [16, 3, 1]


def noisy(seed, n):
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (n, 3))
    return X, np.sin(3 * X[:, 0]) + (0.6 + 0.5 * X[:, 1]) * random.normal(size=n)


def test_held_out_risk_is_within_its_standard_error_as_often_as_it_should_be():
    fresh, scores = noisy(999, 20_000), []
    for seed in range(60):
        model = voisin.KNNRegressor(scaling="standard").fit(*noisy(seed, 600)).validate()
        held_out = model.risk_report().held_out
        scores.append(abs(held_out.squared - model.risk(*fresh).squared) / held_out.squared_se)
    assert 0.5 <= np.mean(np.less(scores, 1)) <= 0.85  # 68%, give or take three deviations
    assert np.mean(np.less(scores, 2)) >= 0.87


@pytest.mark.parametrize("n", [2000, 3000])
@pytest.mark.parametrize("method", [METHODS[0], METHODS[2], METHODS[3]], ids=str)
def test_intervals_cover_and_follow_the_noise(method, n):
    (X, y), covered, ratios = noisy(999, 4000), [], []
    for seed in range(4):
        answer = run(*noisy(seed, n), method=method).answer(X, coverage=0.9)
        covered.append(np.mean((answer.lower <= y) & (y <= answer.upper)))
        widths = answer.upper - answer.lower
        ratios.append(widths[X[:, 1] > 0.5].mean() / widths[X[:, 1] < -0.5].mean())
    assert 0.88 <= np.mean(covered) <= 0.93
    assert min(ratios) > 2


def test_sets_cover_a_rare_class():
    def classes(seed, n):
        random = np.random.default_rng(seed)
        y = random.choice(3, n, p=[0.57, 0.4, 0.03])
        return random.normal(size=(n, 2)) + np.array([[0, 0], [1.5, 0], [0, 1.5]])[y], y

    (X, y), covered = classes(999, 8000), []
    for seed in range(6):
        model = run(*classes(seed, 2000), method={"kind": "kernel"}, task="classification")
        sets = model.answer(X, coverage=0.9).sets
        assert all(sets)
        inside = np.array([label in members for label, members in zip(y, sets, strict=True)])
        covered.append([inside[y == label].mean() for label in range(3)])
    assert (np.mean(covered, axis=0) >= 0.88).all()
    assert (np.mean(covered, axis=0) <= 0.93).all()


def test_coverage_needs_enough_residuals():
    model = run(*noisy(0, 12), method={"kind": "knn"})
    assert model.answer(np.zeros((1, 3)), coverage=0.9).lower is not None
    with pytest.raises(ValueError, match="takes 19 held-out rows, and this model has 12"):
        model.answer(np.zeros((1, 3)), coverage=0.95)


def test_risks_match_their_definitions():
    model = voisin.KNNClassifier(4, "none").fit(
        [[0], [0], [0], [0], [9], [9], [9], [9]], list("aaabbbbb")
    )
    risk = model.risk(
        [[0], [0], [9], [9], [0]], ["a", "b", "b", "b", None], sample_weight=[1, 1, 2, 0, 1]
    )
    assert (risk.n, risk.zero_one, risk.confusion, risk.auc) == (
        3,
        0.25,
        [[1, 0], [1, 1]],
        pytest.approx(5 / 6),
    )
    assert risk.squared == pytest.approx((0.25**2 + 0.75**2) / 4)
    unknown = model.risk([[9], [9]], ["b", "c"])
    assert (unknown.squared, unknown.zero_one) == (0.5, 0.5)


def test_consistency_diagnostics():
    X, y = noisy(0, 500)
    knn = run(X, y, method={"kind": "knn", "n_neighbors": 8}).diagnostics_.consistency
    assert (knn.effective_neighbors, knn.non_empty_share) == (pytest.approx(8), 1)
    grid = run(X, y, method={"kind": "partition", "cell_width": 0.25}).diagnostics_.consistency
    assert (grid.cell_diameter, grid.n_h_d) == pytest.approx((0.25 * 3**0.5, 500 / 64))
    assert grid.non_empty_share == pytest.approx(1 - np.exp(-400 / 512), abs=0.07)
    assert grid.rows_per_cell == pytest.approx(400 / 512, abs=0.2)


def test_a_validation_table_that_repeats_training_is_pointed_out():
    X, y = noisy(0, 200)
    frame = pl.DataFrame(X).with_columns(y=y, g=np.arange(200) % 50)
    recipe = voisin.Recipe(target="y", groups="g", validation={"kind": "dataset", "dataset": "d"})

    def warned(others):
        description = voisin.plan(recipe, frame[:100], validation_frame=others).description
        return [warning.column for warning in description.warnings]

    assert warned(frame[50:150]) == ["y", "g"]
    assert warned(frame[100:]) == ["g"]
    assert warned(frame[100:].with_columns(g=99)) == []


def test_a_grouped_holdout_counts_rows():
    groups = np.repeat(np.arange(201), [3000, *[5] * 200])
    for seed in range(4):
        model = voisin.KNNRegressor(1, "none", random_state=seed).fit(
            *noisy(0, 4000), groups=groups
        )
        assert model.validate().risk_report().held_out.n == 800


@pytest.mark.parametrize("role", ["groups", "time"])
def test_one_group_or_one_time_is_refused(role):
    with pytest.raises(ValueError, match="one value in every row"):
        voisin.KernelRegressor().fit(*noisy(0, 30), **{role: np.ones(30)})
