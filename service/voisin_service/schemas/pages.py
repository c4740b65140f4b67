"""Lists, a page at a time."""

from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

Item = TypeVar("Item")

CURSOR = r"^[a-z]+_[0-9a-f]{24}$"


class PageQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(default=100, ge=1, le=1000, description="The most items on the page.")
    cursor: str | None = Field(
        default=None,
        pattern=CURSOR,
        description="The `next` of the previous page.",
    )


class Page(BaseModel, Generic[Item]):
    """One page of a list."""

    items: list[Item] = Field(description="What is on this page.")
    next: str | None = Field(description="The `cursor` of the next page, or null on the last.")
