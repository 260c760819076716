"""Values that fit a flattened JSON Schema, and values that are spoilt."""

import random
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from functools import partial
from math import ceil, floor
from typing import Any

from jurat import json_schemas, jsonio, patterns

Schema = dict[str, Any]
Path = tuple[str | int, ...]
_FORMATS = {
    "date": "2024-01-15",
    "date-time": "2024-01-15T09:30:00Z",
    "time": "09:30:00Z",
    "duration": "P1D",
    "email": "user@example.com",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.com/",
    "url": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "byte": "ZXhhbXBsZQ==",
}


def kind(schema: Schema) -> str:
    written = schema.get("type") or ("object" if "properties" in schema else "array" if "items" in schema else "string")
    return str(next((each for each in written if each != "null"), "null") if isinstance(written, list) else written)


def as_json_schema(schema: Schema) -> Schema:
    """OpenAPI 3.0 spells null and open bounds in its own way."""
    plain = {key: value for key, value in schema.items() if key not in ("example", "examples", "nullable", "readOnly")}
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(plain.get(flag), bool) and plain.pop(flag) and bound in plain:
            plain[flag] = plain.pop(bound)
    if schema.get("nullable") and isinstance(plain.get("type"), str):
        plain["type"] = [plain["type"], "null"]
    if isinstance(required := plain.pop("required", None), list):
        plain["required"] = list(dict.fromkeys(required))
    if "properties" in plain:
        plain["properties"] = {name: as_json_schema(each) for name, each in plain["properties"].items()}
    return plain | ({"items": as_json_schema(plain["items"])} if "items" in plain else {})


def misfit(schema: Schema, value: Any) -> str | None:
    try:
        found = json_schemas.misfit(json_schemas.validator(jsonio.dumps(as_json_schema(schema)), True), value)
    except ValueError:  # a schema that cannot be used holds nothing against a value
        return None
    return found.detail if found else None


def sample(schema: Schema, *, whole: bool = False, reaching: Path = (), top: bool = False, room: int = 1000) -> Any:
    """The least that fits and has the path `reaching`, or the `whole`. With `top`, numbers are at their maximum."""
    examples = schema["examples"] if isinstance(schema.get("examples"), list) else []
    given = [schema[key] for key in ("const", "example", "default") if key in schema]
    is_bounded = top and ("maximum" in schema or "exclusiveMaximum" in schema) and "enum" not in schema
    for value in (*given, *examples, *(schema.get("enum") or ())) if not (reaching or is_bounded) else ():
        if value is not None and not misfit(schema, value):
            return deepcopy(value)
    step, inner = next(iter(reaching), None), partial(sample, whole=whole, top=top)
    match kind(schema):
        case "object":
            fields, required = schema.get("properties") or {}, schema.get("required")
            names = [
                *(required if isinstance(required, list) else ()),
                *(name for name in fields if whole or name == step),
            ]
            return {
                name: inner(fields.get(name, {}), reaching=reaching[1:] * (name == step), room=room) for name in names
            }
        case "array":
            size = min(max(1, schema.get("minItems", 1)), schema.get("maxItems", room), room)
            return [inner(schema.get("items") or {}, reaching=reaching[1:], room=room // size) for _ in range(size)]
        case "integer" | "number":
            return _number(as_json_schema(schema), top)
        case "string":
            return _FORMATS.get(schema.get("format", "")) or _matching(schema) or fitted("example", schema)
    return True if kind(schema) == "boolean" else None


def _number(schema: Schema, top: bool) -> float:
    step = schema.get("multipleOf") or 1
    lows = [ceil(schema["minimum"] / step)] if "minimum" in schema else []
    lows += [floor(schema["exclusiveMinimum"] / step) + 1] if "exclusiveMinimum" in schema else []
    highs = [floor(schema["maximum"] / step)] if "maximum" in schema else []
    highs += [ceil(schema["exclusiveMaximum"] / step) - 1] if "exclusiveMaximum" in schema else []
    if lows and highs and max(lows) > min(highs):  # no whole number lies between them
        return float(sum(schema[key] for key in schema if key.lower().endswith(("minimum", "maximum"))) / 2)
    return (min(highs) if top and highs else min([max([1, *lows]), *highs])) * step


def _matching(schema: Schema) -> str | None:
    if "pattern" not in schema:
        return None
    from rstr.xeger import Xeger

    chance = Xeger(random.Random(0), star_plus_limit=8)
    with suppress(Exception):  # a pattern in another dialect, or one that would be endless
        patterns.compiled(schema["pattern"])
        for _ in range(50):
            if not misfit(schema, text := chance.xeger(schema["pattern"])) and text.isprintable():
                return str(text)
    return None


def fitted(text: str, schema: Schema) -> str:
    return text[: schema.get("maxLength")].ljust(min(schema.get("minLength", 0), 10_000), ".")


def free_texts(schema: Schema, at: Path = (), *, needed: bool = True) -> Iterator[tuple[Path, Schema, bool]]:
    """Each place that takes any text, and whether it is required."""
    if kind(schema) == "string" and not schema.keys() & {"enum", "const", "format", "pattern"}:
        yield at, schema, needed
    required = schema["required"] if isinstance(schema.get("required"), list) else ()
    for name, each in (schema.get("properties") or {}).items():
        yield from free_texts(each, (*at, name), needed=needed and name in required)
    if schema.get("items"):
        yield from free_texts(schema["items"], (*at, 0), needed=needed)


def described(value: Any) -> Schema:
    """The schema that one example suggests."""
    if isinstance(value, dict):
        return {"type": "object", "properties": {k: described(v) for k, v in value.items()}, "required": list(value)}
    if isinstance(value, list):
        return {"type": "array", "items": described(value[-1]) if value else {}, "example": value}
    kinds = {bool: "boolean", int: "number", float: "number", str: "string"}
    return {"type": kinds[type(value)], "example": value} if type(value) in kinds else {"type": ["null", "string"]}


def blank(value: Any, *, spoil: bool = False) -> Any:
    """Strings emptied. To `spoil` it, numbers are also made negative and booleans flipped."""
    if isinstance(value, dict):
        return {key: blank(each, spoil=spoil) for key, each in value.items()}
    if isinstance(value, list):
        return [blank(each, spoil=spoil) for each in value]
    if spoil and isinstance(value, int | float):
        return not value if isinstance(value, bool) else -abs(value) - 1
    return "" if isinstance(value, str) else value
