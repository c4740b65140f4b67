"""The JSON forms of a table. They document it; the table reader is what checks a body."""

from pydantic import BaseModel, ConfigDict, Field

Cell = bool | float | str | list[float] | None


class _Form(BaseModel):
    model_config = ConfigDict(extra="forbid")


class TableOfRows(_Form):
    """A table, row by row."""

    rows: list[dict[str, Cell] | list[Cell]] = Field(
        description="Records; or, for a model, lists of values in the order of its `features`."
    )


class TableOfColumns(_Form):
    """A table, column by column."""

    columns: dict[str, list[Cell]] = Field(description="The values of each column, by its name.")


class StoredTable(_Form):
    """The rows of a stored dataset. For the routes of a model, with an admin key."""

    dataset: str = Field(description="The dataset's id or name.")


class JoinedTables(_Form):
    """The rows of several stored datasets, one after another. For a new dataset."""

    concat: list[str] = Field(description="The ids or names of datasets with the same columns.")


JSON_FORMS = (TableOfRows, TableOfColumns, StoredTable, JoinedTables)
