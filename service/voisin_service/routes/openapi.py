"""The parts of the OpenAPI document that the routes' signatures cannot give."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.models import Example
from pydantic.json_schema import models_json_schema

from voisin_service.routes.formats import FILE_SCHEMA
from voisin_service.routes.problems import Problem
from voisin_service.schemas.tables import JSON_FORMS

REFERENCE = "#/components/schemas/{model}"
LOCATION = {"Location": {"description": "The path of what was made.", "schema": {"type": "string"}}}
BEARER = {
    "type": "http",
    "scheme": "bearer",
    "description": "Needed once `voisin keys create` has made a key.",
}


def table_body(examples: dict[str, Example], first: str = "application/json") -> dict[str, Any]:
    """The body of a route that takes a table, which the table reader checks and not FastAPI."""
    forms = [{"$ref": REFERENCE.format(model=form.__name__)} for form in JSON_FORMS]
    records = {"type": "array", "items": {"type": "object"}, "title": "Records"}
    upload = {"type": "object", "properties": {"file": FILE_SCHEMA}, "required": ["file"]}
    content = {
        "application/json": {"schema": {"anyOf": [*forms, records]}, "examples": examples},
        "multipart/form-data": {"schema": upload},
        "text/csv": {"schema": {"type": "string"}},
        "application/octet-stream": {"schema": FILE_SCHEMA},
    }
    # The docs page opens on the first media type.
    return {"requestBody": {"required": True, "content": {first: content[first]} | content}}


def complete_document(app: FastAPI) -> None:
    """Add the key, and the schemas that are referred to by name, on the document's first use."""
    generate = app.openapi

    def document() -> dict[str, Any]:
        if app.openapi_schema is None:
            _complete(generate())
        return generate()

    app.openapi = document  # type: ignore[method-assign]


def _complete(document: dict[str, Any]) -> None:
    models = (Problem, *JSON_FORMS)
    _, named = models_json_schema([(m, "validation") for m in models], ref_template=REFERENCE)
    document["components"]["schemas"] |= named["$defs"]
    document["components"]["securitySchemes"] = {"key": BEARER}
    document["security"] = [{"key": []}, {}]
