"""Pydantic's validation errors, reworded for someone who has never seen pydantic."""

import re
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

Fault = Mapping[str, Any]

MAX_REPORTED = 5
# Pydantic puts the alternative of a union that it tried into the path, as if it were a field.
ALTERNATIVE = re.compile(r"(function-\w+|literal|dict|list)\[.*|constrained-\w+|str|int|float|bool")
WORDINGS = {
    "missing": "is required",
    "extra_forbidden": "is not a known field; /docs lists them",
    "union_tag_not_found": 'needs a "kind"',
}


def describe_faults(faults: Sequence[Fault]) -> str:
    """One sentence for each place that is wrong."""
    by_place: dict[str, list[Fault]] = {}
    for fault in faults:
        # The library also takes Python objects, which no JSON can be.
        if fault["type"] != "is_instance_of":
            by_place.setdefault(_place(fault), []).append(fault)
    return " ".join(_sentence(*item) for item in list(by_place.items())[:MAX_REPORTED])


def _place(fault: Fault) -> str:
    source, *path = map(str, fault["loc"])
    if fault["type"] != "extra_forbidden":
        path = [part for part in path if not ALTERNATIVE.fullmatch(part)]
    return ".".join(path) or f"The {source}"


def _sentence(place: str, faults: list[Fault]) -> str:
    first = faults[0]
    if first["type"] == "json_invalid":
        return f"The body is not JSON: {first['ctx']['error']}, at character {place}."
    if first["type"] == "value_error":
        return f"{place}: {first['msg'].removeprefix('Value error, ').rstrip('.')}."
    if first["type"] in WORDINGS:
        return f"{place} {WORDINGS[first['type']]}."
    if first["type"] == "union_tag_invalid":
        tags = first["ctx"]
        return f"{place} has the kind {tags['tag']!r:.80}; use one of {tags['expected_tags']}."
    wanted = " or ".join(fault["msg"].removeprefix("Input should be ") for fault in faults)
    verb = " should be" if first["msg"].startswith("Input should be ") else ":"
    return f"{place}{verb} {wanted} (got {reprlib.repr(first['input'])})."
