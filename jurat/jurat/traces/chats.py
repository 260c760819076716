"""Logged calls of a model's API, and whole conversations: OpenAI's, Anthropic's, and those that look like them."""

from typing import Any

from jurat import jsonio
from jurat.adapters.replies import mark_ending
from jurat.errors import clip
from jurat.results import Answer, Messages
from jurat.traces.messages import as_messages, decoded, said, text_of

Record = dict[str, Any]
_ASKED = ("messages", "input", "prompt", "traj", "trajectory", "conversation", "conversations", "transcript")
_ANSWERED = ("message", "output", "messages", "completion", "response")
_PLAIN_ANSWERS = ("agent_output", "output", "output_text", "response", "completion", "answer", "result", "reply")
_REQUESTS = ("request", "request_body", "body", "inputs", "input", "kwargs")
_RESPONSES = ("response", "response_body", "outputs", "output")


def from_chat(record: Record) -> Record | None:
    """None if the record holds no messages. Its other fields are left for `generic` to read."""
    request, response = _part(record, _REQUESTS, _ASKED), _part(record, _RESPONSES, ("choices", "content", *_ANSWERED))
    asked = next(filter(None, (as_messages(request[key]) for key in _ASKED if key in request)), None)
    answered, ending = _reply(response, request)
    if asked is None and answered is None and (request is record or "model" not in request):
        return None
    if asked is None:
        text = next(filter(None, map(request.get, ("input", "prompt", "question", "query", "user_input"))), None)
        asked = said("user", text_of(text)) if text else []
    if answered is None:  # a log of one's own making has the messages, and the answer as plain text
        texts = (part.get(key) for part in (response, record) for key in _PLAIN_ANSWERS)
        text = next((each for each in texts if isinstance(each, str)), None)
        is_last = asked and asked[-1]["role"] == "assistant" and asked[-1]["content"] == text
        answered = None if text is None or is_last else said("assistant", text)
    if answered is None and (response.get("error") or record.get("error")):
        answered = []
    system = request.get("system") or request.get("instructions")
    found = conversation([*(said("system", system) if system else ()), *asked], answered)
    found |= {"tools": request.get("tools") or request.get("functions"), "usage": response.get("usage")}
    found |= {"model": response.get("model") or request.get("model"), "error": response.get("error")}
    found |= {"_capture_error": cut_short(ending), "id": response.get("id")}
    return {key: value for key, value in found.items() if value is not None}


def _part(record: Record, names: tuple[str, ...], signs: tuple[str, ...]) -> Record:
    """The request or the response, if the record keeps it apart. A batch's file has it in a `body`."""
    for name in names:
        if isinstance(part := decoded(record.get(name)), dict):
            part = part["body"] if isinstance(part.get("body"), dict) else part
            if "error" in part or not part.keys().isdisjoint(signs):
                return part
    result = record.get("result")
    return result["message"] if isinstance(result, dict) and isinstance(result.get("message"), dict) else record


def _reply(response: Record, request: Record) -> tuple[Messages | None, Any]:
    """What was answered, if that stands apart from what was asked, and why it ended."""
    choices = response.get("choices")
    if isinstance(choices, list) and choices and isinstance(choice := choices[0], dict):
        message = choice.get("message")
        message = message if isinstance(message, dict) else {"content": choice.get("text")}
        return as_messages({"role": "assistant"} | message), choice.get("finish_reason")
    details = response.get("incomplete_details")
    ending = details.get("reason") if isinstance(details, dict) else response.get("stop_reason")
    if "content" in response and (response is not request or "role" in response or "messages" in response):
        return as_messages({"role": "assistant"} | response), ending
    keys = (key for key in _ANSWERED if key in response and (key != "messages" or response is not request))
    return next(filter(None, (as_messages(response[key]) for key in keys)), None), ending


def cut_short(ending: Any) -> str | None:
    mark_ending(answer := Answer(), ending, "the limit")
    return answer.error


def conversation(asked: Messages, answered: Messages | None) -> Record:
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
    if turns:
        found["agent_output"] = whole[last]["content"]
        found["tool_calls"] = [call for each in whole for call in each.get("tool_calls", ())]
    return found


def failure(error: Any) -> str:
    said = error.get("message") or jsonio.as_text(error) if isinstance(error, dict) else error
    return f"the call failed ({clip(text_of(said), 200)})"
