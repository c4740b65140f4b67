"""Time and peak memory of whole fits, validation included, each in a process of its own."""

from typing import Any

import numpy as np
import polars as pl
from benchmarks.timing import duration, in_new_process, memory, print_table, timed

import voisin

HALFSPACES = {"kind": "aggregate", "dictionary": [{"kind": "halfspaces", "count": 5000}]}
CASES: dict[str, tuple[dict[str, Any], int, list[int]]] = {
    "knn": ({"kind": "knn"}, 8, [1000, 10_000, 100_000, 1_000_000]),
    "kernel": ({"kind": "kernel"}, 8, [1000, 10_000, 100_000, 1_000_000]),
    "partition": ({"kind": "partition"}, 8, [100_000, 1_000_000]),
    "aggregate": ({"kind": "aggregate"}, 20, [10_000, 100_000]),
    "halfspaces": (HALFSPACES, 8, [2000, 20_000]),
}


def _fit(method: dict[str, Any], n_rows: int, n_features: int) -> list[str]:
    voisin.warm_up()
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_features))
    # Every feature matters, which leaves a search tree the least to prune.
    y = (
        np.sin(X + np.arange(n_features)).sum(axis=1)
        + X[:, 0] * X[:, 1]
        + random.normal(size=n_rows)
    )
    frame, recipe = pl.DataFrame(X).with_columns(y=y), voisin.Recipe(target="y", method=method)
    seconds, model = timed(lambda: voisin.plan(recipe, frame).run())
    predicting = timed(lambda: model.predict(frame[:1000]))[0]
    peak = memory("VmHWM")
    risk = model.risk_report().held_out.squared
    return [duration(seconds), duration(predicting), f"{peak:,.0f} MB", f"{risk:.2f}"]


def _row(name: str, n_rows: int) -> list[str]:
    method, n_features, _ = CASES[name]
    return [name, f"{n_rows:,} × {n_features}", *in_new_process(_fit, method, n_rows, n_features)]


def main(only: list[str]) -> None:
    header = [
        "Method",
        "Table",
        "Validated fit",
        "1,000 predictions",
        "Peak memory",
        "Held-out risk",
    ]
    chosen = [name for name in CASES if not only or name in only]
    print_table(header, (_row(name, n) for name in chosen for n in CASES[name][2]))
