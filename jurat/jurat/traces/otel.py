"""OpenTelemetry's spans, with GenAI or OpenInference attributes."""

import re
from collections.abc import Iterator
from typing import Any

from jurat.datasets.json_rows import SPAN_LISTS
from jurat.results import Messages
from jurat.traces.chats import conversation, from_chat
from jurat.traces.dropping import NO_ANSWER, Irrelevant, refuse_other_work
from jurat.traces.endings import cut_short
from jurat.traces.messages import as_messages, decoded, said
from jurat.traces.naming import Record

_IDS = ("spanId", "span_id", "context.span_id", "traceId", "trace_id", "context", "name")
_WHOLE = {"gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.system_instructions", "gen_ai.tool.definitions"}
_WHOLE |= {"input.value", "output.value", "context", "metadata", "gen_ai.retrieval.documents"}
_WRAPPERS = frozenset(["message", "message_content", "tool_call", "document", "tool"])
_SENT = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt", "llm.usage.prompt_tokens")
_WRITTEN = tuple(name.replace("input", "output").replace("prompt", "completion") for name in _SENT)
_EVENT = re.compile(r"gen_ai\.(?:(system|user|assistant|tool)\.message|choice)")
_FAILED = (2, "2", "STATUS_CODE_ERROR", "ERROR")


def is_span(record: Record) -> bool:
    if "startTimeUnixNano" in record or "spanId" in record:
        return "attributes" in record or "kind" in record or "endTimeUnixNano" in record
    has_attributes = "attributes" in record or any(key.startswith("attributes.") for key in record)
    return has_attributes and not record.keys().isdisjoint(_IDS)


def spans(record: Record) -> Iterator[Record]:
    """The spans in an export request, or else the record itself."""
    inner = next((record[key] for key in SPAN_LISTS if key in record), None)
    if (
        inner is None
        and isinstance(own := record.get("spans"), list)
        and ("scope" in record or any(map(_is_span, own)))
    ):
        inner = own
    if isinstance(inner, list):
        yield from (span for each in inner if isinstance(each, dict) for span in spans(each))
    else:
        yield record


def _is_span(value: Any) -> bool:
    return isinstance(value, dict) and is_span(value)


def from_span(span: Record) -> Record:
    known = _attributes(span)
    for name in ("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind", "span_kind"):
        refuse_other_work(kind := known.get(name) or span.get(name))
        if kind == "PROMPT":  # its output is the prompt
            raise Irrelevant(NO_ANSWER)
    found = _exchange(_from_events(span) | known)
    usage = {"input_tokens": _first(known, *_SENT), "output_tokens": _first(known, *_WRITTEN)}
    has_usage = any(count is not None for count in usage.values())
    is_a_call = has_usage or "gen_ai.request.model" in known
    if not (is_a_call or "input" in found or "agent_output" in found):
        raise Irrelevant(NO_ANSWER)
    documents = _gathered(known, "retrieval.documents") or _first(known, "retrieval.documents", "context")
    context = span.get("context") if isinstance(span.get("context"), dict) else {}
    more = {
        "context": documents or known.get("gen_ai.retrieval.documents"),
        "usage": usage if has_usage else None,
        "cost_usd": _first(known, "llm.cost.total", "gen_ai.usage.cost"),
        "model": _first(known, "gen_ai.response.model", "gen_ai.request.model", "llm.model_name"),
        "session_id": _first(known, "gen_ai.conversation.id", "session.id"),
        "tags": known.get("tag.tags"),
        "tools": _tools(known),
        "error": _error(span, known),
        "span_id": _first(span, "spanId", "context.span_id") or (context or {}).get("span_id"),
        "trace_id": _first(span, "traceId", "context.trace_id") or (context or {}).get("trace_id"),
        "is_a_call": is_a_call,
    }
    own = {
        key: value
        for key, value in span.items()
        if key not in ("context", "status", "status_code", "attributes", "events")
    }
    return own | found | {key: value for key, value in more.items() if value is not None}


def _exchange(known: Record) -> Record:
    asked = _messages(known, "user", "gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt")
    answered = _messages(known, "assistant", "gen_ai.output.messages", "llm.output_messages", "gen_ai.completion")
    given, returned = known.get("input.value"), known.get("output.value")
    # A chain's values may be a whole request and response.
    inner = None if asked and answered else from_chat({"input": given, "output": returned})
    if inner:
        whole, own = inner["trajectory"], inner["own_from"]
        asked, answered = asked or (whole[:own] if own else whole), answered or (whole[own:] if own else None)
    if not asked and given is not None:
        asked = said("user", given)
    if not answered and returned is not None:
        answered = said("assistant", returned)
    system = decoded(known.get("gen_ai.system_instructions"))
    found = conversation([*(said("system", system) if system else ()), *(asked or ())], answered or [])
    endings = known.get("gen_ai.response.finish_reasons") or _first(known, "gen_ai.completion.0.finish_reason")
    endings = decoded(endings or known.get("llm.finish_reason") or _own_ending(known))
    found["_capture_error"] = cut_short(endings[0] if isinstance(endings, list) and endings else endings)
    return {key: value for key, value in found.items() if value is not None}


