"""Some rows of one series, and how new ones are merged into them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from voisin.compiled.online_blend import N_MAKERS
from voisin.compiled.online_state import Steps
from voisin.support.arrays import Bools, Floats, Ints

KEY = "key"


def input_name(column: str) -> str:
    return f"input {column}"


def take(cells: pl.DataFrame, rows: slice | Ints) -> pl.DataFrame:
    """Rows that follow one another, as most do, are sliced: gathering costs for each column."""
    if not isinstance(rows, slice) and len(rows) and (np.diff(rows) == 1).all():
        rows = slice(int(rows[0]), int(rows[-1]) + 1)
    return cells[rows]


@dataclass(frozen=True)
class Rows:
    members: tuple[str, ...]
    """Sorted."""
    steps: Steps
    cells: pl.DataFrame | None
    """The `KEY`, and the models' inputs under their `input_name`."""

    @classmethod
    def unanswered(
        cls,
        members: tuple[str, ...],
        times: Floats,
        truths: Floats,
        forecasts: Floats,
        is_auto: bool,
        cells: pl.DataFrame | None = None,
    ) -> Self:
        n_rows, n_members, width = forecasts.shape
        shapes = (n_members,), (N_MAKERS if is_auto else 1, width), (2,), ()
        answers = (np.zeros((n_rows, *shape)) for shape in shapes)
        return cls(members, Steps(times, truths, forecasts, *answers), cells)

    @classmethod
    def join(cls, parts: Sequence["Rows"], members: tuple[str, ...] | None = None) -> Self:
        members = members or tuple(sorted({name for part in parts for name in part.members}))
        arrays = zip(*(part.among(members).steps for part in parts), strict=True)
        cells = [part.cells for part in parts if part.cells is not None]
        return cls(
            members, Steps(*map(np.concatenate, arrays)), pl.concat(cells) if cells else None
        )

    def __len__(self) -> int:
        return len(self.steps.times)

    def __getitem__(self, rows: slice | Ints) -> "Rows":
        cells = None if self.cells is None else take(self.cells, rows)
        return Rows(self.members, Steps(*(array[rows] for array in self.steps)), cells)

    @property
    def keys(self) -> pl.Series | None:
        return None if self.cells is None else self.cells.get_column(KEY, default=None)

    @property
    def row_bytes(self) -> int:
        n_bytes = sum(array.nbytes for array in self.steps)
        n_bytes += 0 if self.cells is None else int(self.cells.estimated_size())
        return n_bytes // len(self)

    def among(self, members: tuple[str, ...]) -> "Rows":
        """The same rows with more members, who sleep in them."""
        if members == self.members:
            return self
        steps, places = self.steps, list(map(members.index, self.members))
        forecasts = np.full((len(self), len(members), steps.truths.shape[1]), np.nan)
        weights = np.zeros((len(self), len(members)))
        forecasts[:, places], weights[:, places] = steps.forecasts, steps.weights
        return Rows(members, steps._replace(forecasts=forecasts, weights=weights), self.cells)


class Merged(NamedTuple):
    rows: Rows
    places: Ints
    """Where each row that was sent is among them."""
    is_changed: Bools
    """For each row that was sent, whether it told anything new."""


def merge(stored: Sequence[Rows], sent: Rows) -> Merged:
    """The last value sent for a cell wins, and a null never overwrites."""
    if not stored:
        return Merged(sent, np.arange(len(sent)), np.ones(len(sent), bool))
    both = Rows.join([*stored, sent])
    n_stored = len(both) - len(sent)
    ranks = np.zeros(len(both)) if both.keys is None else both.keys.rank("dense").to_numpy()
    order = np.lexsort((ranks, both.steps.times))
    times, ranks = both.steps.times[order], ranks[order]
    is_first = np.ones(len(both), bool)
    is_first[1:] = (times[1:] != times[:-1]) | (ranks[1:] != ranks[:-1]) | (order[:-1] >= n_stored)
    places = np.empty(len(both), np.int64)
    places[order] = np.cumsum(is_first) - 1
    places, firsts = places[n_stored:], order[is_first]
    rows, later = both[firsts], sent.among(both.members)
    is_changed = firsts[places] >= n_stored
    for old, new in zip(rows.steps[1:3], later.steps[1:3], strict=True):
        is_news = ~np.isnan(new) & (new != old[places])
        old[places] = np.where(is_news, new, old[places])
        is_changed |= is_news.any(axis=tuple(range(1, new.ndim)))
    if (
        both.cells is None
        or rows.cells is None
        or sent.cells is None
        or (firsts[places] >= n_stored).all()
    ):
        return Merged(rows, places, is_changed)
    lasts, cells = firsts.copy(), rows.cells.to_dict()
    lasts[places] = np.arange(n_stored, len(both))
    for name in (column.name for column in sent.cells if column.count()):
        before, after = cells[name], both.cells[name][lasts]
        cells[name] = after.zip_with(after.is_not_null(), before)
        is_changed |= before.ne_missing(cells[name]).to_numpy()[places]
    return Merged(Rows(rows.members, rows.steps, pl.DataFrame(cells)), places, is_changed)
