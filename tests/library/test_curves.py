"""Bands, slopes, cells and the warning of far rows."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone

import naive
import voisin

LOCAL = [
    voisin.PartitionRegressor(),
    voisin.KNNRegressor(),
    voisin.KernelRegressor(),
    voisin.KernelRegressor(degree=1),
]


def truth(X):
    return np.sin(6 * X[:, 0]) + (X[:, 1:] ** 2).sum(axis=1)


def rows(seed, n, n_features=1):
    random = np.random.default_rng(seed)
    X = random.random((n, n_features))
    return X, truth(X) + (0.15 + 0.4 * X[:, 0]) * random.normal(size=n)


def covers(answer, values):
    return (answer.mean_lower <= values) & (values <= answer.mean_upper)


def reasons(answer):
    return {warning.reason: warning.rows for warning in answer.warnings}


@pytest.mark.parametrize(("n_features", "n_seeds"), [(1, 30), (3, 6)])
@pytest.mark.parametrize("estimator", LOCAL, ids=str)
def test_a_band_covers_the_true_function_up_to_the_edges(estimator, n_features, n_seeds):
    covered = []
    for seed in range(n_seeds):
        at = np.random.default_rng(seed + 99).uniform(-0.1, 1.1, (20 * n_features, n_features))
        at = at.clip(0, 1)
        answer = clone(estimator).fit(*rows(seed, 300, n_features)).answer(at, confidence=0.95)
        assert covers(answer, answer.predictions).all()
        assert "bias_not_covered" not in reasons(answer)
        covered.append(covers(answer, truth(at)))
    assert 0.90 <= np.mean(covered) <= 0.98


def test_in_more_numbers_a_band_is_students_and_says_that_it_leaves_out_bias():
    X, y = rows(0, 50, 4)
    answer = voisin.KNNRegressor(8, "none").fit(X, y).answer(X[:1], confidence=0.9)
    near = y[np.argsort(((X - X[0]) ** 2).sum(axis=1))[:8]]
    assert_allclose(answer.standard_error, stats.sem(near), rtol=1e-6)
    expected = stats.t.interval(0.9, 7, near.mean(), stats.sem(near))
    assert_allclose([*answer.mean_lower, *answer.mean_upper], expected, rtol=1e-6)
    assert reasons(answer) == {"bias_not_covered": [0]}


def test_copies_and_groups_count_as_one_draw():
    (X, y), at = rows(0, 150), [[0.3], [0.7]]
    kernel, groups = voisin.KernelRegressor(bandwidth=0.06), np.arange(150).repeat(4)
    once = clone(kernel).fit(X, y).answer(at, confidence=0.95)
    jitter = 1e-6 * np.random.default_rng(0).random(600)
    for other in (
        clone(kernel).fit(X[groups], y[groups]),
        clone(kernel).fit(X[groups], y[groups] + jitter, groups=groups),
    ):
        answer = other.answer(at, confidence=0.95)
        assert_allclose(answer.standard_error, once.standard_error, rtol=1e-3)
        assert_allclose(
            answer.mean_upper - answer.mean_lower, once.mean_upper - once.mean_lower, rtol=0.1
        )


def test_a_band_for_a_probability_is_about_the_positive_class():
    at, covered = np.linspace(0, 1, 11)[:, None], []
    for seed in range(25):
        x, draws = np.random.default_rng(seed).random((2, 400))
        model = voisin.KernelClassifier(positive_class="a")
        model.fit(x[:, None], np.where(draws < 0.05 + 0.7 * x**2, "a", "b"))
        covered.append(covers(model.answer(at, confidence=0.95), 0.05 + 0.7 * at[:, 0] ** 2))
    assert 0.90 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize("estimator", [*LOCAL, voisin.KNNRegressor(1)], ids=str)
def test_no_query_gives_a_band_of_nan(estimator):
    at = np.array([[1e150, -1e150], [np.nan, np.nan], [5e-324, 1e30]])
    X, y = rows(0, 40, 2)
    for targets in (y, y * 2.0**480, np.ones(40)):
        answer = clone(estimator).fit(X, targets).answer(at, confidence=0.9)
        assert np.isfinite([answer.standard_error, answer.mean_lower, answer.mean_upper]).all()


def test_slopes_are_those_of_weighted_least_squares_in_the_datas_units():
    X, y = rows(0, 200, 2)
    X, widths = X * [1000, 1], np.array([200, 0.3])
    model = voisin.KernelRegressor(bandwidth={"x0": 200, "x1": 0.3}, degree=1, ridge=1e-8)
    slopes = model.fit(X, y).answer([X[0], [np.nan, 0.5]], slopes=True).slopes
    roots = np.exp(-(((X - X[0]) / widths) ** 2).sum(axis=1) / 2)
    expected = np.linalg.lstsq(np.c_[np.ones(200), X] * roots[:, None], y * roots)[0][1:]
    assert_allclose([slopes["x0"][0], slopes["x1"][0]], expected, rtol=1e-5)
    assert np.isnan(slopes["x0"][1])


def test_slopes_see_through_learned_scales():
    X, y = rows(0, 800, 2)
    at = np.array([[0.25, 0.5], [0.5, 0.5]])
    slopes = voisin.KernelRegressor(degree=1).fit(X * 10, y).answer(at * 10, slopes=True).slopes
    assert_allclose(slopes["x0"], 0.6 * np.cos(6 * at[:, 0]), atol=0.12)


def test_only_a_local_method_has_a_band_and_only_a_line_has_slopes():
    X, y = rows(0, 30)
    with pytest.raises(voisin.Refusal, match="degree=1"):
        voisin.KernelRegressor().fit(X, y).answer(X, slopes=True)
    with pytest.raises(voisin.Refusal, match="use coverage"):
        voisin.AggregateRegressor([{"kind": "knn"}]).fit(X, y).answer(X, confidence=0.9)


def test_outlying_rows_do_not_flatten_the_line_at_the_other_edge():
    random = np.random.default_rng(0)
    x = np.append(random.random(200), [1.4, 1.6, 3.0])
    y = np.append(x[:200] + random.normal(size=200) / 20, [1.4, 2.4, 1.0])
    model = voisin.KernelRegressor(bandwidth=0.2, degree=1, scaling="none").fit(x[:, None], y)
    assert abs(model.predict([[0.0]])[0]) < 0.03  # a flat line gives 0.11


def test_a_row_between_clusters_is_far_and_one_out_of_range_is_only_that():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 2)) + 12 * random.integers(2, size=(400, 1))
    model = voisin.KNNRegressor(5).fit(X, X[:, 0])
    answer = model.answer([[0, 0], [0, 12], [12, 12], [90, 0]])
    assert reasons(answer) == {"out_of_range": [3], "far": [1]}
    assert not model.answer(X).warnings
    assert len(reasons(model.answer(random.normal(size=(1000, 2)))).get("far", ())) < 10


def test_a_discreet_answer_does_not_show_a_lone_training_row():
    X = np.vstack([np.random.default_rng(0).normal(size=(400, 2)), [[8, 8]]])
    model = voisin.KNNRegressor(5).fit(X, X[:, 0])
    assert reasons(model.ask(X[-1:], voisin.Question())) == {}
    assert reasons(model.ask(X[-1:], voisin.Question(), discreet=True)) == {"far": [0]}


def test_quantile_cells_have_equal_counts_and_their_table_is_a_binned_scatter_plot():
    X, y = rows(0, 100)
    model = voisin.PartitionRegressor("quantile", n_cells=4).fit(X**3, y)
    cells, bins = model.cell_table(), y[np.argsort(X[:, 0])].reshape(4, 25)
    edges = np.sort(X[:, 0] ** 3)[[25, 50, 75]].tolist()
    assert (cells["x0_lower"].to_list(), cells["x0_upper"].to_list()) == (
        [None, *edges],
        [*edges, None],
    )
    assert_array_equal(cells["n_rows"], 25)
    assert_allclose(cells["mean"], bins.mean(axis=1))
    assert_allclose(cells["standard_error"], stats.sem(bins, axis=1))
    assert_allclose(
        voisin.loads(voisin.dumps(model)).predict(cells["x0_mean"].to_numpy()[:, None]),
        cells["mean"],
    )


def test_quantile_cells_keep_equal_values_together_and_choose_their_count():
    tied = voisin.PartitionRegressor(n_cells=4).fit([[0]] * 9 + [[1]], range(10))
    assert tied.cell_table()["n_rows"].to_list() == [9, 1]
    counts = [
        voisin.PartitionRegressor("quantile").fit(*rows(0, n)).fitted_.n_cells for n in (100, 3000)
    ]
    assert 4 <= counts[0] < counts[1] <= 100


@pytest.mark.parametrize("settings", [{}, {"cells": "grid"}, {"cell_width": 0.25}], ids=str)
def test_each_cell_of_the_table_holds_its_rows_and_gives_their_prediction(settings):
    X, y = rows(0, 300, 2)
    table = pl.DataFrame({"x": X[:, 0], "side": np.where(X[:, 1] > 0.5, "up", "down")})
    model = voisin.PartitionRegressor(**settings).fit(table, y + 3 * (X[:, 1] > 0.5))
    cells = model.cell_table()
    assert cells["n_rows"].sum() == 300
    for cell in cells.to_dicts():
        lower, upper = cell["x_lower"], cell["x_upper"]
        inside = pl.col("x").is_between(
            -9 if lower is None else lower, 9 if upper is None else upper
        )
        own = table.filter(inside, pl.col("side").is_in(cell["side_levels"].split("|")))
        assert own.height == cell["n_rows"]
        assert_allclose(model.predict(own), cell["mean"])


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_a_kernel_on_many_classes_matches_the_formula(kernel):
    random = np.random.default_rng(0)
    X, y, weights = random.random((300, 2)).round(1), np.arange(300) % 40, random.random(300)
    at = np.vstack([random.random((20, 2)), [[3, 3]]])
    answer = voisin.KernelClassifier(kernel, 0.33).fit(X, y, weights).answer(at)
    for x, found in zip(at[:-1], answer.probabilities, strict=False):
        votes = np.bincount(y, naive.kernel_weights(X, x, 0.33, kernel) * weights)
        assert_allclose(found, votes / votes.sum(), atol=1e-12)
    assert answer.empty.tolist() == ([] if kernel == "gaussian" else [20])


@pytest.mark.parametrize("n_rows", [60, 800])
def test_a_tree_parts_many_classes(n_rows):
    y = np.arange(n_rows) % 40
    X = y[:, None] + np.random.default_rng(0).random((n_rows, 1)) / 10
    model = voisin.PartitionClassifier().fit(X, y)
    assert model.score(X, y) > 0.8 or n_rows < 80
    assert model.cell_table()["n_rows"].sum() == n_rows
