"""The target, weights, groups and times of a table's rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from voisin.data import encoding
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.data.target import Target
from voisin.reading import column_type, frames
from voisin.reading.frames import Frame
from voisin.support.arrays import LARGEST, Floats, Ints
from voisin.support.errors import CellError, Refusal, rows_numbered

FILE_ORDER = "$row"


@dataclass(frozen=True, eq=False)
class Roles:
    """The columns that describe rows without being features, each with the name for its errors."""

    y: pl.Series
    sample_weight: pl.Series | None = None
    groups: pl.Series | None = None
    time: pl.Series | None = None

    @classmethod
    def of(
        cls, frame: Frame | None, y: pl.Series, sample_weight: Any, groups: Any, time: Any
    ) -> "Roles":
        """Each of the last three is None, the name of a column of the frame, or its values."""

        def column(role: str, given: Any) -> pl.Series | None:
            if not isinstance(given, str):
                series = None if given is None else frames.as_series(role, given)
                return None if series is None else series.rename(series.name or role)
            if (role, given) == ("time", FILE_ORDER):
                return pl.Series(FILE_ORDER, np.arange(len(y)))
            return encoding.column_of(frame or {}, given)

        roles = (
            column("sample_weight", sample_weight),
            column("groups", groups),
            column("time", time),
        )
        for series in roles:
            if series is not None and column_type(series) == "vector":
                raise Refusal(f"{series.name!r} holds vectors, which can only be a feature.")
        return cls(y, *roles)

    def check_length(self, n_rows: int) -> None:
        for series in (self.y, self.sample_weight, self.groups, self.time):
            if series is not None and len(series) != n_rows:
                raise Refusal(f"{series.name!r} has {len(series)} values for {n_rows} rows.")

    def check_can_be_split(self) -> None:
        for series in (self.groups, self.time):
            if series is not None and len(series) > 1 and series.n_unique() == 1:
                raise Refusal(
                    f"{series.name!r} has one value in every row, so no row could be predicted"
                    " from another; leave it out as `groups` or `time`."
                )

    def usable_rows(self) -> Ints | None:
        """Those with a target and a weight above 0; None if that is all of them."""
        if len(self.y) and not self.y.has_nulls() and self.sample_weight is None:
            return None
        usable = self.y.is_not_null().to_numpy()
        if not usable.any():
            raise Refusal(f"The target {self.y.name!r} has no value in any row.")
        if self.sample_weight is not None:
            weights = _finite(self.sample_weight)
            _refuse(self.sample_weight, usable & ~(weights >= 0), "a weight must be 0 or more")
            usable = usable & (weights > 0)
            if not usable.any():
                raise Refusal("Every sample weight is zero; at least one must be positive.")
        return None if usable.all() else np.flatnonzero(usable)

    def take(self, rows: Ints) -> "Roles":
        columns = (self.sample_weight, self.groups, self.time)
        return Roles(self.y[rows], *(None if c is None else c[rows] for c in columns))

    def sample(self, table: Table, target: Target, random_state: int) -> Sample:
        y = target.positions(self.y) if target.classes else encoding.numbers(self.y.name, self.y)
        weights = None
        if self.sample_weight is not None and self.sample_weight.n_unique() > 1:
            weights = _finite(self.sample_weight)
            weights = np.maximum(weights / weights.max(), 1e-100)
        if self.time is not None and column_type(self.time) == "category":
            raise CellError(self.time.name, 0, self.time[0], "`time` takes dates or numbers")
        sample = Sample(
            table, y, target, weights, _ranks(self.groups), _ranks(self.time), random_state
        )
        if max(map(abs, sample.bounds)) > LARGEST:
            _refuse(self.y, np.abs(y) > LARGEST, encoding.SIZE_RULE)
        return sample

    def to_score(self, table: Table, training: Sample) -> tuple[Sample, Ints | None]:
        """Rows to score a model on, less those with no target; and where the others were."""
        self.check_length(len(table))
        roles, rows, target = self, self.usable_rows(), training.target
        if rows is not None:
            table, roles = table.take(rows), self.take(rows)
        with rows_numbered(rows):
            sample = roles.sample(table, target, training.random_state)
            if target.classes and sample.y.min() == target.width:
                rule = f"no row has any of the model's classes {list(target.classes)[:20]}"
                raise CellError(roles.y.name, 0, roles.y[0], rule)
        return sample, rows


def _refuse(series: pl.Series, wrong: np.ndarray, rule: str) -> None:
    for row in np.flatnonzero(wrong)[:1].tolist():
        raise CellError(series.name, row, series[row], rule)


def _finite(series: pl.Series) -> Floats:
    values = encoding.numbers(series.name, series)
    _refuse(series, np.abs(values) > LARGEST, encoding.SIZE_RULE)
    return values


def _ranks(series: pl.Series | None) -> Floats | None:
    if series is None:
        return None
    _refuse(series, series.is_null().to_numpy(), "groups and times cannot be missing")
    return series.rank("dense").cast(pl.Float64).to_numpy() - 1
