"""Training rows, with everything that a fit needs to know about them."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from voisin.compiled.sums import add_targets
from voisin.data.table import Table, value_ranges
from voisin.support.arrays import Floats, Ints, deviation, exact_origin, read_only
from voisin.support.lazy import lazy
from voisin.support.settings import Label

Value = TypeVar("Value")

# Risks and tuning curves score at most this many rows, so that no fit is quadratic.
SCORED_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Sample:
    table: Table
    y: Floats
    """The target, or the position of each row's class in `classes`."""
    classes: tuple[Label, ...] | None = None
    weights: Floats | None = None
    """Positive, and at most 1."""
    groups: Floats | None = None
    """Whole numbers from 0."""
    time: Floats | None = None
    """Ranks: whole numbers from 0, equal for equal times."""
    seed: int = 0
    withheld: tuple["Sample", ...] = ()
    """Rows that this fit will be judged on. A stored model must forget them too."""

    def __post_init__(self) -> None:
        for values in (self.y, self.weights, self.groups, self.time):
            if values is not None and values.shape != (len(self.table),):
                raise ValueError("The rows and their targets differ in number.")

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_targets(self) -> int:
        return len(self.classes) if self.classes else 1

    @property
    def loss_factor(self) -> float:
        """What the summed squared error is multiplied by: ½ for class probabilities."""
        return 0.5 if self.classes else 1.0

    @lazy
    def targets(self) -> Floats:
        """One column for regression, or the class indicators."""
        if self.classes is None:
            return self.y[:, None]
        return (self.y[:, None] == np.arange(len(self.classes))).astype(np.float64)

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
        return (0.0, 1.0) if self.classes else self._y_range

    @lazy
    def origin(self) -> float:
        """What sums of the targets are measured from, so that an offset costs no precision."""
        return float(exact_origin(*np.array(self.bounds)))

    @lazy
    def mean(self) -> Floats:
        mean = np.average(self.targets - self.origin, axis=0, weights=self.weights)
        return np.clip(mean + self.origin, *self.bounds)

    @lazy
    def spread(self) -> float:
        """A unit for the targets: their standard deviation, or 1 if they are constant."""
        return deviation(self.targets - self.mean) or 1.0

    def summands(self, rows: Ints | slice = slice(None)) -> Floats:
        """What a local average adds up: a row's weight, then its weighted targets."""
        targets = self.targets[rows]
        summands = np.ones((len(targets), 1 + self.n_targets))
        np.subtract(targets, self.origin, out=summands[:, 1:])
        return summands if self.weights is None else summands * self.weights[rows, None]

    def sums(self, ids: Ints, n_ids: int, rows: slice = slice(None)) -> Floats:
        """The summands of these rows, added up by id."""
        sums = np.zeros((n_ids, 1 + self.n_targets))
        self.add_to(sums, ids, rows)
        return sums

    def add_to(self, sums: Floats, ids: Ints, rows: slice) -> None:
        if self.classes and not 0 <= self._y_range[0] <= self._y_range[1] < self.n_targets:
            raise ValueError("A row's class is not among the classes.")
        weights = np.zeros(0) if self.weights is None else self.weights[rows]
        origin = np.nan if self.classes else self.origin
        add_targets(ids, read_only(self.y[rows]), weights, origin, sums)

    def random(self, purpose: str) -> np.random.Generator:
        """A generator for one purpose, whose draws do not depend on what else was drawn."""
        return np.random.default_rng([self.seed, *purpose.encode()])

    def some_rows(self, limit: int = SCORED_ROWS) -> Ints:
        """Every row, or a seeded draw of `limit` of them, in order."""
        if len(self) <= limit:
            return np.arange(len(self))
        return np.sort(self.random("rows").choice(len(self), limit, replace=False))

    def take(self, rows: Ints) -> "Sample":
        def part(values: Floats | None) -> Floats | None:
            return None if values is None else values[rows]

        return replace(
            self,
            table=self.table.take(rows),
            y=self.y[rows],
            weights=part(self.weights),
            groups=part(self.groups),
            time=part(self.time),
        )

    def training_part(self, rows: Ints) -> "Sample":
        """These rows, for a fit that may know nothing of the others."""
        others = np.delete(np.arange(len(self)), rows)
        return replace(self.take(rows), withheld=(*self.withheld, self.take(others)))

    def shared(self, key: Hashable, build: Callable[[], Value]) -> Value:
        """Work that several members would each do on these rows, done once."""
        cache: dict[Hashable, Any] = self.__dict__.setdefault("_shared", {})
        lock, built = cache.setdefault(key, (threading.Lock(), []))
        with lock:
            if not built:
                built.append(build())
        return built[0]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_shared"}

    def forget_shared(self) -> None:
        """Free that work, some of which points back here and would wait for the collector."""
        self.__dict__.pop("_shared", None)
