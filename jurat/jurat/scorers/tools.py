"""Whether an agent's tool calls are well formed, permitted, and the ones expected."""

from collections.abc import Iterator
from math import isfinite
from typing import Any, Literal

from msgspec import Struct, ValidationError, convert

from jurat import json_schemas, jsonio
from jurat.datasets.row import Row
from jurat.errors import clip, quote
from jurat.results import Answer, Verdict
from jurat.scorers.base import Message, Scorer
from jurat.scorers.policy import Policy
from jurat.tool_calls import matches, read_tool_calls

Call = dict[str, Any]
_TYPES: dict[str, Any] = {"string": str, "boolean": bool, "array": jsonio.ARRAY, "object": dict}


class Contract(Struct, forbid_unknown_fields=True, gc=False):
    required: list[str] | None = None
    types: dict[str, Literal["string", "number", "integer", "boolean", "array", "object"]] | None = None
    enum: dict[str, list[Any]] | None = None
    # What the schema of a tool without arguments holds.
    type: Any = None
    title: Any = None
    description: Any = None


class ToolCall(Scorer, name="tool_call"):
    """Every call is well formed, allowed and within its contract, and each expected call is made."""

    requires = ("tool_calls",)
    answer_key = ("allowed_tools", "forbidden_tools", "tool_schemas", "expected_tool_calls")
    hint = "Give `allowed_tools`, `forbidden_tools`, `tool_schemas` or `expected_tool_calls`."
    misses = "A valid call that was the wrong thing to do, and the order of calls."
    advice = "Tighten the tools' descriptions, and validate arguments before a call is made."

    def faults(self, row: Row, fields: dict[str, Any], policy: Policy) -> list[Message]:
        found = []
        for tool, contract in row.tool_schemas.items() if row.tool_schemas else ():
            try:
                if _schema(contract) is None:
                    convert(contract, Contract)
            except ValidationError as error:
                said = f"the contract of {quote(tool)} is malformed ({error})"
                fix = "Give `required`, `types` and `enum`, or `json_schema`."
                found.append(Message("error", "bad_value", said, "tool_schemas", fix))
        if row.expected_tool_calls and any(map(_malformed, read_tool_calls(row.expected_tool_calls))):
            said = "an expected call has no name, or arguments that are not an object"
            fix = 'Write each as {"name": "find", "arguments": {}}.'
            found.append(Message("error", "bad_value", said, "expected_tool_calls", fix))
        return found

    def judge(self, answer: Answer, row: Row, policy: Policy) -> Verdict:
        if (calls := answer.tool_calls) is None:
            return Verdict("ERROR", "the target reports no tool calls; see `extract`")
        for name, contract in row.tool_schemas.items() if row.tool_schemas else ():
            try:
                _compiled(contract)
            except ValueError as error:
                return Verdict("ERROR", f"the contract of {quote(name)}: {error}")
        return self._weigh(calls, row)

    def _weigh(self, calls: list[Call], row: Row) -> Verdict:
        wrong: list[str] = []
        for call in calls:
            name = call["name"]
            if fault := _malformed(call):
                wrong.append(fault)
            elif name in (row.forbidden_tools or ()):
                wrong.append(f"{quote(name)} is forbidden")
            elif row.allowed_tools and name not in row.allowed_tools:
                wrong.append(f"{quote(name)} is not an allowed tool")
            elif row.tool_schemas and (contract := row.tool_schemas.get(name)):
                try:
                    wrong += [f"{quote(name)}: {breach}" for breach in _breaches(contract, call["input"])]
                except ValueError as error:
                    return Verdict("ERROR", f"the contract of {quote(name)}: {error}")
        if row.expected_tool_calls:
            for entry in _unmet(read_tool_calls(row.expected_tool_calls), calls):
                wrong.append(f"no call of {quote(entry['name'])} has {clip(jsonio.as_text(entry['input']), 120)}")
        if wrong:
            return Verdict("FAIL", clip("; ".join(wrong), 1000))
        return Verdict("PASS", "every call is in order" if calls else "no call was made, and none was needed")


def _malformed(call: Call) -> str | None:
    name = call["name"]
    if not isinstance(name, str) or not name.strip():
        return "a call has no name"
    return None if isinstance(call["input"], dict) else f"the arguments of {quote(name)} are not a JSON object"


def _schema(contract: dict[str, Any]) -> Any:
    if "json_schema" in contract:
        return "null" if contract["json_schema"] is None else contract["json_schema"]
    is_schema = "properties" in contract or ("additionalProperties" in contract and "types" not in contract)
    return contract if is_schema else None


def _compiled(contract: dict[str, Any]) -> Any:
    schema = _schema(contract)
    return None if schema is None else json_schemas.validator(jsonio.dumps(schema), strict=True)


def _breaches(contract: dict[str, Any], arguments: dict[str, Any]) -> Iterator[str]:
    if (schema := _compiled(contract)) is not None:
        misfit = json_schemas.misfit(schema, arguments)
        if misfit and misfit.status == "ERROR":
            raise ValueError(misfit.detail)
        yield from [misfit.detail] if misfit else ()
        return
    for name in contract.get("required") or ():
        if name not in arguments:
            yield f"{quote(name)} is missing"
    for name, kind in (contract.get("types") or {}).items():
        if name in arguments and not _is_a(kind, arguments[name]):
            yield f"{quote(name)} is not of type {kind}"
    for name, values in (contract.get("enum") or {}).items():
        if name in arguments and not any(jsonio.same(arguments[name], each) for each in values):
            yield f"{quote(name)} is not one of {clip(jsonio.as_text(values), 120)}"


def _is_a(kind: str, value: Any) -> bool:
    if kind in _TYPES:
        return isinstance(value, _TYPES[kind])
    if isinstance(value, float):
        return isfinite(value) if kind == "number" else value.is_integer()
    return jsonio.is_number(value)


def _unmet(expected: list[Call], calls: list[Call]) -> list[Call]:
    """The entries that are left over when as many as possible get a call of their own."""
    fits = [
        [place for place, call in enumerate(calls) if matches(call, entry["name"], entry["input"])]
        for entry in expected
    ]
    taken: dict[int, int] = {}

    def seat(entry: int, tried: set[int]) -> bool:
        """Give the entry a free call, or else one whose holder can move to another."""
        for place in sorted(fits[entry], key=taken.__contains__):
            if place not in tried:
                tried.add(place)
                if place not in taken or seat(taken[place], tried):
                    taken[place] = entry
                    return True
        return False

    return [entry for index, entry in enumerate(expected) if not seat(index, set())]
