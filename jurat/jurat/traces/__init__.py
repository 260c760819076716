"""Reading a log as rows, one for each answer that an agent gave. It streams, and counts what it drops."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from jurat import datasets, jsonio
from jurat.datasets.cells import Ambiguous
from jurat.datasets.lines import Unreadable
from jurat.errors import ConfigError, DatasetError
from jurat.registry import Registry, advice, load_plugins
from jurat.results import cause
from jurat.traces.chats import from_chat
from jurat.traces.dropping import Drops, Irrelevant, described
from jurat.traces.generic import as_row
from jurat.traces.naming import Record, by_meaning
from jurat.traces.otel import from_span, is_span, spans

Extract = Callable[[Record], Record | None]
EXTRACTORS: Registry[Extract] = Registry("trace adapter")


def _chat(record: Record) -> Record:
    if (found := from_chat(record)) is None:
        raise Irrelevant("no messages")
    return _beside(record, found)


def _beside(record: Record, found: Record) -> Record:
    return {key: value for key, value in record.items() if key not in ("input", "agent_output")} | found


def _span(record: Record) -> Record:
    if not is_span(record):
        raise Irrelevant("not a span")
    return from_span(record)


def _any(record: Record) -> Record:
    if is_span(record) and "agent_output" not in by_meaning(record):  # other logs have `attributes` too
        return from_span(record)
    found = from_chat(record)
    return record if found is None else _beside(record, found)


_BUILT_IN: dict[str, Extract] = {"auto": _any, "openai": _chat, "anthropic": _chat, "otel": _span}
_BUILT_IN |= dict.fromkeys(("generic", "csv"), lambda record: record)


class Traces:
    def __init__(self, path: str | Path, adapter: str = "auto", fields: Mapping[str, str] | None = None) -> None:
        """`fields` says where a record has its `input`, `agent_output` or `context`."""
        load_plugins()
        if (extract := EXTRACTORS.get(adapter) or _BUILT_IN.get(adapter)) is None:
            known = [*_BUILT_IN, *EXTRACTORS]
            raise ConfigError(f'adapter: there is no trace adapter called "{adapter}". {advice(adapter, known)}')
        self.path, self.adapter, self.sha256 = str(path), adapter, ""
        self.records, self.dropped = 0, Drops()
        self.fields_seen: list[str] = []
        self._extract, self._fields = extract, fields or {}

    @property
    def is_built_in(self) -> bool:
        return self.adapter not in EXTRACTORS

    def rows(self, *, as_given: bool = False) -> Iterator[Record]:
        """Each trace. `records` counts up as they come. With `as_given`, a user's adapter has the last word."""
        with datasets.opened(self.path) as file:
            self.sha256 = datasets.digest(file)
            for line, whole in datasets.scan(file, self.path):
                if isinstance(whole, Unreadable):
                    self.records += 1
                    self.dropped.add("unreadable", line, whole.message, lost=True)
                    continue
                self.fields_seen = self.fields_seen or list(whole)
                for record in spans(whole) if self.is_built_in else [whole]:
                    self.records += 1
                    if (row := self._row(record, line, as_given and not self.is_built_in)) is not None:
                        yield row

    def _row(self, record: Record, line: int, as_given: bool) -> Record | None:
        try:
            if (found := self._extract(record)) is None:
                raise Irrelevant(f'left out by the adapter "{self.adapter}"')
            if as_given:
                return found
            if not self.is_built_in:
                found = jsonio.loads(jsonio.dumps(dict(found)))
            return as_row(found, record, self._fields, line)
        except Irrelevant as reason:
            self.dropped.add(str(reason), line, lost=False)
        except Ambiguous as error:
            self.dropped.add("unreadable", line, str(error), lost=True)
        except Exception as error:
            self.dropped.add(f'the adapter "{self.adapter}" failed on it', line, cause(error), lost=True)
        return None

    def refuse_losses(self) -> None:
        if lost := [described(each) for each in self.dropped.values() if each.lost]:
            raise DatasetError("\n".join(f"{self.path}: {each}" for each in lost))
