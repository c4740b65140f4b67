"""How a stream and its members have done."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from voisin.assessment.risk import Predictions, Risk
from voisin.compiled.jit import on_arrays
from voisin.compiled.online_state import STREAM, loss_of
from voisin.streams.dictionary import Dictionary
from voisin.streams.hindsight import best_weights
from voisin.streams.history import time_column
from voisin.streams.rows import Rows
from voisin.streams.settings import Layout
from voisin.support.arrays import Bools, Floats, Ints
from voisin.support.lazy import lazy
from voisin.support.settings import Result
from voisin.support.supervision import checkpoint, need

# With fewer runs of times than this, a standard error is taken over the rows instead.
_FEWEST_RUNS = 8


class LossRisk(Risk):
    loss: float
    """The mean of the stream's own loss."""


class LiveRisk(LossRisk):
    coverage: float | None
    """The share of the intervals, or of the sets, that held the truth."""


class BestMemberRisk(LossRisk):
    name: str
    """Which member it was."""


class BestWeightsRisk(LossRisk):
    weights: dict[str, float]
    """By member."""


class StreamRisks(Result):
    """On the rows that have a target and a prediction; each is null until there are some."""

    stream: LiveRisk | None = None
    """What was answered for each row, without its own target or any later one."""
    mean_of_members: LossRisk | None = None
    """The plain mean of the members that were awake."""
    best_member: BestMemberRisk | None = None
    """In hindsight, one for all the series. Where a member slept, that mean stands in for it."""
    best_weights: BestWeightsRisk | None = None
    """The best fixed convex weights, in the same way."""


class MemberSummary(Result):
    name: str
    """Its column, its model's reference, or the `name` that it was given."""
    weight: float
    """The newest, for a row in which all are awake. Over several series, their mean."""
    risk: LossRisk | None = None
    """On the rows in which it was awake."""
    difference: float | None = None
    """Its mean loss less `best_member`'s, on the rows in which both were awake."""
    difference_se: float | None = None
    """The standard error of that paired difference. Rows close in time count as one draw."""


class StreamSummary(Result):
    n_rows: int
    """The merged rows, with or without a target."""
    n_series: int
    """How many series they are in."""
    members: list[MemberSummary]
    """First those that the dictionary names."""
    risk: StreamRisks
    """Beside what simpler rules would have done."""


class Scored:
    """The rows that have a target and a prediction, in order of time."""

    def __init__(self, dictionary: Dictionary, layout: Layout, parts: Sequence[Rows]) -> None:
        self.names, self._target = dictionary.names(layout), dictionary.target
        self._rule = dictionary.settings.compiled(bool(self._target.classes), layout.has_dates)
        need("scored", 48 * sum(map(len, parts)) * (len(self.names) + 6) * self._target.width)
        self.n_rows, self.has_classes, self._layout = 0, self._rule.has_classes, layout
        if parts:
            bare = [Rows(part.members, part.steps, None) for part in parts]
            rows = Rows.join(bare, tuple(self.names))
            steps = rows.steps
            (known,) = np.nonzero(~np.isnan(steps.truths[:, 0] + steps.made[:, STREAM, 0]))
            self.steps = rows[known[np.argsort(steps.times[known], kind="stable")]].steps
            self.n_rows = len(known)

    @lazy
    def times(self) -> pl.Series:
        return time_column(self._layout, self.steps.times)

    @property
    def made(self) -> Floats:
        return self.steps.made[:, STREAM]

    @lazy
    def is_awake(self) -> Bools:
        return ~np.isnan(self.steps.forecasts[:, :, 0])

    @lazy
    def mean(self) -> Floats:
        return np.nansum(self.steps.forecasts, axis=1) / self.is_awake.sum(axis=1)[:, None]

    @lazy
    def filled(self) -> Floats:
        """The forecasts, with the mean of the others where a member slept."""
        return np.where(self.is_awake[:, :, None], self.steps.forecasts, self.mean[:, None])

    @lazy
    def member_losses(self) -> Floats:
        return np.stack([self.losses(self.filled[:, j]) for j in range(len(self.names))])

    @lazy
    def is_covered(self) -> Floats:
        """1 or 0, or NaN before the first interval."""
        truths, (lower, upper) = self.steps.truths, self.steps.bounds.T
        values = truths * self.made if self._target.classes else truths
        values = values.sum(axis=1)
        return np.where(np.isnan(lower), np.nan, (lower <= values) & (values <= upper))

    def losses(self, values: Floats) -> Floats:
        losses = on_arrays(loss_of)(self._rule.loss, self._rule.level, values, self.steps.truths)
        return self._target.loss_factor * losses.sum(axis=1)

    def summary(self, newest: Sequence[tuple[int, dict[str, float]]]) -> StreamSummary:
        """`newest` has each series' number of rows and weights."""
        known = [weights for _, weights in newest if weights]
        equal = dict.fromkeys(self.names, 1 / max(len(self.names), 1))
        members: list[dict[str, Any]] = [
            {"name": name, "weight": np.mean([w.get(name, 0.0) for w in known or [equal]])}
            for name in self.names
        ]
        risks = self._risks(members) if self.n_rows else {}
        sizes = {"n_rows": sum(n_rows for n_rows, _ in newest), "n_series": len(newest)}
        return StreamSummary.model_validate({**sizes, "members": members, "risk": risks})

    def _risks(self, members: list[dict[str, Any]]) -> dict[str, Any]:
        """Add the members' own, and give the others."""
        (active,) = np.nonzero(self.is_awake.any(axis=0))
        best = int(active[self.member_losses[active].mean(axis=1).argmin()])
        for j in active.tolist():
            members[j]["risk"] = self._risk(self.filled[:, j], np.flatnonzero(self.is_awake[:, j]))
            if len(both := np.flatnonzero(self.is_awake[:, j] & self.is_awake[:, best])):
                differences = (self.member_losses[j] - self.member_losses[best])[both]
                difference, error = self._predictions(self.mean, both).mean(differences)
                members[j] |= {"difference": difference, "difference_se": error}
        weights = np.zeros(len(members))
        weights[active] = best_weights(self._rule, self.filled[:, active], self.steps.truths)
        named = dict(zip(self.names, weights.tolist(), strict=True))
        judged = self.is_covered[~np.isnan(self.is_covered)]
        coverage = judged.mean() if len(judged) else None
        return {
            "stream": self._risk(self.made) | {"coverage": coverage},
            "mean_of_members": self._risk(self.mean),
            "best_member": self._risk(self.filled[:, best]) | {"name": self.names[best]},
            "best_weights": self._risk(np.einsum("ijc,j->ic", self.filled, weights))
            | {"weights": named},
        }

    def _risk(self, values: Floats, rows: Ints | slice = slice(None)) -> dict[str, Any]:
        checkpoint()
        risk = self._predictions(values, rows).risk(self._target)
        return dict(risk) | {"loss": self.losses(values)[rows].mean()}

    def _predictions(self, values: Floats, rows: Ints | slice) -> Predictions:
        times, truths = self.steps.times[rows], self.steps.truths[rows]
        y = truths.argmax(axis=1).astype(np.float64) if self._target.classes else truths[:, 0]
        # Losses close in time are alike, so runs of about √n times count as one draw.
        ordinals: Ints = np.cumsum(np.diff(times, prepend=times[0]) > 0, dtype=np.int64)
        runs = ordinals // int((ordinals[-1] + 1) ** 0.5)
        clusters = next((c for c in (runs, ordinals) if c[-1] + 1 >= _FEWEST_RUNS), None)
        return Predictions(values[rows], y, np.ones(len(y)), clusters)
