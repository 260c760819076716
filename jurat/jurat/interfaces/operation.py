"""One thing that a service can be asked to do, whichever format described it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec import Struct, field

from jurat.errors import suggest

TEXT_FIELDS = ("prompt", "text", "input", "query", "question", "message", "content", "body", "instruction", "q")


class Parameter(Struct, omit_defaults=True):
    """A value that is sent only if the case gives it, unless it is required."""

    name: str
    place: str  # path, query, header or cookie
    required: bool = False
    default: Any = None
    joined_by: str | None = None  # for a list; None repeats the name
    schema: dict[str, Any] | None = None


class Operation(Struct, omit_defaults=True):
    """Its text may hold {{placeholders}}. It is stored with a run, so it never holds a credential."""

    name: str
    method: str = "POST"
    base: str = ""
    path: str = ""
    query: list[tuple[str, str]] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    parameters: list[Parameter] = field(default_factory=list)
    body: Any = None
    media_type: str | None = None  # of the body; None if it takes none
    variables: dict[str, Any] = field(default_factory=dict)
    auth: str | None = None  # the kind that it asks for
    input_fields: list[str] = field(default_factory=list)
    input_schema: dict[str, Any] | None = None
    response_schema: dict[str, Any] | None = None

    @property
    def text_field(self) -> str | None:
        """Where a question goes that is only text, or None if that is not clear."""
        texts = [name for name in self.input_fields if self._takes_text(name)]
        needed = [name for name in texts if name in (self.input_schema or {}).get("required", ())]
        for candidates in (needed, texts):
            for found in (
                [name for name in candidates if name.lower() in TEXT_FIELDS],
                list(filter(ends_like_text, candidates)),
            ):
                if len(found) == 1:
                    return found[0]
        only = needed or texts
        return only[0] if len(only) == 1 and (needed or len(self.input_fields) == 1) else None

    def fitted(self, given: dict[str, Any]) -> dict[str, Any]:
        """An input whose `prompt` is moved to the field that this operation has for it."""
        name = self.text_field if "prompt" in given and "prompt" not in self.input_fields else None
        return (
            {name if key == "prompt" else key: value for key, value in given.items()}
            if name and name not in given
            else given
        )

    def _takes_text(self, name: str) -> bool:
        if isinstance(self.body, dict) and name in self.body:
            return isinstance(self.body[name], str) and "{{" not in self.body[name]
        return "string" in ((self.input_schema or {}).get("properties", {}).get(name) or {}).get("type", "string")

    @property
    def response_paths(self) -> list[str]:
        return list(_paths(self.response_schema, "$"))


def ends_like_text(name: str) -> bool:
    """True of user_message and userQuery, but not of context or system_prompt."""
    words = [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name)]
    return bool(words) and words[-1] in TEXT_FIELDS and "system" not in words


def _paths(schema: Any, at: str) -> Iterator[str]:
    if not isinstance(schema, dict):
        return
    for name, inner in (schema.get("properties") or {}).items():
        path = f"{at}.{name}" if name.isascii() and name.isidentifier() else f"{at}[{name!r}]"
        yield path
        yield from _paths(inner, path)
    yield from _paths(schema.get("items"), f"{at}[*]")


class Entry(NamedTuple):
    """An operation that is read only once it is chosen, since a large API has thousands."""

    names: list[str]
    preferred: bool
    read: Callable[[], Operation]


@dataclass
class Interface:
    kind: str
    name: str
    entries: list[Entry]

    def operation(self, wanted: str | None = None) -> Operation:
        """The operation with this name or, without one, the first that takes a body."""
        if not self.entries:
            raise ValueError("it describes nothing to call.")
        if wanted is None:
            return next((entry for entry in self.entries if entry.preferred), self.entries[0]).read()
        for spelt in (str, str.casefold):
            found = [entry for entry in self.entries if spelt(wanted) in map(spelt, entry.names)]
            if found:
                return next((entry for entry in found if entry.preferred), found[0]).read()
        noun = "tool" if self.kind == "mcp" else "request"
        raise ValueError(f'there is no {noun} called "{wanted}". {suggest(wanted, [e.names[0] for e in self.entries])}')
