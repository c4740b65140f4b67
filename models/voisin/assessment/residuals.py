"""Quantiles of a new row's target, from the held-out residuals of rows like it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voisin.assessment.conformal import Quantiles
from voisin.assessment.error_scale import ErrorScale, choose_scale
from voisin.assessment.forest import NO_FOREST, ScoreForest, grow
from voisin.assessment.risk import Predictions
from voisin.compiled.quantiles import Scores, fill_quantiles
from voisin.data.predictor import Features
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.support.arrays import LARGEST, Floats, read_only
from voisin.support.lazy import lazy
from voisin.support.tags import stored
from voisin.support.threads import each_slice

_COMMON_SHARE = 0.002  # of a row's distribution is all the scores', so that far tails exist
_MASS_SHARE, _MASS_ROWS = 0.05, 10  # at the least or the greatest target, to make it a limit
_NO_LIMIT = 4 * LARGEST
_CHUNK = 2048


@stored("residuals")
@dataclass(frozen=True, eq=False)
class Residuals:
    """A quantile is `prediction + scale × score`, for a quantile of the scores of similar rows."""

    scale: ErrorScale
    limits: tuple[float, float]
    """The least quantile and the greatest."""
    scores: Floats
    """In rising order. A target that lies on a limit has an infinite one, and so stays there."""
    weights: Floats
    forest: ScoreForest | None
    places: Quantiles
    """Where each held-out row fell in its own distribution. A level is taken among these, and so
    each tail holds its share even where the forest is too sure, or not sure enough."""

    def __post_init__(self) -> None:
        # Compiled code follows these unchecked.
        arrays = self.scores, self.weights, self.places.scores, self.places.shares
        n_used = self.forest.members.max() + 1 if self.forest else 1
        if {a.shape for a in arrays} != {(len(self.scores),)} or n_used > len(self.scores):
            raise ValueError("The residuals do not fit their weights.")

    @classmethod
    def calibrate(cls, tested: Sample, held_out: Predictions, inputs: Features) -> "Residuals":
        predictions = held_out.values[:, 0]
        errors, (floor, ceiling) = tested.y - predictions, _limits(tested)
        clusters = np.arange(len(tested)) if held_out.clusters is None else held_out.clusters
        draws = np.unique_inverse(clusters)[1]
        scale = choose_scale(tested, inputs, predictions, errors, draws)
        scores = errors / scale.at(tested.table, predictions)
        if tested.time is not None:
            # A level that was missed in one period is as likely to be missed the other way next.
            scores[::2] -= 2 * np.average(scores, weights=tested.row_weights)
            inputs = tuple(j for j in inputs if tested.table.columns[j].type != "datetime")
        scores[tested.y <= floor], scores[tested.y >= ceiling] = -np.inf, np.inf
        order = np.lexsort((tested.random("ties").random(len(scores)), scores))
        rows, scores = tested.take(order), scores[order]
        grown = grow(rows, inputs, predictions[order], scores, draws[order])
        weights = rows.row_weights / rows.row_weights.sum()
        places = weights.cumsum()
        if grown:
            places = grown.places * (1 - _COMMON_SHARE) + places * _COMMON_SHARE
        forest = grown.forest if grown else None
        return cls(scale, (floor, ceiling), scores, weights, forest, Quantiles.of(places, weights))

    @lazy
    def _packed(self) -> Scores:
        """A tail too thin for so few rows reaches as far as the largest error of either sign."""
        reach = np.abs(self.scores[np.isfinite(self.scores)]).max(initial=0.0)
        ends = min(self.scores[0], -reach), max(self.scores[-1], reach)
        shares = self.weights.cumsum() * (_COMMON_SHARE if self.forest else 1.0)
        padded = np.concatenate([ends[:1], self.scores, ends[1:]])
        portions = (
            self.forest.portions(self.weights) * (1 - _COMMON_SHARE) if self.forest else shares
        )
        places = self.places.scores, self.places.shares
        return Scores(padded, self.weights, portions, shares, *places)

    @lazy
    def _n_columns(self) -> int:
        return int(self.forest.columns.max(initial=-1)) + 1 if self.forest else 0

    def quantiles(self, table: Table, values: Floats, levels: Sequence[float]) -> Floats:
        """A row for each row, and a column for each level."""
        if len(table.columns) < self._n_columns or len(values) != len(table):
            raise ValueError("The rows do not fit the forest.")
        fixed = self.forest.packed if self.forest else NO_FOREST, self._packed, self.limits
        cells, values = read_only(np.ascontiguousarray(table.values)), np.ascontiguousarray(values)
        scales, asked = self.scale.at(table, values[:, 0]), np.array(levels)
        out = np.empty((len(table), len(levels)))

        def fill(rows: slice) -> None:
            fill_quantiles(*fixed, cells[rows], values[rows], scales[rows], asked, out[rows])

        each_slice(fill, len(table), _CHUNK)
        return out


def _limits(tested: Sample) -> tuple[float, float]:
    """0 for a target that stops there, and any end at which many targets lie, as ratings do."""
    floor, ceiling = 0.0 if tested.target.non_negative else -_NO_LIMIT, _NO_LIMIT
    if tested.time is None:  # a series may yet pass any level
        training = tested.place[0]
        (low, high), many = training.bounds, max(_MASS_ROWS, _MASS_SHARE * len(training))
        if low and np.count_nonzero(training.y == low) >= many:
            floor = max(floor, low)
        if np.count_nonzero(training.y == high) >= many:
            ceiling = max(floor, high)
    return float(floor), float(ceiling)
