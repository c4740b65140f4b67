"""A table in any of the forms that Python users hold, as the body of a request."""

import io
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from voisin_service.client.errors import Refused

if TYPE_CHECKING:
    from narwhals.typing import IntoDataFrame

TableLike: TypeAlias = "str | PathLike[str] | bytes | list[Any] | Mapping[str, Any] | IntoDataFrame"

_PATH = re.compile(
    r"[/\\]|\.([ct]sv|txt|jsonl?|ndjson|parquet|arrow|feather|xlsx?|gz|bz2|zst|zip)$", re.I
)


def stored_dataset(table: TableLike) -> str | None:
    """The id or the name, if the table is a stored dataset.

    What looks like a path is one, or a mistyped folder would silently bring an older upload.
    """
    if isinstance(table, str):
        return None if _PATH.search(table) or os.path.isfile(table) else table
    is_reference = isinstance(table, dict) and len(table) == 1
    stored = table.get("dataset") if isinstance(table, dict) and is_reference else None
    return stored if isinstance(stored, str) else None


def table_body(table: TableLike, is_upload: bool) -> bytes:
    if not is_upload and (stored := stored_dataset(table)):
        return json.dumps({"dataset": stored}).encode()
    match table:
        case bytes():
            return table
        case str() | PathLike():
            return Path(table).expanduser().read_bytes()
        case list():
            return _rows(table)
        case dict() if not is_upload:
            # A model reads columns as its own types in any format, and JSON is the quickest.
            with suppress(TypeError, ValueError):
                return json.dumps({"columns": table}, allow_nan=False).encode()
    return _arrow(table)


def _rows(rows: list[Any]) -> bytes:
    """NumPy's scalars go as Python's, dates as ISO text, and NaN as null."""
    with suppress(TypeError, ValueError):
        return json.dumps({"rows": rows}, allow_nan=False).encode()
    return json.dumps({"rows": _plain(rows)}, default=str).encode()


def _plain(value: Any) -> Any:
    from voisin.reading.python_values import plain_value

    if isinstance(value, dict):
        return {name: _plain(cell) for name, cell in value.items()}
    is_row = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0
    return list(map(_plain, value)) if is_row else plain_value(value)


def _arrow(table: Any) -> bytes:
    """The columns as an estimator would take them, which leaves out a pandas index."""
    # Only a caller that has a data frame pays for these imports.
    import polars as pl

    from voisin import Refusal
    from voisin.reading.frames import as_frame, as_stored

    try:
        if (frame := as_frame(table)) is None:
            raise Refusal(f"Send a data frame, a file or a list of rows, not {type(table)}.")
        columns = {str(name): as_stored(str(name), frame[name]) for name in frame}
        if len(lengths := set(map(len, columns.values()))) > 1:
            raise Refusal(f"The columns must have one length; got {sorted(lengths)}.")
    except Refusal as error:
        raise Refused(str(error), 422, "invalid_table") from error
    pl.DataFrame(columns).write_ipc_stream(buffer := io.BytesIO(), compression="lz4")
    return buffer.getvalue()
