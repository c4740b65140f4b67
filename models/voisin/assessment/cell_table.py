"""A partition's occupied cells as a table: where each lies, and what its rows say."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from voisin.aggregation.fit import Fit
from voisin.assessment.local_parts import as_local
from voisin.data import encoding
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.local.partition import PartitionPredictor
from voisin.reading.cells import level_text
from voisin.support.arrays import Floats, Ints
from voisin.support.errors import Refusal

_MOST_LEVELS = 50  # that are named for one cell
_MOST_NUMBERS = 20_000_000
_MOST_DAYS = 2e6  # from 1970, for a date of four digits


def cell_table(fit: Fit) -> pl.DataFrame:
    """A row for each cell, in the order of the features' values."""
    part, sample = as_local(fit.predictor), fit.sample
    if part is None or not isinstance(part.predictor, PartitionPredictor):
        raise Refusal("Only a model of the method `partition` has cells.")
    _, first, ids = np.unique(part.predictor.cell_numbers(), return_index=True, return_inverse=True)
    inputs, table = fit.predictor.inputs(), sample.table.without_sentinels()
    if len(first) * (3 * len(inputs) + 2 * sample.target.width) > _MOST_NUMBERS:
        raise Refusal(f"The table of these {len(first):,} cells is too large; fit larger cells.")
    bounds = part.predictor.cells.bounds(part.predictor.space.sample.table.take(first))
    columns, keys = list[pl.Series](), [np.zeros(len(first))]
    for j in inputs:
        if table.columns[j].type == "category":
            columns.append(_levels(table, j, ids))
            keys.append(table.values[first, j])
        elif table.columns[j].type != "vector":
            lower, upper = bounds.get(j, np.full((2, len(first)), np.inf))
            named = {
                "lower": lower,
                "upper": upper,
                "mean": _means(sample, table.values[:, j], ids),
            }
            columns += [_in_units(table, j, name, values) for name, values in named.items()]
            keys.append(lower)
    columns += [pl.Series("n_rows", np.bincount(ids)), *_targets(sample, ids)]
    return pl.DataFrame(columns)[np.lexsort(keys[::-1])]


def _means(sample: Sample, values: Floats, ids: Ints) -> Floats:
    weights = sample.row_weights * ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.bincount(ids, weights * np.nan_to_num(values)) / np.bincount(ids, weights)


def _in_units(table: Table, j: int, name: str, values: Floats) -> pl.Series:
    """As numbers or dates, with a null for no bound."""
    column = table.columns[j]
    is_shown = np.abs(values) < (_MOST_DAYS if column.type == "datetime" else np.inf)
    cells = Table((column,), np.where(is_shown, values, np.nan)[:, None])
    series: pl.Series = encoding.decode(cells, [0], "polars").to_series()
    return series.alias(f"{column.name}_{name}")


def _levels(table: Table, j: int, ids: Ints) -> pl.Series:
    """Those that each cell's rows have, between bars."""
    rows = pl.DataFrame({"cell": ids, "level": pl.Series(table.cells(j).tolist(), dtype=pl.String)})
    level = pl.col("level").unique().sort()
    shown = level.head(_MOST_LEVELS).fill_null("").str.join("|")
    more = pl.when(level.len() > _MOST_LEVELS).then(pl.lit("|…")).otherwise(pl.lit(""))
    texts = rows.group_by("cell").agg(text=shown + more).sort("cell")["text"]
    return texts.alias(f"{table.columns[j].name}_levels")


def _targets(sample: Sample, ids: Ints) -> Iterator[pl.Series]:
    """The mean and its standard error: of the number, of the positive class, or of each class."""
    target, shares = sample.target, sample.row_weights / np.bincount(ids, sample.row_weights)[ids]
    units = np.arange(len(ids)) if sample.units is None else sample.units.astype(np.int64)
    pairs = ids * (units.max() + 1) + units
    _, first, draws = np.unique(pairs, return_index=True, return_inverse=True)
    cells, masses = ids[first], np.bincount(draws, shares)
    # The share of a draw's variance that is left in its residual, as in `assessment.noise`.
    left = np.maximum(1 - 2 * masses + np.bincount(cells, masses**2)[cells], 0.01)
    suffixes = {target.positive if target.classes else 0: ""}
    if target.classes and target.width > 2:
        suffixes = {c: f"_{level_text(label)}" for c, label in enumerate(target.classes)}
    for c, suffix in suffixes.items():
        y = sample.targets[:, c] - sample.origin
        means = np.bincount(ids, shares * y)
        sums = np.bincount(draws, shares * (y - means[ids]) / sample.spread)
        errors = np.sqrt(np.bincount(cells, sums**2 / left)) * sample.spread
        errors[np.bincount(cells) < 2] = np.nan
        yield pl.Series(f"mean{suffix}", (means + sample.origin).clip(*target.limits))
        yield pl.Series(f"standard_error{suffix}", errors, nan_to_null=True)
