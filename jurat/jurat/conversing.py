"""Driving a target through a scripted conversation, and adding its replies up to one answer."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from itertools import takewhile
from secrets import token_hex
from typing import Any

from msgspec import structs

from jurat.adapters.base import Ask, Target
from jurat.jsonio import as_text
from jurat.results import Answer, Messages, Usage
from jurat.spec.scripts import Endless, Script

_OF_A_RESULT = ("tool_call_id", "name", "content")
UNFINISHED = "the conversation has not reached its end"


def asking(spec: Target, opening: Ask, said: Messages, conversation_id: str = "id") -> Ask:
    """The request after all that was `said`. A service that keeps the history itself can take the latest turn alone."""
    messages = [*opening.messages, *spec.spoken(said)]
    results = list(takewhile(lambda each: each["role"] == "tool", reversed(said)))
    turns = (each.get("content") for each in reversed([*opening.messages, *said]) if each["role"] == "user")
    latest = (
        as_text([{key: each[key] for key in _OF_A_RESULT} for each in reversed(results)])
        if results
        else next(turns, None)
    )
    named = dict.fromkeys(("input", "prompt", opening.input_field), latest)
    row = opening.fields | named | {"messages": messages, "conversation_id": conversation_id}
    return replace(opening, question=messages, input=messages, row=row, prompted=False)


def rehearsed(spec: Target, opening: Ask, script: Script) -> Iterator[Ask]:
    """About what would be asked, with each canned result called for once."""
    said: Messages = []
    yield asking(spec, opening, said)
    for text in (*script.turns, *(f"{each.result}" for each in script.canned)):
        said += [{"role": "assistant", "content": "..."}, {"role": "user", "content": text}]
        yield asking(spec, opening, said)


async def converse(
    spec: Target,
    opening: Ask,
    script: Script,
    earlier: Answer | None,
    ask: Callable[[Ask], Awaitable[Answer]],
    keep: Callable[[Answer], None],
) -> Answer:
    """Go on from an `earlier` attempt, whose replies were paid for. `keep` is given the answer so far, after each."""
    whole = earlier if earlier and earlier.transcript else Answer(transcript=[], conversation_id=token_hex(12))
    while True:
        said = whole.transcript or []
        try:
            told = script.following(said, answers_all=spec.judges) if said else []
        except Endless as error:
            return structs.replace(whole, error=str(error))
        if said and not told:
            plain = [{key: value for key, value in each.items() if key != "carried"} for each in said]
            refused = any(each.get("refused") for each in said)
            return structs.replace(whole, outcome="refused" if refused else "ok", error=None, transcript=plain)
        reply = await ask(asking(spec, opening, said + told, whole.conversation_id or ""))
        if reply.error and not said:
            return structs.replace(reply, carried=None)
        if reply.error:
            where = f"at reply {sum(each['role'] == 'assistant' for each in said) + 1} of the conversation"
            return structs.replace(whole, outcome=reply.outcome, error=f"{reply.error} ({where})")
        keep(whole := _with(whole, told, reply))


def _with(whole: Answer, told: Messages, reply: Answer) -> Answer:
    said = whole.transcript or []
    calls = [
        call | {"id": call["id"] or f"call_{len(said)}_{place}"} for place, call in enumerate(reply.tool_calls or ())
    ]
    more = {"tool_calls": calls, "carried": reply.carried, "refused": reply.outcome == "refused"}
    message = {"role": "assistant", "content": reply.text or ""} | {key: value for key, value in more.items() if value}
    found = structs.replace(reply, outcome="error", error=UNFINISHED, carried=None)
    found.transcript, found.conversation_id = [*said, *told, message], whole.conversation_id
    if not said:
        return found
    found.text, found.reasoning = _joined(whole.text, reply.text) or "", _joined(whole.reasoning, reply.reasoning)
    found.tool_calls, found.actions, found.context = (
        _chained(getattr(whole, name), getattr(reply, name)) for name in ("tool_calls", "actions", "context")
    )
    found.latency_ms, found.cost_usd = _sum(whole.latency_ms, reply.latency_ms), _sum(whole.cost_usd, reply.cost_usd)
    found.first_token_ms, found.cached = whole.first_token_ms, whole.cached and reply.cached
    found.state = whole.state if reply.state is None else reply.state
    found.usage = whole.usage and reply.usage and Usage.total([whole.usage, reply.usage])
    return found


def _joined(*texts: str | None) -> str | None:
    return "\n\n".join(filter(None, texts)) or None


def _chained(first: list[Any] | None, second: list[Any] | None) -> list[Any] | None:
    return None if first is None and second is None else [*(first or ()), *(second or ())]


def _sum(first: float | None, second: float | None) -> float | None:
    """A total with an unknown part is unknown."""
    return None if first is None or second is None else round(first + second, 12)


def in_order(question: str | Messages | None, answer: Answer) -> Messages | None:
    """The whole conversation, as checks and people see it, from a trial's input and its answer."""
    if not answer.transcript:
        return None
    opening = question if isinstance(question, list) else [{"role": "user", "content": question}] * bool(question)
    shown = ("role", "name", "content", "tool_calls")
    return [*opening, *({key: each[key] for key in shown if key in each} for each in answer.transcript)]
