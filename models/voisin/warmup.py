"""Compiling the kernels, or loading them from the cache, before anyone waits for them."""

import numpy as np

from voisin.aggregation.members.ensembles import ExtraTrees
from voisin.compiled.weights import merge_rows
from voisin.data.predictor import NO_ROWS
from voisin.estimators.methods import (
    AggregateRegressor,
    KernelRegressor,
    KNNClassifier,
    KNNRegressor,
    PartitionRegressor,
)
from voisin.streams.stream import Stream


def warm_up() -> None:
    """Run every compiled loop once. The first time on a machine, this takes some 15 seconds."""
    random = np.random.default_rng(0)
    X, y = random.normal(size=(12, 1)), random.normal(size=12)
    forest = ExtraTrees(n_estimators=1)
    for estimator in (
        KNNRegressor(scaling="learned"),
        KNNRegressor(scaling="embedding"),
        KernelRegressor(degree=1, scaling="none"),
        PartitionRegressor(),
        PartitionRegressor(cell_width=1.0),
        AggregateRegressor([forest, {"kind": "constant"}]),
    ):
        estimator.fit(X, y).explain(X[:1])
    merge_rows(NO_ROWS, np.zeros(0), np.zeros(0), NO_ROWS)  # for aggregates of local members
    KNNClassifier(1, scaling="none").fit(X, np.arange(len(X))).predict(X)
    Stream(target="y", time="t").observe({"t": [0], "y": [0], "x": [0]})
    # Enough rows to sort the queries, and then enough features to screen the rows.
    for n_features in (1, 16):
        X = random.normal(size=(4096, n_features))
        KNNRegressor(1, scaling="none").fit(X, X[:, 0]).predict(X[:128])
    KNNRegressor(1, scaling="none").fit(X[:30], X[:30, 0]).validate().answer(X[:1], coverage=0.5)
