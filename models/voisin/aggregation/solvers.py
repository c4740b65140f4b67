"""The ways to weigh a dictionary's members, given their residuals."""

import math
from typing import Literal

import numpy as np
from scipy import linalg

from voisin.aggregation.simplex import Residuals
from voisin.support.arrays import Floats, one_hot

Solver = Literal["erm", "maurey", "greedy", "select", "span"]
DRAWING_SOLVERS = ("maurey", "greedy")


def rate(n_rows: int, n_members: int) -> float:
    """ψ, the optimal rate of convex aggregation (Tsybakov, 2003)."""
    if n_members <= math.sqrt(n_rows):
        return n_members / n_rows
    return math.sqrt(math.log(math.e * n_members / math.sqrt(n_rows)) / n_rows)


def default_draws(n_rows: int, n_members: int) -> int:
    """The number of draws at which Maurey's loss V/m is of the order of the rate."""
    return math.ceil(math.sqrt(n_rows / max(1, math.log(math.e * n_members / math.sqrt(n_rows)))))


def convex_weights(
    solver: Solver, residuals: Residuals, n_draws: int, random: np.random.Generator
) -> Floats:
    """The weights by any solver but `span`, which needs the predictions themselves."""
    if solver == "select":
        return one_hot(len(residuals.norms), int(residuals.norms.argmin()))
    exact = residuals.minimum().weights
    if solver == "maurey":
        return maurey(exact, n_draws, random)
    return greedy(residuals, exact, n_draws) if solver == "greedy" else exact


def maurey(exact: Floats, n_draws: int, random: np.random.Generator) -> Floats:
    return random.multinomial(n_draws, exact) / n_draws


def greedy(residuals: Residuals, exact: Floats, n_draws: int) -> Floats:
    """Maurey's method by conditional expectations, then swaps while they lower the risk.

    Each step takes the member that is best if all later draws bring the exact aggregate's
    error, so the risk ends no higher than the mean risk of random draws.
    """
    matrix, squares = residuals.matrix, residuals.norms**2
    known: dict[int, Floats] = {}

    def products(j: int) -> Floats:
        if j not in known:
            known[j] = matrix @ matrix[j]
        return known[j]

    with_exact = matrix @ residuals.combine(exact)
    with_chosen, counts = np.zeros(len(matrix)), np.zeros(len(matrix))
    for remaining in range(n_draws - 1, -1, -1):
        j = int((squares + 2 * (with_chosen + remaining * with_exact)).argmin())
        counts[j] += 1
        with_chosen += products(j)
    for _ in range(3):
        for gone in np.flatnonzero(counts).tolist():
            rest = with_chosen - products(gone)
            costs = squares + 2 * rest
            j = int(costs.argmin())
            if costs[j] < costs[gone] - 1e-12 * squares[gone]:
                counts[gone], counts[j] = counts[gone] - 1, counts[j] + 1
                with_chosen = rest + products(j)
    return counts / n_draws


def span(predictions: Floats, targets: Floats) -> tuple[Floats, float]:
    """The least-squares weights of least norm, and their risk. Each member has a row."""
    # The rank is judged at unit length, or a member in small units would pass for rounding.
    norms = np.array([linalg.norm(row) or 1.0 for row in predictions])
    left, values, right = linalg.svd(predictions / norms[:, None], full_matrices=False)
    rank = np.count_nonzero(values > values[0] * np.finfo(float).eps * max(predictions.shape))
    # The least w for which left.T @ (norms * w) is right. A member in very small units counts
    # as less so, or rounding among the others would be a cheaper way to do its work.
    floors = np.maximum(norms, 1e-6 * norms.max())
    q, r = linalg.qr(left[:, :rank] * floors[:, None], mode="economic")
    weights = np.zeros(len(predictions))
    for _ in range(2):  # the second round removes the rounding that unequal units magnify
        along = right[:rank] @ (targets - weights @ predictions) / values[:rank]
        weights += q @ linalg.solve_triangular(r, along, trans="T") * floors / norms
    return weights, float(np.mean((weights @ predictions - targets) ** 2))
