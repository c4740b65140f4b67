"""A datetime's place in the day, the week and the year."""

from dataclasses import dataclass

import numpy as np

from voisin.columns.maker import Maker, derived_columns
from voisin.data.table import Column, Table
from voisin.support.arrays import Floats
from voisin.support.tags import stored

# The days that the rows must span for a part to say more than the time itself does.
_CYCLES = {"hour": 1.5, "weekday": 10, "day of year": 380}
# These have no useful order. They count only by what their rows say, as a code does.
_OCCASIONS = {"hour of week": 20, "day of month": 90, "weekday of year": 740, "day": 0}
_THURSDAY = 3  # 1970-01-01


@stored("calendar")
@dataclass(frozen=True, eq=False)
class Calendar(Maker):
    column: int
    parts: tuple[str, ...]

    @classmethod
    def of(cls, table: Table, j: int) -> "Calendar":
        """With the parts that repeat within these rows, and vary among them."""
        days = table.values[:, j][~np.isnan(table.values[:, j])]
        span, parts = np.ptp(days) if len(days) else -1.0, _parts(days)
        spans = _CYCLES | _OCCASIONS
        names = [name for name in spans if span >= spans[name] and np.ptp(parts[name])]
        return cls(j, tuple(name for name in names if "hour" not in name or "hour" in names))

    @property
    def is_cycle(self) -> list[bool]:
        return [name in _CYCLES for name in self.parts]

    def columns(self, table: Table) -> list[Column]:
        return derived_columns(table, self.column, "calendar", self.parts)

    def make(self, table: Table) -> Floats:
        days = table.values[:, self.column]
        is_missing = np.isnan(days)
        parts = _parts(np.where(is_missing, 0.0, days))
        made = np.array([parts[name] for name in self.parts], float).reshape(-1, len(days)).T
        made[is_missing] = np.nan
        return made


def _parts(days: Floats) -> dict[str, Floats]:
    day, second = np.divmod(np.rint(days * 86_400).astype(np.int64), 86_400)
    months = day.astype("datetime64[D]").astype("datetime64[M]")
    in_month = day - months.astype("datetime64[D]").astype(np.int64)
    month, weekday = months.astype(np.int64) % 12, (day + _THURSDAY) % 7
    return {
        "hour": second / 3600,
        "weekday": weekday,
        "day of year": 31 * month + in_month,  # a date keeps its number in a leap year
        "hour of week": 24 * weekday + second // 3600,
        "day of month": in_month,
        "weekday of year": 35 * month + in_month // 7 * 7 + weekday,  # November's 4th Thursday
        "day": day,
    }
