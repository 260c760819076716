"""The records of a log that give no trace, and why."""

from msgspec import Struct

from jurat.errors import clip, counted

_MOST_REASONS = 20
NO_ANSWER = "a span with no answer in it"
_OTHER_WORK = {
    **dict.fromkeys(("tool", "execute_tool"), "a tool's span"),
    **dict.fromkeys(("retriever", "retrieval", "reranker", "embedding", "embeddings"), "a span of retrieval"),
    **dict.fromkeys(("guardrail", "evaluator", "create_agent"), NO_ANSWER),
}


class Irrelevant(Exception):
    """The record is sound, but is not an agent's answer."""


def refuse_other_work(kind: object) -> None:
    """`kind` is what a tracer calls a span or a step."""
    if reason := _OTHER_WORK.get(str(kind).lower()):
        raise Irrelevant(reason)


class Dropped(Struct):
    reason: str
    records: int
    first_line: int
    lost: bool  # it may have been an answer, which is now unscored
    detail: str = ""  # of the first


class Drops(dict[str, Dropped]):
    def add(self, reason: str, line: int, detail: str = "", *, lost: bool) -> None:
        if reason not in self and len(self) >= _MOST_REASONS:
            reason = "another fault" if lost else "another reason"
        self.setdefault(reason, Dropped(reason, 0, line, lost, clip(detail, 300))).records += 1


def described(dropped: Dropped) -> str:
    count, detail = dropped.records, f": {dropped.detail.rstrip('.')}" if dropped.detail else ""
    where = f"{'first ' * (count > 1)}on line {dropped.first_line:,}{detail}"
    return f"Dropped {counted(count, 'record')}: {dropped.reason} ({where})."
