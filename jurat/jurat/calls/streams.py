"""Streamed replies: server-sent events and JSON lines."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from jurat import jsonio
from jurat.calls.faults import Fault, Kind

SSE = "text/event-stream"
NDJSON = ("application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonlines")
_LINE = re.compile(rb"([^\r\n]*)(\r\n|\n|\r|$)")


class Event(NamedTuple):
    end: int  # where it ends in the reply, which tells when it arrived
    name: str
    text: str
    data: Any  # the text as JSON, or None


def cut_short() -> Fault:
    return Fault(Kind.PASSING, "the reply was cut short")


def events(body: bytes, media_type: str) -> list[Event]:
    return list(_server_sent(body) if media_type == SSE else _json_lines(body))


def _server_sent(body: bytes) -> Iterator[Event]:
    name, lines = "", list[bytes]()
    for line in _LINE.finditer(body):
        field, _, value = line[1].removeprefix(b"\xef\xbb\xbf").partition(b":")
        if field == b"data":
            lines.append(value.removeprefix(b" "))
        elif field == b"event":
            name = value.strip().decode(errors="replace")
        elif not line[1] and line[2]:
            if lines or name:
                yield _event(line.end(), name, b"\n".join(lines))
            name, lines = "", []
    # Some servers leave out the last blank line, so an event that is plainly whole is kept.
    if lines:
        last = _event(len(body), name, b"\n".join(lines))
        if not (isinstance(last.data, dict) or last.text == "[DONE]"):
            raise cut_short()
        yield last


def _json_lines(body: bytes) -> Iterator[Event]:
    for line in _LINE.finditer(body):
        if line[1].strip():
            event = _event(line.end(), "", line[1])
            if event.data is None:
                raise cut_short()
            yield event


def _event(end: int, name: str, data: bytes) -> Event:
    text = data.decode(errors="replace")
    try:
        return Event(end, name, text, jsonio.loads(text))
    except ValueError:
        return Event(end, name, text, None)
