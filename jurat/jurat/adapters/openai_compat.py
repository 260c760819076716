"""OpenAI's Chat Completions, and the many servers that speak it."""

from contextlib import suppress
from typing import Any

from jurat import jsonio
from jurat.adapters.base import Provider
from jurat.adapters.reasoning import set_reasoning_apart
from jurat.results import Answer, Messages, Outcome, Usage

_CUT_SHORT = "the reply was cut off at the token limit; raise `max_tokens` (or `max_completion_tokens`) in `params`"
_UNFINISHED: dict[str, tuple[Outcome, str]] = {
    "length": ("truncated", _CUT_SHORT),
    "max_tokens": ("truncated", _CUT_SHORT),
    "model_length": ("truncated", "the reply was cut off at the end of the model's context"),
    **dict.fromkeys(
        ("content_filter", "safety", "recitation", "prohibited_content", "guardrail_intervened"),
        ("filtered", "the provider's content filter stopped the reply"),
    ),
    "error": ("error", "the provider failed while it wrote the reply"),
    "abort": ("error", "the server aborted the reply"),
    "insufficient_system_resource": ("error", "the server aborted the reply"),
}


class OpenAICompat(Provider):
    home = "https://api.openai.com/v1"
    home_key_env = "OPENAI_API_KEY"
    path = "/chat/completions"

    def request(self, messages: Messages, schema: object | None, *, force: bool) -> dict[str, Any]:
        if self.system:
            messages = [{"role": "system", "content": self.system}, *messages]
        body = {"model": self.model, "messages": messages, **self.params}
        if schema is not None and force:
            shape = {"name": "verdict", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        elif schema is not None:
            body["response_format"] = {"type": "json_object"}
        return body

    def read(self, reply: dict[str, Any]) -> Answer:
        choice = reply["choices"][0]
        message, model = choice["message"], reply.get("model")
        answer = Answer(
            _text(message.get("content")),
            reasoning=_text(message.get("reasoning") or message.get("reasoning_content")),
            usage=_usage(reply.get("usage")),
            model=model if isinstance(model, str) else None,
        )
        if calls := message.get("tool_calls"):
            answer.tool_calls = [_tool_call(call) for call in calls]
        if refusal := _text(message.get("refusal")) or _parts(message.get("content"), "refusal"):
            answer.outcome, answer.text = "refused", answer.text or refusal
        finish = (choice.get("finish_reason") or "").lower()
        if finish in _UNFINISHED:
            answer.outcome, answer.error = _UNFINISHED[finish]
        elif not finish and not answer.text and not answer.tool_calls:
            answer.outcome, answer.error = "error", "the reply has neither text nor a finish reason"
        return set_reasoning_apart(answer)


def _text(content: Any) -> str | None:
    if isinstance(content, list):
        return _parts(content, "text")
    return None if content is None else jsonio.as_text(content)


def _parts(content: Any, kind: str) -> str:
    return "".join(part[kind] for part in content if part.get("type") == kind) if isinstance(content, list) else ""


def _usage(usage: Any) -> Usage | None:
    if not isinstance(usage, dict):
        return None
    sent, written = usage.get("prompt_tokens"), usage.get("completion_tokens")
    return Usage(sent if type(sent) is int else None, written if type(written) is int else None)


def _tool_call(call: dict[str, Any]) -> dict[str, Any]:
    function = call.get("function") or {}
    arguments = function.get("arguments")
    if isinstance(arguments, str):
        with suppress(ValueError):  # arguments that are not JSON stay as the model wrote them
            arguments = jsonio.loads(arguments or "{}", strict=True)
    return {"id": call.get("id"), "name": function.get("name"), "input": arguments}
