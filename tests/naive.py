"""Slow twins of the compiled routines, written from the formulas. They import nothing of Voisin."""

from decimal import Decimal

import numpy as np
import quadprog

PROFILES = {
    "epanechnikov": lambda t: np.maximum(1 - t**2, 0),
    "tricube": lambda t: np.maximum(1 - t**3, 0) ** 3,
}


def distances(X, x):
    return np.sqrt(((X - x) ** 2).sum(axis=1))


def tie_margin(distance, x):
    return 1e-12 * distance + 2e-15 * np.linalg.norm(x)


def knn_weights(X, x, k):
    d = distances(X, x)
    kth = np.sort(d)[min(k, len(d)) - 1]
    tied = np.abs(d - kth) <= tie_margin(kth, x)
    inside = (d < kth) & ~tied
    return inside + tied * (min(k, len(d)) - inside.sum()) / tied.sum()


def kernel_weights(X, x, bandwidth, kernel):
    d = distances(X, x)
    if kernel != "gaussian":
        return PROFILES[kernel](d / bandwidth) * (d < bandwidth - tie_margin(bandwidth, x))
    squares = ((X - x) ** 2).sum(axis=1)
    tied = d <= d.min() + tie_margin(d.min(), x)
    return np.where(tied, 1.0, np.exp((squares.min() - squares) / bandwidth**2))


def grid_weights(X, x, width):
    """In decimal arithmetic, as a person would read the numbers."""

    def cell(row):
        return [
            (Decimal(repr(float(v))) / Decimal(repr(width))).to_integral("ROUND_FLOOR") for v in row
        ]

    wanted = cell(x)
    return np.array([cell(row) == wanted for row in X], float)


def average(weights, y, sample_weight=None):
    """The training mean where no row has a weight."""
    sample_weight = np.ones(len(y)) if sample_weight is None else sample_weight
    weights = weights * sample_weight if weights.any() else sample_weight
    return weights @ y / weights.sum()


def local_line(weights, X, y, x, bandwidth, ridge):
    """The a that minimises sum W (y − a − b·(X − x)/h)² + ridge ‖b‖²."""
    if not weights.any():
        return y.mean(axis=0)
    roots = np.sqrt(weights / weights.sum())
    design = np.column_stack([np.ones(len(X)), (X - x) / bandwidth]) * roots[:, None]
    penalty = np.sqrt(ridge) * np.eye(X.shape[1] + 1)[1:]
    targets = np.concatenate([(y.T * roots).T, np.zeros((X.shape[1], *y.shape[1:]))])
    return np.linalg.lstsq(np.vstack([design, penalty]), targets, rcond=None)[0][0]


def in_sight(i, n, groups=None, time=None):
    """The rows that row i may be predicted from."""
    seen = np.arange(n) != i
    if groups is not None:
        seen &= groups != groups[i]
    if time is not None:
        seen &= time < time[i]
    return seen


def leave_one_out_losses(weigh, X, y, sample_weight, **sight):
    """Each row's squared error, NaN for a row that sees no other; an empty one gets the mean."""
    losses = np.full(len(y), np.nan)
    for i in range(len(y)):
        seen = in_sight(i, len(y), **sight)
        if seen.any():
            weights = np.zeros(len(y))
            weights[seen] = weigh(X[seen], X[i])
            losses[i] = (average(weights, y, sample_weight) - y[i]) ** 2
    return losses


def gaussian_loss(X, y, lengths):
    """The leave-one-out loss that learned scales descend."""
    weigh = lambda rows, x: kernel_weights(rows, x, 1.0, "gaussian")  # noqa: E731
    return leave_one_out_losses(weigh, X * lengths, y, None).mean()


def simplex_objective(F, y):
    """The least risk on the simplex, by a general quadratic programming solver."""
    residuals = F - y[:, None]
    norms = np.linalg.norm(residuals, axis=0)
    unit, costs = residuals / norms, norms.min() / norms
    n_members = F.shape[1]
    gram = unit.T @ unit + 1e-12 * np.eye(n_members)
    constraints = np.column_stack([costs, np.eye(n_members)])
    u = quadprog.solve_qp(gram, np.zeros(n_members), constraints, np.eye(n_members + 1)[0], 1)[0]
    weights = np.maximum(u, 0) * costs
    return np.mean((residuals @ weights / weights.sum()) ** 2)


def duality_gap(F, y, weights):
    """The gap of these weights, and the bound that it must meet."""
    residuals = (F - y[:, None]).astype(np.longdouble)
    gradient = 2 * residuals.T @ (residuals @ weights) / len(y)
    risks = (residuals**2).mean(axis=0)
    bound = 1e-9 * risks.min() + 1e-13 * np.sqrt(risks.max()) * (weights @ np.sqrt(risks))
    return gradient @ weights - gradient.min(), bound


def best_pruning(links, losses, price, node=0):
    """The cost and the test loss of the best subtree, by recursion."""
    as_leaf = losses[node, 0] + price, losses[node, 1]
    if links[node, 0] < 0:
        return as_leaf
    split = np.sum([best_pruning(links, losses, price, child) for child in links[node, 1:]], axis=0)
    return as_leaf if as_leaf[0] <= split[0] else tuple(split)
