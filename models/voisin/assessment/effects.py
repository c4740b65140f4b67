"""The mean prediction as one column is set to each of its values: its partial dependence."""

from datetime import datetime

import numpy as np

from voisin.aggregation.fit import Fit
from voisin.assessment.typical import typical_rows
from voisin.data import encoding
from voisin.data.sample import Sample
from voisin.data.table import UNSEEN
from voisin.support.arrays import Floats, Ints
from voisin.support.errors import Refusal, quote, quote_all
from voisin.support.settings import Label, Result
from voisin.support.supervision import checkpoint

_MOST_NUMBERS, _MOST_LEVELS = 25, 50
_SECONDS = 2.0  # by the predictor's own estimate, which is the same on any machine
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 50, 2000, 1 << 21


class Effects(Result):
    column: str
    """The column's name."""
    values: list[Label | datetime | None]
    """A number's own values, or 25 of its quantiles; or a category's 50 commonest levels."""
    predictions: list[float] | list[list[float]]
    """For each value, the mean prediction over the training rows when they are all given it. For
    two classes, the positive one's probability; for more, a list in the order of the classes."""
    n: int
    """The training rows that were averaged: all of them, or as many as time allows."""


def effects(fit: Fit, name: str) -> Effects:
    sample, table, target = fit.sample, fit.sample.table, fit.sample.target
    if name not in table.positions:
        raise Refusal(f"The model has no column {quote(name)}; use {quote_all(table.positions)}.")
    j = table.positions[name]
    lenders = _lenders(sample, j)
    width = sum(column.length or 1 for column in table.columns) + target.width
    affordable = min(_SECONDS / fit.predictor.seconds_per_row() / len(lenders), _MOST_CELLS / width)
    n_rows = int(np.clip(affordable, _FEWEST_ROWS, _MOST_ROWS))
    rows, shares = typical_rows(sample, fit.predictor.inputs(), n_rows)
    is_lent = np.broadcast_to(np.arange(len(table.columns)) == j, (len(rows), len(table.columns)))

    def mean(lender: int) -> Floats:
        checkpoint()
        mixed = table.mixed(rows, table, np.full(len(rows), lender), is_lent)
        return shares @ fit.predictor.estimate(mixed).values

    means = np.array([mean(lender) for lender in lenders])
    if target.width <= 2:
        means = means[:, target.positive if target.classes else 0]
    values = encoding.decode(table.take(lenders), [j], "polars").to_series()
    values = values.cast(bool) if table.columns[j].type == "boolean" else values
    return Effects(column=name, values=values.to_list(), predictions=means.tolist(), n=len(rows))


def _lenders(sample: Sample, j: int) -> Ints:
    """A training row for each value to try, in their order."""
    column, values = sample.table.columns[j], sample.table.values[:, j]
    if column.type == "vector":
        raise Refusal(f"{quote(column.name)} holds vectors, which have no range to run through.")
    unknown = [UNSEEN] if column.type == "category" else column.sentinels
    (known,) = np.nonzero(~np.isnan(values) & ~np.isin(values, unknown))
    if not len(known):
        raise Refusal(f"{quote(column.name)} has no value in any training row.")
    _, first, counts = np.unique(values[known], return_index=True, return_counts=True)
    if column.type == "category":
        first = first[np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])]
    elif len(first) > _MOST_NUMBERS:
        # Half of a rank is among the values, so that one which most rows hold leaves some room.
        ranks = counts.cumsum() / len(known) + np.arange(len(first)) / len(first)
        places = ranks.searchsorted(np.linspace(ranks[0], ranks[-1], _MOST_NUMBERS))
        first = first[np.unique(places)]
    return known[first]
