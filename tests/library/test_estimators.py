"""The scikit-learn contract, and what every estimator promises."""

import doctest
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_classifiers_train, parametrize_with_checks

import voisin

SMALL_DICTIONARY = [
    {"kind": "linear"},
    {"kind": "knn", "scaling": "standard"},
    {"kind": "constant"},
]
LOCAL = [
    voisin.PartitionRegressor(),
    voisin.PartitionRegressor("grid"),
    voisin.KNNRegressor(),
    voisin.KernelRegressor(),
    voisin.KernelRegressor("epanechnikov", scaling="standard"),
    voisin.KernelRegressor(degree=1),
]
REGRESSORS = [*LOCAL, voisin.AggregateRegressor(SMALL_DICTIONARY)]
FIXED = [
    voisin.PartitionRegressor(cell_width=0.5),
    voisin.KNNRegressor(4, scaling="standard"),
    voisin.KernelRegressor(bandwidth=0.3),
    voisin.KernelRegressor("tricube", 0.9, degree=1, ridge=0.01),
]


def rows(n=150, d=3, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d)).round(1)
    return X, np.sin(2 * X[:, 0]) + random.normal(size=n) / 5


def expected_failures(estimator):
    failures = {
        "check_sample_weight_equivalence_on_dense_data": (
            "A weight is not a repeat: a repeated row takes several of the k places, and stays "
            "in sight of its copies under leave-one-out."
        )
    }
    if isinstance(estimator, voisin.PartitionClassifier | voisin.KNNClassifier):
        failures["check_classifiers_train"] = (
            "It wants the first class among equal probabilities; the plug-in rule takes the last."
        )
    return failures


