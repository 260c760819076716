"""Answers that are already in the row."""

from typing import Any

from jurat.adapters.reasoning import set_reasoning_apart
from jurat.fields import lookup
from jurat.jsonio import as_text, is_number
from jurat.results import Answer, failed


def recorded_answer(row: dict[str, Any], field: str) -> Answer:
    value = lookup(row, field)
    if value is None:
        return failed(f'no answer was recorded: "{field}" is null')
    parent, dot, _ = field.rpartition(".")
    latency = lookup(row, f"{parent}{dot}latency_ms", None)
    measured = is_number(latency) and 0 <= latency < 1e15
    return set_reasoning_apart(Answer(as_text(value), latency_ms=latency if measured else None))
