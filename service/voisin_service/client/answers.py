"""The service's answers, as typed dictionaries. The OpenAPI document describes each field.

The service's own schemas would import the estimators, which takes longer than most calls.
"""

from typing import Any, Literal, NotRequired, TypedDict

Label = bool | int | float | str
Status = Literal["queued", "running", "ready", "failed", "cancelled"]


class Dataset(TypedDict):
    id: str
    name: str | None
    n_rows: int
    columns: list[dict[str, Any]]
    read_as: dict[str, Any]
    created_at: str


class Risk(TypedDict):
    n: int
    squared: float
    squared_se: float | None
    rmse: float | None
    mae: float | None
    mape: float | None
    r2: float | None
    zero_one: float | None
    log_loss: float | None
    confusion: list[list[int]] | None
    auc: float | None
    average_precision: float | None


class ColumnRisk(Risk):
    column: str


class MemberRisk(Risk):
    member: str


class MeasuredRisk(Risk):
    n_in_training: int | None
    new_rows: Risk | None


class RiskReport(TypedDict):
    empirical: Risk | None
    held_out: Risk | None
    baseline: Risk | None
    best_member: Risk | None
    mean_of_members: Risk | None
    best_single: MemberRisk | None
    later: ColumnRisk | None
    new_groups: ColumnRisk | None


class Model(TypedDict):
    id: str
    name: str | None
    version: int | None
    aliases: list[str]
    status: Status
    progress: float
    error: str | None
    task: Literal["regression", "classification"]
    features: list[str]
    classes: list[Label] | None
    positive_class: Label | None
    non_negative: bool
    inputs: list[dict[str, Any]]
    ignored: list[str]
    warnings: list[dict[str, str]]
    n_rows: int
    n_rows_dropped: int
    fitted: dict[str, Any] | None
    risk: RiskReport | None
    request: dict[str, Any]
    pinned: dict[str, str]
    imported: bool
    report: str | None
    created_at: str


class Batch(TypedDict):
    id: str
    status: Status
    progress: float
    error: str | None
    model: str
    dataset: str
    n_rows: int
    options: dict[str, Any]
    result: str | None
    created_at: str


class Prediction(TypedDict):
    model: str
    predictions: list[Label]
    empty: list[int]
    warnings: list[dict[str, Any]]
    classes: NotRequired[list[Label]]
    probabilities: NotRequired[list[list[float]]]
    lower: NotRequired[list[float]]
    upper: NotRequired[list[float]]
    sets: NotRequired[list[list[Label]]]
    quantiles: NotRequired[list[list[float]]]
    standard_error: NotRequired[list[float]]
    mean_lower: NotRequired[list[float]]
    mean_upper: NotRequired[list[float]]
    slopes: NotRequired[dict[str, list[float | None]]]
    kept: NotRequired[dict[str, list[Any]]]
