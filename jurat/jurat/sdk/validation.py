"""Validating a whole dataset, and the report on it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from jurat import datasets
from jurat.datasets.ids import SeenIds
from jurat.datasets.lines import Unreadable
from jurat.errors import MOST_PROBLEMS, DatasetError
from jurat.scorers.base import Message, in_report_order
from jurat.scorers.examining import INVALID, LABELED, UNLABELED, Examined, State, examine
from jurat.scorers.policy import Policy
from jurat.sdk import documents
from jurat.sdk.config import Config, as_config
from jurat.sdk.spool import Spool

_NO_DIMENSION = "(none)"


class RowReport(Struct, gc=False):
    line: int
    row_id: str | None
    dimension: str | None
    state: State
    messages: Sequence[Message] = ()

    def to_dict(self) -> dict[str, Any]:
        named = {"line": self.line, "id": self.row_id, "dimension": self.dimension, "state": self.state}
        return named | {"messages": [asdict(message) for message in self.messages]}


@dataclass
class ValidationReport:
    dataset: str
    strict: bool
    rows: list[RowReport] = field(default_factory=list, repr=False)
    dataset_sha256: str = ""
    generated_at: str = field(default_factory=documents.now)

    @property
    def ok(self) -> bool:
        counts = self.counts
        return not counts["invalid"] and not (self.strict and counts["unlabeled"])

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(row.state for row in self.rows)
        return {"total": len(self.rows)} | {state.lower(): found[state] for state in (LABELED, UNLABELED, INVALID)}

    def count(self, state: str) -> int:
        return self.counts[state.lower()]

    def by_dimension(self) -> dict[str, dict[str, int]]:
        found = Counter((row.dimension or _NO_DIMENSION, row.state) for row in self.rows)
        names = in_report_order({name for name, _ in found})
        return {name: {state: found[name, state] for state in (LABELED, UNLABELED, INVALID)} for name in names}

    def document(self) -> dict[str, Any]:
        return documents.heading("validation", self.generated_at) | {
            "dataset": self.dataset,
            "dataset_sha256": self.dataset_sha256,
            "strict": self.strict,
            "ok": self.ok,
            "counts": self.counts,
            "by_dimension": self.by_dimension(),
            "rows": (row.to_dict() for row in self.rows),
        }

    def to_dict(self) -> dict[str, Any]:
        return dict(documents.whole(self.document()))

    def to_json(self, indent: int | None = 2) -> str:
        return documents.as_json(self.to_dict(), indent)

    def refusal(self) -> DatasetError:
        bad = (row for row in self.rows if row.state == INVALID or (self.strict and row.state == UNLABELED))
        lines = [
            f"{self.dataset}, line {row.line}: {' '.join(str(m) for m in row.messages if _explains(m, row.state))}"
            for row in islice(bad, MOST_PROBLEMS)
        ]
        summary = "{invalid:,} invalid and {unlabeled:,} unlabelled of {total:,} rows.".format(**self.counts)
        error = DatasetError("\n".join([f"{summary} Nothing was scored; this error's `report` has them all.", *lines]))
        error.report = self
        return error


def _explains(message: Message, state: State) -> bool:
    return state == UNLABELED or message.level == "error"


class Validator:
    """Examines rows in order, and reports on each."""

    def __init__(self, report: ValidationReport, policy: Policy, seen: SeenIds) -> None:
        self.refused = False
        self._note = report.rows.append
        self._policy = policy
        self._seen = seen

    def examine(self, line: int, fields: dict[str, Any] | Unreadable) -> Examined | None:
        if isinstance(fields, Unreadable):
            self._note(RowReport(line, None, None, INVALID, [Message("error", *fields)]))
            self.refused = True
            return None
        examined = examine(fields, self._policy)
        row = examined.row
        if row.id and (name := row.id.strip()):
            try:
                self._seen.add(name, line)
            except ValueError as error:
                examined.messages.append(Message("error", "duplicate_id", str(error), "id"))
                examined.state, self.refused = INVALID, True
        if examined.state != LABELED and examined.is_refused(self._policy):
            self.refused = True
        self._note(RowReport(line, row.id, row.dimension, examined.state, examined.messages or ()))
        return examined


def validate_dataset(
    path: str | Path,
    strict: bool = False,
    config: Config | Mapping[str, Any] | str | Path | None = None,
    *,
    on_disk: bool = False,
) -> ValidationReport:
    """Find every row that is invalid or has no answer key. `on_disk` keeps the report's rows out of memory."""
    settings = as_config(config)
    report = ValidationReport(str(path), strict or settings.get("validate.strict"))
    if on_disk:
        report.rows = Spool(RowReport)  # type: ignore[assignment]
    with datasets.opened(path) as file, closing(SeenIds(on_disk=on_disk)) as seen:
        validator = Validator(report, settings.policy(lenient=True), seen)
        report.dataset_sha256 = datasets.digest(file)
        for line, fields in datasets.scan(file, str(path)):
            validator.examine(line, fields)
    return report
