"""A record's fields under their usual names, as a row. Whatever an adapter gives passes through here."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from jurat import jsonio
from jurat.datasets.cells import typed
from jurat.datasets.ids import label
from jurat.datasets.row import KNOWN
from jurat.fields import lookup
from jurat.scorers.examining import typed_fields
from jurat.tool_calls import read_tool_calls
from jurat.traces.dropping import Irrelevant, refuse_other_work
from jurat.traces.endings import trouble
from jurat.traces.measures import measure
from jurat.traces.naming import Record, by_meaning

_TEXTS = ("input", "agent_output", "context")
_ONLY_SIGNS = ("error", "status", "ending", "kind")


def as_row(record: Record, original: Record, chosen: Mapping[str, str], line: int) -> Record:
    """`chosen` names the `original` fields that hold the input, the answer or the context."""
    row = by_meaning(record)
    refuse_other_work(row.get("kind"))
    if "own_from" in record:  # a conversation has settled these, and its `request` or `response` is no answer
        row |= {key: record.get(key) for key in ("input", "agent_output", "own_from")}
    _settle_texts(row, original, chosen)
    row["_capture_error"] = row.get("_capture_error") or trouble(row)
    is_a_call = record.get("is_a_call") or (row["_capture_error"] and ("model" in row or "custom_id" in record))
    if not (row.get("input") or row.get("agent_output") or row.get("tool_calls") or is_a_call):
        raise Irrelevant("no input and no output")
    measure(row, record)
    trace = label(row.get("trace_id"))
    row["trace_id"], row["cluster"] = trace or f"line {line}", label(row.get("cluster")) or ("span_id" in row and trace)
    for name in ("tags", "case_id", "tool_calls"):
        if name in row and not isinstance(row[name], list):
            row[name] = typed(KNOWN[name].cell, row[name])
    if row.get("tool_calls") and "own_from" not in row:
        row["tool_calls"] = read_tool_calls(row["tool_calls"])
    unwanted = {*_ONLY_SIGNS, "" if row["cluster"] else "cluster", *(each.field for each in typed_fields(row)[2])}
    return {name: value for name, value in row.items() if value is not None and name not in unwanted}


def _settle_texts(row: Record, original: Record, chosen: Mapping[str, str]) -> None:
    for name, path in chosen.items():
        row[name] = None
        if name == "agent_output" and "own_from" in row:  # it is no longer the conversation's
            row["own_from"] = len(row["trajectory"])
        with suppress(ValueError):
            row[name] = lookup(original, path)
    for name in _TEXTS:
        if not isinstance(value := row.get(name), str | None):
            row[name] = _passages(value) if name == "context" else jsonio.as_text(value)


def _passages(value: Any) -> str:
    listed = value if isinstance(value, list) else [value]
    texts = (each.get("content", each) if isinstance(each, dict) else each for each in listed)
    return "\n\n".join(map(jsonio.as_text, texts))
