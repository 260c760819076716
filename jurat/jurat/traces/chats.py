"""Logged calls of a model's API, and whole conversations: OpenAI's, Anthropic's, and those that look like them."""

from typing import Any

from jurat.datasets.cells import typed
from jurat.results import Messages
from jurat.tool_calls import read_tool_calls
from jurat.traces.dropping import Irrelevant
from jurat.traces.endings import cut_short, trouble
from jurat.traces.messages import as_messages, decoded, role_of, said
from jurat.traces.naming import Record, by_meaning

_ASKED = ("messages", "input", "prompt", "traj", "trajectory", "conversation", "conversations", "transcript")
_ANSWERED = ("message", "output", "messages", "completion", "response")
_REQUESTS = ("request", "request_body", "body", "inputs", "input", "kwargs")
_RESPONSES = ("response", "response_body", "outputs", "output", "result")


def from_chat(record: Record) -> Record | None:
    """None if the record holds no messages. Its other fields are left for `generic` to read."""
    request = _part(record, _REQUESTS, _ASKED)
    asked = next(filter(None, (as_messages(request[key]) for key in _ASKED if key in request)), None)
    response, beside = _part(record, _RESPONSES, ("choices", "content", *_ANSWERED)), by_meaning(record)
    role = role_of(record) if asked is None and "role" in record else None
    if role == "tool" or (role in ("user", "system") and "agent_output" not in beside):  # or it is an account's role
        raise Irrelevant(f"a lone message of the {role}'s")
    within = beside if response is record else by_meaning(response)
    answered, ending = _reply(response, request)
    error = cut_short(ending) or trouble(within)
    if asked is None and answered is None and "model" not in request.keys() - record.keys():
        if not error or response is record:
            return None
        answered = []
    if asked is None:
        asked = said("user", text) if (text := by_meaning(request).get("input")) else []
    is_over = bool(asked) and asked[-1]["role"] == "assistant"
    if answered is None and not (is_over and beside.get("agent_output") == record.get("result")):
        answered = _in_a_field(beside.get("agent_output"), asked) if not error else None
        asked, answered = ([*asked, *(answered or ())], None) if is_over else (asked, answered)
    if answered is None and not is_over and (error or trouble(beside)):
        answered = []
    system = request.get("system") or request.get("instructions")
    found = conversation([*(said("system", system) if system else ()), *asked], answered, beside.get("tool_calls"))
    found |= {"tools": request.get("tools") or request.get("functions"), "usage": within.get("usage")}
    found |= {"model": within.get("model") or request.get("model"), "_capture_error": error, "id": response.get("id")}
    found["is_a_call"] = bool(error)
    return {key: value for key, value in found.items() if value is not None}


def _part(record: Record, names: tuple[str, ...], signs: tuple[str, ...]) -> Record:
    """The request or the response, if the record keeps it apart. A batch's file has it in a `body` or a `message`."""
    for name in names:
        if isinstance(part := decoded(record.get(name)), list) and part and _is_a_chunk(part[0]):
            return _joined(part)
        if isinstance(part, dict):
            inner = part.get("message" if part.get("type") == "succeeded" else "body")
            part = inner if isinstance(inner, dict) else part
            if not part.keys().isdisjoint(signs) or (names is _RESPONSES and trouble(by_meaning(part))):
                return part
    return record


def _is_a_chunk(event: Any) -> bool:
    return isinstance(event, dict) and isinstance(event.get("choices"), list)


def _joined(chunks: list[Record]) -> Record:
    from jurat.adapters.openai_compat import OpenAICompat

    return OpenAICompat.model_construct(adapter="openai_compat").join(chunks) or {"error": "the stream was cut short"}


def _reply(response: Record, request: Record) -> tuple[Messages | None, Any]:
    """What was answered, if that stands apart from what was asked, and why it ended."""
    choices = response.get("choices")
    if isinstance(choices, list) and choices and all(isinstance(each, dict) for each in choices):
        # The first choice is the answer, so it comes last. A leak in another counts too.
        messages = (each.get("message") or {"content": each.get("text")} for each in reversed(choices))
        return as_messages([{"role": "assistant"} | each for each in messages]), choices[0].get("finish_reason")
    details = response.get("incomplete_details")
    ending = details.get("reason") if isinstance(details, dict) else None
    if role_of(response) == "assistant" and "role" in response and "messages" not in response:
        return as_messages(response), ending
    if "content" in response and (response is not request or "messages" in response):
        return as_messages(response | {"role": "assistant"}), ending
    if isinstance(output := response.get("output"), dict) and "message" in output:  # Bedrock's
        response = output
    keys = (key for key in _ANSWERED if key in response and (key != "messages" or response is not request))
    return next(filter(None, (as_messages(response[key]) for key in keys)), None), ending


def _in_a_field(answer: Any, asked: Messages) -> Messages | None:
    """A log of one's own making has the messages, and the answer beside them in any shape."""
    if isinstance(answer, dict):
        answer = by_meaning(answer).get("agent_output") or answer.get("text") or answer
    if answer is None or (asked and asked[-1] == {"role": "assistant", "content": answer}):
        return None
    return as_messages(answer) or said("assistant", answer)


def conversation(asked: Messages, answered: Messages | None, more_calls: Any = None) -> Record:
    """Without `answered`, the record is a whole conversation, and all of the agent's turns are its own."""
    if answered and asked and answered[: len(asked)] == asked:  # a graph's output repeats its input
        answered = answered[len(asked) :]
    whole = [*asked, *(answered or ())]
    own = len(asked) if answered is not None else 0
    turns = [place for place in range(own, len(whole)) if whole[place]["role"] == "assistant"]
    last = next((place for place in reversed(turns) if whole[place]["content"]), turns[-1] if turns else len(whole))
    found: Record = {"trajectory": whole, "own_from": own}
    for name, role in (("input", "user"), ("context", "system")):
        found[name] = next((each["content"] for each in reversed(whole[:last]) if each["role"] == role), None)
    calls = [call for each in whole for call in each.get("tool_calls", ())]
    if more_calls := typed("json", more_calls):
        made = [(each["name"], each["input"]) for each in calls]
        calls += [each for each in read_tool_calls(more_calls) if (each["name"], each["input"]) not in made]
    if turns:
        found["agent_output"] = whole[last]["content"]
    return found | ({"tool_calls": calls} if turns or more_calls else {})
