"""The variance of a weighted sum of targets, from the residuals of the rows that it weighs."""

from typing import NamedTuple

import numpy as np

from voisin.compiled.sums import add_rows
from voisin.data.sample import Sample
from voisin.support.arrays import Floats

_PRIOR_DEGREES = 30


class Noise(NamedTuple):
    variance: float
    degrees: float
    """Of freedom, by Satterthwaite's rule."""
    n_rows: float
    """As many independent rows of equal weight would vary as much."""


NO_ROW_NEAR = Noise(1.0, _PRIOR_DEGREES, 1.0)


def standard_targets(training: Sample, rows: Sample) -> Floats:
    """The number, or the indicator of the last class, with mean 0 and variance 1 in training."""
    return (rows.targets[:, -1] - training.mean[-1]) / training.spread


class LocalFit:
    """Weighted least squares on some rows, of their `standard_targets`."""

    def __init__(self, terms: Floats, closeness: Floats, y: Floats, units: Floats | None) -> None:
        """`terms` has no constant. Rows of one of the `units` count as one draw."""
        self._closeness, self._units = closeness / closeness.sum(), units
        self._centre = self._closeness @ terms
        self._scale = np.sqrt(self._closeness @ (terms - self._centre) ** 2)
        self._scale[self._scale <= 1e-12 * np.abs(self._centre)] = np.inf
        design = self._design(terms)
        self._weighted = design * self._closeness[:, None]
        # The ridge settles what the rows leave open, such as a parabola through two values.
        self._inverse = np.linalg.inv(self._weighted.T @ design + 1e-9 * np.eye(design.shape[1]))
        self._residuals = y - design @ (self._inverse @ (y @ self._weighted))

    def _design(self, terms: Floats) -> Floats:
        return np.column_stack([np.ones(len(terms)), (terms - self._centre) / self._scale])

    def weights_at(self, terms: Floats) -> Floats:
        """Those of the rows in the fit's value at one point."""
        weights = self._weighted @ (self._inverse @ self._design(terms[None])[0])
        return weights + (1 - weights.sum()) * self._closeness

    def noise(self, weights: Floats) -> Noise:
        """The sandwich estimate. Each residual is enlarged by what the fit has taken from it."""
        errors = weights * self._residuals
        parts = np.column_stack([errors, np.abs(weights), self._closeness, self._weighted])
        if self._units is not None:
            parts = _summed(parts, self._units)
        sums, squares, masses, weighted = parts[:, 0], parts[:, 1] ** 2, parts[:, 2], parts[:, 3:]
        pulls = weighted / masses[:, None] @ self._inverse
        left = 1 + ((pulls @ (weighted.T @ weighted) - 2 * weighted) * pulls).sum(axis=1)
        variance = float((sums**2 / np.maximum(left, 0.01)).sum())
        shares = squares / squares.sum()
        degrees = max(float(shares @ left.clip(0, 1) / (shares @ shares)), 0.0)
        # Where one draw has nearly all the weight, only the whole table can say how it varies.
        unknown, dependence = max(1 - degrees, 0.0), squares.sum() / (weights @ weights)
        if errors.any():
            dependence = np.clip((sums @ sums) / (errors @ errors or 1.0), 1.0, dependence)
        return Noise(
            variance + unknown * squares.sum(),
            degrees + unknown * _PRIOR_DEGREES,
            1 / (weights @ weights * dependence),
        )


def _summed(parts: Floats, units: Floats) -> Floats:
    seen, ids = np.unique(units, return_inverse=True)
    sums = np.zeros((len(seen), parts.shape[1]))
    add_rows(ids, np.ascontiguousarray(parts), sums)
    return sums
