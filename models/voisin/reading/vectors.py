"""Reads columns in which each cell is a list of numbers, such as an embedding."""

import polars as pl

from voisin.support.errors import quote

from . import limits
from .errors import TableError

VECTOR = r"^\[\s*[-+]?\.?[0-9][^\[\]]*[,.\s][^\[\]]*\]$"  # [1] alone is more often a label
_BRACKETS_AND_GAPS = "[] \t\r\n"


def as_vectors(column: pl.Series) -> pl.Series:
    """Lists as one array. A list with no number in it is a missing vector."""
    name, inner = quote(column.name), getattr(column.dtype, "inner", pl.Null())
    if not inner.is_numeric() and inner != pl.Null:
        raise TableError(f"Column {name} has lists of {inner}; a vector holds numbers alone.")
    lists = column if column.dtype == pl.List else column.cast(pl.List(inner))
    limits.check_vectors(len(lists), int(lists.list.len().fill_null(0).to_numpy().max(initial=0)))
    inner = pl.Float32 if inner in (pl.Float16, pl.Float32) else pl.Float64
    lists = lists.cast(pl.List(inner))
    if not lists.list.sum().is_finite().all():
        lists = lists.list.eval(pl.element().fill_nan(None))
        if len(rows := lists.list.eval(pl.element().is_infinite()).list.any().arg_true()):
            raise TableError(f"Column {name} has infinity in row {rows[0]}; send finite numbers.")
    lengths = lists.list.len()
    counts = lengths - lists.list.count_matches(None)
    is_present = (counts > 0).fill_null(False)
    first = is_present.arg_max() or 0
    if len(rows := (is_present & (counts < lengths)).arg_true()):
        raise TableError(
            f"Column {name} has a missing number inside the vector of row {rows[0]}; "
            "send all its numbers, or leave the whole cell empty."
        )
    if len(rows := (is_present & (lengths != lengths[first : first + 1])).arg_true()):
        raise TableError(
            f"Column {name} has {lengths[first]} numbers in row {first} and {lengths[rows[0]]} in "
            f"row {rows[0]}; give all its vectors the same length."
        )
    vectors = pl.select(pl.when(is_present).then(lists)).to_series()
    return vectors.cast(pl.Array(inner, lengths[first] if is_present.any() else 1))


def read_lists(text: pl.Series) -> pl.Series:
    """Read `[0.1, 0.2]` and NumPy's `[0.1 0.2]`, with null for each cell that is neither."""
    items = text.str.strip_chars(_BRACKETS_AND_GAPS).str.replace_all(r"\s*,\s*|\s+", ",")
    items = items.str.replace_many(["null", "None"], ["nan", "nan"]).replace("", "nan")
    lists = items.str.split(",").cast(pl.List(pl.Float64), strict=False)
    is_list = text.str.contains(r"^\[[^\[\]]*\]$") & (lists.list.count_matches(None) == 0)
    return pl.select(pl.when(is_list).then(lists)).to_series()


def are_labels(text: pl.Series, lists: pl.Series) -> bool:
    """Whether these are bins, such as `[0,5]` and `(5,9]`, or lists of codes of many lengths."""
    are_codes = lists.list.len().drop_nulls().n_unique() > 2 and not text.str.contains(r"\.").any()
    return are_codes or text.str.contains(r"^\(|\)$").any()
