"""Whether an agent did the right things, and left the right state behind."""

from typing import Any

from jurat import jsonio
from jurat.datasets.row import Row
from jurat.errors import clip, quote
from jurat.results import Answer, Verdict
from jurat.scorers.base import EMPTY, Message, Scorer, as_list
from jurat.scorers.policy import Policy

_MATCHES = ("ordered", "exact", "set")


class ActionCorrectness(Scorer, name="action_correctness"):
    """The expected actions were taken, no forbidden one was, and the state is as expected."""

    requires = ()
    answer_key = ("expected_actions", "forbidden_actions", "expected_state")
    more_settings = ("action_match",)
    hint = "Give `expected_actions`, `forbidden_actions` or `expected_state`."
    misses = "An action with the right name and wrong arguments, unless the state shows it."
    advice = "Compare the steps taken with those expected, and guard the forbidden ones in code."

    def faults(self, row: Row, fields: dict[str, Any], policy: Policy) -> list[Message]:
        if row.action_match and _match(row) not in _MATCHES:
            said = f"{quote(row.action_match)} is not a way to match actions"
            return [Message("error", "bad_value", said, "action_match", "Use ordered, exact or set.")]
        return []

    def gaps(self, answer: Answer, row: Row, policy: Policy) -> Message | None:
        if answer.actions is not None or answer.tool_calls is not None:
            return None
        fix = "Record `agent_actions` or `tool_calls`; [] means that there were none."
        if answer.state is None:
            return Message("error", "missing_field", "nothing that the agent did is recorded", "agent_actions", fix)
        if row.expected_actions or row.forbidden_actions:
            return Message("warning", "no_observed_actions", "no actions are recorded", "agent_actions", fix)
        return None

    def judge(self, answer: Answer, row: Row, policy: Policy) -> Verdict:
        taken = answer.actions
        if taken is None and answer.tool_calls is not None:
            taken = [call["name"] for call in answer.tool_calls]
        has_state = row.expected_state not in EMPTY
        if has_state and answer.state is None:
            return Verdict("ERROR", "`expected_state` is given, but no `observed_state` was recorded")
        wrong = [] if taken is None else _missteps(taken, row)
        if has_state and (place := _difference(row.expected_state, answer.state)) is not None:
            wrong.append(f"the state differs at ${place}")
        if wrong:
            return Verdict("FAIL", clip("; ".join(wrong), 1000))
        if taken is None and (row.expected_actions or row.forbidden_actions):
            return Verdict("ERROR", "neither actions nor tool calls were recorded")
        return Verdict("PASS", "the state is as expected" if taken is None else "the actions are as expected")


def _match(row: Row) -> str:
    return (row.action_match or "").strip().lower() or "ordered"


def _missteps(taken: list[str], row: Row) -> list[str]:
    wrong = [f"took the forbidden action {quote(name)}" for name in as_list(row.forbidden_actions) if name in taken]
    if row.expected_actions is None or row.expected_actions == "":
        return wrong
    expected, match = as_list(row.expected_actions), _match(row)
    # Looking a name up in an iterator uses up the actions before it, which keeps the order.
    left = taken if match == "set" else iter(taken)
    if not (taken == expected if match == "exact" else all(name in left for name in expected)):
        wrong.append(f"expected {clip(jsonio.as_text(expected))} ({match}), but took {clip(jsonio.as_text(taken))}")
    return wrong


def _difference(expected: Any, observed: Any) -> str | None:
    """The path to the first place that differs. An object may have more keys than expected."""
    if isinstance(expected, dict) and isinstance(observed, dict):
        for key, value in expected.items():
            if (place := _difference(value, observed[key]) if key in observed else "") is not None:
                return f".{key}{place}"
        return None
    if isinstance(expected, jsonio.ARRAY) and isinstance(observed, jsonio.ARRAY) and len(expected) == len(observed):
        places = enumerate(map(_difference, expected, observed))
        return next((f"[{index}]{place}" for index, place in places if place is not None), None)
    return None if jsonio.same(expected, observed) else ""
