"""The dictionary that an aggregate gets when it is given none.

Its members make different mistakes, which is what a convex combination gains from. Each is
fitted up to 30 times under validation, so their sizes follow the table's.
"""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from voisin.aggregation.members.corrected import Corrected
from voisin.aggregation.members.ensembles import ExtraTrees, GradientBoosting, TreeSum
from voisin.aggregation.members.kinds import KernelMember, KNNMember
from voisin.aggregation.members.learned import DesignLearner, scorer_of
from voisin.aggregation.members.linear import Additive, Linear, Splines
from voisin.aggregation.members.logged import Logged, is_skewed
from voisin.aggregation.members.member import Member
from voisin.aggregation.members.network import Network
from voisin.columns.maker import leading
from voisin.data.predictor import Features, Predictor
from voisin.data.sample import Sample
from voisin.support.arrays import Floats
from voisin.support.tags import stored

_LARGE_ROWS = 1200
_EMBEDDED_ROWS = 200_000
_LOGISTIC_CELLS = 20_000_000  # rows × classes × features
_KERNEL_ROWS = 30_000  # a Gaussian weighs every pair of rows; k-NN stands in above this
_FOREST_CELLS = 20_000_000  # rows × features that the forests can grow on in about a minute
_BOOSTED_CLASSES = 30  # boosting grows a tree for each class in each round


@stored("member.quick_kernel")
class QuickKernel(KernelMember):
    tuning_rows: ClassVar[int] = 600
    effort: ClassVar[float] = 0.4
    tries_embedding: ClassVar[bool] = False


@stored("member.quick_knn")
class QuickKNN(KNNMember):
    tuning_rows: ClassVar[int] = 3000
    effort: ClassVar[float] = 0.4
    tries_embedding: ClassVar[bool] = False


@stored("member.embedded_kernel")
class EmbeddedKernel(KernelMember):
    tuning_rows: ClassVar[int] = 1000
    stops_early: ClassVar[bool] = True


@stored("member.embedded_knn")
class EmbeddedKNN(KNNMember):
    tuning_rows: ClassVar[int] = 3000
    stops_early: ClassVar[bool] = True


@stored("member.stopped_boosting")
class StoppedBoosting(GradientBoosting):
    stops_early: ClassVar[bool] = True

    def settled(self, stopped: list[Predictor]) -> "StoppedBoosting":
        sums = [found for found in map(scorer_of, stopped) if isinstance(found, TreeSum)]
        rounds = [len(found.trees.roots) // len(found.baseline) for found in sums]
        return self.model_copy(update={"max_iter": max(rounds, default=1)})


@stored("member.bounded_linear")
class BoundedLinear(Linear):
    """Its lines level off half a range beyond the data, or one mistyped value could cost it all."""

    def _splines(self, matrix: Floats) -> Splines:
        low, high = matrix.min(axis=0), matrix.max(axis=0)
        limits = np.array([low - (high - low) / 2, high + (high - low) / 2])
        return replace(super()._splines(matrix), limits=limits)


def is_large(sample: Sample) -> bool:
    """Whether a fold has enough rows to stop a learner by. Every fold of a table says the same."""
    return len(sample.place[0].one_of_each()) >= _LARGE_ROWS


def builtin_dictionary(sample: Sample, features: Features) -> list[Member]:
    n_rows, width = len(sample.one_of_each()), sample.target.width
    n_features = len(leading(sample.table, features, DesignLearner.most_coordinates))
    is_kernel_quick = len(sample) * max(1, width / 10) <= _KERNEL_ROWS
    local = QuickKernel() if is_kernel_quick else QuickKNN()
    additive = Additive(n_knots=min(max(1000 // n_features, 3), 10))
    members: list[Member] = [local]
    if n_rows * width * n_features <= _LOGISTIC_CELLS or width <= 2:
        members[:0] = [BoundedLinear(), additive]
    flexible: list[Member] = []
    if is_large(sample):
        flexible.append(Network(n_steps=int(np.clip(n_rows / 2, 2000, 30_000 / (1 + width / 100)))))
        if n_rows <= _EMBEDDED_ROWS:
            embedded = EmbeddedKernel if is_kernel_quick else EmbeddedKNN
            members.append(embedded(name="embedding", scaling="embedding"))
    if width <= _BOOSTED_CLASSES:
        flexible.append((_stopped_boosting if is_large(sample) else _boosting)(n_rows, width))
    forests = [_forest(n_rows, width, leaf) for leaf in (2, 3)]
    has_forests = n_rows * n_features * max(1, width / 10) <= _FOREST_CELLS
    members += [*flexible, *forests[:has_forests]]
    if sample.target.is_binary or not sample.target.classes:
        corrections = {local.kind: local} | ({"extra_trees": forests[1]} if has_forests else {})
        members += [
            Corrected(name=f"additive+{kind}", trend=additive, correction=correction)
            for kind, correction in corrections.items()
        ]
    if is_skewed(sample):
        members += [Logged(member=m) for m in (flexible if is_large(sample) else members[-1:])]
    return members


def _stopped_boosting(n_rows: int, width: int) -> StoppedBoosting:
    rounds = 1000 / max(1, width / 4) ** 0.5
    return StoppedBoosting(
        max_iter=int(rounds),
        learning_rate=0.07,
        max_features=0.35,
        min_samples_leaf=8,
        l2_regularization=2.0,
    )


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
