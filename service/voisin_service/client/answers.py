"""The service's answers, as typed dictionaries. The OpenAPI document describes each field.

The service's own schemas would import the estimators, which takes longer than most calls.
"""

from typing import Any, Literal, NotRequired, TypedDict

Label = bool | int | float | str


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
    r2: float | None
    zero_one: float | None
    confusion: list[list[int]] | None
    auc: float | None
    average_precision: float | None


class RiskReport(TypedDict):
    empirical: Risk
    held_out: Risk | None
    baseline: Risk | None
    best_member: Risk | None


class Model(TypedDict):
    id: str
    name: str | None
    version: int | None
    aliases: list[str]
    status: Literal["queued", "running", "ready", "failed", "cancelled"]
    progress: float
    error: str | None
    task: Literal["regression", "classification"]
    features: list[str]
    classes: list[Label] | None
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
    kept: NotRequired[dict[str, list[Any]]]
