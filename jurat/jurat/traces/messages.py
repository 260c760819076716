"""A conversation in any vendor's spelling, as plain messages. A tool's result never gets the role of the user."""

from collections.abc import Iterator
from typing import Any

from jurat import jsonio
from jurat.results import Messages
from jurat.tool_calls import read_tool_call

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "gpt", "model", "bot", "agent", "aimessagechunk"), "assistant"),
    **dict.fromkeys(("tool", "function", "ipython", "observation"), "tool"),
}
_TEXTS = ("text", "input_text", "output_text", "refusal")
_CALLS = ("tool_use", "tool_call", "function_call", "mcp_call")
_RESULTS = ("tool_result", "tool_call_response", "call_output")


def role_of(message: Any) -> str | None:
    if not isinstance(message, dict):
        return None
    name = message.get("role") or message.get("from") or message.get("type")
    return _ROLES.get(name.lower()) if isinstance(name, str) else None


def as_messages(value: Any) -> Messages | None:
    """A list of messages, a lone one, or the JSON text of either. Anything else gives None."""
    value = decoded(value)
    items = value if isinstance(value, list) else [value]
    if not any(role_of(each) or _kind(each).endswith((*_CALLS, *_RESULTS)) for each in items):
        return None
    return [message for item in items for message in _unpacked(item)]


def decoded(value: Any) -> Any:
    """What a cell or an attribute holds, if that is a JSON list or object."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        try:
            return jsonio.loads(value)
        except ValueError:
            return value
    return value


def said(role: str, content: Any) -> Messages:
    return list(_unpacked({"role": role, "content": content}))


def text_of(content: Any) -> str:
    """Text, the texts of a list of blocks, or else JSON."""
    if isinstance(content, list) and all(isinstance(each, str) or _kind(each) for each in content):
        return "\n".join(filter(None, map(_block_text, content)))
    return "" if content is None else jsonio.as_text(content)


def _kind(block: Any) -> str:
    kind = block.get("type") if isinstance(block, dict) else None
    return kind if isinstance(kind, str) else ""


def _block_text(block: Any) -> str:
    if isinstance(block, str):
        return block
    if (kind := _kind(block)) in _TEXTS or not kind:
        return jsonio.as_text(block.get("text") or block.get("content") or block.get("refusal") or "")
    return ""


def _unpacked(item: Any) -> Iterator[dict[str, Any]]:
    if (role := role_of(item)) is None:  # an item of OpenAI's Responses stands outside any message
        if _kind(item).endswith((*_CALLS, *_RESULTS)):
            yield from _unpacked({"role": "assistant", "content": [item]})
        return
    content = item.get("content")
    if content is None:
        content = item.get("parts") or item.get("contents") or item.get("value") or item.get("refusal")
    if role == "tool" and _is_wrapped(content):
        yield from map(_result, content)
    elif role == "tool" or (role == "user" and item.get("tool_call_id")):
        yield _result(item | {"content": content})
    else:
        yield from _spoken(role, item, content)


def _is_wrapped(content: Any) -> bool:
    return isinstance(content, list) and bool(content) and all(_kind(each).endswith(_RESULTS) for each in content)


def _spoken(role: str, item: dict[str, Any], content: Any) -> Iterator[dict[str, Any]]:
    calls = item.get("tool_calls") or item.get("function_call") or []
    calls, results = list(calls) if isinstance(calls, list) else [calls], []
    if isinstance(content, list) or _kind(content):
        texts = []
        for block in content if isinstance(content, list) else [content]:
            if (kind := _kind(block)).endswith(_CALLS):
                # LangChain and some tracers give a call both as a block and beside the content.
                calls += [] if item.get("tool_calls") else [block]
            elif kind.endswith(_RESULTS):
                results.append(_result(block))
            else:
                texts.append(_block_text(block) if isinstance(block, str | dict) else jsonio.as_text(block))
        content = "\n".join(filter(None, texts))
    message: dict[str, Any] = {"role": role, "content": content if isinstance(content, str) else text_of(content)}
    if calls:
        message["tool_calls"] = list(map(read_tool_call, calls))
    spoken = [message] if message["content"] or calls or not results else []
    yield from spoken + results if role == "assistant" else results + spoken


def _result(block: dict[str, Any]) -> dict[str, Any]:
    content = next((block[key] for key in ("content", "output", "response", "result") if key in block), None)
    call = block.get("tool_call_id") or block.get("tool_use_id") or block.get("call_id") or block.get("id")
    is_text = isinstance(content, list) and all(_kind(each) in (*_TEXTS, "image") for each in content)
    text = text_of(content) if is_text or content is None else jsonio.as_text(content)
    return {"role": "tool", "tool_call_id": call, "content": text}
