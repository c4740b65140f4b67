"""The parts of the OpenAPI document that the routes' signatures cannot give."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.models import Example
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from voisin_service.routes.formats import FILE_SCHEMA
from voisin_service.routes.problems import MEDIA_TYPE, V2_MEDIA_TYPE, Problem
from voisin_service.schemas.inference import InferenceRequest
from voisin_service.schemas.tables import JSON_FORMS

REFERENCE = "#/components/schemas/{model}"
LOCATION = {"Location": {"description": "The path of what was made.", "schema": {"type": "string"}}}
BINARY = {"application/octet-stream": {"schema": FILE_SCHEMA}}
UPLOAD = {
    "multipart/form-data": {
        "schema": {"type": "object", "properties": {"file": FILE_SCHEMA}, "required": ["file"]}
    }
}
FILE_BODY = {"requestBody": {"required": True, "content": UPLOAD | BINARY}}
# CSV and the bare array have no schema here, since generated clients fail on them.
TABLE_FORMS = (
    "A table, whose format is told from its content: a CSV, TSV, Parquet, Arrow, xlsx or JSON "
    "Lines file, one of these JSON objects, or a bare JSON array of records."
)
BEARER = {
    "type": "http",
    "scheme": "bearer",
    "description": "Needed once `voisin keys create` has made a key.",
}


def table_body(examples: dict[str, Example], first: str = "application/json") -> dict[str, Any]:
    """The body of a route that takes a table, which the table reader checks and not FastAPI."""
    forms = [_reference(form) for form in JSON_FORMS]
    content = {
        "application/json": {"schema": {"anyOf": forms}, "examples": examples},
        **UPLOAD,
        **BINARY,
    }
    # The docs page opens on the first media type.
    content = {first: content[first]} | content
    return {"requestBody": {"description": TABLE_FORMS, "required": True, "content": content}}


def json_body(model: type[BaseModel], examples: dict[str, Example]) -> dict[str, Any]:
    """The body of a route that parses its own JSON."""
    content = {"application/json": {"schema": _reference(model), "examples": examples}}
    return {"requestBody": {"required": True, "content": content}}


def _reference(model: type[BaseModel]) -> dict[str, str]:
    return {"$ref": REFERENCE.format(model=model.__name__)}


def complete_document(app: FastAPI) -> None:
    """Add the key, and the schemas that are referred to by name, on the document's first use."""
    generate = app.openapi

    def document() -> dict[str, Any]:
        if app.openapi_schema is None:
            _complete(generate())
        return generate()

    app.openapi = document  # type: ignore[method-assign]


def _complete(document: dict[str, Any]) -> None:
    models = (Problem, InferenceRequest, *JSON_FORMS)
    _, named = models_json_schema([(m, "validation") for m in models], ref_template=REFERENCE)
    document["components"]["schemas"] |= named["$defs"]
    document["components"]["securitySchemes"] = {"key": BEARER}
    document["security"] = [{"key": []}, {}]
    for path, operations in document["paths"].items():
        for operation in operations.values():
            _present(operation)
            if path.startswith("/v2"):
                _relabel_problems(operation)
    for schema in document["components"]["schemas"].values():
        for field in schema.get("properties", {}).values():
            _spell_out_default(field)
            _spell_out_words(field)


def _spell_out_default(field: dict[str, Any]) -> None:
    """Client generators drop a whole schema when one of its defaults is an object."""
    if isinstance(field.get("default"), dict) and "discriminator" in field:
        default = f"The default `kind` is `{field.pop('default')['kind']}`."
        field["description"] = f"{field.get('description', '')} {default}".strip()


def _spell_out_words(field: dict[str, Any]) -> None:
    """For a number or a `const` such as "auto", a generated client would refuse the number."""
    for choice in field.get("anyOf", ()):
        if "const" in choice:
            choice["enum"] = [choice.pop("const")]


def _relabel_problems(operation: dict[str, Any]) -> None:
    for response in operation["responses"].values():
        if MEDIA_TYPE in response.get("content", ()):
            response["content"] = {V2_MEDIA_TYPE: response["content"][MEDIA_TYPE]}


def _present(operation: dict[str, Any]) -> None:
    # A docstring's first line says more than the function's name, which FastAPI would show.
    first_line = operation["description"].partition("\n")[0]
    operation["summary"] = first_line.rstrip(".").replace("`", "")
    operation["responses"] = dict(sorted(operation["responses"].items()))
    for parameter in operation.get("parameters", ()):
        if parameter["name"] == "missing":
            parameter["allowEmptyValue"] = True  # which gives the docs page a box to tick
        # The docs page fills in a parameter's example, but not its schema's.
        if examples := parameter["schema"].get("examples"):
            parameter["example"] = examples[0]
