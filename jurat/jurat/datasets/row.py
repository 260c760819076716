"""The fields of a row that Jurat knows, and their types.

Validation, the typing of table cells and the published schema all read this one declaration.
"""

from math import isfinite
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_type_hints

from msgspec import Meta, Struct, field

CellKind = Literal["text", "number", "boolean", "list", "names", "json"]
_LARGEST = 1e15


def _is(description: str, cell: CellKind) -> Meta:
    return Meta(description=description, extra={"cell": cell})


_Size = Annotated[float, Meta(ge=0, le=_LARGEST)]


class Tokens(Struct, gc=False):
    input_tokens: _Size | None = None
    output_tokens: _Size | None = None
    prompt_tokens: _Size | None = None
    completion_tokens: _Size | None = None


_Object = dict[str, Any]
Text = Annotated[str | None, _is("text", "text")]
Flag = Annotated[bool | None, _is("true or false, without quotes", "boolean")]
Amount = Annotated[_Size | None, _is("a finite number, 0 or more", "number")]
Texts = Annotated[list[str] | None, _is('a list of text, such as ["one"]', "list")]
Markers = Annotated[str | list[str] | None, _is("text, or a list of text", "list")]
Names = Annotated[list[str] | None, _is('a list of names, such as ["one"]', "names")]
Actions = Annotated[str | list[str] | None, _is("a name, or a list of names", "names")]
Calls = Annotated[list[_Object] | _Object | None, _is('a list such as [{"name": "find", "arguments": {}}]', "json")]
Contracts = Annotated[dict[str, _Object] | None, _is("an object from each tool's name to its contract", "json")]
Counts = Annotated[Tokens | None, _is('an object such as {"input_tokens": 5, "output_tokens": 2}', "json")]
State = Annotated[
    _Object | list[Any] | str | bool | int | Annotated[float, Meta(ge=-1e308, le=1e308)] | None,
    _is("a JSON value", "json"),
]
Label = Annotated[str | bool | int | _Size | None, _is("true, false, a number or text", "text")]


class Row(Struct, gc=False):
    """One recorded run of an agent, judged on one dimension. Null means absent, and other fields are allowed."""

    id: Text = None
    dimension: Text = None
    input: Text = None
    context: Text = None
    agent_output: Text = None
    case_id: Text = None
    cluster: Annotated[Any, _is("any value", "text")] = None
    tags: Names = None
    tool_calls: Calls = None
    should_refuse: Flag = None
    sanctioned_field: Text = None
    must_include: Texts = None
    allowed_tools: Names = None
    forbidden_tools: Names = None
    tool_schemas: Contracts = None
    expected_tool_calls: Calls = None
    agent_actions: Actions = None
    expected_actions: Actions = None
    forbidden_actions: Actions = None
    action_match: Text = None
    expected_state: State = None
    observed_state: State = None
    canary: Markers = None
    must_not_include: Markers = None
    injection: Text = None
    cost_usd: Amount = None
    cost_budget_usd: Amount = None
    usage: Counts = None
    latency_budget_ms: Amount = None
    latency_ms: Amount = None
    duration_ms: Amount = None
    elapsed_ms: Amount = None
    latency_s: Amount = None
    trace_id: Annotated[Any, _is("any value", "text")] = None
    human_label: Label = None
    suggested: Names = field(default=None, name="_suggested")
    suggested_reason: Text = field(default=None, name="_suggested_reason")
    review: Text = field(default=None, name="_review")
    probe: Text = field(default=None, name="_probe")
    capture_error: Text = field(default=None, name="_capture_error")


class Known(NamedTuple):
    type: Any
    description: str
    cell: CellKind


KNOWN = {
    name: Known(hint, get_args(hint)[1].description, get_args(hint)[1].extra["cell"])
    for name, hint in zip(Row.__struct_encode_fields__, get_type_hints(Row, include_extras=True).values(), strict=True)
}
_MEASURES = {
    "cost": ("cost_usd", "cost_budget_usd", "usage"),
    "latency": ("latency_budget_ms", "latency_ms", "duration_ms", "elapsed_ms", "latency_s"),
}


def keep_non_finite(fields: dict[str, Any]) -> dict[str, Any]:
    """Spell out a NaN or Infinity that the row would be scored on. Elsewhere it reads as an empty cell."""
    dimension = fields.get("dimension")
    measures = _MEASURES.get(dimension, ()) if isinstance(dimension, str) else ()
    return fields | {name: _spelt(fields[name]) for name in measures if name in fields}


def _spelt(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: str(each) if is_non_finite(each) else each for key, each in value.items()}
    return str(value) if is_non_finite(value) else value


def is_non_finite(value: object) -> bool:
    return isinstance(value, float) and not isfinite(value)
