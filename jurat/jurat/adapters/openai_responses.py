"""OpenAI's Responses API."""

from typing import Any

from jurat.adapters.chat import Chat
from jurat.adapters.replies import parts, read_usage
from jurat.results import Answer, Messages
from jurat.tool_calls import read_tool_call

_LAST = ("response.completed", "response.incomplete", "response.failed")


class OpenAIResponses(Chat, kind="openai_responses"):
    home = "https://api.openai.com/v1"
    home_key_env = "OPENAI_API_KEY"
    vendor = "openai"
    path = "/responses"
    cap = "max_output_tokens"

    def body(self, messages: Messages, schema: object, *, force: bool) -> dict[str, Any]:
        # Unless told not to, OpenAI keeps each request for a month.
        body = {"model": self.model, "input": self.with_system(messages), "store": False, **self.sent}
        if self.tools:
            body["tools"] = [{"type": "function", "strict": False, **tool.model_dump()} for tool in self.tools]
        if schema is not None:
            forced = {"type": "json_schema", "name": "verdict", "strict": True, "schema": schema}
            body["text"] = self.sent.get("text", {}) | {"format": forced if force else {"type": "json_object"}}
        return body

    def read(self, reply: dict[str, Any]) -> Answer:
        def items(kind: str) -> list[dict[str, Any]]:
            return [item for item in reply["output"] if item.get("type") == kind]

        # What a model says between its steps is marked as commentary, and is not its answer.
        messages = items("message")
        final = [each for each in messages if each.get("phase") != "commentary"] or messages
        content = [part for message in final for part in message["content"]]
        thoughts = [
            parts(each.get("content"), "reasoning_text", "text") or parts(each.get("summary"), "summary_text", "text")
            for each in items("reasoning")
        ]
        answer = Answer(
            parts(content, "output_text", "text") if content else None,
            reasoning="\n".join(filter(None, thoughts)) or None,
            tool_calls=[read_tool_call(call) for call in items("function_call")] or None,
            usage=read_usage(reply.get("usage")),
        )
        answer.carried = [item for each in reply["output"] if (item := _as_sent(each))]
        if refusal := parts(content, "refusal"):
            answer.outcome, answer.text = "refused", answer.text or refusal
        if reply.get("status", "completed") == "completed":
            return answer
        reason = (reply.get("incomplete_details") or {}).get("reason")
        return self.ended(answer, reason if reason in ("max_output_tokens", "content_filter") else "unfinished")

    def spoken(self, said: Messages) -> Messages:
        items: Messages = []
        for each in said:
            if each["role"] == "tool":
                result = {"call_id": each["tool_call_id"], "output": each["content"]}
                items.append({"type": "function_call_output", **result})
            else:
                items += each.get("carried") or [{"role": each["role"], "content": each["content"]}]
        return items

    def join(self, events: list[dict[str, Any]]) -> dict[str, Any] | None:
        return next((event["response"] for event in events if event.get("type") in _LAST), None)

    def has_token(self, event: dict[str, Any]) -> bool:
        return bool(event.get("delta"))


def _as_sent(item: dict[str, Any]) -> dict[str, Any] | None:
    """An item for a later request. Nothing is stored there, so ids are left out, and reasoning must come encrypted."""
    if item.get("type") == "message":
        text = parts(item["content"], "output_text", "text") or parts(item["content"], "refusal")
        return {"role": "assistant", "content": text} | ({"phase": item["phase"]} if item.get("phase") else {})
    if item.get("type") == "function_call":
        return {key: item.get(key) for key in ("type", "call_id", "name", "arguments")}
    return item if item.get("encrypted_content") else None
