"""A row's fields: dotted paths, and the `{{ a.b }}` placeholders that name them."""

import re
from collections.abc import Callable
from typing import Any

from jurat.errors import suggest
from jurat.jsonio import as_text

_PLACEHOLDER = re.compile(r'\{\{ *+(?:"\{\{"|(\w[\w. -]*+)) *+\}\}')
_FILTER = re.compile(r"\{\{ *+\w[\w. -]*+[|\[(][^{}]*+\}\}")
_WORD_START = re.compile("(?<=[a-z])(?=[A-Z])")
_ABSENT: Any = object()


class MissingField(ValueError):
    """The row lacks a value that the pipeline asks for."""


def lookup(row: dict[str, Any], path: str, default: Any = _ABSENT) -> Any:
    """The value at a dotted path. A key that itself holds dots wins, and a number indexes a list.

    Without a default, a key that differs only in letter case or spacing will do.
    """
    if path in row:
        return row[path]
    value: Any = row
    for key in path.split("."):
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and key.isdecimal() and len(key) < 20 and int(key) < len(value):
            value = value[int(key)]
        elif default is not _ABSENT:
            return default
        elif isinstance(value, dict) and len(alike := [k for k in value if plain_name(k) == plain_name(key)]) == 1:
            value = value[alike[0]]
        else:
            hint = suggest(key, value) if isinstance(value, dict) and value else ""
            raise MissingField(f'the field "{path}" is missing. Add it, or name another. {hint}'.strip())
    return value


def plain_name(heading: str) -> str:
    return "_".join(_WORD_START.sub(" ", heading).lower().replace("-", " ").split())


def required(row: dict[str, Any], path: str) -> Any:
    """As `lookup`, but null counts as missing: it is how exports spell an empty cell."""
    value = lookup(row, path)
    if value is None:
        raise MissingField(f'the field "{path}" is null. Give it a value; "" is an empty one.')
    return value


class Template:
    """Any JSON value with placeholders in its strings. Values are substituted once, and never read again."""

    def __init__(
        self, source: Any, embed: Callable[[Any], str] = as_text, *, typed: bool = True, nullable: bool = False
    ) -> None:
        """`embed` writes a value into text. If `typed`, a lone placeholder keeps its JSON type, null if `nullable`."""
        self.paths: list[str] = []
        self._embed = embed
        self._typed = typed
        self._find: Callable[[dict[str, Any], str], Any] = lookup if nullable else required
        self.render = self._compile(source)

    def _compile(self, source: Any) -> Callable[[dict[str, Any]], Any]:
        if isinstance(source, dict):
            values = {key: self._compile(value) for key, value in source.items()}
            return lambda row: {key: render(row) for key, render in values.items()}
        if isinstance(source, list):
            items = [self._compile(item) for item in source]
            return lambda row: [render(row) for render in items]
        if not isinstance(source, str) or "{{" not in source:
            return lambda row: source
        paths = placeholders(source)
        self.paths += paths
        if self._typed and paths and _PLACEHOLDER.fullmatch(source):
            return lambda row: self._find(row, paths[0])
        return lambda row: substitute(source, lambda path: self._embed(required(row, path)))


def placeholders(text: str) -> list[str]:
    if expression := _FILTER.search(text):
        raise ValueError(
            f"{expression[0]} is more than a field's name. A placeholder takes a dotted path, "
            'such as {{ items.0.name }}. For literal braces, write {{ "{{" }}.'
        )
    return [path.strip() for path in _PLACEHOLDER.findall(text) if path]


def substitute(text: str, value_of: Callable[[str], str]) -> str:
    return _PLACEHOLDER.sub(lambda match: value_of(match[1].strip()) if match[1] else "{{", text)
