"""Postman collections, v2.0 and v2.1. Scripts are not run, and literal credentials are left out."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import unquote

from jurat import jsonio
from jurat.fields import Template
from jurat.interfaces.operation import Entry, Interface, Operation
from jurat.spec.credentials import is_literal, is_secret, is_secret_in_query

_MOST_FILLED = 16 * 2**20
_FORMS = {"urlencoded": "application/x-www-form-urlencoded", "formdata": "multipart/form-data"}
_BASE = re.compile(r"(?:[^/]*://)?[^/?#]*")
_STRING_OR_BARE = re.compile(r'"(?:[^"\\]|\\.)*+"?|(\{\{[^{}"]+\}\})|//[^\n]*')
_VARIABLE = re.compile(r"\{\{([^{}]+)\}\}")


def parse(collection: dict[str, Any]) -> Interface:
    name = (collection.get("info") or {}).get("name") or collection.get("name") or ""
    return Interface("postman", str(name), list(_entries(collection, [], {}, None)))


def _entries(folder: dict[str, Any], path: list[str], variables: dict[str, Any], auth: Any) -> Iterator[Entry]:
    auth = folder.get("auth") or auth
    if defined := [each for each in _enabled(folder.get("variable")) if each.get("type") != "secret"]:
        variables = variables | {each["key"]: each.get("value") for each in defined if not is_secret(each["key"])}
    if request := folder.get("request"):
        request = {"url": request} if isinstance(request, str) else request
        read = partial(_operation, " / ".join(path), request, variables, request.get("auth") or auth)
        yield Entry([" / ".join(path[start:]) for start in range(len(path))], _body(request)[1] is not None, read)
    for item in folder.get("item") or ():
        yield from _entries(item, [*path, str(item.get("name", ""))], variables, auth)


def _enabled(pairs: Any) -> list[dict[str, Any]]:
    listed = pairs if isinstance(pairs, list) else ()
    return [
        each for each in listed if each.get("key") and not each.get("disabled") and each.get("enabled") is not False
    ]


def _operation(name: str, request: dict[str, Any], variables: dict[str, Any], auth: Any) -> Operation:
    auth_kind, auth_headers = _auth(auth or {})
    headers = auth_headers | {each["key"]: str(each.get("value") or "") for each in _enabled(request.get("header"))}
    # A variable that a credential is made from is one too, whatever it is called.
    hidden = {
        found
        for key, value in headers.items()
        if is_secret(key) or key in auth_headers
        for found in _VARIABLE.findall(value)
    }
    variables = _resolved({key: value for key, value in variables.items() if key not in hidden})
    base, path, query, path_variables = _url(request.get("url") or "", variables)
    hidden |= {found for key, value in query if is_secret(key) for found in _VARIABLE.findall(value)}
    body, media_type = _body(request)
    hidden |= set(_secret_variables(body))
    declared = next((value for key, value in headers.items() if key.lower() == "content-type"), None)
    method = str(request.get("method") or "GET").strip().upper()
    if not re.fullmatch("[A-Z]+", method):
        raise ValueError(f'"{method}" is not an HTTP method. Correct the request "{name}".')
    operation = Operation(name, method, base, path, auth=auth_kind)
    operation.query = [pair for pair in query if not is_secret_in_query(*pair)]
    operation.headers = {
        key: value
        for key, value in headers.items()
        if key.lower() not in ("content-type", "content-length", "host") and not (is_secret(key) and is_literal(value))
    }
    operation.body = _without_secrets(body)
    operation.media_type = media_type if media_type in _FORMS.values() else declared or media_type
    texts = [base, path, operation.query, operation.headers, operation.body]
    if dynamic := re.search(r"\{\{\$\w+\}\}", jsonio.as_text(texts)):
        raise ValueError(f"Postman's dynamic variable {dynamic[0]} is not supported. Use a field of the row.")
    used = Template(jsonio.trusted(jsonio.dumps(texts))).paths
    operation.variables = {k: v for k, v in (variables | path_variables).items() if k in used and k not in hidden}
    open_in_url = [each for each in Template(path).paths if each not in variables]
    body_fields = list(body) if isinstance(body, dict) else []
    operation.input_fields = list(dict.fromkeys([*body_fields, *(key for key, _ in operation.query), *open_in_url]))
    return operation


def _auth(auth: dict[str, Any]) -> tuple[str | None, dict[str, str]]:
    """The kind of auth, and its header if that is made from variables."""
    kind = auth.get("type")
    given = auth.get(str(kind)) or {}
    settings = given if isinstance(given, dict) else {each["key"]: each.get("value") for each in given}
    token, value = str(settings.get("token") or ""), str(settings.get("value") or "")
    if kind == "bearer" and "{{" in token:
        return kind, {"Authorization": f"Bearer {token}"}
    if kind == "apikey" and "{{" in value and settings.get("in", "header") == "header":
        return kind, {str(settings.get("key")): value}
    return None if kind == "noauth" else kind, {}


def _resolved(variables: dict[str, Any]) -> dict[str, Any]:
    """Variables may be made from one another."""
    for _ in range(3):
        texts = {key: jsonio.as_text(value) for key, value in variables.items()}
        named = (name for value in variables.values() if isinstance(value, str) for name in _VARIABLE.findall(value))
        if sum(len(texts.get(name, "")) for name in named) > _MOST_FILLED:
            raise ValueError(f"its variables expand to over {_MOST_FILLED:,} characters. Write their values out.")
        fill = partial(_fill, texts)
        variables = {k: _VARIABLE.sub(fill, v)[:100_000] if isinstance(v, str) else v for k, v in variables.items()}
    return variables


def _fill(variables: dict[str, Any], found: re.Match[str]) -> str:
    return jsonio.as_text(variables.get(found[1], found[0]))


def _url(url: Any, variables: dict[str, Any]) -> tuple[str, str, list[tuple[str, str]], dict[str, Any]]:
    parts = url if isinstance(url, dict) else {"raw": url}
    raw = parts.get("raw") or ""
    if parts.get("host"):
        host, path = (parts.get(key) or "" for key in ("host", "path"))
        raw = (f"{parts['protocol']}://" if parts.get("protocol") else "") + (
            ".".join(host) if isinstance(host, list) else host
        )
        raw += f":{parts['port']}" if parts.get("port") else ""
        raw += ("/" + ("/".join(path) if isinstance(path, list) else path.lstrip("/")) if path else "") + "".join(
            (parts.get("raw") or "").partition("?")[1:]
        )
    if _VARIABLE.fullmatch(raw):
        raw = _VARIABLE.sub(partial(_fill, variables), raw)
    place, _, text = raw.partition("#")[0].partition("?")
    pairs = [(each["key"], each.get("value") or "") for each in _enabled(parts.get("query"))]
    if "query" not in parts:
        pairs = [each.partition("=")[::2] for each in text.split("&") if each]
    base = _BASE.match(place)[0]  # type: ignore[index]
    path = re.sub(r"(?<=/):(\w+)", r"{{\1}}", place[len(base) :])
    defaults = {each["key"]: each["value"] for each in _enabled(parts.get("variable")) if each.get("value")}
    return re.sub(r"(?<![^/])[^/]*@", "", base), path, [(unquote(k), unquote(str(v))) for k, v in pairs], defaults


def _body(request: dict[str, Any]) -> tuple[Any, str | None]:
    body = request.get("body") or {}
    mode = None if body.get("disabled") else body.get("mode")
    if mode in _FORMS and (fields := [each for each in _enabled(body.get(mode)) if each.get("type") != "file"]):
        return {each["key"]: each.get("value") or "" for each in fields}, _FORMS[mode]
    if mode == "graphql":
        return {
            "query": body[mode].get("query"),
            "variables": json_template(body[mode].get("variables") or "{}"),
        }, "application/json"
    if mode == "raw" and (raw := body.get("raw")):
        language = ((body.get("options") or {}).get("raw") or {}).get("language")
        parsed = json_template(raw)
        return (
            (raw, "application/xml" if language == "xml" else "text/plain")
            if parsed is None
            else (parsed, "application/json")
        )
    return None, None


def json_template(raw: str) -> Any:
    """A JSON template as a tree. Postman allows comments in it, and variables without quotes."""
    quoted = _STRING_OR_BARE.sub(lambda m: f'"{m[1]}"' if m[1] else m[0] if m[0].startswith('"') else "", raw)
    try:
        parsed = jsonio.loads(quoted)
    except ValueError:
        return None
    return parsed if isinstance(parsed, dict | list) else None


def _secret_variables(body: Any) -> Iterator[str]:
    for key, value in body.items() if isinstance(body, dict) else enumerate(body) if isinstance(body, list) else ():
        if isinstance(value, str) and is_secret(str(key), in_body=True):
            yield from _VARIABLE.findall(value)
        yield from _secret_variables(value)


def _without_secrets(body: Any) -> Any:
    """A credential in a body becomes a variable, which the pipeline must then supply."""
    if isinstance(body, list):
        return [_without_secrets(item) for item in body]
    if not isinstance(body, dict):
        return body
    return {
        key: f"{{{{{key}}}}}" if is_secret(key, in_body=True) and is_literal(value) else _without_secrets(value)
        for key, value in body.items()
    }
