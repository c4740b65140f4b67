"""Parses JSON and JSON Lines into Python objects, or says where they are wrong."""

import re
from itertools import repeat
from typing import Any

import jiter
import numpy as np

from voisin.support.errors import quote

from . import limits
from .errors import TableError, TableTooLarge
from .options import Format

FORMS = '{"rows": [{"a": 1, "b": 2}]}, {"columns": {"a": [1], "b": [2]}} or an array of records'
_LONG_BYTES = 2**16
_FAULT = re.compile(r"(.*) at line (\d+) column (\d+)", re.DOTALL)


def parse(data: bytes, allow_nan: bool = False) -> Any:
    """Whole numbers keep every digit, and a field that an object repeats is refused."""
    try:
        if len(data) > _LONG_BYTES:
            document = jiter.from_json(data, allow_inf_nan=allow_nan)
            # jiter's own check doubles its time. A name's colon follows a quote or a space.
            codes = np.frombuffer(data, np.uint8)
            n_written = np.count_nonzero(codes[:-1][codes[1:] == ord(":")] <= ord('"'))
            if n_written == _n_fields(document):
                return document
            del document
        return jiter.from_json(data, allow_inf_nan=allow_nan, catch_duplicate_keys=True)
    except ValueError as error:
        raise _refusal(data, str(error)) from error


def _n_fields(value: Any) -> int:
    """At most as many as were written: those nested in a list's records are left out."""
    if isinstance(value, dict):
        return len(value) + sum(map(_n_fields, value.values()))
    are_records = isinstance(value, list) and all(map(isinstance, value, repeat(dict)))
    return sum(map(len, value)) if are_records else 0


def parse_table(data: bytes) -> tuple[Any, Format]:
    """One document, or the list of several that each start on a new line, indented or not."""
    try:
        return parse(data), "json"
    except TableError as error:
        if not str(error.__cause__).startswith("trailing characters"):
            raise
    end = b"]" if data.lstrip().startswith(b"[") else b"}"
    data = data.replace(b"}\n{", b"},\n{") if end == b"}" else data  # the usual case, quickly
    listed = re.sub(re.escape(end) + rb"(?=[ \t]*+[\r\n]\s*+[{\[])", end + b",", data)
    return parse(b"[%b]" % listed), "jsonl"


def _refusal(data: bytes, message: str) -> TableError:
    fault = _FAULT.fullmatch(message)
    reason, line, column = fault.groups() if fault else (message, "1", "1")
    if reason.startswith("recursion limit"):
        return TableTooLarge(
            f"The JSON is nested more than {limits.MAX_JSON_DEPTH} deep; send {FORMS}."
        )
    if key := re.fullmatch('Detected duplicate key "(.*)"', reason, re.DOTALL):
        return TableError(
            f"2 columns or fields are named {quote(key[1])}, at line {line} of the JSON; "
            "rename all but one."
        )
    if reason == "invalid unicode code point":
        return TableError("The JSON is not UTF-8; save it so, or send its encoding.")
    text = data.split(b"\n", int(line))[int(line) - 1]
    near = text[max(int(column) - 25, 0) : int(column) + 25].decode(errors="replace")
    return TableError(
        f"The JSON is not valid at line {line}, column {column}, near {quote(near)}: {reason}. "
        "Numbers must be finite, and a missing one is null."
    )
