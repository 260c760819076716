"""A dataset's scorecard: its dimensions, its decision, and the forms that it is written in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, zip_longest
from pathlib import PurePath
from typing import Any

from jurat import __version__, regression
from jurat.analysis.calibration import standing
from jurat.judges import jury
from jurat.reliability import Reliability, reliability
from jurat.results import Answer, Trial, Verdict
from jurat.scorecard import MARKS, Decision, Purpose, decide, gate
from jurat.scorers import SCORERS
from jurat.scorers.custom import CONTROLS
from jurat.scorers.results import DimensionResult, RowResult
from jurat.sdk import documents
from jurat.sdk.findings import findings
from jurat.sdk.records import IN_MEMORY

TARGET = "recorded"


@dataclass(repr=False)
class Scorecard:
    dimensions: list[DimensionResult]
    version: str = __version__
    dataset: str = ""
    dataset_sha256: str = ""
    judge_model: str = ""
    judge_provider: str = ""
    purpose: Purpose = "release"
    required_dimensions: list[str] = field(default_factory=list)
    controls: list[RowResult] = field(default_factory=list)  # rows that test the detector of personal data
    validation: dict[str, bool] = field(default_factory=lambda: {"complete": False, "strict": False})
    comparison: dict[str, Any] = field(default_factory=dict)
    policy_sha256: str = ""
    suite: Callable[[], str] = str  # gives `suite_sha256`, which few callers need
    input_rows: int = 0
    pass_k: int = 2
    sample: dict[str, int] | None = None
    judges_record: dict[str, dict[str, Any]] = field(default_factory=dict)  # what labels have shown, by dimension
    survey: dict[str, Any] | None = None  # what a scan made of its log
    generated_at: str = field(default_factory=documents.now)

    def dimension(self, name: str) -> DimensionResult | None:
        return next((each for each in self.dimensions if each.name == name), None)

    def scored_dimensions(self) -> list[DimensionResult]:
        return [each for each in self.dimensions if not each.skipped and each.n]

    @property
    def missing_dimensions(self) -> list[str]:
        scored = {each.name for each in self.scored_dimensions()}
        return [name for name in self.required_dimensions if name not in scored]

    @property
    def gates(self) -> list[bool | None]:
        """Everything that the decision rests on, bar the baseline."""
        found = [side for each in self.dimensions for side in gate(each.passed, "advisory" if each.advisory else "")]
        found += gate(all(row.passed for row in self.controls), "control")
        return found + [None for name in self.required_dimensions if self.dimension(name) is None]

    @property
    def decision(self) -> Decision:
        return decide(self.gates + regression.gates(self.comparison), complete=True, purpose=self.purpose)

    @property
    def overall_pass(self) -> bool:
        return self.decision == "PASS"

    def failures(self) -> list[tuple[str, RowResult]]:
        """Every row that did not pass, errors included, after its dimension's name."""
        return [(each.name, row) for each in self.dimensions for row in each.rows if not row.passed]

    @property
    def findings(self) -> list[dict[str, Any]]:
        return list(findings(self))

    @cached_property
    def reliability(self) -> list[Reliability]:
        repeated = [each for each in self.dimensions if each.summary()["repeated"]]
        scored = ((each.name, row) for each in repeated for row in each.rows if row.status in ("PASS", "FAIL"))
        found = reliability(((name, row.case_id or row.row_id, row.passed) for name, row in scored), self.pass_k)
        return [found[each.name] for each in repeated if each.name in found]

    @property
    def calibration(self) -> list[dict[str, Any]]:
        """For each judged dimension, whether its judge was calibrated."""
        dimensions = [{"name": each.name, "mode": each.mode, "skipped": each.skipped} for each in self.dimensions]
        return standing({"dimensions": dimensions}, TARGET, {"earlier": self.judges_record})

    @cached_property
    def panels(self) -> list[dict[str, Any]]:
        """How the judges of a panel agree."""
        judged = ((each.name, row.votes) for each in self.dimensions if each.mode == "llm-judge" for row in each.rows)
        return jury.summaries(jury.count({}, (jury.ballot(name, v, None) for name, v in judged if v and len(v) > 1)))

    @cached_property
    def suite_sha256(self) -> str:
        digest, self.suite = self.suite(), str
        return digest

    @property
    def coverage(self) -> dict[str, Any]:
        controls = len(self.controls)
        rows = self.input_rows or controls + sum(len(each.rows) for each in self.dimensions)
        return {"input_rows": rows, "agent_rows": rows - controls, "control_rows": controls} | (self.survey or {})

    def document(self) -> dict[str, Any]:
        """`to_dict`, with iterators for its long lists."""
        named = (
            "dataset",
            "dataset_sha256",
            "judge_model",
            "judge_provider",
            "overall_pass",
            "decision",
            "purpose",
            "required_dimensions",
            "missing_dimensions",
            "validation",
            "coverage",
            "sample",
            "policy_sha256",
            "calibration",
            "panels",
        )
        found = documents.heading("scorecard", self.generated_at) | {name: getattr(self, name) for name in named}
        found |= {"suite_sha256": self.suite_sha256, "comparison": self.comparison}
        if self.reliability:
            found["reliability"] = [each.to_dict() for each in self.reliability]
        return found | {
            "dimensions": [each.summary() | {"rows": map(RowResult.to_dict, each.rows)} for each in self.dimensions],
            "controls": map(RowResult.to_dict, self.controls),
            "findings": findings(self),
        }

    def to_dict(self) -> dict[str, Any]:
        return dict(documents.whole(self.document()))

    def to_json(self, indent: int | None = 2) -> str:
        return documents.as_json(self.to_dict(), indent)

    def render_markdown(self) -> str:
        from jurat.reports import markdown

        return "".join(markdown.write(self.summary(), self.trials))

    def render_html(self) -> str:
        from jurat.reports import html

        return "".join(html.write(self.summary(), self.trials))

    def _repr_html_(self) -> str:
        from jurat.reports import html

        return "".join(html.write(self.summary(), self.trials, whole_page=False))

    def __repr__(self) -> str:
        from jurat.reports import wording

        return wording.as_text(self.summary())

    def summary(self) -> dict[str, Any]:
        """Itself in the shape of a run's summary, which is what the reports are written from."""
        controls = DimensionResult(CONTROLS, "deterministic", 1, self.controls)
        counts = sum((each.counts for each in self.dimensions), controls.counts)
        card = {
            "decision": self.decision,
            "trials": {status: counts[status] for status in MARKS},
            "answers": {},
            "dimensions": [each.summary() for each in self.dimensions],
            "controls": controls.summary() if self.controls else None,
            "missing_dimensions": self.missing_dimensions,
            "reliability": [each.to_dict() for each in self.reliability],
            "comparison": self.comparison,
            "calibration": self.calibration,
            "panels": self.panels,
        }
        rows = self.coverage["input_rows"]
        return dict.fromkeys(("id", "reason", "waiting", "rescore_of")) | {
            "project": "Scorecard" if self.dataset in ("", IN_MEMORY) else PurePath(self.dataset).name,
            "state": "complete",
            "decision": self.decision,
            "purpose": self.purpose,
            "self_test": "mock" in self.judge_provider.split(","),
            "progress": {"done": rows, "total": rows},
            "halted": [],
            "suites": 1,
            "sample": self.sample,
            "rows": {"dataset_sha256": self.dataset_sha256, "survey": self.survey},
            "finished_at": self.generated_at,
            "targets": {TARGET: card},
        }

    def trials(self, target: str = TARGET, status: str | None = None) -> Iterator[Trial]:
        """Its rows as a run's trials. Those of one status come from each dimension in turn, for variety."""
        parts = [_trials(each.name, each.rows, status) for each in self.dimensions]
        parts.append(_trials(CONTROLS, self.controls, status))
        return filter(None, chain.from_iterable(zip_longest(*parts) if status else parts))


def _trials(name: str, rows: list[RowResult], status: str | None) -> Iterator[Trial]:
    for row in rows:
        if status is None or row.status == status:
            check = Verdict(row.status, row.detail, name, row.raw_score, votes=row.votes, private=row.private)
            trial = Trial(TARGET, "rows", row.row_id, 1, row.input, row.tags, row.status, Answer(row.output), [check])
            trial.case_id, trial.trace_id = row.case_id if row.case_id != row.row_id else None, row.trace_id or None
            trial.cluster = row.cluster
            yield trial


def add_notes(result: DimensionResult) -> None:
    """Add what a built-in scorer says of the rows' raw scores."""
    scorer = SCORERS.get(result.name)
    if scorer and result.scale == (0, None):
        scores = sorted(row.raw_score for row in result.rows if row.raw_score is not None)
        result.notes = f"{scorer.describe(scores)} {result.notes}".strip() if scores else result.notes
