"""Weights for members that are missing in some rows, where the others' weights are scaled up.

The risk is then no longer convex in the weights. Gauss-Newton steps, each an exact solve on the
simplex, lower it until they gain no more.
"""

import numpy as np

from voisin.aggregation.simplex import Residuals
from voisin.support.arrays import Floats

_STAND_IN = 1e-9
_MOST_STEPS, _MOST_HALVINGS = 40, 12


def with_stand_ins(weights: Floats) -> Floats:
    """Every member keeps a trace of weight, for the rows in which the weighted ones are missing."""
    return (1 - _STAND_IN) * weights + _STAND_IN / len(weights)


class Sleepers:
    """`errors` has the shape (members, rows, targets), with NaN where a member is missing, and
    `fallback` is the error in a row that has none."""

    def __init__(self, errors: Floats, fallback: Floats, n_losses: float) -> None:
        self.is_awake = ~np.isnan(errors[:, :, :1])
        self.errors, self.fallback, self.n_losses = np.nan_to_num(errors), fallback, n_losses

    def _combined(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each row's error, and the weight of its members."""
        mass = np.einsum("m,mrt->rt", weights, self.is_awake)
        sums = np.einsum("m,mrt->rt", weights, self.errors)
        return np.divide(sums, mass, out=self.fallback.copy(), where=mass > 0), mass

    def risk(self, weights: Floats) -> float:
        return float((self._combined(weights)[0] ** 2).sum() / self.n_losses)

    def linearised(self, weights: Floats) -> Residuals:
        """Complete members whose convex combinations near these weights have the same errors."""
        combined, mass = self._combined(weights)
        pulls = self.is_awake * (self.errors - combined) / np.maximum(mass, 1e-3)
        return Residuals((combined + pulls).reshape(len(weights), -1), self.n_losses)

    def minimum(self) -> Floats:
        weights = np.full(len(self.errors), 1 / len(self.errors))
        for _ in range(_MOST_STEPS):
            aim, before = (
                with_stand_ins(self.linearised(weights).minimum().weights),
                self.risk(weights),
            )
            steps = (weights + (aim - weights) / 2**i for i in range(_MOST_HALVINGS))
            better = next((step for step in steps if self.risk(step) < before * (1 - 1e-9)), None)
            if better is None:
                break
            weights = better
        return weights
