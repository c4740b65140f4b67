"""The coverage and width of `confidence` in seeded simulations, beside `nprobust-pkg`'s.

That package is under the GPL, so nothing installs it: `pip install nprobust-pkg` adds its columns.
The argument is the number of seeds.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec

import numpy as np
from benchmarks.timing import print_table

import voisin
from voisin.support.arrays import Floats

Curve = Callable[[Floats], Floats]

CASES: list[tuple[str, int, int, Curve]] = [
    ("sine", 200, 1, lambda X: np.sin(2 * np.pi * X[:, 0])),
    ("sine", 1000, 1, lambda X: np.sin(2 * np.pi * X[:, 0])),
    ("bump", 500, 1, lambda X: 2 * X[:, 0] + 2 * np.exp(-60 * (X[:, 0] - 0.5) ** 2)),
    ("exponential", 500, 1, lambda X: np.exp(2 * X[:, 0]) / 3),
    ("ridge", 500, 2, lambda X: np.sin(2 * np.pi * X[:, 0]) + 4 * (X[:, 1] - 0.5) ** 2),
    ("product", 800, 3, lambda X: np.sin(2 * np.pi * X[:, 0]) * X[:, 1] + X[:, 2] ** 2),
]
METHODS = {
    "partition": voisin.PartitionRegressor(),
    "knn": voisin.KNNRegressor(),
    "kernel": voisin.KernelRegressor(),
    "degree 1": voisin.KernelRegressor(degree=1),
}


def peer_band(X: Floats, y: Floats, at: Floats) -> tuple[Floats, Floats]:
    found = import_module("nprobust").lprobust(y, X[:, 0], eval=at[:, 0]).Estimate
    centres, radii = found["tau.bc"].to_numpy(), 1.96 * found["se.rb"].to_numpy()
    return centres - radii, centres + radii


def trial(n_rows: int, n_features: int, curve: Curve, seed: int) -> dict[str, list[float]]:
    """For each method, its coverage and its mean width. The noise grows fourfold along x0."""
    random = np.random.default_rng(seed)
    X = random.random((n_rows, n_features))
    y = curve(X) + (0.15 + 0.45 * X[:, 0]) * random.normal(size=n_rows)
    at = np.column_stack([random.permutation(np.linspace(0, 1, 21)) for _ in X.T])
    bands = {}
    for name, model in METHODS.items():
        answer = model.fit(X, y).answer(at, confidence=0.95)
        assert answer.mean_lower is not None
        assert answer.mean_upper is not None
        bands[name] = answer.mean_lower, answer.mean_upper
    if n_features == 1 and find_spec("nprobust"):
        bands["nprobust"] = peer_band(X, y, at)
    return {
        name: [np.mean((lower <= curve(at)) & (curve(at) <= upper)), np.mean(upper - lower)]
        for name, (lower, upper) in bands.items()
    }


def line(name: str, n_rows: int, n_features: int, curve: Curve, n_seeds: int) -> list[str]:
    trials = [trial(n_rows, n_features, curve, seed) for seed in range(n_seeds)]
    means = {method: np.mean([own[method] for own in trials], axis=0) for method in trials[0]}
    peer = means.get("nprobust")
    cells = [
        f"{covered:.1%}" + ("" if peer is None else f", {width / peer[1]:.2f}")
        for covered, width in (means[method] for method in METHODS)
    ]
    return [f"{name}, {n_rows:,} × {n_features}", *cells, "" if peer is None else f"{peer[0]:.1%}"]


if __name__ == "__main__":
    n_seeds = int(sys.argv[1]) if sys.argv[1:] else 100
    header = ["Coverage, and width ÷ nprobust's", *METHODS, "nprobust"]
    print_table(header, (line(*case, n_seeds) for case in CASES))
