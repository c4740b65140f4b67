"""How the size of a model's errors follows its prediction, and the level of one category.

Errors that are divided by it are more alike, so rows of very different sizes can share them.
"""

from dataclasses import dataclass, replace

import numpy as np

from voisin.assessment.forest import common_levels
from voisin.data.predictor import Features
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.support.arrays import Floats, Ints
from voisin.support.tags import stored

_POWERS, _OFFSETS = (0.25, 0.5, 0.75, 1.0), (0.001, 0.01, 0.1, 0.5)
_SURE_GAIN = 3.0  # in log likelihood, for each number that a scale learns
_LEAST_FACTOR, _LARGEST_SCALE = 1e-4, 1e140


@stored("residuals.scale")
@dataclass(frozen=True, eq=False)
class ErrorScale:
    """`(|prediction| / unit + offset) ** power`, times the factor of the row's level."""

    unit: float = 1.0
    offset: float = 1.0
    power: float = 0.0
    column: int | None = None
    factors: Floats | None = None
    """For each level, and last for any other."""

    def at(self, table: Table, predictions: Floats) -> Floats:
        scales = (
            np.minimum(np.abs(predictions) / self.unit + self.offset, _LARGEST_SCALE) ** self.power
        )
        if self.factors is not None:
            codes = table.values[:, self.column].astype(np.int64)
            scales *= self.factors[np.minimum(codes, len(self.factors) - 1)]
        return scales


def choose_scale(
    rows: Sample, inputs: Features, predictions: Floats, errors: Floats, draws: Ints
) -> ErrorScale:
    """The likeliest for errors of Laplace's law, of those that are surely better than a simpler."""
    if not errors.any():
        return ErrorScale()
    sizes, shares = np.abs(errors) / np.abs(errors).max(), rows.row_weights / rows.row_weights.sum()

    def loss(scale: ErrorScale) -> float:
        at = scale.at(rows.table, predictions)
        n_learned = bool(scale.power) + len(set(() if scale.factors is None else scale.factors))
        fit = np.log(shares @ (sizes / at)) + shares @ np.log(at)
        return float(fit + _SURE_GAIN * n_learned / len(rows))

    def by_level(scale: ErrorScale, j: int, codes: Ints) -> ErrorScale:
        left = sizes / scale.at(rows.table, predictions)
        left, size = left / (shares @ left), len(rows.table.columns[j].levels) + 1
        masses = np.bincount(codes, shares, size)
        means = np.bincount(codes, shares * left, size) / np.maximum(masses, 1e-300)
        others = max(means[-1], 1.0)  # they include new levels, of which nothing is known
        factors = np.append(np.where(masses > 0, means, others)[:-1], others)
        return replace(scale, column=j, factors=factors.clip(min=_LEAST_FACTOR))

    smooth = [ErrorScale()]
    if unit := float(np.abs(predictions).mean()):
        least = float(np.abs(predictions).min()) / unit / 2  # no error was seen to vanish below it
        smooth += [
            ErrorScale(unit, least + offset, power) for power in _POWERS for offset in _OFFSETS
        ]
    best = min(smooth, key=loss)
    categories = (j for j in inputs if rows.table.columns[j].type == "category")
    codes = {j: common_levels(rows, j, draws) for j in categories}
    levelled = (by_level(scale, *item) for item in codes.items() for scale in (smooth[0], best))
    return min([best, *levelled], key=loss)
