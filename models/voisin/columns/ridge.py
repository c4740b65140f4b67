"""What a ridge regression makes of a column that is many numbers: its words, or its vector."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import ridge_regression

from voisin.data import splits
from voisin.data.sample import Sample
from voisin.support.arrays import Floats, Ints

CLASSES = 24  # the commonest of more are scored
_PENALTIES = (1.0, 3.0, 0.3, 10.0)  # for rows of length 1; the first wins a tie
_FOLDS = 5
_ENOUGH_TESTS = 1500


class Ridge(NamedTuple):
    penalty: float
    coefficients: Floats
    scores: Floats
    """Of the training rows, each by a fit on others."""


def fit_ridge(matrix: Any, sample: Sample, penalty: float | None) -> Ridge:
    """`matrix` is dense or sparse. With no `penalty`, the best one is found."""
    targets = sample.scores(CLASSES)
    weights = sample.record_weights()
    folds = splits.unordered_folds(sample, _FOLDS, "ridge")

    def solve(rows: Ints | slice, penalty: float) -> Floats:
        if not matrix.shape[1]:
            return np.zeros((0, targets.shape[1]))
        solver = "cholesky" if isinstance(matrix, np.ndarray) else "sparse_cg"
        coefficients = ridge_regression(
            matrix[rows],
            targets[rows],
            penalty,
            sample_weight=weights[rows],
            solver=solver,
            tol=3e-3,
        )
        return np.ascontiguousarray(np.atleast_2d(coefficients).T)

    def loss(penalty: float) -> float:
        tried = folds[: _ENOUGH_TESTS * _FOLDS // len(sample) + 1]
        errors = (
            (matrix[test] @ solve(train, penalty) - targets[test], test) for train, test in tried
        )
        return sum(float(weights[test] @ (error**2).sum(axis=1)) for error, test in errors)

    penalty, scores = penalty or min(_PENALTIES, key=loss), np.zeros_like(targets)
    for train, test in folds:
        scores[test] = matrix[test] @ solve(train, penalty)
    return Ridge(penalty, solve(slice(None), penalty), scores)
