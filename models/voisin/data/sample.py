"""Training rows, with everything that a fit needs to know about them."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from voisin.compiled.sums import add_targets
from voisin.data.copies import find_copies
from voisin.data.table import Table, value_ranges
from voisin.data.target import Target
from voisin.support.arrays import Floats, Ints, deviation, exact_origin, read_only
from voisin.support.lazy import lazy
from voisin.support.tags import NOT_STORED, stored

Value = TypeVar("Value")

# Risks and tuning curves score at most this many rows, so that no fit is quadratic.
SCORED_ROWS = 20_000


@stored("sample")
@dataclass(frozen=True, eq=False)
class Sample:
    table: Table
    y: Floats
    """The target, or the position of each row's class among the classes."""
    target: Target
    weights: Floats | None = None
    """Positive, and at most 1."""
    groups: Floats | None = None
    """Whole numbers from 0."""
    time: Floats | None = None
    """Ranks: whole numbers from 0, equal for equal times."""
    random_state: int = 0
    withheld: tuple["Sample", ...] = field(default=(), metadata=NOT_STORED)
    """Rows that this fit will be judged on. A stored model must forget them too."""
    watched: "Sample | None" = field(default=None, metadata=NOT_STORED)
    """Other rows, by which a learner may stop early and tune itself."""
    is_derived: bool = field(default=False, metadata=NOT_STORED)
    """Whether the table already has its derived columns."""
    source: tuple["Sample", Ints | slice] | None = field(default=None, metadata=NOT_STORED)
    """For a part of a sample, the whole one and these rows' places in it."""
    cache: dict[Hashable, Any] | None = field(default=None, metadata=NOT_STORED)

    def __post_init__(self) -> None:
        for values in (self.y, self.weights, self.groups, self.time):
            if values is not None and values.shape != (len(self.table),):
                raise ValueError("The rows and their targets differ in number.")

    def __len__(self) -> int:
        return len(self.y)

    @property
    def place(self) -> tuple["Sample", Ints | slice]:
        return self.source or (self, slice(None))

    @lazy
    def copies(self) -> Ints | None:
        """A number for each row, which it shares with its copies; None if no row has any."""
        if self.source is None:
            ids = find_copies(self.table, self.y, bool(self.target.classes))
            if ids is not None and self.groups is not None:
                pairs = ids * (int(self.groups.max()) + 1) + self.groups.astype(np.int64)
                ids = np.unique(pairs, return_inverse=True)[1]
        else:
            whole, rows = self.source
            ids = None if whole.copies is None else whole.copies[rows]
        return ids if ids is not None and np.bincount(ids).max() > 1 else None

    @lazy
    def units(self) -> Floats | None:
        """Equal for rows that no split or search may part: a group's, or else copies."""
        if self.groups is not None or self.copies is None:
            return self.groups
        return self.copies.astype(np.float64)

    @lazy
    def targets(self) -> Floats:
        """One column for regression, or the class indicators."""
        if self.target.classes is None:
            return self.y[:, None]
        return (self.y[:, None] == np.arange(self.target.width)).astype(np.float64)

    @lazy
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @lazy
    def _y_range(self) -> tuple[float, float]:
        low, high, _ = value_ranges(self.y[:, None])[:, 0].tolist()
        return low, high

    @lazy
    def bounds(self) -> tuple[float, float]:
        """No average of the targets lies outside these."""
        return (0.0, 1.0) if self.target.classes else self._y_range

    @lazy
    def origin(self) -> float:
        """What sums of the targets are measured from, so that an offset costs no precision."""
        return float(exact_origin(*np.array(self.bounds)))

    @lazy
    def mean(self) -> Floats:
        if self.target.classes:
            counts = np.bincount(self.y.astype(np.int64), self.weights, self.target.width)
            return counts[: self.target.width] / counts.sum()
        mean = np.average(self.targets - self.origin, axis=0, weights=self.weights)
        return np.clip(mean + self.origin, *self.bounds)

    @lazy
    def spread(self) -> float:
        """A unit for the targets: their standard deviation, or 1 if they are constant."""
        if self.target.classes:
            return float(np.mean(self.mean * (1 - self.mean)) ** 0.5) or 1.0
        return deviation(self.targets - self.mean) or 1.0

    def summands(self, rows: Ints | slice = slice(None)) -> Floats:
        """What a local average adds up: a row's weight, then its weighted targets."""
        targets = self.targets[rows]
        summands = np.ones((len(targets), 1 + self.target.width))
        np.subtract(targets, self.origin, out=summands[:, 1:])
        return summands if self.weights is None else summands * self.weights[rows, None]

    def sums(self, ids: Ints, n_ids: int, rows: slice = slice(None)) -> Floats:
        """The summands of these rows, added up by id."""
        sums = np.zeros((n_ids, 1 + self.target.width))
        self.add_to(sums, ids, rows)
        return sums

    def add_to(self, sums: Floats, ids: Ints, rows: slice) -> None:
        if (
            self.target.classes
            and not 0 <= self._y_range[0] <= self._y_range[1] < self.target.width
        ):
            raise ValueError("A row's class is not among the classes.")
        weights = np.zeros(0) if self.weights is None else self.weights[rows]
        origin = np.nan if self.target.classes else self.origin
        add_targets(ids, read_only(self.y[rows]), weights, origin, sums)

    def random(self, purpose: str) -> np.random.Generator:
        """A generator for one purpose, whose draws do not depend on what else was drawn."""
        return np.random.default_rng([self.random_state, *purpose.encode()])

    def some_rows(self, limit: int = SCORED_ROWS) -> Ints:
        """Every row, or a seeded draw of `limit` of them, in order."""
        if len(self) <= limit:
            return np.arange(len(self))
        return np.sort(self.random("rows").choice(len(self), limit, replace=False))

    def take(self, rows: Ints) -> "Sample":
        def part(values: Floats | None) -> Floats | None:
            return None if values is None else values[rows]

        whole, places = self.place
        return replace(
            self,
            table=self.table.take(rows),
            y=self.y[rows],
            weights=part(self.weights),
            groups=part(self.groups),
            time=part(self.time),
            source=(whole, rows if isinstance(places, slice) else places[rows]),
            cache=None,
        )

    def changed(self, **fields: Any) -> "Sample":
        """The same records, with other columns, targets or roles."""
        return replace(self, source=self.place, **fields)

    def one_of_each(self) -> "Sample":
        """Each set of copies as one row of their summed weight, which is all that they say."""
        if self.copies is None:
            return self
        first = np.sort(np.unique(self.copies, return_index=True)[1])
        weights = np.bincount(self.copies, self.row_weights)[self.copies[first]]
        is_even = weights.min() == weights.max()
        return replace(self.take(first), weights=None if is_even else weights / weights.max())

    def record_weights(self) -> Floats:
        """About 1 for each row, or for each set of copies together."""
        return self.row_weights / self.row_weights.sum() * len(self.one_of_each())

    def training_part(self, rows: Ints) -> "Sample":
        """These rows, for a fit that may know nothing of the others."""
        others = np.delete(np.arange(len(self)), rows)
        return replace(self.take(rows), withheld=(*self.withheld, self.take(others)))

    def scores(self, most: int) -> Floats:
        """The targets, centred and standardised. Of many classes, only the `most` commonest."""
        if not self.target.classes:
            return (self.targets - self.mean) / self.spread
        whole = self.place[0] if self.place[0].target is self.target else self
        commonest = np.argsort(-whole.mean, kind="stable")[:most]
        classes = np.array([1]) if self.target.is_binary else np.sort(commonest)
        return ((self.y[:, None] == classes) - self.mean[classes]) / self.spread

    @contextmanager
    def sharing(self) -> Iterator["Sample"]:
        """These rows for several learners, who share their work until the block ends."""
        cache: dict[Hashable, Any] = {}
        try:
            yield self.changed(cache=cache)
        finally:
            cache.clear()  # much of it points back at the rows, and would wait for the collector

    def shared(self, key: Hashable, build: Callable[[], Value]) -> Value:
        """What `build` gives, which within `sharing` is built once."""
        if self.cache is None:
            return build()
        # The entry keeps this sample, so that no other can take its id.
        lock, built, _ = self.cache.setdefault((id(self), key), (threading.Lock(), [], self))
        with lock:
            if not built:
                built.append(build())
        return built[0]
