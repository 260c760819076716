"""Answers that are already in the row."""

from typing import Any, Self

from pydantic import model_validator

from jurat.adapters.base import Ask, Target
from jurat.adapters.reasoning import set_reasoning_apart
from jurat.adapters.replies import read_usage
from jurat.fields import lookup
from jurat.jsonio import as_text
from jurat.results import Answer, failed
from jurat.scorers.examining import recorded_answer, typed_fields
from jurat.spec.validation import Filled, Invalid
from jurat.tool_calls import read_tool_calls

_BESIDE = ("agent_actions", "observed_state", "cost_usd", "latency_ms", "duration_ms", "elapsed_ms", "latency_s")


def reads_rows_as_written(target: Target | None) -> bool:
    """Whether its answer is the one that a row which names its dimension records."""
    return isinstance(target, Recorded) and target.field == "agent_output"


class Recorded(Target, kind="recorded"):
    free = True

    field: Filled = "agent_output"

    @model_validator(mode="after")
    def _makes_no_calls(self) -> Self:
        if unused := self.model_fields_set - {"adapter", "field", "model"}:
            raise Invalid("the recorded adapter has no use for this. Remove it.", min(unused))
        return self

    def check(self, ask: Ask) -> None:
        lookup(ask.row, self.field)

    def answer(self, row: dict[str, Any]) -> Answer:
        """The answer, with the measurements and tool calls that stand beside it."""
        value = lookup(row, self.field)
        if value is None:
            return failed(f'no answer was recorded: "{self.field}" is null')
        parent = self.field.rpartition(".")[0]
        beside = lookup(row, parent, None) if parent else row
        beside = beside if isinstance(beside, dict) else {}
        answer = recorded_answer(typed_fields({name: beside[name] for name in _BESIDE if name in beside})[1])
        answer.text, answer.usage = as_text(value), read_usage(beside.get("usage"))
        if (calls := beside.get("tool_calls")) is not None:
            answer.tool_calls = read_tool_calls(calls)
        return set_reasoning_apart(answer)
