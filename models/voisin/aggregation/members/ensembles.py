"""Forests and boosting as members, kept as arrays of nodes."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field
from sklearn import ensemble

from voisin.aggregation.members.learned import DesignLearner, Link, Problem, Scorer, for_task
from voisin.columns.design import as_float32
from voisin.data.sample import Sample
from voisin.local.trees import Trees
from voisin.support.arrays import Array, Floats
from voisin.support.settings import Count, NotBoolean
from voisin.support.tags import stored

TreeCount = Annotated[int, Field(ge=1, le=5000), NotBoolean]
Share = Annotated[float, Field(gt=0, le=1), NotBoolean]


class Ensemble(DesignLearner):
    min_samples_leaf: Count = 1
    """The least number of rows in a leaf."""
    max_depth: Count | None = None
    """The depth of a tree. By default it has no limit."""
    max_features: Share = 1.0
    """The share of the features that each split considers."""

    most_indicators: ClassVar[int] = 8
    means_from: ClassVar[int] = 4

    def _parameters(self, sample: Sample) -> dict[str, Any]:
        """The fields that are scikit-learn's own parameters, which is all but three."""
        return self.model_dump(exclude={"kind", "name", "features"}) | {
            "random_state": sample.random_state
        }


@stored("member.random_forest")
class RandomForest(Ensemble):
    """scikit-learn's random forest."""

    kind: Literal["random_forest"] = "random_forest"
    n_estimators: TreeCount = 100
    """The number of trees."""
    max_features: Share = 0.5
    """The share of the features that each split considers."""

    link: ClassVar[Link] = "identity"
    estimators: ClassVar = (ensemble.RandomForestRegressor, ensemble.RandomForestClassifier)

    def fit_scorer(self, problem: Problem) -> Scorer:
        (matrix, y, weights), sample = problem.rows, problem.sample
        forest = for_task(sample, *self.estimators)(**self._parameters(sample))
        forest.fit(as_float32(matrix), y, weights)
        values = np.concatenate([tree.tree_.value[:, 0] for tree in forest.estimators_])
        trees = Trees.from_sklearn(forest.estimators_)
        return TreeSum(trees, values / self.n_estimators, np.zeros(values.shape[1]))


@stored("member.extra_trees")
class ExtraTrees(RandomForest):
    """scikit-learn's extremely randomised trees."""

    kind: Literal["extra_trees"] = "extra_trees"  # type: ignore[assignment]

    estimators: ClassVar = (ensemble.ExtraTreesRegressor, ensemble.ExtraTreesClassifier)


@stored("member.gradient_boosting")
class GradientBoosting(Ensemble):
    """scikit-learn's histogram gradient boosting, with no early stopping."""

    kind: Literal["gradient_boosting"] = "gradient_boosting"
    max_iter: TreeCount = 100
    """The number of rounds."""
    learning_rate: Share = 0.1
    """What each tree is multiplied by."""
    max_leaf_nodes: Annotated[int, Field(ge=2, le=4096), NotBoolean] = 31
    """The most leaves that a tree has."""
    min_samples_leaf: Count = 20
    """The least number of rows in a leaf."""
    l2_regularization: Annotated[float, Field(ge=0, le=1e9), NotBoolean] = 0.0
    """The penalty on the leaves' squared values."""

    link: ClassVar[Link] = "logistic"

    def fit_scorer(self, problem: Problem) -> Scorer:
        (matrix, y, weights), sample = problem.rows, problem.sample
        kinds = ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier
        booster = for_task(sample, *kinds)(early_stopping=False, **self._parameters(sample))
        if (watched := problem.watched) is None:
            booster.fit(as_float32(matrix), y, weights)
        else:
            booster.set_params(early_stopping=True, n_iter_no_change=int(2 / self.learning_rate))
            others = {"X_val": as_float32(watched.matrix), "y_val": watched.y}
            booster.fit(as_float32(matrix), y, weights, sample_weight_val=watched.weights, **others)
        n_rounds = max(booster.validation_score_.argmax(), 1) if watched else booster.n_iter_
        # scikit-learn has no public view of these trees. A test holds ours to its predictions.
        nodes = [tree.nodes for by_class in booster._predictors[:n_rounds] for tree in by_class]
        trees = Trees.join(list(map(_boosted_tree, nodes)), matrix.shape[1])
        values = np.concatenate([tree["value"] for tree in nodes])[:, None]
        return TreeSum(trees, values, booster._baseline_prediction.ravel())


def _boosted_tree(nodes: Array) -> list[Array]:
    left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64))
    return [nodes["feature_idx"], left, nodes["right"], nodes["num_threshold"]]


@stored("trees.scorer")
@dataclass(frozen=True, eq=False)
class TreeSum(Scorer):
    trees: Trees
    values: Floats
    baseline: Floats

    def scores(self, matrix: Floats) -> Floats:
        return self.trees.sum(as_float32(matrix), self.values, len(self.baseline)) + self.baseline

    def seconds_per_row(self) -> float:
        n_trees = len(self.trees.roots)
        return 2e-8 * n_trees * float(np.log2(2 * len(self.values) / n_trees))
