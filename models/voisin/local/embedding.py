"""Learning a linear map of the whole row, under which a local average predicts well.

It follows ModernNCA (Ye, Yin and Zhan, 2024): each step predicts some rows from others, with the
weights exp(−distance), and moves the map against the gradient of the squared error.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from voisin.columns.design import Design, fit_design
from voisin.columns.metric import Metric
from voisin.columns.waves import Waves
from voisin.compiled.kdtree import NO_TAGS, Queries
from voisin.data.predictor import Features
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.local.descent import Schedule, descend
from voisin.local.scales import unit_scores
from voisin.support.arrays import Array, Floats, Ints
from voisin.support.lazy import lazy
from voisin.support.tags import stored
from voisin.support.threads import each_slice, slices

INDICATORS, MEANS_FROM = 32, 33
_COORDINATES = 32
_LINE_LENGTH, _LINE_PENALTY = 4.0, 50.0
_QUERIES, _REFERENCES, _WATCHED = 256, 1500, 1250
_INPUT_CELLS = 40_000_000
_CACHED_QUERIES = 64  # whose distances stay in the processor's cache
_SCHEDULE = Schedule(
    rate=0.03, gate_rate=0.07, decay=0.3, most_steps=400, check_every=25, patience=3, memory=0.15
)


@stored("embedding")
@dataclass(frozen=True, eq=False, kw_only=True)
class Embedding(Metric):
    design: Design
    waves: Waves
    matrix: Floats

    @lazy
    def caps(self) -> Floats:
        return np.full(self.matrix.shape[1], np.inf)

    def _inputs(self, table: Table) -> Floats:
        return self.waves.inputs(self.design.matrix(table))

    def queries(self, table: Table) -> Queries:
        parts = each_slice(
            lambda rows: self._inputs(table.take(rows)) @ self.matrix, len(table), 2048
        )
        points = np.concatenate([np.zeros((0, len(self.caps))), *parts])
        return Queries(points, np.full(len(table), self._slack), NO_TAGS)

    @lazy
    def _slack(self) -> float:
        return 1e-14 * float(np.abs(self.matrix).sum(axis=0).max())

    def shares(self, table: Table, others: Ints) -> Floats:
        gaps, sources = self._inputs(table), self.design.sources()[self.waves.sources()]
        gaps, squares = gaps - gaps[others], np.zeros(len(table.columns))
        for j in np.unique(sources):
            squares[j] = ((gaps[:, sources == j] @ self.matrix[sources == j]) ** 2).sum(1).mean()
        return squares


def learn_embedding(sample: Sample, features: Features) -> Embedding:
    """It stops when it gains no more on the sample's watched rows."""
    watched, shared, sample = sample.watched, sample.shared, sample.one_of_each()
    settings = (features, INDICATORS, MEANS_FROM)
    design, matrix = shared(("design", *settings), lambda: fit_design(sample, *settings))
    waves = Waves.of(design, matrix, sample.table)
    rows = sample.some_rows(_INPUT_CELLS // waves.width)
    steps = _Steps(sample.take(rows), waves.inputs(matrix[rows], np.float32))
    random, loss = sample.random("embedding"), None
    if watched is not None:
        watched = watched.take(watched.some_rows(_WATCHED))
        loss = steps.watching(waves.inputs(design.matrix(watched.table), np.float32), watched)
    start = random.normal(size=(waves.width, _COORDINATES)) * (0.1 / waves.width) ** 0.5
    start[len(waves.heights) :] = 0.0
    line = steps.line()
    start[:, : line.shape[1]] = line * _LINE_LENGTH
    schedule = _SCHEDULE if watched else _SCHEDULE._replace(most_steps=20)
    (found,), _ = descend([start], steps.fill_gradient, loss, schedule)
    return Embedding(
        "embedding", features, (), design=design, waves=waves, matrix=found.astype(float)
    )


class _Steps:
    def __init__(self, sample: Sample, inputs: Array) -> None:
        self.sample, self.inputs, self.random = sample, inputs, sample.random("steps")
        self.weights = (sample.row_weights / sample.row_weights.mean()).astype(np.float32)
        self.scores = unit_scores(sample, sample).astype(np.float32)
        self.summands = np.column_stack([self.weights, self.scores * self.weights[:, None]])

    def line(self) -> Floats:
        """The coefficients of a ridge regression. Descent would be slow to find many weak ones."""
        rows = self.sample.some_rows()
        inputs = self.inputs[rows] - self.inputs[rows].mean(axis=0)
        gram = (inputs.T @ inputs).astype(float) + _LINE_PENALTY * np.eye(inputs.shape[1])
        return np.linalg.solve(gram, inputs.T @ self.scores[rows])

    def fill_gradient(self, arrays: Sequence[Array], gradients: Sequence[Array]) -> None:
        n_queries = min(_QUERIES, len(self.inputs) // 4)
        size = min(len(self.inputs), _QUERIES + _REFERENCES)
        rows = self.random.choice(len(self.inputs), size, replace=False)
        inputs, references = self.inputs.take(rows, axis=0), rows[n_queries:]
        points, summands = inputs @ arrays[0], self.summands[references]
        pulls, others = np.zeros_like(points), _Others(points[n_queries:])
        for part in slices(n_queries, _CACHED_QUERIES):
            own = points[part]
            distances, weights = others.weigh(own, self._is_hidden(rows[part], references))
            sums = weights @ summands
            means = sums[:, 1:] / sums[:, :1]
            errors = (
                (means - self.scores[rows[part]]) * self.weights[rows[part], None] / sums[:, :1]
            )
            # How the loss moves with each distance, divided by that distance.
            weights *= np.column_stack([(errors * means).sum(axis=1), -errors]) @ summands.T
            weights /= distances
            pulls[part] = weights.sum(axis=1)[:, None] * own - weights @ others.points
            towards = weights.T @ np.column_stack([own, np.ones(len(own), np.float32)])
            pulls[n_queries:] += towards[:, -1:] * others.points - towards[:, :-1]
        np.matmul(inputs.T, pulls, out=gradients[0])

    def _is_hidden(self, queries: Ints, references: Ints) -> Array | None:
        """A row is predicted neither from its own group, nor from its present or future."""
        units, time = self.sample.units, self.sample.time
        same = None if units is None else units[queries, None] == units[references]
        later = None if time is None else time[queries, None] <= time[references]
        return later if same is None else same if later is None else same | later

    def watching(self, inputs: Array, watched: Sample) -> Callable[[Sequence[Array]], float]:
        rows = self.sample.some_rows(2 * _REFERENCES)
        references, summands = self.inputs[rows], self.summands[rows]
        scores = unit_scores(watched, self.sample)

        def loss(arrays: Sequence[Array]) -> float:
            points, others = inputs @ arrays[0], _Others(references @ arrays[0])
            parts = slices(len(points), _CACHED_QUERIES)
            sums = np.concatenate([others.weigh(points[p], None)[1] @ summands for p in parts])
            return float(watched.row_weights @ ((sums[:, 1:] / sums[:, :1] - scores) ** 2).sum(1))

        return loss


class _Others:
    """The points that some rows are predicted from."""

    def __init__(self, points: Array) -> None:
        self.points = points
        norms = np.einsum("ij,ij->i", points, points)
        self._factors = np.vstack([-2 * points.T, norms, np.ones_like(norms)])

    def weigh(self, queries: Array, is_hidden: Array | None) -> tuple[Array, Array]:
        """The distances from each query, and weights of which the largest is 1."""
        norms = np.einsum("ij,ij->i", queries, queries)
        # The margin is above the rounding of this sum, and smooths the gradient at 0.
        margins = norms * np.float32(1 + 1e-5) + np.float32(1e-3)
        distances = np.column_stack([queries, np.ones_like(norms), margins]) @ self._factors
        np.sqrt(distances, out=distances)
        if is_hidden is not None:
            distances[is_hidden] = 1e6
        weights = distances.min(axis=1, keepdims=True) - distances
        np.maximum(weights, -30, out=weights)  # or the products would be slow subnormal floats
        return distances, np.exp(weights, out=weights)
