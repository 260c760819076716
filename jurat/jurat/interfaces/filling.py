"""Filling an operation in from a case. Whatever a row holds arrives as text, and changes nothing else."""

import re
from collections.abc import Mapping
from hashlib import blake2s
from typing import Any
from urllib.parse import quote, urlencode
from xml.sax.saxutils import escape

from jurat import jsonio
from jurat.fields import MissingField, Template, lookup
from jurat.interfaces.operation import Operation, Parameter
from jurat.jsonio import as_text

Pairs = list[tuple[str, str]]
_WITHOUT_BODY = ("GET", "HEAD", "DELETE", "OPTIONS")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_IN_A_PATH = "/%:@!$&'()*+,;="


def _segment(value: Any) -> str:
    text = quote(as_text(value), safe="")
    return text if text.strip(".") else text.replace(".", "%2E")


class Filler:
    def __init__(self, operation: Operation, variables: Mapping[str, Any]) -> None:
        self._operation = operation
        self._variables = variables
        in_xml = "xml" in (operation.media_type or "")
        embed = (lambda value: escape(as_text(value), {'"': "&quot;", "'": "&apos;"})) if in_xml else as_text
        self._path = Template(operation.path, _segment, typed=False)
        self._query = Template([list(pair) for pair in operation.query], typed=False)
        self._headers = Template(operation.headers, typed=False)
        self._body = Template(operation.body, embed, typed=not in_xml, nullable=True)
        self.paths = [*self._path.paths, *self._query.paths, *self._headers.paths, *self._body.paths]
        self._named = {path.partition(".")[0] for path in self.paths}
        in_body = {path.partition(".")[0] for path in self._body.paths}
        self._reads_case = bool(in_body - {"id", *variables, *operation.variables})

    def fill(self, given: Any, fields: dict[str, Any], secrets: Mapping[str, str]) -> tuple[str, Pairs, bytes]:
        """The path with its query, the headers and the body. `given` is the case's input."""
        operation = self._operation
        own = given if isinstance(given, dict) else {}
        scope = {**operation.variables, **fields, **self._variables, **own, **secrets}
        loose = self._loose(given, scope)
        path, headers = self._path.render(scope), list(self._headers.render(scope).items())
        query = [(key, as_text(loose.get(key, value))) for key, value in self._query.render(scope)]
        for parameter in operation.parameters:
            if (value := _value_of(parameter, {**self._variables, **secrets, **loose}, fields)) is not None:
                path = _place(parameter, value, path, query, headers)
        taken = {key for key, _ in query} | {parameter.name for parameter in operation.parameters}
        body = self._fill_body(given, scope, {k: v for k, v in loose.items() if k not in taken or self._in_body(k)})
        media_type, data = (
            _encode(body, operation.media_type or "application/json") if body is not None else (None, b"")
        )
        for name, value in headers:
            if _CONTROL.search(value):
                raise ValueError(
                    f"the header {name} would hold a line break or a control character, which HTTP cannot carry. "
                    "Send that field in the body or the URL."
                )
        url = quote(path, safe=_IN_A_PATH) + (f"?{urlencode(query, quote_via=quote)}" if query else "")
        return url, [*headers, *([("Content-Type", media_type)] if media_type else [])], data

    def _in_body(self, name: str) -> bool:
        operation = self._operation
        return name in (operation.input_schema or {}).get("properties", ()) or (
            isinstance(operation.body, dict) and name in operation.body
        )

    def _loose(self, given: Any, scope: dict[str, Any]) -> dict[str, Any]:
        """The case's values that no placeholder carries, which go to the fields that share their names."""
        operation = self._operation
        if isinstance(given, dict):
            unnamed = {k: v for k, v in given.items() if k not in self._named}
            return {} if self._named & {"input", "messages"} else operation.fitted(unnamed)
        if given is None:
            return {} if self._reads_case else {name: scope[name] for name in operation.input_fields if name in scope}
        if self._named & {"prompt", "messages"} or any(lookup(scope, path, None) == given for path in self.paths):
            return {}
        name = "messages" if isinstance(given, list) and self._in_body("messages") else operation.text_field
        if name is None and not self._reads_case and (choices := list(filter(self._in_body, operation.input_fields))):
            raise ValueError(
                f"the input is only text, and it is not clear which field takes it: {', '.join(choices)}. "
                'Make the input an object, or give the target a `body` with "{{ input }}" in it.'
            )
        return {name: given} if name else {}

    def _fill_body(self, given: Any, scope: dict[str, Any], loose: dict[str, Any]) -> Any:
        operation, schema = self._operation, self._operation.input_schema or {}
        if operation.body is not None:
            body = self._body.render(scope)
            if isinstance(body, dict):
                return body | {k: v for k, v in loose.items() if k in body or not self._reads_case}
            return body if self._body.paths or not given else _lone_value(given)
        if operation.media_type is None and operation.method in _WITHOUT_BODY:
            return None
        if schema.get("type", "object") != "object":
            return (
                loose.get("body", next(iter(loose.values()))) if loose else None if isinstance(given, dict) else given
            )
        if not (loose or isinstance(given, dict)) and not schema.get("properties"):
            return given
        described = schema.get("properties", {})
        defaults = {
            name: described[name]["default"]
            for name in schema.get("required", ())
            if "default" in described.get(name, ())
        }
        return defaults | loose


def _lone_value(given: Any) -> Any:
    return next(iter(given.values())) if isinstance(given, dict) and len(given) == 1 else given


def _value_of(parameter: Parameter, values: dict[str, Any], fields: dict[str, Any]) -> Any:
    value = values.get(parameter.name)
    if value is None and parameter.required:
        value = fields.get(parameter.name, parameter.default)
        if value is None:
            raise MissingField(f'the {parameter.place} parameter "{parameter.name}" is missing. Add it to the input.')
    return value


def _place(parameter: Parameter, value: Any, path: str, query: Pairs, headers: Pairs) -> str:
    name, items = parameter.name, value if isinstance(value, list) else [value]
    joined = (parameter.joined_by or ",").join(map(as_text, items))
    if parameter.place == "path":
        return path.replace(f"{{{name}}}", ",".join(map(_segment, items)))
    if parameter.place == "query":
        query += [(name, joined)] if parameter.joined_by else [(name, as_text(item)) for item in items]
    elif parameter.place == "cookie":
        headers.append(("Cookie", f"{name}={quote(joined, safe='')}"))
    else:
        headers.append((name, joined))
    return path


def _encode(body: Any, media_type: str) -> tuple[str, bytes]:
    if "json" in media_type:
        return media_type, jsonio.dumps(body)
    if not isinstance(body, dict) or not ("form-data" in media_type or "urlencoded" in media_type):
        return media_type if "charset" in media_type else f"{media_type}; charset=utf-8", as_text(body).encode()
    pairs = [(k, as_text(item)) for k, v in body.items() for item in (v if isinstance(v, list) else [v])]
    if "urlencoded" in media_type:
        return media_type, urlencode(pairs).encode()
    import httpx

    media_type = f"multipart/form-data; boundary={blake2s(jsonio.dumps(pairs)).hexdigest()}"
    files = [(name, (None, text.encode())) for name, text in pairs]
    return media_type, httpx.Request("POST", "http://form", files=files, headers={"Content-Type": media_type}).read()
