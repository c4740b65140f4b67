"""Local averaging and convex aggregation, as scikit-learn estimators."""

from voisin.aggregation.simplex import SimplexSolution, simplex_least_squares
from voisin.assessment.diagnostics import Diagnostics
from voisin.assessment.drift import ColumnDrift, Drift
from voisin.assessment.effects import Effects
from voisin.assessment.explanation import Explanation, MemberPrediction, Neighbor
from voisin.assessment.importance import Importance
from voisin.assessment.risk import ColumnRisk, MeasuredRisk, Risk, RiskReport
from voisin.assessment.validation import Validation
from voisin.data.column_warning import ColumnWarning
from voisin.estimators.base import Estimator
from voisin.estimators.methods import (
    AggregateClassifier,
    AggregateRegressor,
    KernelClassifier,
    KernelRegressor,
    KNNClassifier,
    KNNRegressor,
    PartitionClassifier,
    PartitionRegressor,
)
from voisin.estimators.onnx import OnnxClassifier, OnnxRegressor, from_onnx
from voisin.estimators.recipes import plan
from voisin.fitting.answer import Answer, Decision, Question
from voisin.fitting.description import Description, Input
from voisin.fitting.plan import Plan
from voisin.fitting.queries import RowWarning
from voisin.fitting.recipe import Fitted, Method, Recipe
from voisin.reading import ColumnType, column_type, read_table
from voisin.saving import dumps, load, loads, save
from voisin.streams.answer import StreamAnswer, StreamWarning
from voisin.streams.settings import StreamSettings
from voisin.streams.stream import Stream
from voisin.streams.summary import StreamSummary
from voisin.support.errors import Refusal
from voisin.support.settings import Label
from voisin.warmup import warm_up

__all__ = [
    "AggregateClassifier",
    "AggregateRegressor",
    "Answer",
    "ColumnDrift",
    "ColumnRisk",
    "ColumnType",
    "ColumnWarning",
    "Decision",
    "Description",
    "Diagnostics",
    "Drift",
    "Effects",
    "Estimator",
    "Explanation",
    "Fitted",
    "Importance",
    "Input",
    "KNNClassifier",
    "KNNRegressor",
    "KernelClassifier",
    "KernelRegressor",
    "Label",
    "MeasuredRisk",
    "MemberPrediction",
    "Method",
    "Neighbor",
    "OnnxClassifier",
    "OnnxRegressor",
    "PartitionClassifier",
    "PartitionRegressor",
    "Plan",
    "Question",
    "Recipe",
    "Refusal",
    "Risk",
    "RiskReport",
    "RowWarning",
    "SimplexSolution",
    "Stream",
    "StreamAnswer",
    "StreamSettings",
    "StreamSummary",
    "StreamWarning",
    "Validation",
    "column_type",
    "dumps",
    "from_onnx",
    "load",
    "loads",
    "plan",
    "read_table",
    "save",
    "simplex_least_squares",
    "warm_up",
]
