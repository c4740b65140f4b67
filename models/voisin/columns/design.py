"""A table as a dense matrix of numbers, for learners that know no category or missing value."""

from dataclasses import dataclass, replace

import numpy as np

from voisin.columns.metric import Axis, Metric, plain_metric
from voisin.compiled.columns import MISSING, NUMBER
from voisin.data import splits
from voisin.data.predictor import Features
from voisin.data.sample import Sample
from voisin.data.table import UNSEEN, Table
from voisin.support.arrays import Floats, Ints
from voisin.support.tags import stored

_INDICATOR_CELLS = 30_000_000
_MEAN_CLASSES = 8  # a category is described by the frequencies of this many classes at most
_ROWS_PER_LEVEL = 50  # with fewer, a level's mean gives away the targets of its own rows


@stored("design.category")
@dataclass(frozen=True, eq=False)
class Encoding:
    """A category as indicators of its commonest levels, and perhaps as its levels' mean targets."""

    column: int
    indicated: Floats
    means: Floats
    """A row for each level, and a last one for an unseen level."""

    def encode(self, table: Table) -> list[Floats]:
        codes = table.values[:, self.column]
        return [codes[:, None] == self.indicated, self.means[codes.astype(np.int64)]]


@stored("design")
@dataclass(frozen=True, eq=False)
class Design:
    """Standardised numbers, indicators of their missing values, then encoded categories."""

    numbers: Metric
    encodings: tuple[Encoding, ...]

    def matrix(self, table: Table) -> Floats:
        parts = [self.numbers.queries(table).points]
        parts += [part for encoding in self.encodings for part in encoding.encode(table)]
        return np.concatenate(parts, axis=1) if self.encodings else parts[0]

    def sources(self) -> Ints:
        """For each of the matrix's columns, the table's."""
        numbers = [axis.column for axis in self.numbers.axes] or self.numbers.features[:1]
        sizes = [len(encoding.indicated) + encoding.means.shape[1] for encoding in self.encodings]
        return np.array([*numbers, *np.repeat([e.column for e in self.encodings], sizes)], np.int64)


def fit_design(
    sample: Sample, features: Features, most_indicators: int, means_from: int | None
) -> tuple[Design, Floats]:
    """The design, and the matrix to train on. Categories of `means_from` levels get means."""
    table = sample.table
    numbers = tuple(table.numeric(features))
    plain = plain_metric(table, numbers, "standard")
    axes = [_centred(axis, table) for axis in plain.axes if axis.kind == NUMBER]
    axes += [Axis(axis.column, MISSING) for axis in axes if table.ranges[2, axis.column]]
    metric = Metric("standard", features, tuple(axes))
    encodings, parts = [], [metric.queries(table).points]
    categories = sorted(set(features) - set(numbers))
    affordable = _INDICATOR_CELLS // (len(sample) * max(len(categories), 1)) + 1
    if affordable < most_indicators:  # the levels' means then stand in for the rarer ones
        most_indicators, means_from = affordable, means_from and min(means_from, affordable + 1)
    for j in categories:
        encoding, matrices = _fit_encoding(sample, j, most_indicators, means_from)
        encodings.append(encoding)
        parts += matrices
    return Design(metric, tuple(encodings)), np.concatenate(parts, axis=1)


def _centred(axis: Axis, table: Table) -> Axis:
    """From the median, and in a unit that leaves the other rows their digits beside an outlier."""
    origin = axis.fill or 0.0
    gaps = np.abs(table.values[:: len(table) // 5000 + 1, axis.column] - origin)
    usual = float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else np.inf
    return replace(axis, origin=origin, scale=min(axis.scale, max(1e3 * usual, axis.scale / 1e20)))


def as_float32(matrix: Floats) -> Floats:
    """What scikit-learn's trees compare with their thresholds."""
    return np.clip(matrix, -1e30, 1e30).astype(np.float32).astype(np.float64)


def _fit_encoding(
    sample: Sample, j: int, most_indicators: int, means_from: int | None
) -> tuple[Encoding, list[Floats]]:
    codes = sample.table.values[:, j].astype(np.int64)
    n_levels = len(sample.table.columns[j].levels)
    counts = np.bincount(codes[codes != UNSEEN], minlength=n_levels)
    n_seen = np.count_nonzero(counts)
    n_indicators = 1 if n_seen == 2 else min(n_seen, most_indicators)
    common = np.argsort(-counts, kind="stable")[:n_indicators]
    has_means = means_from and n_seen >= means_from
    scores = sample.scores(_MEAN_CLASSES) if has_means else np.zeros((len(sample), 0))
    encoding = Encoding(j, common.astype(np.float64), _level_means(codes, scores, n_levels))
    indicators, means = encoding.encode(sample.table)
    if scores.size and n_seen * _ROWS_PER_LEVEL > len(sample):
        for train, test in splits.unordered_folds(sample, 5, "means"):
            means[test] = _level_means(codes[train], scores[train], n_levels)[codes[test]]
    return encoding, [indicators, means]


def _level_means(codes: Ints, scores: Floats, n_levels: int) -> Floats:
    """Each level's mean score, shrunk as if the level had a few more rows at 0."""
    means, codes = np.zeros((n_levels + 1, scores.shape[1])), codes % (n_levels + 1)
    for c, column in enumerate(scores.T):
        means[:, c] = np.bincount(codes, column, n_levels + 1)
    return means / (np.bincount(codes, minlength=n_levels + 1)[:, None] + 3.0)
