"""Telling copies of one record from rows that are equal by chance.

In a table of a few yes-or-no columns, many different people have equal rows, and so will the
rows to come. A copy is different: it tells a model the answer for a row that it is judged on.
"""

import numpy as np

from voisin.data.distinct import Distinct, occurrences
from voisin.data.table import Table
from voisin.support.arrays import Bools, Floats, Ints

_FALSE_SHARE = 0.2  # of the rows taken for copies, this many may be equal by chance
_FEWEST_FOR_A_PATTERN = 10
_MISSING = 1e300  # above any value that a table holds


def find_copies(table: Table, y: Floats, has_classes: bool) -> Ints | None:
    """A number for each row, which it shares with its copies; None if no row has any."""
    if not _repeats(y):
        return None
    # A column that never repeats, such as a serial number, does not make a copy another record.
    kept = [
        j
        for j, column in enumerate(table.columns)
        if column.type == "datetime" or _repeats(table.values[:, j])
    ]
    if not kept:
        return None
    distinct = Distinct(as_keys(table.values[:, kept], y))
    counts = distinct.counts()
    is_level = np.array([*(table.columns[j].type == "category" for j in kept), has_classes])
    if len(distinct) in (1, len(y)) or _is_lookup_table(distinct.keys, is_level):
        return None
    chances = np.where(counts > 1, chances_of_twin(distinct.keys, counts, is_level), 1.0)
    is_copied = beyond_chance(chances) & ~_is_outsize(counts)
    # Chance may explain equal rows, but not that every count is a multiple of the same number.
    is_whole = len(kept) == len(table.columns) and len(distinct) >= _FEWEST_FOR_A_PATTERN
    together = np.gcd.reduce(counts) if is_whole else 1
    sets = np.where(is_copied[distinct.ids], 0, occurrences(distinct.ids) // together)
    copies = Distinct(np.column_stack([distinct.ids, sets]).astype(np.float64))
    return copies.ids if len(copies) < len(y) else None


def as_keys(values: Floats, y: Floats) -> Floats:
    """Rows with their targets, in a form that `Distinct` takes."""
    return np.nan_to_num(np.column_stack([values, y]), copy=False, nan=_MISSING)


def chances_of_twin(rows: Floats, counts: Ints, is_level: Bools) -> Floats:
    """For each distinct row, the chance that independent rows, as many as these, hold its equal.

    Columns are first taken as independent. Where they are not, that is far too low, and the rows
    that differ from this one in a single column give the better guess.
    """
    n_distinct, random = len(rows), np.random.default_rng(0)
    share, hashes, columns = np.ones(n_distinct), np.zeros(n_distinct, np.uint64), []
    for values, level in zip(rows.T, is_level, strict=True):
        seen, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
        floor = 1 / n_distinct if level else _resolution(seen[seen < _MISSING])
        shares = np.maximum((sizes - 1) / max(n_distinct - 1, 1), floor)
        salts = random.integers(2**63, size=len(seen), dtype=np.uint64)
        share *= shares[codes]
        hashes += salts[codes]
        columns.append((codes, shares, salts))
    for codes, shares, salts in columns:
        _, alike, sizes = np.unique(hashes - salts[codes], return_inverse=True, return_counts=True)
        odds = shares / np.maximum(1 - shares, 0.01)
        share = np.maximum(share, (sizes[alike] - 1) / n_distinct * odds[codes])
    return -np.expm1(-share * counts.sum())


def beyond_chance(chances: Floats) -> Bools:
    """The rows that Benjamini and Hochberg's rule picks: many unlikely twins condemn each other."""
    ordered = np.sort(chances)
    passing = ordered[ordered <= _FALSE_SHARE * np.arange(1, len(ordered) + 1) / len(ordered)]
    return chances <= passing.max(initial=-1.0)


def _repeats(values: Floats) -> bool:
    return any(len(np.unique(part)) < len(part) for part in (values[:1000], values))


def _resolution(values: Floats) -> float:
    """The share of their range that one of these sorted values stands for."""
    return float(np.diff(values).min() / np.ptp(values)) if len(values) > 1 else 0.0


def _is_lookup_table(rows: Floats, is_level: Bools) -> bool:
    """Categories that settle the target. New rows can only repeat these."""
    if not is_level[:-1].all() or len(Distinct(rows[:, :-1])) < len(rows):
        return False
    return bool(np.prod([float(len(np.unique(levels))) for levels in rows.T[:-1]]) <= 2 * len(rows))


def _is_outsize(counts: Ints) -> Bools:
    """A row that makes up much of the table, such as one of zeros, will come again."""
    return (counts >= 10 * np.median(counts)) & (counts >= counts.sum() / 100)
