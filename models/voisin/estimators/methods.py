"""The public estimators: four methods, each for regression and for classification."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from voisin.aggregation.aggregate import Aggregate
from voisin.aggregation.members.foreign import Foreign
from voisin.aggregation.members.member import Member
from voisin.data.encoding import backend_of
from voisin.estimators.base import Classifier, Estimator, Regressor
from voisin.estimators.onnx import OnnxClassifier, OnnxRegressor
from voisin.fitting.model import TrainedModel
from voisin.local.kernel import Kernel
from voisin.local.knn import KNN
from voisin.local.partition import Partition
from voisin.onnx.graph import Onnx
from voisin.support.arrays import Floats
from voisin.support.errors import Refusal
from voisin.support.settings import Label

Width = float | Mapping[str, float] | str


class _Partition(Estimator):
    def __init__(
        self,
        cells: str | None = None,
        cell_width: Width | None = None,
        edges: Mapping[str, Sequence[float]] | None = None,
        scaling: str = "auto",
        on_empty: str = "mean",
        features: list[str] | None = None,
        random_state: Any = 0,
        n_cells: int | str | None = None,
    ) -> None:
        self.n_cells = n_cells
        self.cells = cells
        self.cell_width = cell_width
        self.edges = edges
        self.scaling = scaling
        self.on_empty = on_empty
        self.features = features
        self.random_state = random_state

    def _method(self, X: Any) -> Partition:
        return Partition.parse(self._settings())

    @property
    def cell_width_(self) -> float | dict[str, float] | None:
        return self._chosen("cell_width")


class _KNN(Estimator):
    def __init__(
        self,
        n_neighbors: int | str = "auto",
        scaling: str = "auto",
        features: list[str] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.scaling = scaling
        self.features = features
        self.random_state = random_state

    def _method(self, X: Any) -> KNN:
        return KNN.parse(self._settings())

    @property
    def n_neighbors_(self) -> int:
        return int(self._chosen("n_neighbors"))


class _Kernel(Estimator):
    def __init__(
        self,
        kernel: str = "auto",
        bandwidth: Width = "auto",
        degree: int = 0,
        ridge: float | str = "auto",
        scaling: str = "auto",
        on_empty: str = "mean",
        features: list[str] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.degree = degree
        self.ridge = ridge
        self.scaling = scaling
        self.on_empty = on_empty
        self.features = features
        self.random_state = random_state

    def _method(self, X: Any) -> Kernel:
        return Kernel.parse(self._settings())

    @property
    def bandwidth_(self) -> float | dict[str, float]:
        return self._chosen("bandwidth")

    @property
    def ridge_(self) -> float | None:
        return self._chosen("ridge")


class _Aggregate(Estimator):
    def __init__(
        self,
        dictionary: Sequence[Any] | None = None,
        solver: str = "erm",
        n_draws: int | None = None,
        features: list[str] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.dictionary = dictionary
        self.solver = solver
        self.n_draws = n_draws
        self.features = features
        self.random_state = random_state

    def _method(self, X: Any) -> Aggregate:
        method = Aggregate.parse(self._settings() | {"dictionary": None})
        if self.dictionary is None:
            return method
        members = [_member(entry, backend_of(X)) for entry in self.dictionary]
        return method.with_members(members)

    @property
    def weights_(self) -> Floats:
        """Of the members, in dictionary order."""
        return np.array([member.weight for member in self._chosen("members")])


def _member(entry: Any, backend: str | None) -> Member:
    """A member from its JSON form or from an estimator, either of which may follow a name."""
    name, entry = entry if isinstance(entry, tuple) else (None, entry)
    if isinstance(entry, _Partition | _KNN | _Kernel):
        entry = {**dict(entry._method(None)), "features": entry.features}
    elif isinstance(entry, OnnxRegressor | OnnxClassifier):
        entry = {"kind": "model", "model": entry}
    elif isinstance(getattr(entry, "estimator", None), Estimator) and hasattr(entry, "model_"):
        entry = {"kind": "model", "model": entry}  # a FrozenEstimator around one of ours
    if isinstance(entry, Mapping):
        (entry,) = Aggregate.parse({"dictionary": [entry]}).dictionary or []
    if isinstance(entry, BaseEstimator):
        entry = Foreign(estimator=entry, backend=backend)
    if not isinstance(entry, Member):
        raise Refusal(f"A member is a mapping with a `kind`, or an estimator; got {entry!r}.")
    return entry.model_copy(update={"name": name}) if name else entry


class PartitionRegressor(Regressor, _Partition):
    """The mean of the training rows in the same cell.

    Parameters
    ----------
    cells : {"grid", "tree", "quantile"}, optional
        The boxes of a pruned tree, unless `cell_width`, `edges` or `n_cells` is given.
    cell_width : float, mapping or "auto", optional
        The grid's cells are `[jh, (j+1)h)`; a value within rounding of an edge is on it.
    edges : mapping of feature name to rising edges, optional
        An array's columns are named `x0`, `x1`, and so on.
    scaling : {"auto", "none", "standard", "learned"}
        `auto` is `none` when a width or edges are given.
    on_empty : {"mean", "zero"}
        The prediction in a cell that holds no training row.
    features : list of str, optional
        By default every column but the identifiers that name a single row.
    random_state : int
    non_negative : bool, optional
        Whether predictions and bounds stop at 0.
    n_cells : int or "auto", optional
        The cells of equal counts along each number. Equal values share a cell.

    References
    ----------
    Devroye, Györfi and Lugosi, A Probabilistic Theory of Pattern Recognition (1996), chapter 6.

    Examples
    --------
    >>> model = PartitionRegressor(cell_width=1).fit([[0.2], [0.7], [1.5]], [1, 3, 8])
    >>> model.predict([[0.5], [1.0], [9.0]])
    array([2., 8., 4.])
    """

    def __init__(
        self,
        cells: str | None = None,
        cell_width: Width | None = None,
        edges: Mapping[str, Sequence[float]] | None = None,
        scaling: str = "auto",
        on_empty: str = "mean",
        features: list[str] | None = None,
        random_state: Any = 0,
        non_negative: bool | None = None,
        n_cells: int | str | None = None,
    ) -> None:
        super().__init__(
            cells, cell_width, edges, scaling, on_empty, features, random_state, n_cells
        )
        self.non_negative = non_negative


class PartitionClassifier(Classifier, _Partition):
    """The commonest class in the cell, and the last among equals. See `PartitionRegressor`."""

    def __init__(
        self,
        cells: str | None = None,
        cell_width: Width | None = None,
        edges: Mapping[str, Sequence[float]] | None = None,
        scaling: str = "auto",
        on_empty: str = "mean",
        features: list[str] | None = None,
        random_state: Any = 0,
        positive_class: Label | None = None,
        n_cells: int | str | None = None,
    ) -> None:
        super().__init__(
            cells, cell_width, edges, scaling, on_empty, features, random_state, n_cells
        )
        self.positive_class = positive_class


class KNNRegressor(Regressor, _KNN):
    """The mean of the k nearest rows. Rows tied with the k-th share what is left equally.

    Parameters
    ----------
    n_neighbors : int or "auto"
        `auto` is the k of least leave-one-out risk.
    scaling : {"auto", "none", "standard", "learned", "embedding"}
        `auto` is the better of `learned` and `embedding`, or `none` for a single number.
    features : list of str, optional
        By default every column but the identifiers that name a single row.
    random_state : int
    non_negative : bool, optional
        Whether predictions and bounds stop at 0.

    References
    ----------
    Devroye, Györfi and Lugosi, A Probabilistic Theory of Pattern Recognition (1996), chapter 6.

    Examples
    --------
    >>> KNNRegressor(1, scaling="none").fit([[-1], [1], [5]], [10, 20, 99]).predict([[0]])
    array([15.])
    """

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        scaling: str = "auto",
        features: list[str] | None = None,
        random_state: Any = 0,
        non_negative: bool | None = None,
    ) -> None:
        super().__init__(n_neighbors, scaling, features, random_state)
        self.non_negative = non_negative


class KNNClassifier(Classifier, _KNN):
    """The commonest class of the k nearest rows, and the last among equals. See `KNNRegressor`."""

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        scaling: str = "auto",
        features: list[str] | None = None,
        random_state: Any = 0,
        positive_class: Label | None = None,
    ) -> None:
        super().__init__(n_neighbors, scaling, features, random_state)
        self.positive_class = positive_class


class KernelRegressor(Regressor, _Kernel):
    """Nadaraya-Watson: the mean of the targets, weighted by `K(‖x − x_i‖ / bandwidth)`.

    Parameters
    ----------
    kernel : {"auto", "gaussian", "laplace", "epanechnikov", "tricube"}
        `auto` is Laplace's exp(−t) on an embedding, and otherwise the Gaussian exp(−t²), with no
        ½. Far from the data, the Gaussian gives the nearest row.
    bandwidth : float, mapping or "auto"
        `auto` is the one of least leave-one-out risk.
    degree : {0, 1}
        1 fits a weighted line in place of the mean.
    ridge : float or "auto"
        The penalty on that line's slopes.
    scaling : {"auto", "none", "standard", "learned", "embedding"}
        As for `KNNRegressor`, but `auto` is `none` when a bandwidth is given.
    on_empty : {"mean", "zero"}
        The prediction where a compact kernel reaches no training row.
    features : list of str, optional
        By default every column but the identifiers that name a single row.
    random_state : int
    non_negative : bool, optional
        Whether predictions and bounds stop at 0.

    References
    ----------
    Hastie, Tibshirani and Friedman, The Elements of Statistical Learning (2009), chapter 6.

    Examples
    --------
    >>> model = KernelRegressor(bandwidth=0.1).fit([[0], [1], [2]], [3, 5, 7])
    >>> model.predict([[0.5], [1000]])
    array([4., 7.])
    """

    def __init__(
        self,
        kernel: str = "auto",
        bandwidth: Width = "auto",
        degree: int = 0,
        ridge: float | str = "auto",
        scaling: str = "auto",
        on_empty: str = "mean",
        features: list[str] | None = None,
        random_state: Any = 0,
        non_negative: bool | None = None,
    ) -> None:
        super().__init__(
            kernel, bandwidth, degree, ridge, scaling, on_empty, features, random_state
        )
        self.non_negative = non_negative


class KernelClassifier(Classifier, _Kernel):
    """The class of most kernel weight, and the last among equals. See `KernelRegressor`."""

    def __init__(
        self,
        kernel: str = "auto",
        bandwidth: Width = "auto",
        degree: int = 0,
        ridge: float | str = "auto",
        scaling: str = "auto",
        on_empty: str = "mean",
        features: list[str] | None = None,
        random_state: Any = 0,
        positive_class: Label | None = None,
    ) -> None:
        super().__init__(
            kernel, bandwidth, degree, ridge, scaling, on_empty, features, random_state
        )
        self.positive_class = positive_class


class AggregateRegressor(Regressor, _Aggregate):
    """The convex combination of a dictionary's members that has the least squared risk.

    Members that learn are cross-fitted for the weights, so none gains by remembering a row.

    Parameters
    ----------
    dictionary : list, optional
        Each member is a mapping such as `{"kind": "column", "column": "forecast"}`, any
        scikit-learn estimator, or a pair of a name and either. The default is built in.
    solver : {"erm", "maurey", "greedy", "select", "span"}
    n_draws : int, optional
        The number of members that `maurey` and `greedy` average.
    features : list of str, optional
        By default every column but the identifiers that name a single row.
    random_state : int
    non_negative : bool, optional
        Whether predictions and bounds stop at 0.

    References
    ----------
    Lecué, Empirical risk minimization is optimal for the convex aggregation problem (Bernoulli).

    Examples
    --------
    >>> model = AggregateRegressor([{"kind": "columns"}]).fit({"f": [0, 1], "g": [4, 5]}, [1, 2])
    >>> model.weights_.round(6)
    array([0.75, 0.25])
    """

    def __init__(
        self,
        dictionary: Sequence[Any] | None = None,
        solver: str = "erm",
        n_draws: int | None = None,
        features: list[str] | None = None,
        random_state: Any = 0,
        non_negative: bool | None = None,
    ) -> None:
        super().__init__(dictionary, solver, n_draws, features, random_state)
        self.non_negative = non_negative


class AggregateClassifier(Classifier, _Aggregate):
    """The best convex combination of members' class probabilities. See `AggregateRegressor`."""

    def __init__(
        self,
        dictionary: Sequence[Any] | None = None,
        solver: str = "erm",
        n_draws: int | None = None,
        features: list[str] | None = None,
        random_state: Any = 0,
        positive_class: Label | None = None,
    ) -> None:
        super().__init__(dictionary, solver, n_draws, features, random_state)
        self.positive_class = positive_class


_BY_LEARNER: dict[type, tuple[type[Estimator], type[Estimator]]] = {
    Partition: (PartitionRegressor, PartitionClassifier),
    KNN: (KNNRegressor, KNNClassifier),
    Kernel: (KernelRegressor, KernelClassifier),
    Aggregate: (AggregateRegressor, AggregateClassifier),
    Onnx: (OnnxRegressor, OnnxClassifier),
}


def estimator_of(model: TrainedModel) -> Estimator:
    """The fitted estimator around a model, with the parameters that would fit it again."""
    fit = model.fit
    names = [fit.sample.table.columns[j].name for j in fit.features]
    estimator = _BY_LEARNER[type(fit.learner)][bool(fit.sample.target.classes)]()
    settings = {name: getattr(fit.learner, name) for name in estimator._settings()}
    if fit.sample.target.positive_is_named:
        settings["positive_class"] = fit.sample.target.positive_class
    if "non_negative" in estimator.get_params(deep=False):
        settings["non_negative"] = fit.sample.target.non_negative
    estimator.set_params(**settings, features=names, random_state=fit.sample.random_state)
    return estimator._adopt(model)
