"""A conversation in any vendor's spelling, as plain messages. A tool's result never gets the role of the user."""

from collections.abc import Iterator
from typing import Any

from jurat import jsonio
from jurat.datasets.cells import Ambiguous
from jurat.errors import quote
from jurat.results import Messages
from jurat.tool_calls import read_tool_call

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "ai", "gpt", "model", "bot", "chatbot", "agent", "aimessagechunk"), "assistant"),
    **dict.fromkeys(("tool", "function", "ipython", "observation"), "tool"),
}
_CONTENTS = ("content", "parts", "contents", "value", "text", "message", "refusal")
_BESIDE = ("tool_calls", "invalid_tool_calls", "function_call")
_CALLS = ("tool_use", "_call", "-call")
_RESULTS = ("tool_result", "tool-result", "tool_call_response", "call_output")
# Bedrock and Gemini name a block by its one key.
_BY_KEY = dict.fromkeys(("toolUse", "functionCall"), "tool_use")
_BY_KEY |= dict.fromkeys(("toolResult", "functionResponse"), "tool_result")
_THOUGHTS = ("thinking", "reasoning")


def role_of(message: Any) -> str | None:
    if not isinstance(message, dict):
        return None
    name = message.get("role") or message.get("from") or message.get("type")
    return _ROLES.get(name.lower()) if isinstance(name, str) else None


def as_messages(value: Any) -> Messages | None:
    """A list of messages, a lone one, or the JSON text of either. Anything else gives None."""
    value = decoded(value)
    items = list(map(_unwrapped, value if isinstance(value, list) else [value]))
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


def _unwrapped(item: Any) -> Any:
    """LangChain keeps a message's fields one level down, and ShareGPT a call's in text."""
    if not isinstance(item, dict) or "role" in item:
        return item
    if item.get("from") == "function_call":
        return {"role": "assistant", "function_call": decoded(item.get("value"))}
    inner = item.get("kwargs") or item.get("data")
    return {"type": item.get("type")} | inner if isinstance(inner, dict) and "content" in inner else item


def _kind(block: Any) -> str:
    kind = block.get("type") if isinstance(block, dict) else None
    return kind if isinstance(kind, str) else ""


def _unpacked(item: Any) -> Iterator[dict[str, Any]]:
    if (role := role_of(item)) is None:
        if isinstance(item, dict) and (unknown := item.get("role") or item.get("from")):
            raise Ambiguous(f"there is no telling whose turn the role {quote(str(unknown))} is. Register an adapter.")
        if _kind(item):  # a block, or an item of OpenAI's Responses, that stands outside any message
            yield from (each for each in said("assistant", [item]) if each["content"] or len(each) > 2)
        return
    content = next((item[key] for key in _CONTENTS if item.get(key) is not None), None)
    if content is None and isinstance(audio := item.get("audio"), dict):
        content = audio.get("transcript")
    blocks: list[Any] | None = [content] if _kind(content) else None
    blocks = list(map(_typed, content)) if isinstance(content, list) else blocks
    if role == "tool" and blocks and all(_kind(each).endswith(_RESULTS) for each in blocks):
        yield from map(_result, blocks)
    elif role == "tool" or (role == "user" and item.get("tool_call_id")):
        yield _result(item | {"content": content})
    else:
        yield from _spoken(role, item, [] if content is None else [content] if blocks is None else blocks)


def _typed(block: Any) -> Any:
    if isinstance(block, dict) and "type" not in block:
        for key in block.keys() & _BY_KEY:
            return {"type": _BY_KEY[key]} | block[key]
        return {"type": "thinking" if block.get("thought") else "text"} | block if "text" in block else block
    return block


def _spoken(role: str, item: dict[str, Any], blocks: list[Any]) -> Iterator[dict[str, Any]]:
    beside = (item[key] for key in _BESIDE if item.get(key))
    calls = [call for each in beside for call in (each if isinstance(each, list) else [each])]
    texts, results, has_calls = [], [], bool(calls)
    for block in blocks:
        if (kind := _kind(block)).endswith(_CALLS):
            calls += [] if has_calls else [block]  # LangChain gives a call both as a block and beside the content
        elif kind.endswith(_RESULTS):
            results.append(_result(block))
        elif text := _text(block):
            texts.append(text)
    message: dict[str, Any] = {"role": role, "content": "\n".join(texts)}
    if calls:
        message["tool_calls"] = list(map(_call, calls))
    spoken = [message] if texts or calls or not results else []
    yield from spoken + results if role == "assistant" else results + spoken


def _text(block: Any) -> str:
    """A block's words. What is not known to be a block is kept as JSON, so that nothing that was said is missed."""
    if not (kind := _kind(block)):
        return jsonio.as_text(block)
    if any(word in kind for word in _THOUGHTS):
        return ""
    words = next(filter(None, map(block.get, ("text", "content", "refusal", "transcript"))), None)
    is_media = any(word in kind for word in ("text", "image", "audio", "file", "document", "blob", "uri"))
    return jsonio.as_text(words or ("" if is_media else block))


def _call(given: Any) -> dict[str, Any]:
    if isinstance(given, dict) and (kind := _kind(given)).startswith("custom"):  # its input is free text
        inner = given["custom"] if isinstance(given.get("custom"), dict) else given
        given = given | {"name": inner.get("name"), "arguments": {"input": inner.get("input")}}
    elif isinstance(given, dict) and kind.endswith(_CALLS) and not {"name", "function"} & given.keys():
        own = {"name": given.get("toolName") or kind.removesuffix("_call"), "input": given.get("action")}
        given = own | given  # one of the provider's own tools
    return read_tool_call(given)


def _result(block: dict[str, Any]) -> dict[str, Any]:
    content = next((block[key] for key in ("content", "output", "response", "result") if key in block), None)
    call = next(filter(None, map(block.get, ("tool_call_id", "tool_use_id", "call_id", "toolUseId", "id"))), None)
    blocks = content if isinstance(content, list) and all(_kind(_typed(each)) for each in content) else None
    text = "\n".join(_text(_typed(each)) for each in blocks) if blocks else jsonio.as_text(content)
    return {"role": "tool", "tool_call_id": call, "content": "" if content is None else text}
