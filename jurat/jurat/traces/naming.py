"""The names under which logs keep a row's fields."""

from functools import lru_cache
from typing import Any

from jurat.datasets.row import KNOWN
from jurat.fields import plain_name

Record = dict[str, Any]
_NAMES = {
    "input": "input prompt question query user_input request user text inputs",
    "agent_output": "agent_output output response completion answer result reply prediction generation "
    "output_text outputs",
    "context": "context ground_truth reference retrieved_context documents sources grounding knowledge",
    "tool_calls": "tool_calls tools_called function_calls",
    "usage": "usage token_usage tokens usage_metadata",
    "cost_usd": "cost_usd cost total_cost response_cost calculated_total_cost",
    "latency_ms": "latency_ms duration_ms elapsed_ms",
    "latency_s": "latency_s duration",
    "start": "start_time_unix_nano start_time",
    "end": "end_time_unix_nano end_time",
    "cluster": "cluster session_id conversation_id thread_id task_id",
    "trace_id": "trace_id request_id custom_id id",
    "parent_span_id": "parent_span_id parent_id",
    "error": "error error_str error_message exception",
    "status": "status status_code level",
    "ending": "finish_reason stop_reason",
    "kind": "run_type type",
    **{name: name for name in ("span_id", "trial_id", "model", "tools", "trajectory", "tool_results")},
}
_MEANINGS = {name: (meaning, rank) for meaning, names in _NAMES.items() for rank, name in enumerate(names.split())}
_MEANINGS |= {name: (name, 0) for name in KNOWN if name not in _MEANINGS and name != "dimension"}
_EMPTY: tuple[Any, ...] = (None, "", [], {})


@lru_cache(maxsize=256)
def _layout(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    """The keys that mean something, the likeliest first. A log has few layouts."""
    ranked = sorted((_MEANINGS[name][::-1], key) for key in keys if (name := plain_name(key)) in _MEANINGS)
    return [(key, meaning) for (_, meaning), key in ranked]


def by_meaning(record: Record) -> Record:
    """For each meaning, the first of its fields that is not empty."""
    found: Record = {}
    for key, meaning in _layout(tuple(record)):
        if (value := record[key]) is not None and found.get(meaning) in _EMPTY:
            found[meaning] = value
    return found