def _from_events(span: Record) -> Record:
    """The earlier conventions gave each message an event of its own."""
    found: dict[str, list[Record]] = {}
    for event in span["events"] if isinstance(span.get("events"), list) else ():
        if isinstance(event, dict) and (named := _EVENT.fullmatch(str(event.get("name")))):
            given = _attributes(event)
            content = decoded(_first(given, "gen_ai.event.content", "message", "content", "message.content"))
            message = content.get("message", content) if isinstance(content, dict) else {"content": content}
            side = "gen_ai.input.messages" if named[1] else "gen_ai.output.messages"
            found.setdefault(side, []).append({"role": named[1] or "assistant"} | message)
    return found


def _own_ending(known: Record) -> Any:
    given = decoded(known.get("gen_ai.output.messages"))
    return given[0].get("finish_reason") if isinstance(given, list) and given and isinstance(given[0], dict) else None


def _messages(known: Record, role: str, *names: str) -> Messages | None:
    for name in names:
        if (given := decoded(known.get(name)) or _gathered(known, name)) is not None:
            if isinstance(given, list) and all(isinstance(each, dict) and "type" not in each for each in given):
                given = [{"role": role} | each for each in given]
            return as_messages(given) or said(role, known.get(name, given))
    return None


def _tools(known: Record) -> Any:
    listed = _gathered(known, "llm.tools")
    if isinstance(listed, list):
        return [decoded(each.get("json_schema")) for each in listed if isinstance(each, dict)]
    return decoded(known.get("gen_ai.tool.definitions"))


def _error(span: Record, known: Record) -> Any:
    status = span["status"] if isinstance(span.get("status"), dict) else span
    if _first(status, "code", "status_code", "status.code", "status.status_code") not in _FAILED:
        return None
    return _first(status, "message", "description", "status_message") or known.get("error.type") or "its status says so"


def _first(values: Record, *names: str) -> Any:
    return next((values[name] for name in names if values.get(name) not in (None, "")), None)


def _attributes(span: Record) -> Record:
    """Those of the span, its columns and its events, under dotted names."""
    found: Record = {}
    events = span["events"] if isinstance(span.get("events"), list) else ()
    for holder in (*(each for each in events if isinstance(each, dict)), span):
        given = decoded(holder.get("attributes"))
        _flatten(_pairs(given) if isinstance(given, list) else given if isinstance(given, dict) else {}, "", found)
    columns = {key[11:]: value for key, value in span.items() if key.startswith("attributes.") and value != ""}
    _flatten({key: value if key in _WHOLE else decoded(value) for key, value in columns.items()}, "", found)
    return found


def _pairs(listed: list[Any]) -> Record:
    return {pair["key"]: _any_value(pair.get("value")) for pair in listed}


def _any_value(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type. Its 64-bit integers are text."""
    if not isinstance(value, dict):
        return value
    for kind, inner in value.items():
        if kind in ("arrayValue", "array_value"):
            return list(map(_any_value, inner.get("values", ())))
        return _pairs(inner.get("values", ())) if kind in ("kvlistValue", "kvlist_value") else inner
    return None


def _flatten(values: Record, prefix: str, into: Record) -> None:
    for key, value in values.items():
        name = prefix + key
        if isinstance(value, dict) and name not in _WHOLE:
            _flatten(value, f"{name}.", into)
        elif isinstance(value, list) and value and isinstance(value[0], dict) and name not in _WHOLE:
            _flatten({str(place): each for place, each in enumerate(value)}, f"{name}.", into)
        elif value is not None:
            into[name] = value


def _gathered(known: Record, prefix: str) -> Any:
    """The list that was flattened into names such as PREFIX.0.message.role."""
    tree: Record = {}
    start = f"{prefix}."
    for name, value in known.items():
        if name.startswith(start) and name[len(start)].isdecimal():
            *path, leaf = (key for key in name[len(start) :].split(".") if key not in _WRAPPERS)
            branch = tree
            for key in path:
                branch = branch.setdefault(key, {})
            branch[leaf] = value
    return _with_lists(tree) if tree else None


def _with_lists(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if all(map(str.isdecimal, tree)):
        return [_with_lists(tree[key]) for key in sorted(tree, key=int)]
    if "function_call_name" in tree:
        tree["function_call"] = {"name": tree["function_call_name"], "args": tree.get("function_call_arguments_json")}
    return {key: _with_lists(value) for key, value in tree.items()}
