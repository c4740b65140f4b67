"""Parses JSON and JSON Lines into Python objects, or says where they are wrong."""

import json
import re
from typing import Any

import orjson

from voisin.support.errors import quote

from . import limits
from .errors import TableError, TableTooLarge
from .options import ReadAs

_AS_JSON, _AS_JSON_LINES = ReadAs(format="json"), ReadAs(format="jsonl")
FORMS = '{"rows": [{"a": 1, "b": 2}]}, {"columns": {"a": [1], "b": [2]}} or an array of records'
_BETWEEN_RECORDS = re.compile(rb"(?<=[}\]])(?=[ \t]*+[\r\n]\s*+[{\[])")


def parse(data: bytes) -> tuple[Any, ReadAs]:
    try:
        return orjson.loads(data), _AS_JSON
    except orjson.JSONDecodeError as error:
        if "after document" not in error.msg:
            raise _syntax_error(error) from error
    try:
        return orjson.loads(_as_array(data)), _AS_JSON_LINES
    except orjson.JSONDecodeError as error:
        raise _syntax_error(error) from error


def _as_array(lines: bytes) -> bytes:
    """Records that each start on a new line, indented or not. Line numbers stay as they were."""
    return b"[" + _BETWEEN_RECORDS.sub(b",", lines) + b"]"


def parse_exactly(data: bytes, read_as: ReadAs) -> Any:
    """Parse valid JSON again, with Python's slower parser, which keeps every digit."""
    try:
        return json.loads(_as_array(data) if read_as is _AS_JSON_LINES else data)
    except RecursionError as error:
        raise _too_deep() from error


def _too_deep() -> TableError:
    return TableTooLarge(
        f"The JSON is nested more than {limits.MAX_JSON_DEPTH} deep; send {FORMS}."
    )


def _syntax_error(error: orjson.JSONDecodeError) -> TableError:
    if "depth" in error.msg or "recursion" in error.msg:
        return _too_deep()
    if "UTF-8" in error.msg:
        return TableError("The JSON is not UTF-8; save it so, or send its encoding.")
    near = quote(error.doc[max(error.pos - 25, 0) : error.pos + 25])
    return TableError(
        f"The JSON is not valid at line {error.lineno}, column {error.colno}, near {near}: "
        f"{error.msg}. Numbers must be finite, and a missing one is null."
    )
