"""Rows, and what was learned before them, as bytes.

The service stores these, so the names of the arrays are a format: a change needs a migration.
"""

import io
from typing import Any

import numpy as np
import orjson
import polars as pl
from safetensors.numpy import load, save

from voisin.compiled.online_state import State, Steps
from voisin.streams.learned import Learned
from voisin.streams.rows import Rows


def pack(learned: Learned, rows: Rows | None = None) -> bytes:
    """The rows must have the same members."""
    arrays: dict[str, Any] = learned.state._asdict()
    arrays["members"] = np.frombuffer(orjson.dumps(learned.members), np.uint8)
    if rows is not None:
        arrays |= rows.steps._asdict()
    if rows is not None and rows.cells is not None:
        # The newer kind of text would bring along the buffers of rows that were sliced away.
        rows.cells.write_ipc_stream(cells := io.BytesIO(), compat_level=pl.CompatLevel.oldest())
        arrays["cells"] = np.frombuffer(cells.getbuffer(), np.uint8)
    return save(arrays)


def unpack_learned(data: bytes) -> Learned:
    arrays = load(data)
    return Learned(_members(arrays), State(*map(arrays.__getitem__, State._fields)))


def unpack_rows(data: bytes) -> Rows:
    arrays = load(data)
    cells = pl.read_ipc_stream(arrays["cells"].tobytes()) if "cells" in arrays else None
    return Rows(_members(arrays), Steps(*map(arrays.__getitem__, Steps._fields)), cells)


def _members(arrays: dict[str, Any]) -> tuple[str, ...]:
    return tuple(orjson.loads(arrays["members"].tobytes()))
