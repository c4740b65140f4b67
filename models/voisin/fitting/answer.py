"""What a model answers about some rows."""

from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from voisin.fitting.queries import RowWarning
from voisin.support.arrays import Array, Bools, Floats, Ints
from voisin.support.settings import Label


@dataclass
class Answer:
    """One entry for each row, in order."""

    predictions: Array
    probabilities: Floats | None
    empty: Ints
    """The rows that no training row is near."""
    warnings: list[RowWarning] = field(default_factory=list)
    lower: Floats | None = None
    upper: Floats | None = None
    classes: tuple[Label, ...] | None = None
    in_set: Bools | None = None
    """With `coverage`, whether each class is in each row's set."""

    @property
    def is_empty(self) -> Bools:
        mask = np.zeros(len(self.predictions), bool)
        mask[self.empty] = True
        return mask

    @property
    def sets(self) -> list[list[Label]] | None:
        if self.in_set is None or self.classes is None:
            return None
        return [list(compress(self.classes, row)) for row in self.in_set.tolist()]
