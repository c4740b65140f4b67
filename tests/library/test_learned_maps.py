"""The embedding, the network, and the default aggregate of a table large enough for them."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import voisin
from voisin.aggregation.members import network
from voisin.aggregation.racing import survivors
from voisin.data.sample import Sample
from voisin.data.table import Column, Table
from voisin.data.target import Target
from voisin.local.embedding import _Steps


def ridge(n, seed=0):
    """A wave along a direction that is no feature's own."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 6))
    return X, np.sin(X.sum(axis=1)) + random.normal(size=n) / 10


@pytest.fixture(scope="module")
def embedded():
    return voisin.KernelRegressor().fit(*ridge(1200))


def test_auto_takes_the_embedding_where_it_wins(embedded):
    learned = voisin.KernelRegressor(scaling="learned").fit(*ridge(1200))
    assert (embedded.fitted_.scaling, embedded.fitted_.kernel) == ("embedding", "laplace")
    assert embedded.score(*ridge(500, 1)) > 0.9 > 0.7 > learned.score(*ridge(500, 1))


def test_on_an_embedding_a_prediction_is_still_a_weighted_average_of_every_row(embedded):
    (explained,) = embedded.explain(ridge(1, 1)[0], top=1200)
    weights, distances, targets = np.array(
        [(each.weight, each.distance, each.target) for each in explained.neighbors]
    ).T
    kernel = np.exp(-distances / embedded.bandwidth_)
    assert_allclose(weights, kernel / kernel.sum(), atol=1e-12)
    assert weights @ targets == pytest.approx(explained.prediction)
    assert_array_equal(targets, ridge(1200)[1][[each.row for each in explained.neighbors]])
    assert sum(scale.share for scale in embedded.diagnostics_.feature_scales) == pytest.approx(1)


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("bandwidth", [0.01, 0.5, 30.0])
def test_the_laplace_kernel_matches_its_formula(bandwidth, degree):
    (X, y), queries = ridge(700), np.vstack([ridge(20, 1)[0], np.full(6, 50.0)])
    distances = np.linalg.norm(queries[:, None] - X, axis=2)
    weights = np.exp((distances.min(axis=1, keepdims=True) - distances) / bandwidth)
    settings = {"degree": 1, "ridge": 1e30} if degree else {}  # a line that is held flat
    model = voisin.KernelRegressor("laplace", bandwidth, **settings).fit(X, y)
    assert_allclose(model.predict(queries), weights @ y / weights.sum(axis=1), rtol=1e-8)


def numerical_gradient(loss, array, step):
    def slope(place):
        shift = np.zeros_like(array)
        shift[place] = step
        return (loss(array + shift) - loss(array - shift)) / (2 * step)

    return np.reshape([slope(place) for place in np.ndindex(array.shape)], array.shape)


def test_the_embeddings_gradient_is_that_of_its_loss():
    X, y = ridge(40)
    sample = Sample(Table(tuple(map(Column, "abcdef")), X), y, Target("y"), np.linspace(0.2, 1, 40))
    rows = sample.random("steps").choice(40, 40, replace=False)
    steps, queries, others = _Steps(sample, X.astype(np.float32)), rows[:10], rows[10:]

    def loss(matrix):
        squares = (((X[queries, None] - X[others]) @ matrix) ** 2).sum(axis=2)
        weights = np.exp(-np.sqrt(squares + 1e-3)) * steps.weights[others]
        errors = weights @ steps.scores[others, 0] / weights.sum(axis=1) - steps.scores[queries, 0]
        return steps.weights[queries] @ errors**2 / 2

    matrix = np.random.default_rng(1).normal(size=(6, 3))
    gradient = np.empty((6, 3), np.float32)
    steps.fill_gradient([matrix.astype(np.float32)], [gradient])
    assert_allclose(gradient, numerical_gradient(loss, matrix, 1e-5), rtol=1e-2, atol=1e-4)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_the_networks_gradient_is_that_of_its_loss(n_classes):
    X, y = ridge(9)
    y = np.arange(9) % 3 if n_classes else y
    arrays = network._first_layers([6, 5, 4, n_classes or 1], np.random.default_rng(0))

    def loss(first):
        scores = network._forward([first, *arrays[1:]], X)[-1]
        if n_classes:
            return (np.log(np.exp(scores).sum(axis=1)) - scores[range(9), y]).sum()
        return ((scores[:, 0] - y) ** 2).sum() / 2

    layers, gradients = network._forward(arrays, X), list(map(np.empty_like, arrays))
    network._backward(arrays, layers[:-1], network._errors(layers[-1], y, n_classes), gradients)
    assert_allclose(gradients[0], numerical_gradient(loss, arrays[0], 1e-6), atol=1e-5)


def test_a_race_keeps_the_members_that_would_be_missed():
    own = np.random.default_rng(0).normal(size=(4, 2000))
    errors = np.vstack([own, own[0] * 3, own[1] + 5, own[2] * 1.01])
    assert survivors(errors) == [0, 1, 2, 3]


def prices(n, seed):
    X = ridge(n, seed)[0]
    shop = np.random.default_rng(seed).integers(12, size=n)
    frame = pl.DataFrame(X).with_columns(shop=pl.format("shop{}", pl.Series(shop)))
    return frame, np.exp(X[:, 0] + X[:, 1] * np.tanh(X[:, 2]) / 2 + shop % 3)


@pytest.fixture(scope="module")
def default():
    return voisin.AggregateRegressor().fit(*prices(1300, 0))


def test_a_skewed_target_is_learned_on_a_log_scale_and_stays_positive(default):
    heaviest = max(default.fitted_.members, key=lambda member: member.weight)
    assert heaviest.name.startswith("log_")
    assert default.risk(*prices(500, 1)).mape < 0.3
    assert default.description_.non_negative
    assert default.predict(prices(500, 1)[0].with_columns(column_0=-50.0)).min() >= 0


def test_the_default_aggregate_is_saved_and_explained_whole(default):
    rows, copy = prices(5, 1)[0], voisin.loads(voisin.dumps(default), thorough=True)
    assert_array_equal(copy.predict(rows), default.predict(rows))
    assert_allclose(default.predict(rows[:1]), default.predict(rows)[:1], rtol=1e-10)
    for each in copy.explain(rows):
        assert sum(m.weight * m.prediction for m in each.members) == pytest.approx(each.prediction)
        assert sum(n.weight for n in each.neighbors) + each.other_weight == pytest.approx(1)
    assert default.fitted_.duality_gap < 1e-9 * default.fitted_.objective


@pytest.mark.parametrize(
    ("estimator", "stops"),
    [
        (voisin.KernelRegressor(degree=1), True),
        (voisin.KernelRegressor(degree=1, non_negative=False), False),
        (voisin.KernelRegressor(bandwidth=3.0, degree=1, ridge=1e-8), False),
        (voisin.AggregateRegressor([{"kind": "linear"}]), False),
        (voisin.AggregateRegressor([{"kind": "linear"}], non_negative=True), True),
    ],
)
def test_predictions_stop_at_zero_when_asked_or_by_default(estimator, stops):
    X = np.linspace(0, 10, 50)[:, None]
    estimator.fit(X, X[:, 0] + np.arange(50) % 2)
    assert estimator.description_.non_negative == stops
    assert (estimator.predict([[-3.0]])[0] >= 0) == stops
