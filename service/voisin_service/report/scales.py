"""A column along one axis of a plot: the values to predict at, and where each value is drawn."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from numpy.typing import NDArray

from voisin_service.report.canvas import is_narrow, label, labels, plain_ticks

MOST_CATEGORIES = 12
_FAR = 10  # times the spread of nearly all the values


@dataclass(frozen=True)
class Scale:
    grid: pl.Series
    is_partial: bool = False
    """Whether some of the column's values are off it."""

    @classmethod
    def over(cls, x: pl.Series, n_points: int) -> Self:
        """The commonest categories, or even steps over all but the wildest values."""
        x = x.drop_nulls()
        if cls(x).is_discrete:
            levels, counts = np.unique(x.to_numpy(), return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
            return cls(
                pl.Series(x.name, levels[np.sort(commonest)].tolist()), len(commonest) < len(levels)
            )
        numbers = x.to_physical().to_numpy().astype(np.float64)
        low, high = np.quantile(numbers, [0.02, 0.98])
        if high > low:
            numbers = numbers[np.abs(numbers - (low + high) / 2) <= _FAR * (high - low)]
        spaced = pl.Series(x.name, np.linspace(numbers.min(), numbers.max(), n_points))
        grid = spaced.cast(x.to_physical().dtype).cast(x.dtype)
        if x.dtype == pl.Datetime and (x == x.dt.truncate("1d")).all():
            grid = grid.dt.round("1d")  # an hour that no row has would be a guess
        return cls(grid, len(numbers) < len(x))

    @property
    def is_discrete(self) -> bool:
        return self.grid.dtype in (pl.String, pl.Boolean)

    @property
    def places(self) -> NDArray[Any]:
        if self.is_discrete:
            return np.arange(len(self.grid), dtype=np.float64)
        return self.grid.to_physical().to_numpy().astype(np.float64)

    def place(self, x: pl.Series) -> NDArray[Any]:
        """NaN, which is not drawn, for a value off the scale. A category's rows are spread out."""
        if self.is_discrete:
            known = dict(zip(self.grid, self.places, strict=True))
            spread = np.random.default_rng([*x.name.encode(), 0]).uniform(-0.25, 0.25, len(x))
            spread += [known.get(value, np.nan) for value in x]
            return spread
        places = x.to_physical().to_numpy().astype(np.float64)
        return np.where((places < self.places[0]) | (places > self.places[-1]), np.nan, places)

    def mark(self, axes: Axes, axis: Axis, name: str | None = None) -> None:
        grid, places = self.grid, self.places
        axis.set_label_text(label(grid.name) if name is None else name)
        n_letters = 40 if is_narrow(axes) else 100
        if self.is_discrete:
            names = labels(grid.to_list(), 16)
            is_crowded = axis is axes.xaxis and len(names) * max(map(len, names)) > n_letters
            slant: dict[str, Any] = {"rotation": 45, "rotation_mode": "xtick"} if is_crowded else {}
            axis.set_ticks(places, names, **slant)
            (axes.set_xlim if axis is axes.xaxis else axes.set_ylim)(-0.5, len(places) - 0.5)
        elif grid.dtype.is_temporal():
            # Matplotlib's own dates fail near the year 9999, which tables use for "never".
            n_ticks = 3 if is_narrow(axes) else 5
            even = np.linspace(places[0], places[-1], n_ticks)
            ticks = pl.Series(even).cast(grid.to_physical().dtype).cast(grid.dtype)
            spans_days = np.ptp(grid.to_numpy()) >= np.timedelta64(n_ticks, "D")
            axis.set_ticks(even, ticks.dt.strftime("%F" if spans_days else "%F\n%T"))
        else:
            plain_ticks(axis, 5 if is_narrow(axes) else 8)
