"""Anthropic's Messages API."""

from itertools import groupby
from typing import Any

from jurat.adapters.chat import Chat
from jurat.adapters.replies import parts, read_usage
from jurat.results import Answer, Messages
from jurat.tool_calls import read_tool_call

MAX_TOKENS = 4096  # the API insists on a cap
_INSTRUCTING = ("system", "developer")
_DELTAS = {"text": "text", "thinking": "thinking", "signature": "signature", "partial_json": "arguments"}


class Anthropic(Chat, kind="anthropic"):
    home = "https://api.anthropic.com"
    home_key_env = "ANTHROPIC_API_KEY"
    vendor = "anthropic"
    path = "/v1/messages"

    def headers(self, key: str) -> dict[str, str]:
        # The current version refuses sampling parameters, so a pipeline that sets one gets the version before.
        older = self.sent.keys() & {"temperature", "top_p", "top_k"}
        # The vendor's SDK now sends a bearer token, and compatible servers still look for x-api-key.
        keys = {**super().headers(key), "x-api-key": key} if key else {}
        return {"anthropic-version": "2023-06-01" if older else "2026-10-21", **keys}

    def body(self, messages: Messages, schema: object, *, force: bool) -> dict[str, Any]:
        turns = [message for message in messages if message["role"] not in _INSTRUCTING]
        body = {"model": self.model, "messages": turns, "max_tokens": MAX_TOKENS, **self.sent}
        if system := [each["content"] for each in self.with_system(messages) if each["role"] in _INSTRUCTING]:
            blocks = ([{"type": "text", "text": each}] if isinstance(each, str) else each for each in system)
            all_text = all(isinstance(each, str) for each in system)
            body["system"] = "\n\n".join(system) if all_text else [block for each in blocks for block in each]
        if self.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in self.tools
            ]
        if schema is not None and force:
            shape = {"format": {"type": "json_schema", "schema": schema}}
            body["output_config"] = self.sent.get("output_config", {}) | shape
        return body

    def read(self, reply: dict[str, Any]) -> Answer:
        content = list(reply["content"])
        answer = Answer(
            parts(content, "text"),
            "refused" if reply.get("stop_reason") == "refusal" else "ok",
            reasoning=parts(content, "thinking") or None,
            tool_calls=[read_tool_call(block) for block in content if block["type"] == "tool_use"] or None,
            usage=read_usage(reply.get("usage")),
        )
        if len(content) > 1 or not answer.text:  # thoughts are signed, and must go back as they came
            answer.carried = list(map(_as_sent, content))
        return self.ended(answer, reply.get("stop_reason"))

    def spoken(self, said: Messages) -> Messages:
        turns: Messages = []
        for is_agent, group in groupby(said, lambda each: each["role"] == "assistant"):
            if blocks := [block for each in group for block in _blocks(each)]:  # the API refuses an empty turn
                turns.append({"role": "assistant" if is_agent else "user", "content": blocks})
        return turns

    def join(self, events: list[dict[str, Any]]) -> dict[str, Any] | None:
        if not events or events[-1].get("type") != "message_stop":
            return None
        reply: dict[str, Any] = {}
        blocks: dict[int, dict[str, Any]] = {}
        pieces: dict[tuple[int, str], list[str]] = {}
        for event in events:
            if event["type"] == "message_start":
                reply = event["message"]
            elif event["type"] == "content_block_start":
                blocks[event["index"]] = event["content_block"]
            elif event["type"] == "content_block_delta":
                for key in event["delta"].keys() & _DELTAS:
                    pieces.setdefault((event["index"], _DELTAS[key]), []).append(event["delta"][key])
            elif event["type"] == "message_delta":
                counted = {name: count for name, count in (event.get("usage") or {}).items() if count is not None}
                reply |= event["delta"] | {"usage": (reply.get("usage") or {}) | counted}
        for (index, key), texts in pieces.items():
            blocks[index][key] = blocks[index].get(key, "") + "".join(texts)
        return reply | {"content": list(blocks.values())}

    def has_token(self, event: dict[str, Any]) -> bool:
        return event.get("type") == "content_block_delta"

    def expected_output(self) -> int | None:
        return super().expected_output() or MAX_TOKENS


def _blocks(said: dict[str, Any]) -> list[dict[str, Any]]:
    if said["role"] == "tool":
        return [{"type": "tool_result", "tool_use_id": said["tool_call_id"], "content": said["content"]}]
    blocks = said.get("carried") or [{"type": "text", "text": said["content"]}]
    return [block for block in blocks if block["type"] != "text" or block["text"].strip()]


def _as_sent(block: dict[str, Any]) -> dict[str, Any]:
    """A streamed call has its input as text."""
    if "arguments" not in block:
        return block
    return {key: value for key, value in block.items() if key != "arguments"} | {
        "input": read_tool_call(block)["input"]
    }
