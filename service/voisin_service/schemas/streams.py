"""Streams, as clients request and see them."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from voisin import Label, StreamSettings, StreamSummary, StreamWarning
from voisin.reading import ReadOptions
from voisin_service.schemas.models import Name
from voisin_service.schemas.pages import Page
from voisin_service.schemas.predictions import _Keep


class _Named(BaseModel):
    name: Name = Field(description="What the stream is called in paths.")


# Pydantic lists the last base's fields first, and the name should come first.
class StreamRequest(StreamSettings, _Named):
    """What a stream combines, and how."""

    # FastAPI cannot take as a body a model whose building is deferred, as the library's is.
    model_config = ConfigDict(defer_build=False)


class StreamItem(StreamRequest):
    """A stream's request, with its defaults filled in, and its size."""

    id: str = Field(description="Tells it from an earlier stream of the same name.")
    pinned: dict[str, str] = Field(description="The id that each `model` member was pinned to.")
    report: str = Field(description="The path of its report.")
    created_at: datetime = Field(description="When it was made.")
    n_rows: int = Field(description="The merged rows, with or without a target.")
    n_series: int = Field(description="How many series they are in.")


class Stream(StreamSummary, StreamItem):
    """A stream, with its newest weights and its risks."""

    model_config = ConfigDict(defer_build=False)


class StreamPage(Page[StreamItem]):
    """Streams, the newest first."""


class StreamQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    series: str | None = Field(default=None, description="One series. By default, all of them.")
    since: str | None = Field(default=None, description="Only the rows of this time or later.")


class StreamReportQuery(StreamQuery):
    # Mail programs add parameters of their own to a link.
    model_config = ConfigDict(extra="ignore")


class HistoryQuery(StreamQuery):
    limit: int = Field(default=100, ge=1, le=1000, description="The most rows on the page.")
    cursor: str | None = Field(default=None, description="The `next` of the previous page.")


class RowsQuery(_Keep, ReadOptions):
    pass


class StreamPrediction(BaseModel):
    """One entry for each row sent, in order. Fields that do not apply are left out."""

    stream: str = Field(description="The name of the stream that answered.")
    predictions: list[Label | None] = Field(description="Null where no member is awake.")
    warnings: list[StreamWarning] = Field(description="Rows that deserve a second look.")
    ignored: list[str] = Field(description="Columns that `columns` did not take for members.")
    lower: list[float | None] | None = Field(
        default=None, description="For a regression. Null until a series has one error to go by."
    )
    upper: list[float | None] | None = Field(default=None, description="As `lower`.")
    classes: list[Label] | None = Field(default=None, description="For classes.")
    probabilities: list[list[float | None]] | None = Field(
        default=None, description="For each row, in the order of `classes`."
    )
    sets: list[list[Label]] | None = Field(
        default=None, description="For classes: those that hold the truth as often as `coverage`."
    )
    kept: dict[str, list[Any]] | None = Field(
        default=None, description="The columns named by `keep`."
    )


class HistoryRow(BaseModel):
    """A merged row, and what it is answered. Fields that do not apply are left out."""

    series: str | None = Field(default=None, description="As text.")
    time: float | str = Field(description="A number, a date, or a date and time in UTC.")
    key: str | None = Field(default=None, description="As text.")
    target: Label | None = Field(description="Null until it is known.")
    prediction: Label | None = Field(description="Null if no member is awake.")
    lower: float | None = Field(default=None, description="For a regression.")
    upper: float | None = Field(default=None, description="For a regression.")
    probabilities: dict[str, float | None] | None = Field(default=None, description="By class.")
    in_set: dict[str, bool] | None = Field(default=None, description="By class.")
    weights: dict[str, float] = Field(default={}, description="By member; 0 for one that slept.")
    forecasts: dict[str, float | None] | None = Field(
        default=None, description="For a regression, by member; null for one that slept."
    )


class HistoryPage(Page[HistoryRow]):
    """Rows, by series, time and key."""
