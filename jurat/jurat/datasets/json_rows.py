"""Rows from JSONL, from a JSON array, and from the JSON documents that pandas writes."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from jurat import jsonio
from jurat.datasets.cells import Ambiguous, field_name, typed_row
from jurat.datasets.lines import MAX_LINE, NOT_UTF8, TOO_LONG, BadFile, Scanned, Unreadable
from jurat.datasets.row import KNOWN, keep_non_finite

MAX_DOCUMENT = 256 * 2**20
_BLOCK = 2**18
_GAP = re.compile(r"[\s\x1a]*")
_WRAPPERS = ("rows", "records", "data", "items", "examples", "cases")
_OF_A_ROW = ("input", "messages", "choices", "traj", "trajectory", "attributes", "tool_calls")  # a lone row has them
SPAN_LISTS = ("resourceSpans", "resource_spans", "scopeSpans", "scope_spans")
_LISTS = (*_WRAPPERS, "traces", "logs", "spans")
# How a document starts if its rows can be read without holding it whole.
OF_SPANS = re.compile(r'\{\s*"resource_?[sS]pans"\s*:')
WRAPPED = re.compile(rf'\{{[^\[{{]*"(?:{"|".join(_LISTS)})"\s*:\s*\[\s*\{{')
_raw_decode = json.JSONDecoder(strict=False).raw_decode


def read_lines(text: IO[str]) -> Scanned:
    for line, written in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
        if len(written) > MAX_LINE:
            yield line, Unreadable("invalid_json", TOO_LONG)
            while not written.endswith("\n") and (written := text.readline(_BLOCK)):
                pass
        # Joining files that Windows saved leaves a byte-order mark on later lines.
        elif written := written.lstrip("\ufeff").rstrip("\x1a").rstrip():
            yield line, _row(written)


def _row(written: str) -> dict[str, Any] | Unreadable:
    try:
        fields = jsonio.loads(written, before_cleaning=_keep_measures)
    except UnicodeError:
        return Unreadable("invalid_json", NOT_UTF8)
    except json.JSONDecodeError as error:
        said = f"not valid JSON at column {error.colno} ({error.msg}). In JSONL each line is one whole object."
        return Unreadable("invalid_json", said)
    except ValueError as error:
        return Unreadable("invalid_json", f"the row cannot be read: {error}.")
    return fields if isinstance(fields, dict) else not_an_object()


def not_an_object() -> Unreadable:
    return Unreadable("not_an_object", 'the row is not a JSON object. Write it as {"field": "value"}.')


def _keep_measures(value: Any) -> Any:
    return keep_non_finite(value) if isinstance(value, dict) else value


class _Window:
    """A text that is read a block at a time."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._block = ""
        self._at = 0
        self.line = 1
        self.is_at_margin = True

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while True:
            gap = _GAP.match(self._block, self._at)
            self.take(len(gap[0]) if gap else 0)
            if self._at < len(self._block) or not self._grow():
                return self._block[self._at : self._at + 1]

    def take(self, length: int) -> str:
        taken = self._block[self._at : self._at + length]
        self._at += length
        self.line += taken.count("\n")
        self.is_at_margin = taken.endswith("\n") if taken else self.is_at_margin
        return taken

    def value(self) -> str:
        while True:
            try:
                length = _raw_decode(self._block, self._at)[1] - self._at
                if len(self._block) - self._at - length > 2 or not self._grow():  # a number may go on
                    return self.take(length)
            except json.JSONDecodeError as error:
                line = self.line + self._block.count("\n", self._at, error.pos)
                cut_off = error.msg.startswith("Unterminated") or len(self._block) - error.pos < 16
                if cut_off and len(self._block) - self._at > MAX_LINE:
                    raise BadFile(TOO_LONG, self.line) from None
                if not cut_off or not self._grow():
                    raise BadFile(f"not valid JSON ({error.msg}). Correct it there.", line) from None
            except (RecursionError, ValueError):
                raise BadFile("the row is nested too deep, or holds too long a number.", self.line) from None

    def expect(self, mark: str) -> bool:
        """Take the mark, if it comes next."""
        return self.peek() == mark and bool(self.take(1))

    def skip_to(self, start: str) -> None:
        """Go to the next line that starts so, or to the end."""
        while (place := self._block.find(f"\n{start}", self._at)) < 0:
            self.take(max(0, len(self._block) - self._at - len(start)))
            if not self._grow():
                place = len(self._block)
                break
        self.take(place - self._at)

    def _grow(self) -> bool:
        more = self._text.read(max(_BLOCK, len(self._block) - self._at))
        self._block, self._at = self._block[self._at :] + more, 0
        return bool(more)


