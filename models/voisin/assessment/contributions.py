"""Shapley values: each column's share of the gap between a prediction and the typical one.

A set of columns is worth the mean prediction over typical training rows, once those columns are
given the row's own values. Few columns allow every set to be tried. Otherwise each typical row is
turned into the row a column at a time, in a seeded order and in its reverse.
"""

from collections.abc import Iterator
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from voisin.aggregation.fit import Fit
from voisin.assessment.importance import column_sets
from voisin.assessment.typical import typical_rows
from voisin.data.table import Table
from voisin.support.arrays import Bools, Floats, Ints
from voisin.support.errors import Refusal
from voisin.support.lazy import lazy
from voisin.support.supervision import checkpoint
from voisin.support.threads import slices

SECONDS = 0.1  # for one row, by the predictor's own estimate
_MOST_TRIALS, _MOST_CELLS = 16_000, 1 << 21
_FEWEST_ROWS, _FEWEST_EXACT_ROWS, _MOST_PLAYERS = 8, 32, 2000


class Contributions(NamedTuple):
    base: float
    contributions: dict[str, float]


class _Trials(NamedTuple):
    """Rows to predict, and the sums of their predictions that give the answer."""

    lenders: Ints
    is_own: Bools
    """(trials, players): the cells that stay the explained row's."""
    coefficients: csr_array
    """(players + 1, trials): for each player's value, and last for the base."""


class Shapley:
    def __init__(self, fit: Fit) -> None:
        self._fit, inputs = fit, set(fit.predictor.inputs())
        self._players = [own for own in column_sets(fit) if inputs.intersection(own)]
        self._width = sum(column.length or 1 for column in fit.sample.table.columns)

    @lazy
    def _seconds_per_trial(self) -> float:
        return self._fit.predictor.seconds_per_row() + 3e-8 * self._width + 1e-6

    def seconds_per_row(self) -> float:
        return max(SECONDS, 2 * _FEWEST_ROWS * (len(self._players) + 1) * self._seconds_per_trial)

    @lazy
    def _trials(self) -> _Trials:
        sample, inputs, n = self._fit.sample, self._fit.predictor.inputs(), len(self._players)
        if n > _MOST_PLAYERS:
            raise Refusal(f"contributions take up to {_MOST_PLAYERS:,} columns, and not {n:,}.")
        budget = int(min(SECONDS / self._seconds_per_trial, _MOST_TRIALS))
        if 2**n <= 2 * (n + 1) or budget >> n >= min(_FEWEST_EXACT_ROWS, len(sample)):
            return _every_set(n, *typical_rows(sample, inputs, max(budget >> n, _FEWEST_ROWS)))
        rows, shares = typical_rows(sample, inputs, max(budget // (2 * n + 2), _FEWEST_ROWS))
        repeats = max(budget // (2 * n + 2) // len(rows), 1)
        random = sample.random("orders")
        return _some_orders(n, rows.repeat(repeats), shares.repeat(repeats) / repeats, random)

    def __call__(self, table: Table) -> Iterator[Contributions]:
        target, names = self._fit.sample.target, list(table.positions)
        values = self._fit.predictor.estimate(table).values
        about = target.choose(values) if target.width > 2 else None
        for i in range(len(table)):
            column = about[i] if about is not None else target.positive if target.classes else 0
            *by_player, base = self._trials.coefficients @ self._tried(table, i, column)
            shares = dict.fromkeys(names, 0.0)
            for own, value in zip(self._players, by_player, strict=True):
                shares |= {names[j]: float(value) / len(own) for j in own}
            yield Contributions(float(base), shares)

    def _tried(self, table: Table, row: int, column: int) -> Floats:
        (lenders, is_own, _), training = self._trials, self._fit.sample.table
        player_of = np.full(len(table.columns), len(self._players))
        for player, own in enumerate(self._players):
            player_of[own] = player
        parts, query = [], table.take(slice(row, row + 1))
        for part in slices(
            len(lenders), _MOST_CELLS // max(self._width, self._fit.sample.target.width) + 1
        ):
            checkpoint()
            is_kept = np.pad(is_own[part], ((0, 0), (0, 1)))[:, player_of]
            mixed = _mixed(training, lenders[part], query, is_kept)
            parts.append(self._fit.predictor.estimate(mixed).values[:, column])
        return np.concatenate(parts)


def _mixed(training: Table, rows: Ints, query: Table, is_kept: Bools) -> Table:
    seen, places = np.unique(rows, return_inverse=True)  # a text's cells are found for every row
    return training.take(seen).mixed(places, query, np.zeros(len(rows), np.int64), is_kept)


def _every_set(n: int, rows: Ints, shares: Floats) -> _Trials:
    sets = np.arange(2**n)[:, None] >> np.arange(n) & 1 == 1
    sizes = sets.sum(axis=1)
    by_size = np.array([*(1 / (n * comb(n - 1, size)) for size in range(n)), 0.0])
    signed = np.where(sets.T, by_size[sizes - 1], -by_size[sizes])
    coefficients = np.kron(shares, np.vstack([signed, sizes == 0]))
    return _Trials(rows.repeat(len(sets)), np.tile(sets, (len(rows), 1)), csr_array(coefficients))


def _some_orders(n: int, rows: Ints, shares: Floats, random: np.random.Generator) -> _Trials:
    turns = random.permuted(np.tile(np.arange(n), (len(rows), 1)), axis=1)
    turns, rows, shares = (
        np.vstack([turns, n - 1 - turns]),
        np.tile(rows, 2),
        np.tile(shares, 2) / 2,
    )
    is_own = (turns[:, None, :] < np.arange(n + 1)[:, None]).reshape(-1, n)
    starts = np.arange(len(rows))[:, None] * (n + 1)
    trials = np.hstack([starts + turns + 1, starts + turns, starts])
    players = np.tile([*range(n), *range(n), n], len(rows))
    signs = shares[:, None] * np.repeat([1.0, -1.0, 1.0], [n, n, 1])
    coefficients = csr_array((signs.ravel(), (players, trials.ravel())), (n + 1, len(is_own)))
    return _Trials(rows.repeat(n + 1), is_own, coefficients)
