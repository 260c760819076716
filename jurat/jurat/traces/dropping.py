"""The records of a log that give no trace, and why."""

from msgspec import Struct

from jurat.errors import clip

_MOST_REASONS = 20


class Irrelevant(Exception):
    """The record is sound, but is not an agent's answer."""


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
    return f"Dropped {count:,} record{'s' * (count != 1)}: {dropped.reason} ({where})."