def read_array(text: IO[str]) -> Scanned:
    window = _Window(text)
    for _ in _items(window, "[]"):
        yield window.line, _row(window.value())
    if window.peek():
        raise BadFile("more text follows the JSON array. Put all the rows in one array.", window.line)


def _items(window: _Window, brackets: str) -> Iterator[None]:
    """Stop before each item of an array or an object, for the caller to take it."""
    if not window.expect(brackets[0]):
        raise BadFile(f'not valid JSON: "{brackets[0]}" was expected. Correct it there.', window.line)
    while not window.expect(brackets[1]):
        yield
        if not window.expect(",") and window.peek() != brackets[1]:
            raise BadFile(f'not valid JSON: a "," or the closing "{brackets[1]}" is missing. Add it.', window.line)


def read_wrapped(text: IO[str]) -> Scanned:
    """Objects of any size, each around a list of rows or of OpenTelemetry's spans."""
    window = _Window(text)
    while window.peek():
        began = window.line
        try:
            yield from _inside(window)
        except BadFile as error:  # an exporter that was killed leaves half a line
            is_past = window.is_at_margin and window.line > began
            yield window.line - is_past, Unreadable("invalid_json", str(error))
            if not is_past:
                window.skip_to('{"')


def _inside(window: _Window, depth: int = 0) -> Scanned:
    for _ in _items(window, "{}"):
        key = window.value().strip('"')
        if not window.expect(":"):
            raise BadFile('not valid JSON: a ":" is missing. Add it.', window.line)
        if window.peek() == "[" and (key in SPAN_LISTS or key in _LISTS):
            for _ in _items(window, "[]"):
                yield from (
                    _inside(window, depth + 1)
                    if key in SPAN_LISTS and depth < 2
                    else [(window.line, _row(window.value()))]
                )
        else:
            window.value()


def read_objects(text: IO[str]) -> Scanned:
    """Objects that each take several lines, as `jq` prints them."""
    window = _Window(text)
    while window.peek():
        yield window.line, _row(window.value())


def read_document(text: IO[str]) -> Scanned:
    """One object that holds the rows. They have no lines of their own, so they are counted instead."""
    written = text.read(MAX_DOCUMENT + 1)
    if len(written) > MAX_DOCUMENT:
        raise BadFile(f"one JSON object may hold at most {MAX_DOCUMENT >> 20} MiB. Save the rows as JSONL.")
    try:
        document, end = _raw_decode(written, written.index("{"))
    except (RecursionError, ValueError):
        document, end = None, 0
    if document is None or written[end:].strip():
        text.seek(0)
        yield from read_objects(text)
        return
    try:
        rows = _unwrapped(document)
    except Ambiguous as error:
        raise BadFile(str(error)) from None
    for number, row in enumerate(rows, 1):
        yield number, _row(json.dumps(row, ensure_ascii=False))


def _unwrapped(document: dict[str, Any]) -> list[Any]:
    values = list(document.values())
    columns, data = document.get("columns"), document.get("data")
    if isinstance(columns, list) and isinstance(data, list) and all(isinstance(each, list) for each in data):
        return [typed_row(dict(zip(map(str, columns), each, strict=False))) for each in data]  # orient="split"
    if isinstance(document.get("dimension") or document.get("input"), str):
        return [document]
    if len(values) > 1 and all(isinstance(each, dict) and each.keys() == values[0].keys() for each in values):
        return _crossed(document)
    tables = [each for each in values if isinstance(each, list) and each and all(isinstance(row, dict) for row in each)]
    if (
        len(values) > 1
        and all(isinstance(each, list) and len(each) == len(values[0]) for each in values)
        and tables != values
    ):
        return [typed_row(dict(zip(document, cells, strict=True))) for cells in zip(*values, strict=True)]
    tables = tables if document.keys().isdisjoint(_OF_A_ROW) else []
    tables = [document[key] for key in _WRAPPERS if isinstance(document.get(key), list)] or tables
    if len(tables) > 1:
        raise BadFile("the object holds several lists of rows. Save the one that you want as an array.")
    return tables[0] if tables else [document]


def _crossed(document: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """pandas' `columns` or `index` layout. The keys that are not columns' names become ids, unless they only count."""
    inner = next(iter(document.values()))
    by_column, by_row = (
        all(map(str.isdecimal, labels)) or any(field_name(name) in KNOWN for name in names)
        for labels, names in ((inner, document), (document, inner))
    )
    if by_column == by_row:
        raise BadFile('there is no telling its rows from its columns. Save it with orient="records".')
    rows = document if by_row else {key: {name: each[key] for name, each in document.items()} for key in inner}
    counted = all(map(str.isdecimal, rows))
    return [({} if counted else {"id": key}) | typed_row(row) for key, row in rows.items()]
