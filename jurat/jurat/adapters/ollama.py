"""Ollama's own chat API, which, unlike its /v1 route, can be told not to shorten a prompt."""

from typing import Any

from jurat.adapters.chat import Chat
from jurat.adapters.replies import read_usage
from jurat.results import Answer, Messages
from jurat.tool_calls import read_tool_call

_TOP_LEVEL = ("think", "keep_alive", "format", "stream", "tools", "truncate", "shift", "logprobs", "top_logprobs")


class Ollama(Chat, kind="ollama"):
    home = "http://127.0.0.1:11434"
    path = "/api/chat"
    cap = "num_predict"
    free = True

    def base_url(self) -> str:
        return super().base_url().rstrip("/").removesuffix("/v1")

    def body(self, messages: Messages, schema: object, *, force: bool) -> dict[str, Any]:
        body: dict[str, Any] = {"model": self.model, "messages": self.with_system(messages)}
        # By default Ollama drops what does not fit the context, and answers as if nothing had happened.
        body |= {"stream": False, "truncate": False, "shift": False}
        options = dict(self.sent.get("options", {}))
        for name, value in self.sent.items():
            if name != "options":
                (body if name in _TOP_LEVEL else options)["num_predict" if name == "max_tokens" else name] = value
        if options:
            body["options"] = options
        if self.tools:
            body["tools"] = [{"type": "function", "function": tool.model_dump()} for tool in self.tools]
        if schema is not None:
            body["format"] = schema if force else "json"
        return body

    def read(self, reply: dict[str, Any]) -> Answer:
        message = reply["message"]
        answer = Answer(
            "".join([message.get("content") or ""]),
            reasoning=message.get("thinking") or None,
            tool_calls=[read_tool_call(call) for call in message.get("tool_calls") or ()] or None,
            usage=read_usage(
                {"input_tokens": reply.get("prompt_eval_count"), "output_tokens": reply.get("eval_count")}
            ),
        )
        answer.carried = answer.tool_calls and answer.reasoning and {"thinking": answer.reasoning}
        return self.ended(answer, reply.get("done_reason", "stop") if reply.get("done") else "unfinished")

    def spoken(self, said: Messages) -> Messages:
        messages = super().spoken(said)
        for message, each in zip(messages, said, strict=True):
            message |= {"tool_name": each["name"]} if each["role"] == "tool" else each.get("carried", {})
            for sent, call in zip(message.get("tool_calls", ()), each.get("tool_calls", ()), strict=True):
                sent["function"]["arguments"] = call["input"]
        return messages

    def join(self, events: list[dict[str, Any]]) -> dict[str, Any] | None:
        if not events or not events[-1].get("done"):
            return None
        pieces = [event.get("message") or {} for event in events]
        message: dict[str, Any] = {
            key: "".join([each.get(key) or "" for each in pieces]) for key in ("content", "thinking")
        }
        message["tool_calls"] = [call for each in pieces for call in each.get("tool_calls") or ()]
        return events[-1] | {"message": message}
