"""A service's reply as an answer, whole or streamed."""

from typing import TYPE_CHECKING

from jurat.adapters.extract import Extract
from jurat.calls.faults import Fault, Kind
from jurat.calls.streams import Event, cut_short
from jurat.jsonio import as_text
from jurat.jsonpath import find
from jurat.results import Answer

if TYPE_CHECKING:
    from jurat.calls.http import Reply

_LAST_EVENTS = ("done", "end", "close", "complete")


def read_reply(reply: "Reply", extract: Extract) -> Answer:
    if not reply.is_stream:
        return extract.read(reply.text)
    events = reply.events()
    if not _is_whole(reply, events, extract):
        raise cut_short()
    encoded = all(isinstance(event.data, str) or _is_last(event) for event in events)
    pieces = [(event, piece) for event in events for piece in _pieces(event, extract, encoded)]
    if not extract.answer and any(isinstance(event.data, dict) for event, _ in pieces):
        raise Fault(Kind.FATAL, "the reply is a stream of JSON events. Say where their text is, in `extract.answer`")
    answer = Answer("".join(piece for _, piece in pieces))
    answer.first_token_ms = next((reply.arrival(event) for event, piece in pieces if piece), None)
    extract.beside(answer, [event.data for event in events])
    if events and not pieces and extract.answer and not answer.tool_calls:
        raise Fault(Kind.REJECTED, f"no event of the stream has anything at {extract.answer} (`extract.answer`)")
    return answer


def _is_last(event: Event) -> bool:
    return event.text == "[DONE]" or event.name in _LAST_EVENTS


def _is_whole(reply: "Reply", events: list[Event], extract: Extract) -> bool:
    if extract.done:
        return any(value not in (None, False) for event in events for value in find(extract.done, event.data))
    if any(map(_is_last, events)):
        return True
    # Three common protocols show which event is the last.
    objects = [event.data for event in events if isinstance(event.data, dict)]
    flags = [each["done"] for each in objects if "done" in each]
    flags += [reason for each in objects for reason in find("$.choices[*].finish_reason", each)]
    flags += [
        each["type"] == "message_stop" for each in objects if each.get("type") in ("message_start", "message_stop")
    ]
    return any(flags) if flags else reply.framed and bool(events)


def _pieces(event: Event, extract: Extract, encoded: bool) -> list[str]:
    """The event's text. It is `encoded` if every event is a JSON string."""
    if extract.answer:
        return [as_text(value) for value in find(extract.answer, event.data) if value is not None]
    return [] if _is_last(event) else [event.data if encoded else event.text]
