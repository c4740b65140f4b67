"""A table in any of the forms that Python users hold, as the body of a request."""

import io
import json
import re
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from narwhals.typing import IntoDataFrame

TableLike: TypeAlias = "str | PathLike[str] | bytes | list[Any] | dict[str, Any] | IntoDataFrame"

_DATASET_ID = re.compile(r"ds_[0-9a-f]+")


def dataset_id(table: TableLike) -> str | None:
    """The id, if the table is a stored dataset."""
    return table if isinstance(table, str) and _DATASET_ID.fullmatch(table) else None


def table_body(table: TableLike) -> bytes:
    if stored := dataset_id(table):
        return _json({"dataset": stored})
    match table:
        case bytes():
            return table
        case str() | PathLike():
            return Path(table).read_bytes()
        case list():
            return _json({"rows": table})
        case dict():
            return _json({"columns": table})
    return _parquet(table)


def _json(document: dict[str, Any]) -> bytes:
    return json.dumps(document, allow_nan=False).encode()


def _parquet(frame: "IntoDataFrame") -> bytes:
    import narwhals  # only a caller that has a data frame pays for it

    buffer = io.BytesIO()
    # Through polars, since pandas would write its index as one more column, and so a feature.
    narwhals.from_native(frame, eager_only=True).to_polars().write_parquet(buffer)
    return buffer.getvalue()
