"""Rows sent to a model: encoded as in training, with the values that deserve a warning."""

from collections import ChainMap
from typing import Literal

import numpy as np

from voisin.assessment.surroundings import Surroundings
from voisin.data import encoding
from voisin.data.predictor import Features
from voisin.data.sample import Sample
from voisin.data.table import UNSEEN, Table
from voisin.reading.frames import Frame
from voisin.support.arrays import LARGEST, Bools, Floats, Ints
from voisin.support.lazy import lazy
from voisin.support.settings import Result

FEW_ROWS = 5  # a level that fewer hold could stand for one person


class RowWarning(Result):
    column: str
    """The column's name; the target's, where the warning is about the whole row."""
    reason: Literal["missing", "unseen", "out_of_range", "far", "bias_not_covered"]
    """`out_of_range` is beyond training's range by more than half of its width. `far` is far from
    the training rows, although no value is out of range. `bias_not_covered` is an interval of
    `confidence` that allows for noise alone."""
    rows: list[int]
    """Counted from 0."""


class Intake:
    """Turns rows into a table of a model's columns, of which it uses the `inputs`."""

    def __init__(self, training: Sample, inputs: Features) -> None:
        self._training, self._inputs, self._columns = training, inputs, training.table.columns
        self._optional = [self._columns[j].name for j in inputs if self._columns[j].is_optional]
        self.surroundings = Surroundings(training, inputs, FEW_ROWS)

    @lazy
    def _usual(self) -> list[list[float]]:
        """The limits beyond which a value is worth a warning. An unseen category is below."""
        ranges = self._training.table.without_sentinels().ranges
        low, high, _ = np.nan_to_num(ranges, posinf=0.0, neginf=0.0)
        is_category = [column.type == "category" for column in self._columns]
        if not len(self._training):
            low, high = np.where(is_category, 0.0, -LARGEST), np.full(len(high), LARGEST)
        margin = np.where(is_category, 0.5, (high - low) / 2)
        margin[[column.type == "vector" or column.is_text for column in self._columns]] = LARGEST
        return np.clip([low - margin, high + margin], -LARGEST, LARGEST).tolist()

    @lazy
    def _is_rare(self) -> dict[int, Bools]:
        """For each category that has them, the levels of few rows. UNSEEN comes last."""
        rare = {}
        for j in (j for j in self._inputs if self._columns[j].type == "category"):
            codes = self._training.table.values[:, j].astype(np.int64)
            counts = np.bincount(codes, minlength=len(self._columns[j].levels) + 1)
            if len(codes) and counts[:-1].min() < FEW_ROWS:
                rare[j] = counts < FEW_ROWS
        return rare

    def unseen(self, table: Table, j: int, discreet: bool) -> Bools:
        """The rows whose level is new. If `discreet`, those of a rare level pass for such."""
        if discreet and j in self._is_rare:
            return self._is_rare[j][table.values[:, j].astype(np.int64)]
        return table.values[:, j] == UNSEEN

    def encode(self, rows: Frame | Floats) -> tuple[Table, dict[int, Ints]]:
        """The table, and the rows in which each category is missing."""
        if isinstance(rows, np.ndarray):
            table, missing = Table(self._columns, rows), dict[int, Ints]()
        else:
            table, missing = encoding.encode(self._completed(rows), self._columns, self._inputs)
        low, high, _ = table.ranges.tolist()
        if min(low) < -LARGEST or max(high) > LARGEST:  # quicker than NumPy for a single row
            encoding.check_sizes(table)
        return table, missing

    def _completed(self, rows: Frame) -> Frame:
        absent = [name for name in self._optional if name not in rows]
        if not absent or not rows:
            return rows
        nulls = [None] * len(next(iter(rows.values())))
        return ChainMap(dict.fromkeys(absent, nulls), rows)  # type: ignore[arg-type]

    def warnings(self, table: Table, missing: dict[int, Ints], discreet: bool) -> list[RowWarning]:
        """If `discreet`, a row is far unless several training rows are near, so that none shows."""
        found = self._by_column(table, missing, discreet)
        far = self.surroundings.in_gaps(table, FEW_ROWS if discreet else 1)
        if len(far):
            outside = [row for own in found if own.reason == "out_of_range" for row in own.rows]
            found += self.about_rows("far", np.setdiff1d(far, np.array(outside, np.int64)))
        return found

    def about_rows(
        self, reason: Literal["far", "bias_not_covered"], rows: Ints
    ) -> list[RowWarning]:
        name = self._training.target.name
        return [RowWarning(column=name, reason=reason, rows=rows.tolist())] if len(rows) else []

    def _by_column(
        self, table: Table, missing: dict[int, Ints], discreet: bool
    ) -> list[RowWarning]:
        (low, high, n_missing), (least, most) = table.ranges.tolist(), self._usual
        rare = self._is_rare if discreet else ()
        return [
            RowWarning(column=self._columns[j].name, reason=reason, rows=rows.tolist())
            for j in self._inputs
            if low[j] < least[j]
            or high[j] > most[j]
            or n_missing[j]
            or len(missing.get(j, ()))
            or j in rare
            for reason, rows in self._odd_rows(table, j, missing.get(j), discreet).items()
            if len(rows)
        ]

    def _odd_rows(
        self, table: Table, j: int, missing: Ints | None, discreet: bool
    ) -> dict[str, Ints]:
        if missing is not None:
            unseen = np.flatnonzero(self.unseen(table, j, discreet))
            if self._columns[j].is_text:  # a new text is no surprise
                return {"missing": missing}
            return {"missing": missing, "unseen": np.setdiff1d(unseen, missing)}
        values, (least, most) = table.values[:, j], self._usual
        far = (values < least[j]) | (values > most[j])
        return {"missing": np.flatnonzero(np.isnan(values)), "out_of_range": np.flatnonzero(far)}
