"""Datasets, as clients send and see them."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from voisin import ColumnType
from voisin.reading import ReadAs, ReadOptions
from voisin_service.schemas.pages import Page


class UploadQuery(ReadOptions):
    name: str | None = Field(
        default=None,
        max_length=200,
        description="A label that can stand for the id, until a newer dataset takes it.",
        examples=["penguins"],
    )


class DatasetColumn(BaseModel):
    """A column of a dataset."""

    name: str = Field(description="The column's header.")
    type: ColumnType = Field(description="What its values were read as.")
    n_missing: int = Field(description="The number of rows with no value.")
    length: int | None = Field(
        default=None, description="Of a vector.", exclude_if=lambda length: length is None
    )


class Dataset(BaseModel):
    """A stored table. It never changes."""

    model_config = ConfigDict(from_attributes=True)

    id: str = Field(description="The dataset's id.")
    name: str | None = Field(description="The label given at upload.")
    n_rows: int = Field(description="The number of rows.")
    columns: list[DatasetColumn] = Field(description="The columns, in order.")
    read_as: ReadAs = Field(description="How the file was read.")
    created_at: datetime = Field(description="When the dataset was stored.")


class DatasetPage(Page[Dataset]):
    """Datasets, the newest first."""


class RowsQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(default=100, ge=1, le=10_000, description="The most rows on a JSON page.")
    cursor: str = Field(
        default="0", pattern=r"^[0-9]{1,9}$", description="The `next` of the previous JSON page."
    )


class RowPage(Page[dict[str, Any]]):
    """Rows of a dataset, in its order."""
