"""The examples of the docs page. They work on examples/penguins.csv, given its dataset's id."""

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


def _fit(summary: str, **fields: Any) -> Example:
    request = {"name": "penguins", "dataset": "ds_...", "target": "body_mass_g"}
    return Example(summary=summary, value=request | fields)


UPLOADS = {
    "columns": Example(
        summary="By column",
        value={"columns": {"area": [31, 48, 75], "price": [160.5, 230.0, 355.0]}},
    ),
    "rows": Example(
        summary="By row",
        value={"rows": [{"area": 31, "price": 160.5}, {"area": None, "price": 230.0}]},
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
