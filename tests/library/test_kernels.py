"""Each compiled routine against its slow twin. CI runs this file again with bounds checks on."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.tree import DecisionTreeRegressor

import naive
import voisin
from voisin.aggregation.members.ensembles import ExtraTrees, GradientBoosting, RandomForest
from voisin.compiled.trees import prune
from voisin.data.distinct import Distinct
from voisin.local.scales import _Loss
from voisin.local.trees import Trees

SHAPES = ["normal", "lattice", "duplicates", "offset", "clusters", "sorted"]
WIDTHS = [1, 2, 3, 8, 17, 100]


def table(shape, n, d, seed=0):
    """Rows and targets; then queries that are fresh, on training rows, between them, and far."""
    random = np.random.default_rng([seed, n, d])
    X = random.normal(size=(n + 12, d))
    if shape == "lattice":
        X = random.integers(-3, 4, X.shape) / 10
    elif shape == "duplicates":
        X = X[random.integers(n // 20 + 1, size=len(X))]
    elif shape == "offset":
        X = np.round(X * 4) + 1.7e9
    elif shape == "clusters":
        X = X * 0.3 + random.normal(size=(4, d))[random.integers(4, size=len(X))] * 1e4
    elif shape == "sorted":
        X = np.sort(X, axis=0)
    X, fresh = X[:n], X[n:]
    queries = np.vstack([fresh, X[:4], (X[:4] + X[-4:]) / 2, fresh[:2] + 40, fresh[:2] * -1e3])
    return X, random.normal(size=n), queries


@pytest.mark.parametrize("d", WIDTHS)
@pytest.mark.parametrize("shape", SHAPES)
def test_knn(shape, d):
    for n, k in [(1, 1), (33, 33), (300, 1), (1100, 7), (1100, 70), (4500, 10)]:
        X, y, queries = table(shape, n, d)
        weights = np.random.default_rng(0).uniform(0.1, 3, n)
        model = voisin.KNNRegressor(k, scaling="none").fit(X, y, weights)
        expected = [naive.average(naive.knn_weights(X, x, k), y, weights) for x in queries]
        assert_allclose(model.predict(queries), expected, atol=1e-10)


@pytest.mark.parametrize("n_classes", [3, 40])
@pytest.mark.parametrize("shape", ["normal", "lattice", "duplicates"])
def test_knn_votes(shape, n_classes):
    X, _, queries = table(shape, 1100, 2)
    random = np.random.default_rng(0)
    y, weights = random.integers(n_classes, size=len(X)), random.uniform(0.1, 3, len(X))
    model = voisin.KNNClassifier(7, scaling="none").fit(X, y, weights)
    votes = [np.bincount(y, naive.knn_weights(X, x, 7) * weights, n_classes) for x in queries]
    assert_allclose(model.predict_proba(queries), [v / v.sum() for v in votes], atol=1e-12)


@pytest.mark.parametrize("kernel", [None, "gaussian", "tricube"])
@pytest.mark.parametrize("shape", SHAPES)
def test_explained_rows_have_the_formulas_weights_and_distances(shape, kernel):
    X, y, queries = table(shape, 1100, 3)
    model = voisin.KernelRegressor(kernel, 0.8, on_empty="zero")
    model = (model if kernel else voisin.KNNRegressor(7, scaling="none")).fit(X, y)
    for x, explained in zip(queries, model.explain(queries, top=len(X)), strict=True):
        expected = naive.kernel_weights(X, x, 0.8, kernel) if kernel else naive.knn_weights(X, x, 7)
        rows, weights = [near.row for near in explained.neighbors], np.zeros(len(X))
        weights[rows] = [near.weight for near in explained.neighbors]
        assert_allclose(weights, expected / (expected.sum() or 1), atol=1e-9)
        distances = [near.distance for near in explained.neighbors]
        assert_allclose(distances, naive.distances(X, x)[rows], rtol=1e-12)


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("bandwidth", [0.05, 0.8, 1e12])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_short_explanation_is_the_start_of_the_whole_one(shape, bandwidth, degree):
    X, y, queries = table(shape, 1100, 3)
    weights = np.random.default_rng(0).lognormal(0, 2, len(X)) if shape != "lattice" else None
    settings = {"ridge": 0.1} if degree else {}
    model = voisin.KernelRegressor(bandwidth=bandwidth, degree=degree, **settings)
    model.fit(X, y, weights)
    wholes = model.explain(queries, top=len(X))
    for short, whole in zip(model.explain(queries, top=3), wholes, strict=True):
        shares = np.array([near.weight for near in whole.neighbors])
        targets, error = [near.target for near in whole.neighbors], 1e-9 * np.abs(shares).sum()
        assert short.neighbors == whole.neighbors[:3]
        assert_allclose([short.other_weight, 1], [shares[3:].sum(), shares.sum()], atol=error)
        assert_allclose(shares @ targets, whole.prediction, atol=error)


@pytest.mark.parametrize("trouble", ["none", "outlier", "tiny", "twins", "ties"])
def test_the_float32_screen_loses_no_neighbour(trouble):
    X, y, queries = table("normal", 6000, 24)
    if trouble == "outlier":
        X[0] = 1e25
    elif trouble == "tiny":
        X, queries = X * 1e-42, queries * 1e-42
    elif trouble == "twins":  # rows that float32 cannot tell apart
        X[3000:] = X[:3000] * (1 + 1e-9 * y[:3000, None])
    elif trouble == "ties":  # more than the search first makes room for
        X, queries = np.sign(X), np.vstack([np.sign(queries), np.zeros(24), np.full(24, 1e100)])
    model = voisin.KNNRegressor(5, scaling="none").fit(X, y)
    assert model.model_.fit.predictor.space.index.screen is not None
    expected = [naive.average(naive.knn_weights(X, x, 5), y) for x in queries]
    assert_allclose(model.predict(queries), expected, atol=1e-10)


def test_a_deep_tree_with_many_queries():
    X, y, _ = table("normal", 40_000, 2)
    queries = table("normal", 300, 2)[0]
    for model, weigh in [
        (voisin.KNNRegressor(3, scaling="none"), lambda x: naive.knn_weights(X, x, 3)),
        (
            voisin.KernelRegressor(bandwidth=0.02),
            lambda x: naive.kernel_weights(X, x, 0.02, "gaussian"),
        ),
    ]:
        expected = [naive.average(weigh(x), y) for x in queries[::5]]
        assert_allclose(model.fit(X, y).predict(queries)[::5], expected, atol=1e-12)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "tricube"])
@pytest.mark.parametrize("d", WIDTHS)
@pytest.mark.parametrize("shape", SHAPES)
def test_nadaraya_watson(shape, d, kernel):
    X, y, queries = table(shape, 1100, d)
    weights = np.random.default_rng(0).uniform(0.1, 3, len(y))
    for bandwidth in (0.1, 0.5 * d**0.5, 3.0 * d**0.5):
        model = voisin.KernelRegressor(kernel, bandwidth).fit(X, y, weights)
        each = [naive.kernel_weights(X, x, bandwidth, kernel) for x in queries]
        expected = np.array([naive.average(w, y, weights) for w in each])
        answer = model.answer(queries)
        # A squared distance is only known to 1e-16 of itself, and it is an exponent.
        nearest = np.array([naive.distances(X, x).min() for x in queries])
        assert (
            abs(answer.predictions - expected) <= 1e-10 + 1e-14 * (nearest / bandwidth) ** 2
        ).all()
        assert answer.empty.tolist() == [i for i, w in enumerate(each) if not w.any()]


@pytest.mark.parametrize("kernel", ["gaussian", "tricube"])
@pytest.mark.parametrize("d", [1, 3, 17, 100])
@pytest.mark.parametrize("shape", ["normal", "lattice", "duplicates", "offset", "clusters"])
def test_local_lines(shape, d, kernel):
    X, y, queries = table(shape, 300, d)
    queries, bandwidth = queries[:16], 1.5 * d**0.5 * (4 if shape == "offset" else 1)
    for ridge in (1e-5, 0.1):
        model = voisin.KernelRegressor(kernel, bandwidth, degree=1, ridge=ridge).fit(X, y)
        expected = [
            naive.local_line(
                naive.kernel_weights(X, x, bandwidth, kernel), X, y, x, bandwidth, ridge
            )
            for x in queries
        ]
        assert_allclose(model.predict(queries), expected, atol=1e-8)


@pytest.mark.parametrize("d", [1, 2, 3, 100])
@pytest.mark.parametrize("shape", SHAPES)
def test_grid(shape, d):
    X, y, queries = table(shape, 120, d)
    X, queries = X.round(2), queries.round(2)
    for width in (0.1, 0.7):
        expected = [naive.average(naive.grid_weights(X, x, width), y) for x in queries]
        assert_allclose(
            voisin.PartitionRegressor(cell_width=width).fit(X, y).predict(queries), expected
        )


def test_categories_are_at_distance_one():
    random = np.random.default_rng(0)
    x, y, levels = random.normal(size=400), random.normal(size=400), random.integers(40, size=400)
    frame = {"x": x, "level": [f"v{level}" for level in levels]}
    X = np.column_stack([x, np.eye(40)[levels] / 2**0.5])
    gaussian = lambda row: naive.kernel_weights(X, row, 0.8, "gaussian")  # noqa: E731
    for model, twin in [
        (
            voisin.KNNRegressor(15, "none"),
            lambda row: naive.average(naive.knn_weights(X, row, 15), y),
        ),
        (voisin.KernelRegressor(bandwidth=0.8), lambda row: naive.average(gaussian(row), y)),
        (
            voisin.KernelRegressor(bandwidth=0.8, degree=1, ridge=0.01),
            lambda row: naive.local_line(gaussian(row), X, y, row, 0.8, 0.01),
        ),
    ]:
        assert_allclose(
            model.fit(frame, y).predict(frame)[:30], list(map(twin, X[:30])), atol=1e-10
        )


TUNED = {
    "knn": (
        voisin.KNNRegressor(scaling="none"),
        lambda k: lambda X, x: naive.knn_weights(X, x, int(k)),
    ),
    "gaussian": (
        voisin.KernelRegressor(scaling="none"),
        lambda h: lambda X, x: naive.kernel_weights(X, x, h, "gaussian"),
    ),
    "tricube": (
        voisin.KernelRegressor("tricube", scaling="none"),
        lambda h: lambda X, x: naive.kernel_weights(X, x, h, "tricube"),
    ),
    "grid": (
        voisin.PartitionRegressor("grid", scaling="none"),
        lambda h: (
            lambda X, x: (np.floor(X / h + 1e-14) == np.floor(x / h + 1e-14)).all(axis=1) * 1.0
        ),
    ),
}


@pytest.mark.parametrize("sight", [[], ["groups"], ["time"], ["groups", "time"]], ids=str)
@pytest.mark.parametrize("shape", ["normal", "lattice", "duplicates"])
@pytest.mark.parametrize("method", TUNED)
def test_leave_one_out_curves(method, shape, sight):
    X, y, _ = table(shape, 60, 2)
    random = np.random.default_rng(1)
    weights, tags = (
        random.uniform(0.5, 2, 60),
        {name: random.integers(9, size=60) for name in sight},
    )
    model, weigher = TUNED[method]
    curve = model.fit(X, y, weights, **tags).diagnostics_.tuning_curve
    for value, risk in list(zip(curve.values, curve.squared, strict=True))[
        :: len(curve.values) // 6
    ]:
        losses = naive.leave_one_out_losses(weigher(value), X, y, weights, **tags)
        blind = 0.0 if method == "knn" else (y - np.average(y, weights=weights)) ** 2
        expected = np.average(np.where(np.isnan(losses), blind, losses), weights=weights)
        assert risk == pytest.approx(expected, rel=1e-5)


def test_the_leave_one_out_curve_of_local_lines():
    X, y, _ = table("lattice", 80, 2)
    curve = (
        voisin.KernelRegressor(degree=1, ridge=0.01, scaling="none")
        .fit(X, y)
        .diagnostics_.tuning_curve
    )
    for h, risk in list(zip(curve.values, curve.squared, strict=True))[::9]:
        errors = []
        for i, x in enumerate(X):
            others, targets = np.delete(X, i, axis=0), np.delete(y, i)
            weights = naive.kernel_weights(others, x, h, "gaussian")
            errors.append(naive.local_line(weights, others, targets, x, h, 0.01) - y[i])
        assert risk == pytest.approx(np.mean(np.square(errors)), rel=1e-5)


@pytest.mark.parametrize("d", [1, 5, 100])
def test_the_gradient_of_the_scales(d):
    X, y, _ = table("normal", 70, d)
    predictor = voisin.KNNRegressor(1, scaling="none").fit(X, y).model_.fit.predictor
    lengths, rows = np.random.default_rng(0).uniform(0.5, 2, d) / d**0.5, np.arange(70)
    gradient, loss = _Loss(predictor.space.sample, predictor.metric).gradient(lengths, rows, rows)
    assert loss == pytest.approx(naive.gaussian_loss(X, y, lengths) / y.var(), rel=1e-8)
    for j in range(min(d, 3)):
        up, down = (
            naive.gaussian_loss(X, y, lengths * np.exp(np.eye(d)[j] * s)) for s in (1e-5, -1e-5)
        )
        assert gradient[j] == pytest.approx((up - down) / 2e-5 / y.var(), rel=1e-4)


def test_distinct_rows():
    rows = np.random.default_rng(0).integers(-4, 5, (3000, 3)) * np.array([1.0, -0.5, 1e300])
    distinct = Distinct(rows)
    assert len(distinct) == len(set(map(tuple, rows)))  # −0.0 is 0.0
    assert_array_equal(distinct.keys[distinct.ids], rows)
    assert_array_equal(distinct.find(np.vstack([rows, [9, 9, 9]])), [*distinct.ids, -1])


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize(
    ("member", "name", "extra"),
    [
        (RandomForest(n_estimators=5), "RandomForest", {}),
        (ExtraTrees(n_estimators=5), "ExtraTrees", {}),
        (GradientBoosting(max_iter=5), "HistGradientBoosting", {"early_stopping": False}),
    ],
)
def test_stored_trees_predict_as_scikit_learn_does(member, name, extra, n_classes):
    X, y, queries = table("lattice", 300, 4)
    y = np.digitize(y, np.linspace(-1, 1, n_classes + 1)[1:-1]) if n_classes else y
    ours = (voisin.AggregateClassifier if n_classes else voisin.AggregateRegressor)([member])
    ours = voisin.loads(voisin.dumps(ours.fit(X, y)))
    theirs = getattr(ensemble, name + ("Classifier" if n_classes else "Regressor"))(
        **member.model_dump(exclude={"kind", "name", "features"}), random_state=0, **extra
    )
    seen = lambda rows: ((rows - np.median(X, axis=0)) / X.std(axis=0)).astype(np.float32)  # noqa: E731
    if n_classes:
        assert_allclose(
            ours.predict_proba(queries), theirs.fit(seen(X), y).predict_proba(seen(queries))
        )
    else:
        scores = theirs.fit(seen(X), (y - y.mean()) / (y - y.mean()).std()).predict(seen(queries))
        assert_allclose(ours.predict(queries), scores * y.std() + y.mean())


def test_pruning():
    X, y, queries = table("normal", 200, 3)
    grown = DecisionTreeRegressor(random_state=0).fit(X, y)
    tree = Trees.from_sklearn([grown])
    losses = np.column_stack(
        [grown.tree_.impurity * grown.tree_.n_node_samples, np.arange(len(tree.links))]
    )
    for price in (0.5, 3.0):
        cut = np.empty(len(losses), bool)
        assert (
            prune(tree.links, losses, price, cut)
            == naive.best_pruning(tree.links, losses, price)[1]
        )
        theirs = DecisionTreeRegressor(random_state=0, ccp_alpha=price / len(y)).fit(X, y)
        assert_array_equal(tree.cut(cut).leaves(queries), theirs.apply(queries))


def dictionary(kind, n, n_members, random):
    y = random.normal(size=n)
    F = y[:, None] * random.uniform(0, 1.5, n_members) + random.normal(size=(n, n_members))
    half = n_members // 2
    if kind == "duplicates":
        F[:, half : 2 * half] = F[:, :half]
    elif kind == "near duplicates":
        F[:, half : 2 * half] = F[:, :half] + random.normal(
            size=(n, half)
        ) * 10.0 ** -random.integers(5, 13, half)
    elif kind == "collinear":
        F = F[:, :3] @ random.normal(size=(min(3, n_members), n_members))
    elif kind == "constant":
        F[:, :half] = random.normal(size=half)
    elif kind == "one awful":
        F[:, 0] *= 1e6
    elif kind == "steps":
        x = random.random(n)
        F, y = (
            np.sign(x[:, None] - random.random(n_members)) * random.choice([-3, 3], n_members),
            np.sin(9 * x),
        )
    elif kind == "offset":
        F, y = F + 1e9, y + 1e9
    return F, y


@pytest.mark.parametrize(
    ("n", "n_members"), [(1, 5), (200, 1), (200, 12), (15, 90), (120, 400), (900, 300)]
)
@pytest.mark.parametrize(
    "kind",
    [
        "plain",
        "duplicates",
        "near duplicates",
        "collinear",
        "constant",
        "one awful",
        "steps",
        "offset",
    ],
)
def test_simplex_least_squares(kind, n, n_members):
    random = np.random.default_rng([n, n_members])
    for unit in (1e-20, 1.0, 1e20):
        F, y = (part * unit for part in dictionary(kind, n, n_members, random))
        solution = voisin.simplex_least_squares(F, y)
        assert solution.weights.min() >= 0
        assert solution.weights.sum() == pytest.approx(1, abs=1e-12)
        gap, bound = naive.duality_gap(F, y, solution.weights)
        assert max(gap, solution.duality_gap) <= bound
        best = ((F - y[:, None]) ** 2).mean(axis=0).min()
        assert solution.objective == pytest.approx(naive.simplex_objective(F, y), abs=1e-7 * best)


EXPONENTIAL = """
import numba, numpy as np
from voisin.compiled.lanes import load, store
from voisin.compiled.profiles import decay

@numba.njit
def apply(blocks):
    for block in range(len(blocks)):
        store(blocks, (block,), decay(load(blocks, (block,)), 1.0))
    return blocks

x = np.append(0, np.geomspace(1e-9, 700, 319_999)).reshape(-1, 32)
values = apply(x.copy())
# The product with log2(e) rounds the exponent, as the distance itself was rounded.
print(values[0, 0], (np.abs(values / np.exp(-x) - 1) - 2e-16 * x).max())
"""


@pytest.mark.parametrize("processor", [{}, {"NUMBA_CPU_NAME": "generic"}], ids=["own", "generic"])
def test_the_exponential_is_exact_with_and_without_its_table(processor):
    command = [sys.executable, "-c", EXPONENTIAL]
    at_zero, error = map(
        float, subprocess.check_output(command, env=os.environ | processor).split()
    )
    assert at_zero == 1
    assert error < 2.5e-15
