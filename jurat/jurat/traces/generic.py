"""A record's fields under their usual names, as a row. Whatever an adapter gives passes through here."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

from jurat import jsonio
from jurat.adapters.replies import read_usage
from jurat.datasets.cells import typed
from jurat.datasets.ids import label
from jurat.datasets.row import KNOWN
from jurat.fields import lookup, plain_name
from jurat.scorers.examining import typed_fields
from jurat.tool_calls import read_tool_calls
from jurat.traces.chats import Record, failure
from jurat.traces.dropping import Irrelevant
from jurat.traces.messages import decoded

_NAMES = {
    "input": "input prompt question query user_input request user text",
    "agent_output": "agent_output output response completion answer result reply prediction generation",
    "context": "context ground_truth reference retrieved_context documents sources grounding knowledge",
    "tool_calls": "tool_calls tools_called function_calls",
    "usage": "usage token_usage tokens usage_metadata",
    "cost_usd": "cost_usd cost total_cost",
    "latency_ms": "latency_ms duration_ms elapsed_ms",
    "latency_s": "latency_s duration",
    "start": "start_time_unix_nano start_time",
    "end": "end_time_unix_nano end_time",
    "cluster": "cluster session_id conversation_id thread_id task_id",
    "trace_id": "trace_id request_id custom_id id",
    "parent_span_id": "parent_span_id parent_id",
    "_capture_error": "_capture_error",
    **{name: name for name in ("error", "span_id", "trial_id", "model", "tools", "trajectory", "tool_results")},
}
_MEANINGS = {name: (meaning, rank) for meaning, names in _NAMES.items() for rank, name in enumerate(names.split())}
_MEANINGS |= {name: (name, 0) for name in KNOWN if name not in _MEANINGS and name != "dimension"}
_TOKENS = {"input": "input_tokens", "prompt": "input_tokens", "output": "output_tokens", "completion": "output_tokens"}
_COUNTS = ("input_tokens", "output_tokens", "prompt_tokens", "completion_tokens")
_EMPTY: tuple[Any, ...] = (None, "", [], {})
_NO_ERROR = ("false", "0", "no", "none", "null", "ok", "nan")
TEXTS = ("input", "agent_output", "context")


@lru_cache(maxsize=256)
def _layout(keys: tuple[str, ...]) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """The keys that mean something, the likeliest first, and those that count tokens. A log has few layouts."""
    names = {key: plain_name(key) for key in keys}
    ranked = sorted((_MEANINGS[name][::-1], key) for key, name in names.items() if name in _MEANINGS)
    counts = [(key, count) for key, name in names.items() if (count := name.rpartition(".")[2]) in _COUNTS]
    return [(key, meaning) for (_, meaning), key in ranked], counts


def as_row(record: Record, original: Record, chosen: Mapping[str, str], line: int) -> Record:
    """`chosen` names the `original` fields that hold some of `TEXTS`. A measurement that is not one is left out."""
    meanings, counts = _layout(tuple(record))
    row: Record = {}
    for key, meaning in meanings:
        if (value := record[key]) is not None and row.get(meaning) in _EMPTY:
            row[meaning] = value
    if "own_from" in record:  # a conversation has settled these, and its `request` or `response` is no answer
        row = {key: value for key, value in row.items() if key not in TEXTS[:2] or key in record}
        row |= {key: record[key] for key in (*TEXTS[:2], "own_from") if key in record}
    _settle_texts(row, original, chosen)
    if not (row.get("input") or row.get("agent_output") or row.get("tool_calls") or record.get("is_a_call")):
        raise Irrelevant("no input and no output")
    if (error := row.pop("error", None)) and str(error).strip().lower() not in _NO_ERROR:
        row["_capture_error"] = failure(error)
    _measure(row, {name: record[key] for key, name in counts})
    trace = label(row.get("trace_id"))
    row["trace_id"], row["cluster"] = trace or f"line {line}", label(row.get("cluster")) or ("span_id" in row and trace)
    for name in ("tags", "case_id", "tool_calls"):
        if name in row and not isinstance(row[name], list):
            row[name] = typed(KNOWN[name].cell, row[name])
    if row.get("tool_calls") and "own_from" not in row:
        row["tool_calls"] = read_tool_calls(row["tool_calls"])
    _, _, faults = typed_fields(row)
    malformed = {"cluster" if not row["cluster"] else "", *(each.field for each in faults)}
    return {name: value for name, value in row.items() if value is not None and name not in malformed}


def _settle_texts(row: Record, original: Record, chosen: Mapping[str, str]) -> None:
    for name, path in chosen.items():
        row.pop(name, None)
        if name == "agent_output" and "own_from" in row:  # it is no longer the conversation's
            row["own_from"] = len(row["trajectory"])
        with suppress(ValueError):
            if (value := lookup(original, path)) is not None:
                row[name] = value
    for name in TEXTS:
        if not isinstance(row.get(name, ""), str):
            row[name] = _passages(row[name]) if name == "context" else jsonio.as_text(row[name])


def _passages(value: Any) -> str:
    listed = value if isinstance(value, list) else [value]
    texts = (each.get("content", each) if isinstance(each, dict) else each for each in listed)
    return "\n\n".join(map(jsonio.as_text, texts))


def _measure(row: Record, beside: Record) -> None:
    given = decoded(row.pop("usage", None))
    given = given if isinstance(given, dict) else beside
    counts = {_count_name(name): _count(count) for name, count in given.items()}
    if usage := read_usage(counts):
        row["usage"] = {"input_tokens": usage.sent, "output_tokens": usage.output_tokens}
    seconds, start, end = (row.pop(name, None) for name in ("latency_s", "start", "end"))
    row["cost_usd"], row["latency_ms"] = _number(row.get("cost_usd")), _number(row.get("latency_ms"))
    if row["latency_ms"] is None and (seconds := _number(seconds)) is not None:
        row["latency_ms"] = round(seconds * 1000, 6)
    if row["latency_ms"] is None and start and end:
        row["latency_ms"] = _between(start, end)


@lru_cache(maxsize=256)
def _count_name(key: str) -> str:
    return _TOKENS.get(name := plain_name(key), name)


def _count(value: Any) -> Any:
    if type(value) is int or isinstance(value, dict):
        return value
    number = _number(value)
    return None if number is None else round(number)


def _number(value: Any) -> float | None:
    number = typed("number", value) if isinstance(value, str) else value
    return number if jsonio.is_number(number) and 0 <= number <= 1e15 else None


def _between(start: Any, end: Any) -> float | None:
    """In milliseconds. A count since 1970 shows its unit by its size."""
    with suppress(ValueError, TypeError, OverflowError):
        if isinstance(start, str) and not start.replace(".", "", 1).isdecimal():
            return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds() * 1000
        first, last = (int(each) if str(each).isdecimal() else float(each) for each in (start, end))
        unit = next((unit for unit in (1e9, 1e6, 1e3, 1) if first > 1e9 * unit), None)
        return unit and round((last - first) * 1000 / unit, 6)
    return None
