"""The dictionary that an aggregate gets when it is given none.

Its members make different mistakes, which is what a convex combination gains from. Each is
fitted up to 30 times under validation, so their sizes follow the table's.
"""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from voisin.aggregation.members.corrected import Corrected
from voisin.aggregation.members.ensembles import ExtraTrees, GradientBoosting
from voisin.aggregation.members.kinds import KernelMember, KNNMember
from voisin.aggregation.members.linear import Additive, Linear, Splines
from voisin.aggregation.members.member import Member
from voisin.data.sample import Sample
from voisin.support.arrays import Floats
from voisin.support.tags import stored

_KERNEL_ROWS = 30_000  # a Gaussian weighs every pair of rows; k-NN stands in above this
_FOREST_CELLS = 20_000_000  # rows × features that the forests can grow on in about a minute
_BOOSTED_CLASSES = 30  # boosting grows a tree for each class in each round


@stored("member.quick_kernel")
class QuickKernel(KernelMember):
    tuning_rows: ClassVar[int] = 600
    effort: ClassVar[float] = 0.4


@stored("member.quick_knn")
class QuickKNN(KNNMember):
    tuning_rows: ClassVar[int] = 3000
    effort: ClassVar[float] = 0.4


@stored("member.bounded_linear")
class BoundedLinear(Linear):
    """Its lines level off half a range beyond the data, or one mistyped value could cost it all."""

    def _splines(self, matrix: Floats) -> Splines:
        low, high = matrix.min(axis=0), matrix.max(axis=0)
        limits = np.array([low - (high - low) / 2, high + (high - low) / 2])
        return replace(super()._splines(matrix), limits=limits)


def builtin_dictionary(sample: Sample, n_features: int) -> list[Member]:
    n_rows, width = len(sample.one_of_each()), sample.target.width
    local = QuickKernel() if len(sample) <= _KERNEL_ROWS else QuickKNN()
    additive = Additive(n_knots=min(max(1000 // n_features, 3), 10))
    members: list[Member] = [BoundedLinear(), additive, local]
    if width <= _BOOSTED_CLASSES:
        members.append(_boosting(n_rows, width))
    forests = [_forest(n_rows, width, leaf) for leaf in (2, 3)]
    has_forests = n_rows * n_features <= _FOREST_CELLS
    members += forests[:has_forests]
    if sample.target.is_binary or not sample.target.classes:
        members.append(Corrected(name=f"additive+{local.kind}", trend=additive, correction=local))
        if has_forests:
            members.append(
                Corrected(name="additive+extra_trees", trend=additive, correction=forests[1])
            )
    return members


def _boosting(n_rows: int, width: int) -> GradientBoosting:
    rounds = min(max(n_rows**0.5 * 1.5, 30), 300) / max(1, width / 4) ** 0.5
    return GradientBoosting(
        max_iter=int(rounds),
        learning_rate=max(0.1, 6 / rounds),
        max_features=0.4,
        min_samples_leaf=10,
    )


def _forest(n_rows: int, width: int, leaf: int) -> ExtraTrees:
    # Larger leaves on larger tables keep a forest to some tens of megabytes.
    leaf *= max(1, n_rows * max(1, width // 4) // 20_000)
    n_trees = 25 if n_rows < 500 or n_rows > 50_000 else 40
    return ExtraTrees(n_estimators=n_trees, max_features=0.55, min_samples_leaf=leaf)
