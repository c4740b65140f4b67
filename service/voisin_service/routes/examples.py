"""The examples of the docs page. In order, they work as they stand.

The rows are from examples/penguins.csv, whose README credits them; the whole file works too.
"""

from itertools import starmap
from typing import Any

from fastapi.openapi.models import Example

_GENTOO = {
    "species": "Gentoo",
    "island": "Biscoe",
    "bill_length_mm": 47.5,
    "bill_depth_mm": 15.0,
    "flipper_length_mm": 217,
    "sex": "female",
    "year": 2008,
}
_COLUMNS = [*_GENTOO, "body_mass_g"]
_PENGUINS = [
    ("Adelie", "Torgersen", 39.1, 18.7, 181, "male", 2007, 3750),
    ("Adelie", "Torgersen", 34.6, 21.1, 198, "male", 2007, 4400),
    ("Adelie", "Biscoe", 37.9, 18.6, 172, "female", 2007, 3150),
    ("Adelie", "Dream", 36.0, 18.5, 186, "female", 2007, 3100),
    ("Adelie", "Biscoe", 39.0, 17.5, 186, "female", 2008, 3550),
    ("Adelie", "Torgersen", 33.5, 19.0, 190, "female", 2008, 3600),
    ("Adelie", "Dream", 37.3, 17.8, 191, "female", 2008, 3350),
    ("Adelie", "Dream", 33.1, 16.1, 178, "female", 2008, 2900),
    ("Adelie", "Biscoe", 39.7, 17.7, 193, "female", 2009, 3200),
    ("Adelie", "Torgersen", 38.8, 17.6, 191, "female", 2009, 3275),
    ("Adelie", "Dream", 40.2, 17.1, 193, "female", 2009, 3400),
    ("Gentoo", "Biscoe", 48.7, 14.1, 210, "female", 2007, 4450),
    ("Gentoo", "Biscoe", 42.0, 13.5, 210, "female", 2007, 4150),
    ("Gentoo", "Biscoe", 47.3, 15.3, 222, "male", 2007, 5250),
    ("Gentoo", "Biscoe", 50.5, 15.9, 222, "male", 2008, 5550),
    ("Gentoo", "Biscoe", 43.2, 14.5, 208, "female", 2008, 4450),
    ("Gentoo", "Biscoe", 48.2, 15.6, 221, "male", 2008, 5100),
    ("Gentoo", "Biscoe", 43.4, 14.4, 218, "female", 2009, 4600),
    ("Gentoo", "Biscoe", 48.5, 15.0, 219, "female", 2009, 4850),
    ("Gentoo", "Biscoe", 46.2, 14.1, 217, "female", 2009, 4375),
    ("Chinstrap", "Dream", 52.7, 19.8, 197, "male", 2007, 3725),
    ("Chinstrap", "Dream", 46.4, 18.6, 190, "female", 2007, 3450),
    ("Chinstrap", "Dream", 42.5, 16.7, 187, "female", 2008, 3350),
    ("Chinstrap", "Dream", 50.1, 17.9, 190, "female", 2009, 3400),
    ("Chinstrap", "Dream", 51.9, 19.5, 206, "male", 2009, 3950),
]


def _fit(summary: str, **fields: Any) -> Example:
    request = {"name": "penguins", "dataset": "penguins", "target": "body_mass_g"}
    return Example(summary=summary, value=request | fields)


def _infer(summary: str, *inputs: dict[str, Any]) -> Example:
    return Example(summary=summary, value={"inputs": list(inputs)})


def _feature(name: str, value: object) -> dict[str, Any]:
    datatype = "BYTES" if isinstance(value, str) else "FP64"
    return {"name": name, "shape": [1], "datatype": datatype, "data": [value]}


UPLOADS = {
    "rows": Example(
        summary="25 penguins, by row",
        value={"rows": [dict(zip(_COLUMNS, row, strict=True)) for row in _PENGUINS]},
    ),
    "columns": Example(
        summary="The same, by column",
        value={"columns": {name: [row[j] for row in _PENGUINS] for j, name in enumerate(_COLUMNS)}},
    ),
}
FITS = {
    "default": _fit("No settings: the convex aggregate of the built-in dictionary"),
    "knn": _fit("Nearest neighbours", method={"kind": "knn"}),
    "kernel": _fit("A local linear kernel", method={"kind": "kernel", "degree": 1}),
    "partition": _fit("A partition into a tree's cells", method={"kind": "partition"}),
    "aggregate": _fit(
        "An aggregate of chosen members",
        method={
            "kind": "aggregate",
            "dictionary": [{"kind": "knn", "n_neighbors": 5}, {"kind": "linear"}],
        },
    ),
    "classification": _fit(
        "Classification", name="species", target="species", method={"kind": "knn"}
    ),
}
ROWS = {
    "records": Example(summary="By name", value={"rows": [_GENTOO]}),
    "lists": Example(summary="In the order of features", value={"rows": [[*_GENTOO.values()]]}),
}
LABELLED_ROWS = {
    "records": Example(summary="With the target", value={"rows": [_GENTOO | {"body_mass_g": 4850}]})
}
TENSORS = {
    "features": _infer("One tensor for each feature", *starmap(_feature, _GENTOO.items())),
    "matrix": _infer(
        "One matrix: as text, since some features are",
        {"name": "x", "shape": [1, 7], "datatype": "BYTES", "data": [*map(str, _GENTOO.values())]},
    ),
}
