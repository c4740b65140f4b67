"""The tables that the benchmarks share, their files, and the methods to fit on them."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from voisin.support.arrays import Floats
from voisin_service.table_files import write_table

METHODS: dict[str, dict[str, Any]] = {
    "partition": {"kind": "partition"},
    "knn": {"kind": "knn"},
    "kernel": {"kind": "kernel"},
    "kernel, degree 1": {"kind": "kernel", "degree": 1},
    "aggregate": {"kind": "aggregate"},
}


def rows(n: int, d: int, seed: int = 0) -> tuple[Floats, Floats]:
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d))
    return X, np.sin(2 * X[:, 0]) + X[:, -1] + random.normal(size=n) / 2


def houses(n: int, seed: int = 0) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    area, age, town = (
        random.lognormal(4, 0.5, n),
        random.integers(120, size=n),
        random.zipf(1.3, n) % 500,
    )
    place, heating = random.normal(size=(2, n)), random.integers(4, size=n)
    price = area * (2 + np.sin(town) + np.cos(place[0]) + heating / 4) - age / 2
    return pl.DataFrame(
        {
            "area": area.round(1),
            "age": pl.Series(np.where(random.random(n) < 0.1, np.nan, age), nan_to_null=True),
            "north": place[0].round(4),
            "east": place[1].round(4),
            "town": np.char.add("town ", town.astype(str)),
            "heating": np.array(["gas", "oil", "wood", "pump"])[heating],
            "garden": random.random(n) < 0.4,
            "y": (price * random.lognormal(0, 0.15, n)).round(),
        }
    )


def _workbook(frame: pl.DataFrame) -> bytes:
    frame.write_excel(file := io.BytesIO())
    return file.getvalue()


WRITERS: dict[str, Callable[[pl.DataFrame], bytes]] = {
    "CSV": lambda frame: frame.write_csv().encode(),
    "Parquet": partial(write_table, format="parquet"),
    "Arrow": partial(write_table, format="arrow"),
    "JSON": lambda frame: frame.write_json().encode(),
    "JSON Lines": lambda frame: frame.write_ndjson().encode(),
    "xlsx": _workbook,
}
