"""Local averaging and convex aggregation, as scikit-learn estimators."""

from voisin.aggregation.simplex import SimplexSolution, simplex_least_squares
from voisin.diagnostics import Diagnostics
from voisin.estimator import Estimator, Fitted
from voisin.estimators import (
    AggregateClassifier,
    AggregateRegressor,
    KernelClassifier,
    KernelRegressor,
    KNNClassifier,
    KNNRegressor,
    PartitionClassifier,
    PartitionRegressor,
)
from voisin.explanation import Explanation, MemberPrediction, Neighbor
from voisin.files import dumps, load, loads, save
from voisin.frames import column_type
from voisin.identifiers import ColumnWarning
from voisin.model import Answer, Description, Input, RowWarning
from voisin.recipe import Method, Plan, Recipe, plan
from voisin.risk import Risk, RiskReport
from voisin.settings import Label
from voisin.table import ColumnType
from voisin.validation import Validation
from voisin.warmup import warm_up

__all__ = [
    "AggregateClassifier",
    "AggregateRegressor",
    "Answer",
    "ColumnType",
    "ColumnWarning",
    "Description",
    "Diagnostics",
    "Estimator",
    "Explanation",
    "Fitted",
    "Input",
    "KNNClassifier",
    "KNNRegressor",
    "KernelClassifier",
    "KernelRegressor",
    "Label",
    "MemberPrediction",
    "Method",
    "Neighbor",
    "PartitionClassifier",
    "PartitionRegressor",
    "Plan",
    "Recipe",
    "Risk",
    "RiskReport",
    "RowWarning",
    "SimplexSolution",
    "Validation",
    "column_type",
    "dumps",
    "load",
    "loads",
    "plan",
    "save",
    "simplex_least_squares",
    "warm_up",
]
