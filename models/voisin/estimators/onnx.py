"""Models that were trained elsewhere, as estimators."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import Field

from voisin.aggregation.fit import Fit
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.data.target import Target
from voisin.estimators.base import Classifier, Estimator, Regressor
from voisin.fitting.description import Source
from voisin.fitting.model import TrainedModel
from voisin.onnx.graph import FittedOnnx, Graph, Onnx
from voisin.support.arrays import Bools
from voisin.support.errors import Refusal, quote_all
from voisin.support.settings import Label, Settings


class _Onnx(Estimator):
    def __init__(self, features: list[str] | None = None, random_state: Any = 0) -> None:
        self.features, self.random_state = features, random_state

    def _method(self, X: Any) -> Onnx:
        raise Refusal(
            "An ONNX model cannot be fitted again. To weigh it against others, make it a member of"
            " an aggregate."
        )

    def __sklearn_clone__(self) -> Self:
        """It has nothing to forget, so it stays a member when its aggregate is cloned."""
        return self


class OnnxRegressor(Regressor, _Onnx):
    """What `from_onnx` gives for a graph that predicts a number."""


class OnnxClassifier(Classifier, _Onnx):
    """What `from_onnx` gives for a graph that predicts the probabilities of classes."""

    def __init__(
        self,
        features: list[str] | None = None,
        random_state: Any = 0,
        positive_class: Label | None = None,
    ) -> None:
        super().__init__(features, random_state)
        self.positive_class = positive_class


class OnnxNames(Settings):
    """What an ONNX file does not say."""

    target: str = Field(min_length=1)
    features: list[str] | None = None
    classes: list[Label] | None = Field(None, min_length=2)
    positive_class: Label | None = None


def from_onnx(
    source: Any,
    target: str,
    features: Sequence[str] | None = None,
    classes: Sequence[Label] | None = None,
    positive_class: Label | None = None,
) -> Estimator:
    """A fitted estimator that predicts by an ONNX model, which is checked and tried once.

    Parameters
    ----------
    source : path, bytes or onnx.ModelProto
    target : str
        The name of the column that it predicts.
    features : list of str, optional
        The columns of an input matrix, in the order of training. An input of one column is named
        as in the file, or by the feature that is spelled like it: `Sepal.Length` for
        `Sepal_Length`.
    classes : list, optional
        Names for classes that the file only numbers, in its order. Two names make a single output
        the probability of the second.
    positive_class : optional
        Of two classes, the one that thresholds and rankings are about.
    """
    if isinstance(source, str | PathLike):
        source = Path(source).read_bytes()
    lists: dict[str, Any] = {"features": features, "classes": classes}
    given = {name: v.tolist() if hasattr(v, "tolist") else v for name, v in lists.items()}
    names = OnnxNames.parse(given | {"target": target, "positive_class": positive_class})
    estimator = read_onnx(
        source if isinstance(source, bytes) else source.SerializeToString(), names
    )
    estimator.model_.fit.predictor.prepare()
    return estimator


def read_onnx(data: bytes, names: OnnxNames) -> Estimator:
    """The same, but nothing is run."""
    from voisin.onnx import inputs, outputs, proto

    with proto.reading():
        model = proto.parse(data)
        columns, feeds = inputs.read_inputs(model.graph, names.features or ())
        classes = outputs.read_output(model.graph, names.classes)
    features = [column.name for column in columns]
    for listed in ([*features, names.target], classes or []):
        if len(set(listed)) < len(listed):
            raise Refusal(f"The names {quote_all(listed)} must all differ.")
    target, order = Target(names.target), None
    if classes is not None:
        target = Target.of(pl.Series(names.target, classes, strict=False), "classification")
        order = np.argsort([target.position(label) for label in classes])
    fitted = FittedOnnx(producer=f"{model.producer_name} {model.producer_version}".strip()[:100])
    graph = Graph(np.frombuffer(model.SerializeToString(), np.uint8), columns, feeds, order, fitted)
    no_rows = Table(columns, np.zeros((0, len(columns))))
    sample = Sample(no_rows, np.zeros(0), target.naming(names.positive_class))
    estimator = (
        OnnxClassifier(features, 0, names.positive_class) if classes else OnnxRegressor(features)
    )
    return estimator._adopt(TrainedModel(Fit(Onnx(), sample, graph.inputs(), graph), Source()))


def answerable(estimator: Estimator, columns: Mapping[str, pl.Series]) -> Bools:
    """Which rows have all that the model needs. Only some graphs take missing values."""
    names = [column.name for column in estimator.description_.inputs]
    able = np.ones(len(columns[names[0]]), bool)
    if not estimator.model_.fit.has_unknown_rows():
        return able
    gaps = np.column_stack([columns[name].is_null().to_numpy() for name in names])
    patterns, firsts, ids = np.unique(gaps, return_index=True, return_inverse=True, axis=0)
    for i in np.flatnonzero(patterns.any(axis=1)):
        try:
            estimator.predict({name: columns[name].slice(firsts[i], 1) for name in names})
        except Refusal:
            able[ids == i] = False
    return able
