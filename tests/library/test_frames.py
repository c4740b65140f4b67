"""Data frames as people have them: text, dates, holes and identifiers."""

import datetime as dt
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import voisin

ESTIMATORS = [
    voisin.PartitionRegressor(),
    voisin.KNNRegressor(),
    voisin.KernelRegressor(),
    voisin.AggregateRegressor([{"kind": "additive"}, {"kind": "extra_trees", "n_estimators": 5}]),
]


def sales(n=200):
    random = np.random.default_rng(0)
    day, town, sunny = (
        random.integers(300, size=n),
        random.integers(3, size=n),
        random.random(n) < 0.5,
    )
    columns = {
        "customer_id": random.integers(50, size=n).tolist(),
        "remark": [f"note {i}" for i in range(n)],
        "day": [None if d < 9 else dt.datetime(2024, 1, 1) + dt.timedelta(int(d)) for d in day],
        "town": [["Aix", "Brest", None][t] for t in town],
        "sunny": [None if i == 7 else bool(s) for i, s in enumerate(sunny)],
        "size": [None if i % 9 == 0 else i % 7 for i in range(n)],
    }
    return columns, day / 100 + 2.0 * town + 3.0 * sunny


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_every_kind_of_frame_gives_the_same_model(estimator):
    columns, y = sales()
    plain = pd.DataFrame(columns)
    zoned = plain.assign(day=plain["day"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    expected = estimator.fit(columns, y).predict(columns)
    assert estimator.score(columns, y) > 0.9
    assert estimator.description_.ignored == ["remark"]
    assert [i.type for i in estimator.description_.inputs] == [
        "datetime",
        "category",
        "boolean",
        "number",
        "category",
    ]
    for frame in (
        pl.DataFrame(columns),
        pa.table(columns),
        plain,
        zoned,
        plain.convert_dtypes(),
        plain.astype({"town": "category"}),
    ):
        assert_allclose(estimator.fit(frame, y).predict(frame), expected)
    assert_allclose(estimator.predict({name: v[:9] for name, v in columns.items()}), expected[:9])


def test_weights_groups_and_time_by_name():
    columns, y = sales()
    frame = pl.DataFrame(columns).with_columns(w=np.arange(200) % 3)
    by_name = voisin.KNNRegressor().fit(frame, y, "w", "customer_id", "$row")
    by_value = voisin.KNNRegressor().fit(
        frame.drop("w", "customer_id"), y, frame["w"], frame["customer_id"], range(200)
    )
    assert by_name.description_.features == ["day", "town", "sunny", "size"]
    assert_allclose(by_name.predict(frame), by_value.predict(frame))


def test_identifiers_that_deserve_a_warning():
    columns, y = sales()
    model = voisin.KNNRegressor(3, "standard").fit({**columns, "counter": range(200)}, y)
    warnings = [(warning.column, warning.reason) for warning in model.description_.warnings]
    assert warnings == [
        ("counter", "looks_like_identifier"),
        ("customer_id", "repeated_identifier"),
    ]
    words = {
        name: [1, 2] for name in ("paid", "grid", "idea", "PAID", "userId", "ID", "Unnamed: 0", "")
    }
    assert (
        model.set_params(n_neighbors=1).fit(words, [1, 2]).description_.ignored == list(words)[4:]
    )


def test_thousands_of_levels_stay_one_column():
    level = np.random.default_rng(0).integers(5000, size=20_000)
    frame = {"level": level.astype(str), "x": np.random.default_rng(1).random(20_000)}
    model = voisin.KNNRegressor(1, scaling="none").fit(frame, level * 1.0)
    assert model.predict({"level": [str(level[0])], "x": [0.5]}) == [level[0]]
    assert len(voisin.dumps(model)) < 2_000_000


@pytest.mark.parametrize("copies", [1, 40, 600])  # a long column is matched by polars
def test_how_categories_match_and_what_is_pointed_out(copies):
    train = {"c": ["Aix", "ox", "OX", "NA"], "x": [0, 1, 2, 3]}
    model = voisin.PartitionRegressor(cell_width=100).fit(train, [1, 2, 3, 10])
    rows = {"c": [" aix ", "OX", "Ox", None] * copies, "x": [0, None, 1, 9] * copies}
    answer = model.answer(rows)
    assert answer.predictions[:4].tolist() == [1, 3, 4, 10]
    found = [(w.column, w.reason, w.rows[0]) for w in answer.warnings]
    assert found == [
        ("c", "missing", 3),
        ("c", "unseen", 2),
        ("x", "missing", 1),
        ("x", "out_of_range", 3),
    ]


@pytest.mark.parametrize("level", ["17", "17.0"])
@pytest.mark.parametrize("sent", [17, 17.0, "17", "17.0", "17.00"])
def test_a_code_matches_however_its_number_is_written(level, sent):
    model = voisin.KNNRegressor(1).fit({"c": [level, "170", "a"] * 2}, [1, 2, 3] * 2)
    answer = model.answer({"c": [sent]})
    assert (answer.predictions.tolist(), answer.warnings) == ([1], [])


def test_a_missing_number_takes_the_training_median():
    model = voisin.KNNRegressor(1, scaling="standard").fit([[0], [7], [100]], [1, 2, 3])
    assert model.predict([[np.nan]]) == [2]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"x": [1]}, r"lack the columns \['when'\]"),
        ({"x": [1, "many"], "when": [None, None]}, "'x' has 'many' in row 1"),
        ({"x": [np.inf], "when": [None]}, "'x' has inf in row 0"),
        ({"x": [1], "when": [3]}, "'when' has '3' in row 0, which is not a date; send ISO"),
        ({"x": [], "when": []}, "one length, above 0"),
        (np.zeros((1, 2)), "pass a data frame"),
    ],
)
def test_wrong_rows_are_named(rows, message):
    train = {"x": [0, 1], "when": [dt.date(2024, 1, 1), dt.date(2024, 1, 2)]}
    with pytest.raises(ValueError, match=message):
        voisin.KNNRegressor(1).fit(train, [0, 1]).predict(rows)


