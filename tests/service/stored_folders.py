"""Write this version's data folder into tests/stored, with the answers that it must keep giving.

Run `make stored-folder` for a release. The archives of earlier versions are never written again.
"""

import json
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import polars as pl

from service.harness import PENGUINS, ROOT, Server, answer

STORED = ROOT / "tests" / "stored"
BIRDS = pl.read_csv(PENGUINS)
TREES = {"n_estimators": 3}
MEMBERS = [
    {"kind": "model", "model": "knn"},
    {"kind": "constant"},
    {"kind": "linear"},
    {"kind": "additive"},
    {"kind": "extra_trees", **TREES},
    {"kind": "gradient_boosting", "max_iter": 5},
    {"kind": "halfspaces", "count": 10},
    {"kind": "basis", "family": "cosine", "degree": 2},
]
FITS = {
    "knn": ("body_mass_g", {"kind": "knn"}),
    "kernel": ("body_mass_g", {"kind": "kernel", "degree": 1}),
    "tree": ("species", {"kind": "partition", "cells": "tree"}),
    "grid": ("sex", {"kind": "partition", "cells": "grid"}),
    "blend": ("body_mass_g", {"kind": "aggregate", "dictionary": MEMBERS}),
}


def fill(api):
    """Store one of everything, and return what the service then answers."""
    dataset = api.upload(BIRDS.gather_every(5).write_csv().encode(), name="penguins")
    models = [api.fit(dataset, how, name=name, target=y) for name, (y, how) in FITS.items()]
    answer(api.put("/v1/models/knn/aliases/live"))
    batch = answer(api.request_batch(models[0], dataset, wait=120), 201)
    query = BIRDS[1::60].to_dict(as_series=False)
    return {
        "query": query,
        "answers": {ref: api.predict(ref, query, coverage=0.8) for ref in ("knn@live", *FITS)},
        "batch": batch["id"],
        "scored": api.frame(batch["result"])["prediction"].to_list(),
    }


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with Server(folder) as server:
            expected = fill(server.api)
        server.log.unlink()
        (folder / "expected.json").write_text(json.dumps(expected))
        print(shutil.make_archive(STORED / version("voisin"), "zip", folder))


if __name__ == "__main__":
    main()
