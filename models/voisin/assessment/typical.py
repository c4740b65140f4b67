"""A few training rows that stand for them all."""

import numpy as np

from voisin.data.predictor import Features
from voisin.data.sample import Sample
from voisin.support.arrays import Floats, Ints, deviation

_POOL_ROWS, _MOST_COLUMNS, _MOST_LEVELS = 4000, 50, 4
_MATCHED_ROWS = 256  # more are typical by chance alone


def typical_rows(sample: Sample, inputs: Features, n_rows: int) -> tuple[Ints, Floats]:
    """At most so many rows, and their shares of the whole: all the rows, if they are that few.

    Each next row is the one that brings the means of the columns and of the target closest to
    the table's (herding; Welling, 2009), which takes far fewer rows than a draw would.
    """
    if len(sample) <= n_rows or n_rows > _MATCHED_ROWS:
        rows = sample.some_rows(n_rows)
        return rows, sample.row_weights[rows] / sample.row_weights[rows].sum()
    pool = sample.some_rows(_POOL_ROWS)
    traits = _traits(sample.take(pool), inputs[:_MOST_COLUMNS])
    norms, surplus = (traits**2).sum(axis=1), np.zeros(traits.shape[1])
    chosen = np.empty(n_rows, np.int64)
    for i in range(n_rows):
        chosen[i] = np.argmin(2 * traits @ surplus + norms)
        surplus += traits[chosen[i]]
        if sample.weights is None:  # a heavy row may have to come again
            norms[chosen[i]] = np.inf
    return pool[chosen], np.full(n_rows, 1 / n_rows)


def _traits(sample: Sample, inputs: Features) -> Floats:
    table, columns = sample.table.without_sentinels(), list[Floats]()
    for j in inputs:
        values = table.values[:, j]
        if table.columns[j].type == "category":
            seen, counts = np.unique(values, return_counts=True)
            columns += [1.0 * (values == code) for code in seen[np.argsort(-counts)[:_MOST_LEVELS]]]
        elif table.columns[j].type != "vector":
            columns.append(_standard(np.nan_to_num(values, nan=np.nan_to_num(table.ranges[0, j]))))
    squares = [0.4 * _standard(column**2) for column in columns]
    traits = np.column_stack([*columns, *squares, 3 * sample.scores(_MOST_LEVELS)])
    return traits - np.average(traits, axis=0, weights=sample.weights)


def _standard(values: Floats) -> Floats:
    centred = values - values.mean()
    return centred / (deviation(centred) or 1.0)