@parametrize_with_checks(
    [
        voisin.PartitionRegressor(),
        voisin.PartitionClassifier(),
        voisin.KNNRegressor(),
        voisin.KNNClassifier(),
        voisin.KernelRegressor(),
        voisin.KernelClassifier(),
        voisin.AggregateRegressor(SMALL_DICTIONARY),
        voisin.AggregateClassifier(SMALL_DICTIONARY),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "estimator", [voisin.KNNClassifier(1), voisin.PartitionClassifier(cell_width=1e-3)]
)
def test_the_training_check_passes_where_no_probabilities_tie(estimator):
    check_classifiers_train(type(estimator).__name__, estimator)


@pytest.mark.parametrize("module", [voisin.estimators.methods, voisin.aggregation.simplex])
def test_docstring_examples(module):
    results = doctest.testmod(module)
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize(
    ("estimator", "parameter", "poor", "good"),
    [
        (voisin.PartitionRegressor(), "cell_width", 1e-3, 0.5),
        (voisin.KNNRegressor(), "n_neighbors", 100, 5),
        (voisin.KernelRegressor(), "bandwidth", 50.0, 0.3),
        (voisin.AggregateRegressor(), "dictionary", [{"kind": "constant"}], SMALL_DICTIONARY),
    ],
)
def test_pipeline_and_grid_search(estimator, parameter, poor, good):
    key = f"{type(estimator).__name__.lower()}__{parameter}"
    search = GridSearchCV(make_pipeline(StandardScaler(), estimator), {key: [poor, good]}, cv=3)
    assert search.fit(*rows(d=1)).best_params_ == {key: good}


@pytest.mark.parametrize("estimator", FIXED, ids=str)
def test_order_and_company_do_not_matter(estimator):
    (X, y), queries = rows(3000), rows(200, seed=1)[0]
    expected = clone(estimator).fit(X, y).predict(queries)
    order = np.random.default_rng(0).permutation(len(y))
    shuffled = clone(estimator).fit(X[order, ::-1], y[order])
    assert_allclose(shuffled.predict(queries[:, ::-1]), expected, atol=1e-10)
    alone = [shuffled.predict(query[None, ::-1])[0] for query in queries[:20]]
    assert_allclose(alone, expected[:20], atol=1e-10)


@pytest.mark.parametrize("estimator", REGRESSORS, ids=str)
class TestEveryRegressor:
    def test_a_constant_target_comes_back_unchanged(self, estimator):
        X, _ = rows(40)
        assert_array_equal(clone(estimator).fit(X, np.full(40, 0.1)).predict(X * 3), 0.1)

    def test_a_weight_of_zero_is_no_row_and_only_ratios_matter(self, estimator):
        X, y = rows(90)
        weights = np.random.default_rng(0).integers(0, 4, 90)
        kept = weights > 0
        expected = clone(estimator).fit(X[kept], y[kept], weights[kept]).predict(X)
        assert_allclose(clone(estimator).fit(X, y, weights * 1024).predict(X), expected)

    @pytest.mark.parametrize("unit", [2.0**-480, 2.0**480])
    def test_units_do_not_matter(self, estimator, unit):
        X, y = rows(60)
        expected = clone(estimator).fit(X, y).predict(X)
        model = clone(estimator).fit(X * unit, y * unit).validate()
        assert_allclose(model.predict(X * unit) / unit, expected, atol=1e-6)
        assert np.isfinite(model.risk_report().held_out.squared_se)

    def test_no_query_gives_nan(self, estimator):
        X, y = rows(70)
        queries = np.array([[1e150, -1e150, 0], [np.nan] * 3, [5e-324, 0, 1e30]])
        model = clone(estimator).fit(X * 1e-3, y).validate()
        answer = model.answer(queries, coverage=0.8)
        assert np.isfinite([answer.predictions, answer.lower, answer.upper]).all()
        assert all(np.isfinite(item.other_weight) for item in model.explain(queries))

    def test_saving_pickling_and_refitting_change_nothing(self, estimator, tmp_path):
        X, y = rows()
        model = clone(estimator).fit(X, y).validate()
        voisin.save(model, tmp_path / "model")
        loaded = voisin.load(tmp_path / "model")
        for twin in (loaded, pickle.loads(pickle.dumps(model)), clone(loaded).fit(X, y).validate()):
            assert_array_equal(twin.answer(X + 0.03, 0.9).upper, model.answer(X + 0.03, 0.9).upper)
            assert twin.risk_report() == model.risk_report()

    def test_a_loaded_model_is_freed_without_the_collector(self, estimator):
        X, y = rows()
        file = voisin.dumps(clone(estimator).fit(X, y).validate())
        gc.disable()
        try:
            model = voisin.loads(file)
            model.answer(X, 0.9), model.explain(X[:2]), model.diagnostics_, model.risk_report()
            sample = weakref.ref(model.model_.fit.sample)
            del model
            assert sample() is None
        finally:
            gc.enable()

    def test_concurrent_predictions(self, estimator):
        X, y = rows()
        model = clone(estimator).fit(X, y)
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(model.predict, [np.tile(X, (9, 1))] * 8))
        assert_allclose(answers, np.tile(model.predict(X), (8, 9)))


@pytest.mark.parametrize(
    "estimator", [voisin.KNNRegressor(2, "none"), voisin.KernelRegressor(scaling="none")]
)
def test_tiny_units_are_not_all_ties(estimator):
    X, y = rows()
    expected = clone(estimator).fit(X, y).predict(X + 0.01)
    assert_allclose(
        clone(estimator).fit(X * 1e-200, y).predict((X + 0.01) * 1e-200), expected, atol=1e-4
    )


def test_a_tie_survives_rows_far_away():
    X = np.array([[0.1], [0.3], *[[1e7 + i] for i in range(5)]])
    model = voisin.KNNRegressor(1, scaling="standard").fit(X, [2, 10, 0, 0, 0, 0, 0])
    assert model.predict([[0.2]]) == [6]


def test_the_last_class_wins_a_tie_and_a_threshold_replaces_one_half():
    model = voisin.KNNClassifier(2, scaling="none").fit([[0], [1], [9]], ["b", "B", "b"])
    assert model.classes_.tolist() == ["B", "b"]
    assert model.predict([[0.4]]).tolist() == ["b"]
    assert model.answer([[0.4]], threshold=0.6).predictions.tolist() == ["B"]


