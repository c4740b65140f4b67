"""Least squares over the simplex, with a certificate."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from voisin.compiled.jit import on_arrays
from voisin.compiled.simplex import nonnegative_minimum, tolerance
from voisin.support.arrays import LARGEST, Floats, Ints, one_hot, power_of_two
from voisin.support.errors import Refusal
from voisin.support.threads import each_slice, single_threaded_blas

_FIRST_BATCH = 48
_BLOCK_ROWS = 1024


@dataclass(frozen=True)
class SimplexSolution:
    weights: Floats
    """Non-negative, and summing to 1."""
    objective: float
    """The mean squared error of the weights."""
    duality_gap: float
    """No point of the simplex has an objective lower by more than this."""


def simplex_least_squares(F: ArrayLike, y: ArrayLike) -> SimplexSolution:
    """Minimise `mean((F @ w - y)**2)` over weights that are non-negative and sum to 1.

    Parameters
    ----------
    F : array of shape (n_rows, n_members)
        The members' predictions. Members may outnumber rows, repeat, or be collinear.
    y : array of shape (n_rows,)

    Returns
    -------
    SimplexSolution
        With `weights`, `objective` and `duality_gap`.

    Examples
    --------
    >>> simplex_least_squares([[0, 4], [1, 5]], [1, 2]).weights.round(6)
    array([0.75, 0.25])
    """
    F, y = np.asarray(F, np.float64), np.asarray(y, np.float64)
    if F.ndim != 2 or y.shape != F.shape[:1] or not F.size:
        raise Refusal(f"F must be (n_rows, n_members) and y (n_rows,); got {F.shape}, {y.shape}.")
    with np.errstate(invalid="ignore", over="ignore"):
        is_tall = 8 * F.shape[1] < len(y) and F.shape[1] <= 512
        matrix = _square_root(F, y) if is_tall else None
        return Residuals((F - y[:, None]).T if matrix is None else matrix, len(y)).minimum()


def _square_root(F: Floats, y: Floats) -> Floats | None:
    """A small matrix whose rows have the residuals' inner products; None if those overflow."""

    def products(rows: slice) -> Floats:
        gram, block = np.zeros((F.shape[1],) * 2), np.empty((_BLOCK_ROWS, F.shape[1]), order=order)
        with np.errstate(invalid="ignore", over="ignore"):
            for start in range(rows.start, rows.stop, _BLOCK_ROWS):
                part = slice(start, min(start + _BLOCK_ROWS, rows.stop))
                residuals = np.subtract(F[part], y[part, None], out=block[: part.stop - start])
                gram += residuals.T @ residuals
        return gram

    order: Literal["C", "F"] = "F" if F.flags.f_contiguous else "C"
    with single_threaded_blas():
        gram = np.sum(each_slice(products, len(y), max(4 * _BLOCK_ROWS, len(y) // 16 + 1)), axis=0)
        norms = np.sqrt(gram.diagonal())
        if not 1e-100 < norms.min() <= norms.max() < 1e100:
            return None
        factor, pivots, rank, _ = lapack.dpstrf(gram / norms / norms[:, None], 1e-15, lower=True)
    return np.tril(factor)[np.argsort(pivots), :rank] * norms[:, None]


class Residuals:
    """The members' errors, a row for each, which it takes over and may rescale."""

    def __init__(self, matrix: Floats, n_rows: float | None = None) -> None:
        self.matrix, unit = matrix, 1.0
        self.norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
        if not 1e-100 < self.norms.min() <= self.norms.max() < 1e100:
            largest = max(matrix.max(), -matrix.min())
            if not largest <= 4 * LARGEST:
                raise Refusal(f"Predictions and targets must be finite, and below {LARGEST:g}.")
            unit = power_of_two(largest) / 2.0**300
            matrix /= unit or 1.0
            self.norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
        self._unit, self._n_rows = unit, n_rows or matrix.shape[1]

    def as_risk(self, squares: Floats) -> Floats:
        """Sums of the matrix's squares, as mean squared errors."""
        return squares / self._n_rows * self._unit * self._unit

    def combine(self, weights: Floats) -> Floats:
        used = np.flatnonzero(weights)
        if 4 * len(used) > len(weights):
            return weights @ self.matrix
        return weights[used] @ self.matrix[used]

    def certify(self, weights: Floats) -> SimplexSolution:
        errors = self.combine(weights)
        return self._solution(weights, self.matrix @ errors, float(errors @ errors))

    def _solution(self, weights: Floats, products: Floats, square: float) -> SimplexSolution:
        gap = max(2 * (products @ weights - products.min()), 0.0)
        return SimplexSolution(weights, *self.as_risk(np.array([square, gap])).tolist())

    def minimum(self) -> SimplexSolution:
        """Solve exactly on a working set of members, and let in those that the gradient asks for.

        With columns of unit length and c_j = least norm / norm j, the non-negative u that
        minimises ‖Ru‖² + (c·u − 1)² gives the weights c_j u_j / c·u.
        """
        n_members = len(self.matrix)
        best = int(self.norms.argmin())
        if self.norms[best] == 0:
            return self.certify(one_hot(n_members, best))
        c, u = self.norms[best] / self.norms, np.zeros(n_members)
        everything = n_members <= 256
        working = _WorkingSet(self.matrix, self.norms, c)
        working.update(np.arange(n_members) if everything else np.array([best]), u)
        while True:
            working.solve(u)
            weights = c * u / (c @ u)
            errors = self.combine(weights)
            products = self.matrix @ errors
            descent = c * (1 - c @ u) - products / self.norms * (c @ u / self.norms[best])
            descent[working.members] = 0.0
            wanted = np.flatnonzero(descent > on_arrays(tolerance)(c, u.sum()))
            if not len(wanted):
                return self._solution(weights, products, float(errors @ errors))
            batch = max(_FIRST_BATCH, np.count_nonzero(u))
            working.update(wanted[np.argsort(-descent[wanted], kind="stable")[:batch]], u)


class _WorkingSet:
    """Some of the members, with their Gram matrix."""

    def __init__(self, matrix: Floats, norms: Floats, c: Floats) -> None:
        self.matrix, self.norms, self.c = matrix, norms, c
        self.members = np.zeros(0, np.int64)
        self.gram = np.zeros((0, 0))
        self.times_dropped = np.zeros(len(matrix), np.int64)

    def update(self, new: Ints, u: Floats) -> None:
        """Add members, and drop the unused. One that keeps returning stays, so that this ends."""
        keep = (u[self.members] > 0) | (self.times_dropped[self.members] >= 2)
        self.times_dropped[self.members[~keep]] += 1
        old, new = self.members[keep], np.sort(new)
        rows = self.matrix if len(new) == len(self.matrix) else self.matrix[new]
        cross = self._scaled(self.matrix[old] @ rows.T, old, new)
        corner = self._scaled(rows @ rows.T, new, new)
        self.gram = np.block([[self.gram[np.ix_(keep, keep)], cross], [cross.T, corner]])
        self.members = np.concatenate([old, new])

    def _scaled(self, products: Floats, left: Ints, right: Ints) -> Floats:
        unit = products / self.norms[left, None] / self.norms[right]
        return unit + np.outer(self.c[left], self.c[right])

    def solve(self, u: Floats) -> None:
        part = u[self.members]
        nonnegative_minimum(np.ascontiguousarray(self.gram), self.c[self.members], part)
        u[self.members] = part
