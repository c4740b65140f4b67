"""What a client may say about a table, and the record of how it was read."""

import re
from collections.abc import Mapping
from itertools import chain
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from voisin.support.errors import quote

from .errors import TableError

ColumnType = Literal["number", "boolean", "category", "datetime", "vector"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
Format = Literal["csv", "json", "jsonl", "parquet", "arrow", "xlsx", "xls"]

_TYPED_NAME = re.compile(rf"(?s)(.+?)[:=]\s*({'|'.join(get_args(ColumnType))})\s*(?:,|\Z)|(.+)")


class ReadOptions(BaseModel):
    """Query parameters that settle an ambiguous table. Most tables need none."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    encoding: str | None = None
    """The text encoding, such as `cp1250` or `big5`. The `charset` of `Content-Type` says the
    same. The commonest ones are told from the content."""
    separator: str | None = None
    """The character between the cells of a CSV file, or one of the words `comma`, `semicolon`,
    `tab`, `pipe` and `space`."""
    decimal: DecimalMark | None = None
    """The decimal mark. The other of the two then separates thousands."""
    date_order: DateOrder | None = None
    """The order of day, month and year in dates such as 01/02/2024."""
    missing: list[str] | None = None
    """Values that mean a missing cell in every column, such as `NA,-999`. Send it empty to say
    that `NA` in a text column is a real value."""
    types: list[str] | None = None
    """Column types, such as `zip:category,sold:datetime`. A type is `number`, `boolean`,
    `category`, `datetime` or `vector`."""
    header_row: Annotated[int, Field(ge=0, le=99)] | Literal["none"] | None = None
    """The row of a CSV file or sheet that names the columns, counted from 0. With `none`, they
    are named `column_1`, `column_2` and so on."""
    sheet: str | None = None
    """The name of the sheet to read in a workbook."""

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """From Python's keywords, where a list may be one value, and `types` a mapping."""
        given = dict(options)
        if isinstance(types := given.get("types"), Mapping):
            given["types"] = [f"{name}:{type_}" for name, type_ in types.items()]
        for name in ("missing", "types"):
            if (value := given.get(name)) is not None:
                given[name] = list(map(str, value if isinstance(value, list | tuple) else [value]))
        try:
            return cls(**given)
        except ValidationError as error:
            fault = error.errors()[0]
            raise TableError(
                f"{fault['loc'][0]}={fault['input']!r} cannot be used: {fault['msg']}. "
                f"The options are {', '.join(cls.model_fields)}."
            ) from error

    def missing_markers(self) -> list[str] | None:
        if self.missing is None:
            return None
        markers = (marker.strip() for entry in self.missing for marker in entry.split(","))
        return [marker for marker in markers if marker]

    def column_types(self) -> dict[str, ColumnType]:
        types: dict[str, ColumnType] = {}
        for name, type_, rest in chain(*map(_TYPED_NAME.findall, self.types or ())):
            if rest:
                raise TableError(
                    f"types has {quote(rest)}; write COLUMN:TYPE, where the type "
                    "is number, boolean, category, datetime or vector."
                )
            types[name.strip()] = type_
        return types


class ReadAs(BaseModel):
    """How a table was read. A field is null when it did not apply."""

    model_config = ConfigDict(frozen=True)

    format: Format = Field(description="As told from the content.")
    encoding: str | None = Field(None, description="Of a text file.")
    separator: str | None = Field(None, description="Between the cells of a text file.")
    decimal: DecimalMark | None = Field(None, description="The mark that the numbers showed.")
    date_order: DateOrder | None = Field(None, description="The order that the dates showed.")
    missing: list[str] | None = Field(None, description="Null unless the client gave it.")
    header_row: int | Literal["none"] | None = Field(None, description="Rows above were skipped.")
    sheet: str | None = Field(None, description="Of a workbook.")
    units: dict[str, str] = Field({}, description="Of the columns whose numbers had one.")
    spellings: dict[str, dict[str, str]] = Field(
        {}, description="For a column of few values that may be labels, how each was written."
    )
