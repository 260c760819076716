"""OpenAI's Chat Completions, and the many servers that speak it."""

from typing import Any

from jurat.adapters.chat import Chat
from jurat.adapters.replies import parts, read_usage
from jurat.jsonio import as_text
from jurat.results import Answer, Messages
from jurat.tool_calls import read_tool_call

_TEXTS = ("content", "refusal", "reasoning", "reasoning_content")
_CARRIED = ("reasoning", "reasoning_content", "reasoning_details")  # vLLM, DeepSeek and OpenRouter want these back


class OpenAICompat(Chat, kind="openai_compat"):
    home = "https://api.openai.com/v1"
    home_key_env = "OPENAI_API_KEY"
    vendor = "openai"
    path = "/chat/completions"

    def body(self, messages: Messages, schema: object, *, force: bool) -> dict[str, Any]:
        body = {"model": self.model, "messages": self.with_system(messages), **self.sent}
        if self.tools:
            body["tools"] = [{"type": "function", "function": tool.model_dump()} for tool in self.tools]
        if body.get("stream"):
            body.setdefault("stream_options", {"include_usage": True})  # or its cost could not be known
        if schema is not None and force:
            shape = {"name": "verdict", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        elif schema is not None:
            body["response_format"] = {"type": "json_object"}
        return body

    def read(self, reply: dict[str, Any]) -> Answer:
        choice = reply["choices"][0]
        message = choice["message"]
        content = message.get("content")
        reasoning = _text(message.get("reasoning") or message.get("reasoning_content"))
        answer = Answer(_text(content), reasoning=reasoning, usage=read_usage(reply.get("usage")))
        if calls := message.get("tool_calls") or list(filter(None, [message.get("function_call")])):
            answer.tool_calls = [read_tool_call(call) for call in calls]
            carried = {key: message[key] for key in _CARRIED if message.get(key)}
            extras = [call.get("extra_content") for call in calls]
            answer.carried = (carried | {"extras": extras} if any(extras) else carried) or None
        if refusal := _text(message.get("refusal")) or parts(content, "refusal"):
            answer.outcome, answer.text = "refused", answer.text or refusal
        return self.ended(answer, choice.get("finish_reason"))

    def error_in(self, reply: dict[str, Any]) -> Any:
        """OpenRouter reports a late failure in the choice."""
        return reply.get("error") or next((each.get("error") for each in reply.get("choices") or ()), None)

    def spoken(self, said: Messages) -> Messages:
        messages = super().spoken(said)
        for message, carried in zip(messages, (each.get("carried", {}) for each in said), strict=True):
            message |= {key: carried[key] for key in _CARRIED if key in carried}
            for call, extra in zip(message.get("tool_calls", ()), carried.get("extras", ()), strict=False):
                call |= {"extra_content": extra} if extra else {}  # Gemini's signature of its thoughts
        return messages

    def join(self, events: list[dict[str, Any]]) -> dict[str, Any] | None:
        choices = [choice for event in events for choice in event.get("choices") or ()]
        deltas = [choice.get("delta") or {} for choice in choices]
        finish = next((choice["finish_reason"] for choice in choices if choice.get("finish_reason")), None)
        message: dict[str, Any] = {
            key: "".join([_text(each.get(key)) or "" for each in deltas]) or None for key in _TEXTS
        }
        message["reasoning_details"] = [each for delta in deltas for each in delta.get("reasoning_details") or ()]
        calls: dict[Any, dict[str, Any]] = {}
        for piece in (piece for delta in deltas for piece in delta.get("tool_calls") or ()):
            call = calls.setdefault(
                piece.get("index", len(calls)), {"id": piece.get("id"), "name": "", "arguments": ""}
            )
            call |= {"extra_content": piece["extra_content"]} if piece.get("extra_content") else {}
            for key in ("name", "arguments"):
                call[key] += (piece.get("function") or {}).get(key) or ""
        latest = {key: event[key] for event in events for key in ("model", "usage") if event.get(key)}
        whole = {"message": message | {"tool_calls": list(calls.values())}, "finish_reason": finish}
        return latest | {"choices": [whole]} if finish else None

    def has_token(self, event: dict[str, Any]) -> bool:
        deltas = [choice.get("delta") or {} for choice in event.get("choices") or ()]
        return any(delta.get(key) for delta in deltas for key in (*_TEXTS, "tool_calls"))


def _text(content: Any) -> str | None:
    if isinstance(content, list):
        return parts(content, "text")
    return None if content is None else as_text(content)
