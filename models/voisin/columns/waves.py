"""A design matrix as the inputs of a learned map: bounded numbers, and waves of their ranks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from voisin.columns.design import Design
from voisin.compiled.learning import fill_waves
from voisin.data.table import Table
from voisin.support.arrays import Array, Floats, Ints
from voisin.support.tags import stored

_MOST_WAVES, _ALL_WAVES = 16, 320  # of one number, and of all together
_KNOTS, _RANKED_ROWS = 129, 20_000
_SOFT_LIMIT = 4.0  # standard deviations
_TRUSTED_ROWS = 30  # a level of so many rows counts for half


@stored("waves")
@dataclass(frozen=True, eq=False)
class Waves:
    limits: Floats
    """Two rows: each column's range in training."""
    heights: Floats
    """What each column is multiplied by."""
    columns: Ints
    starts: Ints
    knots: Floats
    """See `fill_waves` for these three."""

    def __post_init__(self) -> None:
        # Compiled code follows these unchecked.
        if not (
            self.starts.shape == (2, len(self.columns) + 1)
            and self.knots.shape == (self.starts[0, -1], 2)
            and self.starts[:, 0].tolist() == [0, len(self.heights)]
            and (np.diff(self.starts) > [[1], [0]]).all()
            and ((self.columns >= 0) & (self.columns < len(self.heights))).all()
        ):
            raise ValueError("The waves do not fit their columns.")

    @classmethod
    def of(cls, design: Design, matrix: Floats, table: Table) -> "Waves":
        axes, n_rows = design.numbers.axes, len(matrix)
        is_indicator = ((matrix == 0) | (matrix == 1)).all(axis=0)
        counts = np.minimum(matrix.sum(axis=0), n_rows - matrix.sum(axis=0)).clip(min=0)
        heights = np.where(is_indicator, counts / (counts + _TRUSTED_ROWS), 1.0)
        plain = {a for a, axis in enumerate(axes) if table.columns[axis.column].is_coordinate}
        ranked = matrix[:: n_rows // _RANKED_ROWS + 1]
        knots = {c: _knots(ranked[:, c]) for c in np.flatnonzero(~is_indicator) if c not in plain}
        knots = {c: own for c, own in knots.items() if len(own) > 2}
        most = int(np.clip(_ALL_WAVES // max(len(knots), 1), 1, _MOST_WAVES))
        sizes = [(len(own), min(len(own) - 1, most)) for own in knots.values()]
        return cls(
            np.array([matrix.min(axis=0), matrix.max(axis=0)]),
            heights,
            np.array(list(knots), np.int64),
            np.ascontiguousarray(np.cumsum([(0, len(heights)), *sizes], axis=0).T),
            np.concatenate([np.zeros((0, 2)), *knots.values()]),
        )

    @property
    def width(self) -> int:
        return int(self.starts[1, -1])

    def sources(self) -> Ints:
        """For each input, its column of the design matrix."""
        own = np.arange(len(self.heights))
        return np.append(own, self.columns.repeat(np.diff(self.starts[1])))

    def inputs(self, matrix: Floats, dtype: Any = np.float64) -> Array:
        out, matrix = np.empty((len(matrix), self.width), dtype), matrix.clip(*self.limits)
        out[:, : len(self.heights)] = matrix * self.heights / np.hypot(1, matrix / _SOFT_LIMIT)
        fill_waves(np.ascontiguousarray(matrix), self.columns, self.starts, self.knots, out)
        return out


def _knots(values: Floats) -> Floats:
    """Half of a rank is among the rows and half among the values, so that a value which most rows
    hold leaves the others some room."""
    seen, counts = np.unique(values, return_counts=True)
    ranks = (counts.cumsum() - counts / 2) / len(values) + (np.arange(len(seen)) + 0.5) / len(seen)
    if len(seen) <= _KNOTS:
        return np.column_stack([seen, ranks / 2])
    kept = np.unique(ranks.searchsorted(np.linspace(0, ranks[-1], _KNOTS)))
    return np.column_stack([seen[kept], ranks[kept] / 2])
