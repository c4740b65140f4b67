"""Write this version's data folder into tests/stored, with the answers that it must keep giving.

Run `make stored-folder` for a release. The archives of earlier versions are never written again.
Between them, the fits hold every type that a model file can, and every field of a request.
"""

import json
import shutil
import sys
import tempfile
from datetime import date, timedelta
from importlib.metadata import version
from pathlib import Path

import numpy as np
import polars as pl

import voisin
from onnx_files import export
from service.harness import PENGUINS, ROOT, Server, answer
from service.streaming import ask, create, observe, sales

STORED = ROOT / "tests" / "stored"
MASS, BILL = "body_mass_g", "bill_length_mm"
ONNX = {"name": "onnx", "wait": 120}
TREES = {"n_estimators": 3}
STEP = {"kind": "halfspace", "normal": {BILL: 1}, "offset": 44, "above": 4700, "below": 3700}
MEMBERS = [
    {"kind": "model", "model": "knn"},
    {"kind": "column", "column": "guess"},
    {"kind": "constant"},
    {"kind": "partition", "cells": "grid"},
    {"kind": "knn", "n_neighbors": 3, "scaling": "standard", "features": [BILL]},
    {"kind": "kernel", "kernel": "tricube"},
    {"kind": "linear", "alpha": 2},
    {"kind": "additive", "n_knots": 4},
    {"kind": "random_forest", **TREES},
    {"kind": "extra_trees", **TREES},
    {"kind": "gradient_boosting", "max_iter": 5},
    STEP,
    {"kind": "halfspaces", "count": 10},
    {"kind": "basis", "family": "cosine", "degree": 2},
]
CLASS_MEMBERS = [
    {"kind": "columns", "names": ["chance"], "probability_of": True},
    {"kind": "halfspaces", "count": 40},
    {"kind": "basis", "family": "legendre", "degree": 2},
]
FITS = {
    "knn": (MASS, {"kind": "knn"}, {}),
    "kernel": (MASS, {"kind": "kernel", "degree": 1}, {}),
    "tree": ("species", {"kind": "partition", "cells": "tree"}, {}),
    "grid": ("sex", {"kind": "partition", "cells": "grid"}, {}),
    "edges": (
        MASS,
        {"kind": "partition", "edges": {BILL: [40, 45]}, "on_empty": "zero"},
        {"features": [BILL, "island"], "validation": {"kind": "holdout", "fraction": 0.3}},
    ),
    "widths": (
        MASS,
        {"kind": "kernel", "kernel": "epanechnikov", "bandwidth": {BILL: 4, "seen": 90}},
        {"features": [BILL, "seen"], "time": "seen", "sample_weight": "chance"},
    ),
    "grouped": ("heavy", {"kind": "knn"}, {"groups": "nest_id", "random_state": 3}),
    # `span` gives every member a weight, so that each is stored.
    "blend": (MASS, {"kind": "aggregate", "dictionary": MEMBERS, "solver": "span"}, {}),
    "nested": (
        MASS,
        {"kind": "aggregate", "dictionary": [{"kind": "model", "model": "blend"}]},
        {},
    ),
    "chances": (
        "heavy",
        {"kind": "aggregate", "dictionary": CLASS_MEMBERS, "solver": "greedy", "n_draws": 9},
        {"features": [BILL, "flipper_length_mm"], "validation": {"kind": "kfold", "folds": 3}},
    ),
    "default": (MASS, {"kind": "aggregate"}, {}),
    "default-two": ("sex", {"kind": "aggregate"}, {}),
    "default-three": ("species", {"kind": "aggregate"}, {}),
    "bins": (MASS, {"kind": "partition", "cells": "quantile"}, {"features": [BILL]}),
    "embedded": (MASS, {"kind": "kernel", "scaling": "embedding"}, {"non_negative": False}),
}