@pytest.mark.parametrize(
    ("y", "task", "classes"),
    [
        ([0, 1] * 6, "classification", [0, 1]),
        ([-1.0, 1.0] * 6, "classification", [-1.0, 1.0]),
        ([True, False, None] * 4, "classification", [False, True]),
        ([1, 2, 3] * 4, "regression", None),
        ([2, 3] * 6, "regression", None),
        ([1] * 12, "regression", None),
    ],
)
def test_the_task_is_told_from_the_target(y, task, classes):
    description = voisin.plan(voisin.Recipe(target="y"), {"x": range(12), "y": y}).description
    assert (description.task, repr(description.classes)) == (task, repr(classes))
    assert description.n_rows_dropped == y.count(None)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"target": "grade"}, "Set `task`"),
        ({"target": "word", "task": "regression"}, "'word' has 'a' in row 0"),
        ({"target": "y", "features": ["y"]}, "cannot also be a feature"),
        ({"target": "y", "sample_weight": "holed"}, "'holed' has no value in row 3"),
        ({"target": "y", "groups": "holed"}, "'holed' has no value in row 3"),
        ({"target": "y", "time": "word"}, "dates or numbers"),
        (
            {"target": "y", "groups": "word", "validation": {"kind": "kfold"}},
            "too few distinct groups",
        ),
    ],
)
def test_what_is_refused_before_a_fit(recipe, message):
    frame = {
        "y": [None, *range(20, 29)],
        "grade": [1, 2] * 5,
        "word": ["a", "b"] * 5,
        "holed": [1, 1, 1, None, 1, 1, 1, 1, 1, 1],
    }
    with pytest.raises(ValueError, match=message):
        voisin.plan(voisin.Recipe(**recipe), frame)


AFTER_WARM_UP = """
import numpy as np, polars as pl, voisin
from numba.core.dispatcher import Dispatcher

voisin.warm_up()
Dispatcher._compile_for_args = None  # from here on, compiling anything is an error
random = np.random.default_rng(0)
frame = pl.DataFrame({"x": random.random(70).round(1), "c": random.choice(["a", "b"], 70),
                      "y": random.random(70), "g": random.integers(9, size=70)})
members = [{"kind": kind} for kind in ("halfspaces", "linear", "basis")]
members += [{"kind": "gradient_boosting", "max_iter": 1}]
for method in [{"kind": "knn"}, {"kind": "kernel", "degree": 1}, {"kind": "partition"},
               {"kind": "partition", "cells": "grid"}, {"kind": "kernel", "scaling": "embedding"},
               {"kind": "aggregate", "dictionary": members}]:
    for recipe in [{"target": "y", "features": ["x"]}, {"target": "c", "groups": "g"},
                   {"target": "y", "time": "g", "sample_weight": "x"}]:
        recipe = voisin.Recipe(**recipe, method=method, validation={"kind": "holdout"})
        model = voisin.loads(voisin.dumps(voisin.plan(recipe, frame).run()))
        model.answer(frame, 0.5), model.answer(frame[:1])
        model.explain(frame[:2]), model.diagnostics_
X = random.normal(size=(64, 2))
halves = [{"kind": "knn", "n_neighbors": 5, "features": [name]} for name in ("x0", "x1")]
assert len(voisin.AggregateRegressor(halves).fit(X, X.sum(axis=1)).explain(X[:1])[0].members) == 2
"""


def test_nothing_waits_for_a_compiler_after_the_warm_up():
    subprocess.run([sys.executable, "-c", AFTER_WARM_UP], check=True)
