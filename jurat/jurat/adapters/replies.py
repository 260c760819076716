"""Reading the parts of a reply that every vendor spells a little differently."""

from typing import Any

from jurat import jsonio
from jurat.results import Answer, Outcome, Usage

_FILTERED: tuple[Outcome, str] = ("filtered", "the provider's content filter stopped the reply")
_UNFINISHED: dict[str, tuple[Outcome, str]] = {
    **dict.fromkeys(
        ("length", "max_tokens", "max_output_tokens"),
        ("truncated", "the reply was cut off at the token limit; raise {cap}"),
    ),
    **dict.fromkeys(
        ("model_length", "model_context_window_exceeded"), ("truncated", "the reply filled the model's context")
    ),
    **dict.fromkeys(
        ("content_filter", "safety", "recitation", "prohibited_content", "guardrail_intervened"), _FILTERED
    ),
    **dict.fromkeys(
        (
            "error",
            "abort",
            "insufficient_system_resource",
            "pause_turn",
            "schema_enforcement_failed",
            "unfinished",
            "malformed_function_call",
        ),
        ("error", "the provider ended the reply early ({reason})"),
    ),
}


def mark_ending(answer: Answer, reason: object, cap: str) -> bool:
    """If the finish reason is that of an unfinished answer, give the answer that outcome."""
    name = reason.lower().partition(":")[0] if isinstance(reason, str) else ""
    if name in _UNFINISHED:
        answer.outcome, error = _UNFINISHED[name]
        answer.error = error.format(cap=cap, reason=name)
    return name in _UNFINISHED


def parts(content: Any, kind: str, key: str | None = None) -> str:
    """The text of the blocks of one type."""
    blocks = content if isinstance(content, list) else ()
    return "".join([block.get(key or kind) or "" for block in blocks if block.get("type") == kind])


def read_usage(usage: Any) -> Usage | None:
    """Token counts in buckets that do not overlap. A count that is not given stays unknown."""
    if not isinstance(usage, dict):
        return None
    sent, written = _count(usage, "prompt_tokens", "input_tokens"), _count(usage, "completion_tokens", "output_tokens")
    if "prompt_tokens" in usage and sent is not None and written is not None:
        # Gemini counts its thinking only in the total, and bills it as output.
        written = max(written, (_count(usage, "total_tokens") or 0) - sent)
    found = Usage(sent, written)
    if len(usage) > 3 or "total_tokens" not in usage:
        found.reasoning_tokens = _count(
            usage.get("completion_tokens_details") or usage.get("output_tokens_details"),
            "reasoning_tokens",
            "thinking_tokens",
        )
        # OpenAI's cached tokens are a part of its input count, and Anthropic's come on top of it.
        within = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
        read, stored = _count(within, "cached_tokens"), _count(within, "cache_write_tokens")
        found.input_tokens = sent and max(0, sent - (read or 0) - (stored or 0))
        found.cache_read_tokens = read or _count(usage, "cache_read_input_tokens") or None
        found.cache_write_tokens = stored or _count(usage, "cache_creation_input_tokens") or None
        found.cache_write_1h_tokens = _count(usage.get("cache_creation"), "ephemeral_1h_input_tokens") or None
    return None if sent is None and written is None else found


def _count(counts: Any, name: str, other: str = "") -> int | None:
    value = counts.get(name, counts.get(other)) if isinstance(counts, dict) else None
    return value if type(value) is int and 0 <= value < 10**12 else None


def measurement(value: Any) -> float | None:
    """A latency or a cost, if it is one."""
    return value if jsonio.is_number(value) and 0 <= value < 1e9 else None