def test_a_map_gives_each_feature_its_own_width():
    X, y = rows(d=2)
    widths = {"x0": 0.25, "x1": 4.0}
    for by_map, by_number in [
        (voisin.KernelRegressor(bandwidth=widths), voisin.KernelRegressor(bandwidth=1)),
        (voisin.PartitionRegressor(cell_width=widths), voisin.PartitionRegressor(cell_width=1)),
    ]:
        scaled = X / [0.25, 4.0]
        assert_allclose(by_map.fit(X, y).predict(X), by_number.fit(scaled, y).predict(scaled))


def test_learned_scales_find_the_feature_that_matters():
    (X, y), (queries, truth) = rows(600, 12), rows(600, 12, seed=1)
    learned, standard = (
        voisin.KNNRegressor().fit(X, y),
        voisin.KNNRegressor(scaling="standard").fit(X, y),
    )
    assert learned.diagnostics_.feature_scales[0].share > 0.8
    assert learned.risk(queries, truth).squared < standard.risk(queries, truth).squared / 3


@pytest.mark.parametrize("estimator", LOCAL, ids=str)
def test_explanations_add_up_to_the_prediction(estimator):
    X, y = rows()
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    model = clone(estimator).fit(X, y, weights)
    queries = np.vstack([X[:5] + 0.02, X[:1] + 9])
    for whole, brief, prediction in zip(
        model.explain(queries, top=1000),
        model.explain(queries, top=2),
        model.predict(queries),
        strict=True,
    ):
        assert sum(n.weight * y[n.row] for n in whole.neighbors) == pytest.approx(
            prediction, abs=1e-7
        )
        assert brief.neighbors == whole.neighbors[:2]
        assert brief.other_weight + sum(n.weight for n in brief.neighbors) == pytest.approx(1)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (voisin.KNNRegressor(151), "n_neighbors=151 exceeds the 150 training rows"),
        (voisin.KNNRegressor(True), "n_neighbors"),
        (voisin.KernelRegressor(bandwidth=0), "bandwidth"),
        (voisin.KernelRegressor(bandwidth={"x0": 1}), r"add \['x1', 'x2'\]"),
        (voisin.KernelRegressor(degree=1, ridge=1e-9), "ridge"),
        (voisin.PartitionRegressor(edges={"x0": [1, 1]}), "must rise"),
        (voisin.PartitionRegressor(edges={"z": [1]}), "'z'"),
        (voisin.PartitionRegressor("tree", cell_width=1), "describe a grid"),
    ],
)
def test_wrong_settings_are_named(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*rows())


def test_a_damaged_file_is_refused():
    data = voisin.dumps(voisin.KNNRegressor(3).fit(*rows(20)))
    random = np.random.default_rng(0)
    for position in random.integers(len(data) // 3, len(data), 50):
        damaged = bytearray(data)
        damaged[position] ^= 0x10
        with pytest.raises(ValueError, match="damaged"):
            voisin.loads(bytes(damaged))
    for other in (b"", data[:-1], pickle.dumps({})):
        with pytest.raises(ValueError, match="not a Voisin model"):
            voisin.loads(other)


def test_a_newer_file_says_so(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(voisin.files.archive, "VERSION", 99)
        data = voisin.dumps(voisin.KNNRegressor(3).fit(*rows(20)))
    with pytest.raises(ValueError, match="format 99"):
        voisin.loads(data)


@pytest.mark.parametrize("frequency", [15, 25])
def test_learned_scales_find_a_feature_that_oscillates(frequency):
    for seed in range(3):
        random = np.random.default_rng(seed)
        X, queries = random.uniform(-1, 1, (2, 500, 5))
        model = voisin.KernelRegressor().fit(
            X, np.sin(frequency * X[:, 0]) + random.normal(size=500) / 5
        )
        assert model.risk(queries, np.sin(frequency * queries[:, 0])).squared < 0.03


@pytest.mark.parametrize("slopes", [[100, 1, 1, 1, 1], [1] * 40])
def test_default_local_lines_fit_a_straight_line(slopes):
    random = np.random.default_rng(0)
    X, queries = random.normal(size=(2, 400, len(slopes)))
    model = voisin.KernelRegressor(degree=1).fit(X, X @ slopes + random.normal(size=400) / 10)
    assert model.risk(queries, queries @ slopes).squared < 0.003
