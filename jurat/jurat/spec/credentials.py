"""Keeping credentials out of what is stored. A pipeline holds only the names of variables."""

import re
from itertools import starmap
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator

from jurat.hosts import origin
from jurat.spec.validation import Invalid, Settings

_SECRET_FIELD = r"(.*[_-])?(api[_-]?key|(access|auth|api|bearer)[_-]?token|secret|password|authorization)"
_IN_A_BODY = re.compile(_SECRET_FIELD, re.IGNORECASE)
# In a header or a query even a bare `key` is one, while in a body it is often data.
_ELSEWHERE = re.compile(rf"{_SECRET_FIELD}|(.*[_-])?(key|token|auth)|sig|cookie", re.IGNORECASE)
_HARMLESS = re.compile(r"(.*[_-])?(idempotency[_-]key|cache[_-]key|(page|next|continuation)[_-]token)", re.IGNORECASE)
ADVICE = "Put it in an environment variable, and give that variable's name, as `key_env` does."


def is_secret(name: str, *, in_body: bool = False) -> bool:
    name = re.sub("(?<=[a-z])(?=[A-Z])", "_", name)
    return bool((_IN_A_BODY if in_body else _ELSEWHERE).fullmatch(name)) and not _HARMLESS.fullmatch(name)


def is_literal(value: object) -> bool:
    return isinstance(value, str) and bool(value) and "{{" not in value


def is_secret_in_query(name: str, value: str) -> bool:
    return is_literal(value) and (is_secret(name) or (name == "code" and len(value) > 20))  # as Azure Functions has it


def refuse_secrets(values: Any, *location: str | int, in_body: bool = False) -> Any:
    for index, item in enumerate(values) if isinstance(values, list) else ():
        refuse_secrets(item, *location, index, in_body=in_body)
    for name, value in values.items() if isinstance(values, dict) else ():
        refuse_secrets(value, *location, name, in_body=in_body)
        if is_literal(value) and is_secret(name, in_body=in_body):
            raise Invalid(f"this looks like a credential, which would be stored. {ADVICE}", *location, name)
    return values


def _url(value: str) -> str:
    parts = urlsplit(value)
    if "{{" in parts.scheme + parts.netloc or value.startswith("{{"):
        raise ValueError("a row cannot fill in a scheme, host or port. Write them out.")
    if parts.scheme not in ("http", "https") or not parts.hostname or not value.isprintable() or " " in parts.netloc:
        raise ValueError("must be a URL such as http://127.0.0.1:8000/v1.")
    if "@" in parts.netloc or any(starmap(is_secret_in_query, parse_qsl(parts.query))):
        raise ValueError(f"the URL holds a credential, which would be stored. {ADVICE}")
    if parts.port == 0:
        raise ValueError("the port must be between 1 and 65535.")
    try:
        origin(value)
    except ValueError:
        raise ValueError("its host is not a valid name or address. Correct it.") from None
    return value


def _fixed(url: str) -> str:
    if "{{" in url or " " in url:
        raise ValueError("must be a plain URL, with no space or placeholder.")
    return url


def _variable(value: str) -> str:
    looks_random = len(value) >= 24 and all(re.search(kind, value) for kind in ("[a-z]", r"\d.*\d.*\d"))
    if looks_random or not re.fullmatch(r"([A-Za-z_][A-Za-z0-9_]*)?", value):
        raise ValueError("must be a variable's name, such as OPENAI_API_KEY, and never the key itself.")
    return value


UrlTemplate = Annotated[str, AfterValidator(_url)]
Url = Annotated[UrlTemplate, AfterValidator(_fixed)]
Variable = Annotated[str, AfterValidator(_variable)]
check_url = _url


class FromEnv(Settings):
    """A secret value, written as {env: NAME}."""

    env: Variable
