"""OpenAPI 3."""

import re
from functools import partial
from typing import Any
from urllib.parse import unquote

from jurat import jsonio
from jurat.interfaces.operation import Entry, Interface, Operation, Parameter

MAX_DEPTH = 8
_MOST_NODES = 5000
_NODE_BYTES = 1000  # a larger node counts as several
_MOST_HOPS = 50
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_METHODS = ("get", "put", "post", "delete", "patch", "head", "options")
_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}
_KEPT = (
    "type", "enum", "const", "default", "example", "examples", "required", "description", "format", "pattern",
    "minLength", "maxLength", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
    "minItems", "maxItems", "uniqueItems", "nullable", "readOnly",
)  # fmt: skip


def parse(document: dict[str, Any]) -> Interface:
    entries = []
    for path, item in (document.get("paths") or {}).items():
        item = _follow(document, item) if path.startswith("/") else {}
        for method in (key for key in item if key in _METHODS):
            names = [item[method].get("operationId"), f"{method.upper()} {path}", path]
            read = partial(_operation, document, path, item, method)
            entries.append(Entry([name for name in names if name], method == "post", read))
    return Interface("openapi", str((document.get("info") or {}).get("title", "")), entries)


def _operation(document: dict[str, Any], path: str, item: dict[str, Any], method: str) -> Operation:
    described = item[method]
    listed = [_follow(document, each) for each in (item.get("parameters") or []) + (described.get("parameters") or [])]
    parameters = {(each["name"], each["in"]): _parameter(document, each) for each in listed}
    for name in _PLACEHOLDER.findall(path):
        parameters.setdefault((name, "path"), Parameter(name, "path", required=True))
    media_type, schema = _content(document, described.get("requestBody"))
    responses = {str(code): each for code, each in (described.get("responses") or {}).items()}
    success = min((code for code in responses if code.startswith("2")), default="default")
    named = [each.name for each in parameters.values() if each.place != "header"]
    return Operation(
        described.get("operationId") or f"{method.upper()} {path}",
        method.upper(),
        _server(described.get("servers") or item.get("servers") or document.get("servers")),
        path,
        parameters=list(parameters.values()),
        media_type=media_type,
        auth=_auth(document, described.get("security", document.get("security"))),
        input_fields=[*(schema or {}).get("properties", ()), *named],
        input_schema=schema,
        response_schema=_content(document, responses.get(success))[1],
    )


def _parameter(document: dict[str, Any], described: dict[str, Any]) -> Parameter:
    place, style = described["in"], described.get("style", "form")
    repeated = place == "query" and described.get("explode", style == "form")
    schema = flattened(document, described.get("schema") or {})
    schema |= {key: described[key] for key in ("example", "description") if key in described}
    joined_by = None if repeated else _SEPARATORS.get(style, ",")
    required = place == "path" or described.get("required") is True
    return Parameter(described["name"], place, required, schema.get("default"), joined_by, schema)


def _server(servers: Any) -> str:
    server: dict[str, Any] = servers[0] if servers else {"url": ""}
    defaults = {name: str(each["default"]) for name, each in (server.get("variables") or {}).items()}
    return _PLACEHOLDER.sub(lambda found: defaults.get(found[1], found[0]), server["url"]).rstrip("/")


def _auth(document: dict[str, Any], security: Any) -> str | None:
    schemes = (document.get("components") or {}).get("securitySchemes") or {}
    scheme = _follow(document, schemes.get(next(iter(security[0]), ""), {})) if security else {}
    return str(scheme.get("scheme") or scheme.get("type") or "").lower() or None


def _content(document: dict[str, Any], holder: Any) -> tuple[str | None, dict[str, Any] | None]:
    content = _follow(document, holder or {}).get("content") or {}
    media_type = next((kind for kind in content if "json" in kind), next(iter(content), None))
    if media_type is None:
        return None, None
    schema = flattened(document, (content[media_type] or {}).get("schema") or {})
    return "application/json" if "*" in media_type else media_type, schema


def _follow(document: dict[str, Any], node: Any) -> dict[str, Any]:
    """What a local `$ref` leads to."""
    seen = set()
    while isinstance(node, dict) and isinstance(reference := node.get("$ref"), str):
        if not reference.startswith("#/") or reference in seen:
            raise ValueError(f"the $ref {reference} is circular or outside the file. Bundle the document into one.")
        seen.add(reference)
        if len(seen) > _MOST_HOPS:
            raise ValueError(f"over {_MOST_HOPS} $refs in a row lead to {reference}. Refer to it directly.")
        node = document
        for part in reference[2:].split("/"):
            key = unquote(part).replace("~1", "/").replace("~0", "~")
            node = node[int(key)] if isinstance(node, list) else node[key]
    return node if isinstance(node, dict) else {}


def flattened(document: dict[str, Any], schema: Any) -> dict[str, Any]:
    return _Resolver(document).resolve(schema, 0)


class _Resolver:
    """Flattens a schema to a bounded depth and size, so that cycles and wide fan-outs end."""

    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._nodes = 0

    def resolve(self, schema: Any, depth: float) -> dict[str, Any]:
        self._nodes += 1
        outside = isinstance(schema, dict) and not str(schema.get("$ref", "#/")).startswith("#/")
        # The top level has a larger allowance, since its properties are the input fields.
        if outside or depth > MAX_DEPTH or (self._nodes > _MOST_NODES and depth >= 2) or self._nodes > 4 * _MOST_NODES:
            return {}
        schema = _follow(self._document, schema)
        flat = {key: schema[key] for key in _KEPT if key in schema}
        properties = schema["properties"] if isinstance(schema.get("properties"), dict) else None
        self._nodes += len(jsonio.dumps([flat, *(properties or ())])) // _NODE_BYTES
        # Branches first, or a wide schema would use up the allowance before its own fields were all known.
        branches = [*schema.get("allOf", ()), *schema.get("oneOf", ())[:1], *schema.get("anyOf", ())[:1]]
        parts = [self.resolve(branch, depth + 0.1) for branch in branches]
        if properties is not None:
            flat["properties"] = {name: self.resolve(each, depth + 1) for name, each in properties.items()}
        if "items" in schema:
            flat["items"] = self.resolve(schema["items"], depth + 1)
        for part in filter(None, parts):
            both = {"properties": part.get("properties", {}) | flat.get("properties", {})}
            both["required"] = list(dict.fromkeys([*part.get("required", ()), *flat.get("required", ())]))
            flat = part | flat | {key: value for key, value in both.items() if value}
        return flat
