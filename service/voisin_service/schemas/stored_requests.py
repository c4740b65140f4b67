"""A fit's request as it is stored: with the number of its format, and upgraded when it is read.

A step works on plain JSON, so that it stays right when the request changes again.
"""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer

from voisin_service.schemas.models import FitRequest

Json = dict[str, Any]


def _from_format_1(request: Json) -> Json:
    return request | {"non_negative": False}


_STEPS: list[Callable[[Json], Json]] = [_from_format_1]
FORMAT = len(_STEPS) + 1


def to_store(request: FitRequest) -> Json:
    return request.model_dump(mode="json") | {"format": FORMAT}


def upgraded(stored: Json) -> Json:
    """Today's fields. Format 1 had no number."""
    request = dict(stored)
    for step in _STEPS[request.pop("format", 1) - 1 :]:
        request = step(request)
    return request


def upgraded_description(stored: Json) -> Json:
    """What Voisin 0.1.0 did not say of a model, as it was then."""
    classes = stored["classes"] or []
    inputs = [
        {"used_as": ["category" if column["type"] == "category" else "number"]} | column
        for column in stored["inputs"]
    ]
    positive_class = classes[-1] if len(classes) == 2 else None
    return {"positive_class": positive_class} | stored | {"inputs": inputs}


StoredRequest = Annotated[
    FitRequest,
    BeforeValidator(lambda value: upgraded(value) if isinstance(value, dict) else value),
    PlainSerializer(to_store),
]
