"""Batches, as clients request and see them."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from voisin_service.schemas.jobs import Status
from voisin_service.schemas.models import WaitQuery
from voisin_service.schemas.pages import Page
from voisin_service.schemas.predictions import AnswerOptions


class BatchRequest(BaseModel):
    """What to score."""

    model_config = ConfigDict(extra="forbid")

    dataset: str = Field(
        max_length=200,
        description="The dataset: its id, or a name, which means the newest dataset of that name.",
        examples=["penguins"],
    )


class BatchQuery(WaitQuery, AnswerOptions):
    pass


class Batch(BaseModel):
    """The scoring of a stored dataset into a new one."""

    id: str = Field(description="The batch's id.")
    status: Status = Field(description="How far the batch is.")
    progress: float = Field(description="The share of the work that is done, from 0 to 1.")
    error: str | None = Field(description="Why the batch failed.")
    model: str = Field(description="The id of the model that scores.")
    dataset: str = Field(description="The id of the dataset that is scored.")
    n_rows: int = Field(description="The number of rows to score.")
    options: AnswerOptions = Field(description="What was asked for beside the predictions.")
    result: str | None = Field(
        description="Once ready, the id of the new dataset: one row for each row scored, in order."
    )
    created_at: datetime = Field(description="When the batch was requested.")


class BatchPage(Page[Batch]):
    """Batches, the newest first."""
