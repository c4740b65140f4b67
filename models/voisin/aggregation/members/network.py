"""A small neural network, on the same inputs as the embedding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import ClassVar, Literal

import numpy as np
from scipy.special import softmax

from voisin.aggregation.members.learned import DesignLearner, Link, Problem, Scorer, scorer_of
from voisin.columns.waves import Waves
from voisin.data.predictor import Predictor
from voisin.local.descent import Schedule, descend
from voisin.local.embedding import INDICATORS, MEANS_FROM
from voisin.support.arrays import Array, Floats, Ints
from voisin.support.lazy import lazy
from voisin.support.tags import stored

_UNITS = (128, 128)
_BATCH, _WATCHED = 128, 3000
_SCHEDULE = Schedule(
    rate=0.003, gate_rate=0.04, decay=0.7, most_steps=0, check_every=0, patience=4, memory=0.25
)


@stored("member.network")
class Network(DesignLearner):
    kind: Literal["network"] = "network"
    n_steps: int
    """The most, if it has rows to watch."""

    most_indicators: ClassVar[int] = INDICATORS
    means_from: ClassVar[int] = MEANS_FROM
    most_coordinates: ClassVar[int] = 256
    link: ClassVar[Link] = "logistic"
    stops_early: ClassVar[bool] = True

    def settled(self, stopped: list[Predictor]) -> "Network":
        steps = [found.n_steps for found in map(scorer_of, stopped) if isinstance(found, Layers)]
        return self.model_copy(update={"n_steps": max(steps, default=1)})

    def fit_scorer(self, problem: Problem) -> Scorer:
        (matrix, y, weights), watched, sample, design = problem
        waves, random = Waves.of(design, matrix, sample.table), sample.random("network")
        n_classes = int(y.max()) + 1 if sample.target.classes else 0
        inputs, batches = waves.inputs(matrix, np.float32), _batches(len(y), random)

        def fill_gradients(arrays: Sequence[Array], gradients: Sequence[Array]) -> None:
            rows = next(batches)
            layers = _forward(arrays, inputs.take(rows, axis=0))
            errors = _errors(layers.pop(), y[rows], n_classes)
            errors *= 1 if weights is None else weights[rows, None]
            _backward(arrays, layers, errors, gradients)

        def loss(others: Array, arrays: Sequence[Array]) -> float:
            assert watched is not None
            errors = _errors(_forward(arrays, others)[-1], watched.y[:_WATCHED], n_classes)
            shares = None if watched.weights is None else watched.weights[:_WATCHED]
            return float(np.average((errors**2).sum(axis=1), weights=shares))

        watch = watched and partial(loss, waves.inputs(watched.matrix[:_WATCHED], np.float32))
        check_every = int(np.clip(len(y) // _BATCH, 25, 200))
        schedule = _SCHEDULE._replace(most_steps=self.n_steps, check_every=check_every)
        start = _first_layers([waves.width, *_UNITS, max(n_classes, 1)], random)
        start[0][len(waves.heights) :] = 0.0
        arrays, n_steps = descend(start, fill_gradients, watch, schedule)
        return Layers(waves, tuple(arrays), n_steps)


@stored("network.scorer")
@dataclass(frozen=True, eq=False)
class Layers(Scorer):
    waves: Waves
    arrays: tuple[Array, ...]
    """Each layer's weights, then its biases."""
    n_steps: int

    @lazy
    def _exact(self) -> list[Floats]:
        """In float32, a row's prediction would depend on the rows sent with it."""
        return [array.astype(np.float64) for array in self.arrays]

    def scores(self, matrix: Floats) -> Floats:
        return _forward(self._exact, self.waves.inputs(matrix))[-1]

    def seconds_per_row(self) -> float:
        return 1e-10 * sum(array.size for array in self.arrays)


def _first_layers(sizes: list[int], random: np.random.Generator) -> list[Array]:
    arrays = []
    for n_in, n_out in pairwise(sizes):
        arrays += [random.normal(size=(n_in, n_out)) * (1 / n_in) ** 0.5, np.zeros(n_out)]
    return arrays


def _batches(n_rows: int, random: np.random.Generator) -> Iterator[Ints]:
    while True:
        yield from np.array_split(random.permutation(n_rows), max(n_rows // _BATCH, 1))


def _forward(arrays: Sequence[Array], inputs: Array) -> list[Array]:
    """The inputs, what each hidden layer gives, and the scores."""
    layers = [inputs]
    for at in range(0, len(arrays), 2):
        layers.append(layers[-1] @ arrays[at])
        layers[-1] += arrays[at + 1]
        if at + 2 < len(arrays):
            np.maximum(layers[-1], 0, out=layers[-1])
    return layers


def _errors(scores: Array, y: Array, n_classes: int) -> Array:
    """Also the gradient for the scores: of the squared loss, or for classes of the log loss."""
    if not n_classes:
        return scores - y[:, None].astype(np.float32)
    errors = np.maximum(softmax(scores, axis=1), np.float32(1e-12))  # no subnormal floats
    errors[np.arange(len(y)), y] -= 1
    return errors


def _backward(
    arrays: Sequence[Array], layers: list[Array], errors: Array, gradients: Sequence[Array]
) -> None:
    for at in range(len(layers) - 1, -1, -1):
        np.matmul(layers[at].T, errors, out=gradients[2 * at])
        errors.sum(axis=0, out=gradients[2 * at + 1])
        if at:
            errors = np.dot(errors, arrays[2 * at].T)
            errors *= layers[at] > 0
