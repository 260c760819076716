"""One parser for the files that describe a service: Postman, OpenAPI 3 and MCP."""

from typing import Any

from jurat.interfaces import openapi, postman
from jurat.interfaces.operation import Entry, Interface, Operation


def parse(document: Any) -> Interface:
    """Tell the format from the content, or raise ValueError."""
    if isinstance(document, dict):
        document = document.get("collection") or document  # as Postman's API wraps it
        if "swagger" in document:
            raise ValueError("this is Swagger 2.0 (OpenAPI 2). Convert it to OpenAPI 3, such as with swagger2openapi.")
        if "openapi" in document:
            return openapi.parse(document)
        if "item" in document:
            return postman.parse(document)
        if "requests" in document and "order" in document:
            raise ValueError("this is a Postman v1 collection. Export it again as v2.1.")
    if (tools := _tools_in(document)) is not None:
        return Interface("mcp", "", [Entry([tool["name"]], True, lambda tool=tool: _tool(tool)) for tool in tools])  # type: ignore[misc]
    raise ValueError("this is not a Postman collection, an OpenAPI 3 document or a list of MCP tools.")


def _tools_in(document: Any) -> list[dict[str, Any]] | None:
    for key in ("result", "params", "tools"):
        if isinstance(document, dict) and key in document:
            document = document[key]
    tools = document if isinstance(document, list) else [document]
    described = all(isinstance(t, dict) and "name" in t and t.keys() & {"inputSchema", "input_schema"} for t in tools)
    return tools if described else None


def _tool(tool: dict[str, Any]) -> Operation:
    schema = tool.get("inputSchema") or tool.get("input_schema") or {}
    taken, given = (each and openapi.flattened(each, each) for each in (schema, tool.get("outputSchema")))
    fields = list(schema.get("properties") or {})
    return Operation(tool["name"], input_fields=fields, input_schema=taken, response_schema=given)
