"""The OpenAPI document, made from the routes and their models."""

import re
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from typing import Any

from pydantic.json_schema import models_json_schema

from jurat import __version__
from jurat_api import shapes
from jurat_api.fields import MAX_ID
from jurat_api.routing import HTML, Route
from jurat_api.starting import MAX_KEY

_REF = "#/components/schemas/{model}"
_PARAMETER = re.compile(r"<id:(\w+)>")
_FAULTS = (400, 401, 403, 404, 409, 413, 422, 429, 503)
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat gives the first request's run. With another body it is 422. Keys do not expire.",
    "schema": {"type": "string", "maxLength": MAX_KEY},
}
Refs = Mapping[Any, dict[str, Any]]


def document(routes: Mapping[str, Route]) -> dict[str, Any]:
    shown = {name: each for name, each in routes.items() if each.gives != HTML}
    named = (_shape(gives) for route in shown.values() for gives in _replies(route).values())
    models = dict.fromkeys([shapes.Problem, *named, *(route.model("body") for route in shown.values())])
    found, schemas = models_json_schema([(each, "validation") for each in models if each], ref_template=_REF)
    refs = {model: ref for (model, _), ref in found.items()}
    paths: dict[str, dict[str, Any]] = {}
    for name, route in shown.items():
        paths.setdefault(_PARAMETER.sub(r"{\1}", route.path), {})[route.method.lower()] = _operation(name, route, refs)
    problem = {"application/problem+json": {"schema": refs[shapes.Problem]}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Jurat", "version": __version__},
        "security": [{"bearer": []}],
        "paths": paths,
        "components": {
            "schemas": schemas["$defs"],
            "responses": {str(each): {"description": HTTPStatus(each).phrase, "content": problem} for each in _FAULTS},
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _replies(route: Route) -> Mapping[int, str]:
    return {200: route.gives} if isinstance(route.gives, str) else route.gives


def _shape(gives: str) -> Any:
    if "/" in gives:
        return None
    page, _, item = gives.removesuffix("]").rpartition("[")
    return shapes.Page.__class_getitem__(getattr(shapes, item)) if page else getattr(shapes, item)


def _operation(name: str, route: Route, refs: Refs) -> dict[str, Any]:
    responses: dict[str, Any] = {str(each): {"$ref": f"#/components/responses/{each}"} for each in _FAULTS}
    for status, gives in _replies(route).items():
        content = {"application/json": {"schema": refs[shape]}} if (shape := _shape(gives)) else {gives: {}}
        responses[str(status)] = {"description": HTTPStatus(status).phrase, "content": content}
    needs = route.needs
    who = f"Needs the role {needs.role}{', and a login rather than a token' * needs.person}." if needs.role else ""
    who = "Only the operator's own command may call it." if needs.operator else who
    operation = {
        "operationId": name.replace(".", "_"),
        "tags": [name.partition(".")[0]],
        "summary": route.view.__doc__,
        "description": who,
        "parameters": list(_parameters(route)),
        "responses": dict(sorted(responses.items())),
    }
    limit = f"At most {route.most_bytes:,} bytes."
    if body := route.model("body"):
        required = any(field.is_required() for field in body.model_fields.values())
        content = {"application/json": {"schema": refs[body]}}
        operation["requestBody"] = {"description": limit, "required": required, "content": content}
    elif route.upload:
        content = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
        operation["requestBody"] = {"description": limit, "required": True, "content": content}
    return operation if needs.role else operation | {"security": []}


def _parameters(route: Route) -> Iterator[dict[str, Any]]:
    for name in _PARAMETER.findall(route.path):
        yield {
            "name": name,
            "in": "path",
            "required": True,
            "schema": {"type": "integer", "minimum": 1, "maximum": MAX_ID, "examples": [1]},
        }
    described = query.model_json_schema() if (query := route.model("query")) else {}
    for name, schema in described.get("properties", {}).items():
        # A query has no null: what is optional is left out.
        plain = {key: value for key, value in schema.items() if key != "anyOf" and value is not None}
        plain |= schema.get("anyOf", [{}])[0]
        yield {"name": name, "in": "query", "required": name in described.get("required", ()), "schema": plain}
    if route.idempotent:
        yield _KEY
