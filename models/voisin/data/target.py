"""What a model predicts: a number, or one of some classes."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from voisin.compiled.sums import last_largest
from voisin.data.table import UNSEEN, Column
from voisin.reading import column_type
from voisin.reading.cells import level_text
from voisin.support.arrays import LARGEST, Array, Floats, Ints
from voisin.support.errors import Refusal, quote, quote_all
from voisin.support.lazy import lazy
from voisin.support.settings import Label
from voisin.support.tags import stored
from voisin.support.threads import each_slice

Task = Literal["regression", "classification"]

RARE_SHARE = 0.25
_MANY_CLASSES = 32
_TIE = 1e-9
_CHOSEN_CELLS = 1 << 18  # for one thread at a time
_MOST_INDICATORS = 250_000_000  # rows × classes: 2 GB
_NO_AND_YES = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes")]


@stored("target")
@dataclass(frozen=True)
class Target:
    """Predictions are a matrix of `width` columns: the number, or each class's probability."""

    name: str
    classes: tuple[Label, ...] | None = None
    """Sorted."""
    positive: int = 1
    """Of two classes, the position of the one that thresholds and rankings are about."""
    positive_is_named: bool = False
    non_negative: bool = False
    """Whether a regression's predictions stop at 0."""

    @classmethod
    def of(cls, y: pl.Series, task: Task | Literal["auto"]) -> "Target":
        if column_type(y) == "vector":
            raise Refusal(f"The target {y.name!r} holds vectors; predict one number or one class.")
        if (_infer_task(y) if task == "auto" else task) == "regression":
            return cls(y.name)
        if column_type(y) == "datetime":
            raise Refusal(f"The target {y.name!r} holds dates, which cannot be classes.")
        classes = tuple(sorted(y.unique()))
        if len(classes) * len(y) > _MOST_INDICATORS:
            raise Refusal(
                f"The target {y.name!r} has {len(classes):,} classes, too many for memory"
                f" at {len(y):,} rows. If it holds quantities, use regression."
            )
        return cls(y.name, classes, _default_positive(y, classes) if len(classes) == 2 else 1)

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @property
    def width(self) -> int:
        return len(self.classes) if self.classes else 1

    @property
    def is_binary(self) -> bool:
        return self.width == 2

    @property
    def has_many_classes(self) -> bool:
        """Too many for work that takes a pass for each."""
        return self.width > _MANY_CLASSES

    @property
    def free_columns(self) -> slice:
        """Those that say all there is. Of two probabilities, each gives the other."""
        return slice(1, 2) if self.is_binary else slice(None)

    @property
    def loss_factor(self) -> float:
        """What the summed squared error is multiplied by: ½ for class probabilities."""
        return 0.5 if self.classes else 1.0

    @property
    def limits(self) -> tuple[float, float]:
        """No prediction lies outside these."""
        return (0.0, 1.0) if self.classes else (0.0 if self.non_negative else -LARGEST, LARGEST)

    @property
    def positive_class(self) -> Label | None:
        return self.classes[self.positive] if self.classes and self.is_binary else None

    def expand(self, values: Floats) -> Floats:
        """Add the last axis to predictions, or to probabilities of the second of two classes."""
        return np.stack([1 - values, values], axis=-1) if self.is_binary else values[..., None]

    def losses(self, values: Floats, y: Floats) -> Floats:
        """Each row's squared loss. A class that is not among these comes after them."""
        if not self.classes:
            return (values[:, 0] - y) ** 2
        errors = values - (y[:, None] == np.arange(self.width))
        return ((errors**2).sum(axis=1) + (y >= self.width)) / 2

    @lazy
    def labels(self) -> Array:
        return np.array(self.classes)

    @lazy
    def _lookup(self) -> tuple[dict[Label, int], Column]:
        classes = self.classes or ()
        positions = {label: position for position, label in enumerate(classes)}
        return positions, Column("", "category", tuple(map(level_text, classes)))

    def find(self, label: Label) -> int:
        """A class's position, or UNSEEN. As with categories, "1" is 1 and " True" is true."""
        positions, levels = self._lookup
        return positions[label] if label in positions else levels.code(level_text(label))

    def position(self, label: Label) -> int:
        if (position := self.find(label)) == UNSEEN:
            raise Refusal(
                f"{quote(label)} is not one of the classes {quote_all(self.classes or ())}."
            )
        return position

    def positions(self, y: pl.Series) -> Floats:
        """A label that is not among the classes gets the position after them."""
        seen = y.unique()
        codes = pl.Series([self.find(label) % (self.width + 1) for label in seen], dtype=pl.Float64)
        return y.replace_strict(seen, codes).to_numpy()

    def naming(self, positive_class: Label | None) -> "Target":
        """The same target with this positive class, if one is given."""
        if positive_class is None:
            return self
        if not self.is_binary:
            raise Refusal(f"positive_class={positive_class!r} needs a target of two classes.")
        return replace(self, positive=self.position(positive_class), positive_is_named=True)

    def asked(self, positive_class: Label | None, threshold: float | None) -> "Target":
        """The target as one request sees it."""
        target = self.naming(positive_class)
        if threshold is None:
            return target
        if not (self.classes and self.is_binary and 0 <= threshold <= 1):
            raise Refusal(f"threshold={threshold} needs two classes, and a value within [0, 1].")
        if target.positive == 0 and not target.positive_is_named:
            first, last = map(quote, self.classes)
            raise Refusal(
                f"threshold={threshold} could be about {first} or {last}. Say which with"
                " positive_class, here or in the fit."
            )
        return target

    def choose(self, probabilities: Floats, threshold: float | None = None) -> Ints:
        """The likeliest class, and the last among equals, so that ½ gives class 1."""
        if threshold is not None:
            is_positive = probabilities[:, self.positive] >= threshold - _TIE / 2
            return np.where(is_positive, self.positive, 1 - self.positive)
        chosen = np.empty(len(probabilities), np.int64)

        def choose(rows: slice) -> None:
            last_largest(np.require(probabilities[rows], float, ["C", "W"]), _TIE, chosen[rows])

        each_slice(choose, len(chosen), _CHOSEN_CELLS // self.width + 1)
        return chosen


def _default_positive(y: pl.Series, classes: tuple[Label, ...]) -> int:
    words = tuple(str(level_text(label)).strip().lower() for label in classes)
    if words in _NO_AND_YES or words[::-1] in _NO_AND_YES:
        return int(words in _NO_AND_YES)
    return 0 if (y == classes[0]).sum() < RARE_SHARE * len(y) else 1


def _infer_task(y: pl.Series) -> Task:
    type = column_type(y)
    if type == "datetime":
        raise Refusal(f"The target {y.name!r} holds dates; predict a number of days instead.")
    if type != "number":
        return "classification"
    if y.head(1000).n_unique() > 11:
        return "regression"
    values, counts = y.drop_nulls().rename("value").value_counts().sort("value")
    labels = values.to_list()
    if labels in ([0, 1], [-1, 1]):
        return "classification"
    consecutive = any(labels == list(range(first, first + len(labels))) for first in (0, 1))
    if consecutive and 2 <= len(labels) <= 10 and (counts >= 5).all():
        raise Refusal(
            f"The target {y.name!r} takes only the values {labels}, which could be classes or"
            ' quantities. Set `task` to "classification" or "regression".'
        )
    return "regression"
