"""A scripted conversation: the user's turns and the tools' canned results, and what comes next in it."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from msgspec import Struct, ValidationError, convert

from jurat import jsonio
from jurat.datasets.cells import typed
from jurat.results import Messages
from jurat.tool_calls import matches

MAX_TURNS = 200
MAX_ROUNDS = 30  # of tool calls, after one turn of the user's
TURNS, RESULTS = "user_turns", "canned_results"


class Canned(Struct, forbid_unknown_fields=True):
    tool: str
    result: Any
    arguments: dict[str, Any] = {}


class Endless(Exception):
    """The agent calls tools, and does not come back to the user."""


@dataclass(slots=True)
class Script:
    turns: list[str]  # those after the opening
    canned: list[Canned]
    first: str | None = None  # the turn that stands in for the case's input

    def following(self, said: Messages, *, answers_all: bool) -> Messages:
        """What the agent is told next, given all since the opening. Nothing means that it is over.

        A model waits for a result of every call, so it `answers_all`. A service may have run its tools itself.
        """
        calls = said[-1].get("tool_calls") or []
        if not answers_all:
            calls = [call for call in calls if any(each.tool == call["name"] for each in self.canned)]
        asked = [place for place, each in enumerate(said) if each["role"] == "user"]
        if not calls:
            return [{"role": "user", "content": turn} for turn in self.turns[len(asked) : len(asked) + 1]]
        if sum(each["role"] == "assistant" for each in said[max(asked, default=0) :]) > MAX_ROUNDS:
            raise Endless(f"the agent was still calling tools after {MAX_ROUNDS} rounds, with no answer for the user")
        used = Counter(each.get("canned") for each in said)
        return [self._result(call, used) for call in calls]

    def _result(self, call: dict[str, Any], used: Counter[Any]) -> dict[str, Any]:
        """The first entry that fits and is unused, else the last that fits. Those with most arguments come first."""
        message = {"role": "tool", "tool_call_id": call["id"], "name": call["name"]}
        fitting = {
            place: len(each.arguments)
            for place, each in enumerate(self.canned)
            if matches(call, each.tool, each.arguments)
        }
        if not (closest := [place for place, count in fitting.items() if count == max(fitting.values())]):
            return message | {"content": '{"error":"there is no result for this call"}', "canned": None}
        used[place := next((each for each in closest if not used[each]), closest[-1])] += 1
        return message | {"content": jsonio.as_text(self.canned[place].result), "canned": place}


def read_script(turns: Any, results: Any, opening: Any) -> tuple[Script | None, Any]:
    """The script if there is one, and the case's input, which is else its first turn. Raises ValueError."""
    turns, results = (_from_cell(name, each) for name, each in ((TURNS, turns), (RESULTS, results)))
    turns = None if jsonio.is_number(turns) else turns  # a log's column of that name only counts them
    if turns is None and not results:
        return None, opening
    try:
        listed = convert([] if turns is None else turns, list[str])
    except ValidationError:
        raise ValueError(f'`{TURNS}` must be a list of text, such as ["Hello.", "Cancel my order."].') from None
    if len(listed) > MAX_TURNS or not all(each.strip() for each in listed):
        raise ValueError(f"`{TURNS}` may have at most {MAX_TURNS} turns, and none may be blank.")
    if isinstance(results, dict):
        results = [{"tool": name, "result": result} for name, result in results.items()]
    try:
        canned = convert(results or [], list[Canned])
    except ValidationError as error:
        shape = "a mapping of tools to results, or a list of {tool, arguments, result}"
        raise ValueError(f"`{RESULTS}` is malformed ({error}). Make it {shape}.") from None
    if opening in (None, "", {}) and listed:
        return Script(listed[1:], canned, listed[0]), listed[0]
    return Script(listed, canned), opening


def _from_cell(name: str, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        found = typed("json", value)
    except ValueError as error:
        raise ValueError(f"`{name}`: {error}") from None
    return [found] if name == TURNS and isinstance(found, str) else found
