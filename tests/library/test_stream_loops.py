"""A stream's loops against their slow twins. CI runs this file again with bounds checks on."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import naive_streams
from voisin import Stream

NAMES = list("abcd")


def times_and_sleepers(random, n_rows):
    """Some times are shared, some truths unknown, one member joins late, and all sleep at times."""
    times = np.sort(random.integers(n_rows, size=n_rows))
    is_asleep = random.random((n_rows, len(NAMES))) < 0.15
    is_asleep[: n_rows // 3, 0], is_asleep[7] = True, True
    return times, is_asleep, random.random(n_rows) < 0.1


@pytest.mark.parametrize("rule", ["mlpol", "auto"])
@pytest.mark.parametrize(
    ("n_rows", "settings"),
    [
        (220, {}),
        (70, {"delay": 5, "coverage": 0.8}),
        (70, {"loss": "absolute"}),
        (70, {"loss": "percentage", "delay": 2}),
        (70, {"loss": "pinball", "level": 0.8}),
    ],
)
def test_a_regression_follows_the_formulas(rule, n_rows, settings):
    random = np.random.default_rng(n_rows)
    times, is_asleep, is_unknown = times_and_sleepers(random, n_rows)
    y = random.exponential(size=n_rows) + 0.5
    X = y[:, None] + random.normal([0, 1, -1, 0], [0.5, 1, 1, 2], is_asleep.shape)
    X[is_asleep], y[is_unknown], y[30] = np.nan, np.nan, 500
    stream = Stream(target="y", time="t", key="k", rule=rule, **settings)
    keys = [f"{row:03}" for row in range(n_rows)]
    answer = stream.observe({"t": times, "k": keys, "y": y, **dict(zip(NAMES, X.T, strict=True))})

    weights, made, bounds = naive_streams.stream(times, y[:, None], X[..., None], rule, **settings)
    assert_allclose(stream.history().select("^weight_.*$"), weights, atol=1e-7)
    assert_allclose(answer.predictions, made[:, 0], atol=1e-7)
    assert_allclose(np.column_stack([answer.lower, answer.upper]), bounds, atol=1e-6)


@pytest.mark.parametrize("rule", ["mlpol", "auto"])
def test_classes_follow_the_formulas(rule):
    random = np.random.default_rng(0)
    times, is_asleep, is_unknown = times_and_sleepers(random, 90)
    y = random.integers(3, size=90)
    X = random.random((90, 4, 3)) + np.eye(3)[y, None] * random.exponential(0.3, (90, 4, 1))
    X /= X.sum(axis=2, keepdims=True)
    X[is_asleep] = np.nan
    table = {"t": times, "k": [f"{row:03}" for row in range(90)]}
    table["y"] = np.where(is_unknown, np.nan, y)
    table |= {f"{name}{c}": X[:, j, c] for j, name in enumerate(NAMES) for c in range(3)}
    members = [
        {"kind": "column", "class_columns": {str(c): f"{name}{c}" for c in range(3)}}
        for name in NAMES
    ]
    answer = Stream(target="y", time="t", key="k", rule=rule, dictionary=members).observe(table)

    truths = np.where(is_unknown[:, None], np.nan, np.eye(3)[y])
    _, made, bounds = naive_streams.stream(times, truths, X, rule)
    assert_allclose(answer.probabilities, made, atol=1e-7)
    assert np.array_equal(answer.in_set, made >= bounds[:, :1])
    assert 1 < answer.in_set.sum(axis=1).mean() < 3