def birds():
    """The penguins, with a date, a boolean, an identifier, predictions, a text and a vector."""
    table = pl.read_csv(PENGUINS)
    random, rows = np.random.default_rng(0), np.arange(table.height)
    return table.with_columns(
        seen=pl.Series([date(2020, 1, 1) + timedelta(int(i)) for i in random.permutation(rows)]),
        heavy=pl.col(MASS).fill_null(0) + random.normal(0, 500, len(rows)) > 5000,
        nest_id=rows // 9,
        guess=(pl.col(MASS).fill_null(4000) + random.normal(0, 500, len(rows))).round(),
        chance=(pl.col("flipper_length_mm").fill_null(200) - 170) / 70,
        note=pl.format("{} of {}, number {}", "species", "island", pl.Series(rows)),
        shape=pl.format("[{}, {}]", BILL, "bill_depth_mm"),
    )


def saved_in_python():
    """Files that only the library writes: of an array, and of tables long enough for a race."""
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, size=(150, 2)).round(2)
    y = 3 * X[:, 0] + np.sin(4 * X[:, 0] * X[:, 1])
    long = np.arange(30_010.0)[:, None] % 5
    wide = random.normal(size=(1300, 3)).round(2)
    skewed = np.exp(wide[:, 0] + np.sin(wide[:, 1] * wide[:, 2]) + (wide[:, 1] > 0))
    return {
        "array": (voisin.AggregateRegressor().fit(X, y).validate(), X[:4] + 0.1),
        "long": (voisin.AggregateRegressor().fit(long, long[:, 0]), long[:4] + 0.1),
        "skewed": (voisin.AggregateRegressor().fit(wide, skewed), wide[:4] + 0.1),
        "rough": (voisin.AggregateClassifier().fit(wide, np.sin(wide.sum(1)) > 0), wide[:4] + 0.1),
    }


def described(api, ref, query):
    """All that the service says of a model, besides its predictions."""
    return {
        "model": api.model(ref),
        "risk": answer(api.get(f"/v1/models/{ref}/risk")),
        "diagnostics": answer(api.get(f"/v1/models/{ref}/diagnostics")),
        "explain": answer(api.ask(ref, "explain", query, top=2)),
    }


def streamed(api):
    """What the stored stream has learned, and how it goes on from there."""
    return answer(api.get("/v1/streams/sales")), answer(
        ask(api, "sales", "predict", sales(300)[280:])
    )


def fill(api, folder):
    """Store one of everything, and return what the service then answers."""
    table = birds()
    dataset = api.upload(table.gather_every(4).write_csv().encode(), name="penguins")
    tested = {"kind": "dataset", "dataset": api.upload(table[2::8].write_csv().encode())}
    fits = FITS | {"tested": (MASS, {"kind": "knn"}, {"validation": tested})}
    for name, (target, method, fields) in fits.items():
        api.fit(dataset, method, name=name, target=target, **fields)
    exported = api.get("/v1/models/blend/export").content
    answer(api.post("/v1/models/import?name=imported", content=exported), 201)
    answer(api.put("/v1/models/knn/aliases/live"))
    batch = answer(api.request_batch(api.model("knn"), dataset, wait=120), 201)
    query = table[1::60].cast({"seen": str}).to_dict(as_series=False)
    refs, files = ("knn@live", "imported", *fits), {}
    for name, (estimator, X) in saved_in_python().items():
        voisin.save(estimator, folder / f"{name}.safetensors")
        files[f"{name}.safetensors"] = {"X": X.tolist(), "y": estimator.predict(X).tolist()}
    graph = export("pipeline", MASS)
    answer(api.post("/v1/models/import", content=graph.data, params=graph.names | ONNX), 201)
    create(api, "sales", series="s", delay=2)
    observe(api, "sales", sales(300)[:280])
    return {
        "onnx": api.predict("onnx", query),
        "stream": streamed(api),
        "query": query,
        "answers": {ref: api.predict(ref, query, coverage=0.8) for ref in refs},
        "described": {ref: described(api, ref, query) for ref in refs},
        "files": files,
        "batch": batch["id"],
        "scored": api.frame(batch["result"])["prediction"].to_list(),
    }


def main(name=None):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with Server(folder) as server:
            expected = fill(server.api, folder)
        server.log.unlink()
        (folder / "expected.json").write_text(json.dumps(expected))
        print(shutil.make_archive(STORED / (name or version("voisin")), "zip", folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
