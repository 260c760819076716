"""The JSON Schemas of a dataset's row, a validation report, a scorecard and a calibration."""

from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType, field

from jurat.datasets.row import Row
from jurat.reliability import Reliability
from jurat.results import Status, Vote
from jurat.scorecard import Decision, Purpose
from jurat.scorers.base import Message
from jurat.scorers.examining import State
from jurat.sdk.documents import schema_id
from jurat.traces.dropping import Dropped


class Document(Struct):
    schema: str = field(name="$schema")
    schema_version: str
    jurat_version: str
    generated_at: str
    dataset: str
    dataset_sha256: str


class ValidatedRow(Struct):
    line: int
    id: str | None
    dimension: str | None
    state: State
    messages: list[Message]


class Validation(Document):
    strict: bool
    ok: bool
    counts: dict[Literal["total", "labeled", "unlabeled", "invalid"], int]
    by_dimension: dict[str, dict[State, int]]
    rows: list[ValidatedRow]


class ScoredRow(Struct):
    id: str
    passed: bool
    detail: str
    status: Status
    case_id: str
    trace_id: str
    raw_score: float | UnsetType = UNSET
    votes: list[Vote] | UnsetType = UNSET


class Dimension(Struct):
    name: str
    mode: str
    required: bool
    advisory: bool
    threshold: float
    attempted: int
    sample_size: int
    passes: int
    evaluation_errors: int
    score: float | None
    ci_95: tuple[float, float]
    interval: Literal["wilson", "clustered"]
    clusters: int
    effective_size: float
    mean: float | None
    mean_ci_95: tuple[float, float] | None
    passed: bool | None
    skipped: bool
    skip_reason: str
    repeated: bool
    notes: str
    warning: str
    rows: list[ScoredRow]


class Finding(Struct):
    id: str
    dimension: str
    status: Literal["FAIL", "ERROR", "ABSTAIN", "MISSING"]
    severity: Literal["blocker", "high"]
    title: str
    evidence: str
    suggested_action: str
    verification: str
    automation: str
    case_id: str | UnsetType = UNSET
    row_id: str | UnsetType = UNSET
    trace_id: str | UnsetType = UNSET


class Change(Struct):
    name: str
    status: Literal["new", "skipped", "now failing", "now passing", "regressed", "improved", "stable"]
    score: float | None
    baseline_score: float | None
    delta: float | None
    newly_failing: list[str]
    newly_passing: list[str]
    mcnemar_p: float | None


class Comparison(Struct):
    """Empty where no history is in use."""

    required: bool | UnsetType = UNSET
    status: Literal["comparable", "incomparable", "missing_history"] | UnsetType = UNSET
    reasons: list[str] | UnsetType = UNSET
    baseline_label: str | UnsetType = UNSET
    baseline_timestamp: str | UnsetType = UNSET
    regressed: bool | UnsetType = UNSET
    dimensions: list[Change] | UnsetType = UNSET


class JudgesRecord(Struct):
    status: Literal["calibrated", "below_bar", "too_few_labels", "mock"]
    trustworthy: bool
    n: int
    accuracy: float
    cohens_kappa: float | None
    sensitivity: float | None
    specificity: float | None
    confusion: dict[Literal["tp", "fp", "tn", "fn"], int]
    bar: float
    independent_votes: float | UnsetType | None = UNSET


class Calibration(Struct):
    schema: str = field(name="$schema")
    schema_version: str
    jurat_version: str
    generated_at: str
    dataset: str
    judge_model: str
    judge_provider: str
    label_field: str
    bar: float
    trustworthy: bool
    overall: JudgesRecord
    per_dimension: dict[str, JudgesRecord]
    unlabelled: int
    sentences: list[str]


class Coverage(Struct):
    """From `log` on, only a scan has them."""

    input_rows: int
    agent_rows: int
    control_rows: int
    log: str | UnsetType = UNSET
    log_sha256: str | UnsetType = UNSET
    adapter: str | UnsetType = UNSET
    records: int | UnsetType = UNSET
    interactions: int | UnsetType = UNSET
    dropped: list[Dropped] | UnsetType = UNSET
    scored: dict[str, int] | UnsetType = UNSET
    needs_labels: dict[str, str] | UnsetType = UNSET
    unavailable: dict[str, str] | UnsetType = UNSET


class Scorecard(Document):
    judge_model: str
    judge_provider: str
    overall_pass: bool
    decision: Decision
    purpose: Purpose
    required_dimensions: list[str]
    missing_dimensions: list[str]
    validation: dict[Literal["complete", "strict"], bool]
    coverage: Coverage
    sample: dict[Literal["cases", "of", "seed"], int] | None
    policy_sha256: str
    suite_sha256: str
    comparison: Comparison
    dimensions: list[Dimension]
    controls: list[ScoredRow]
    findings: list[Finding]
    calibration: list[dict[str, Any]]
    panels: list[dict[str, Any]]
    reliability: list[Reliability] | UnsetType = UNSET


SHAPES: dict[str, type[Struct]] = {
    "scorecard": Scorecard,
    "dataset": Row,
    "validation": Validation,
    "calibration": Calibration,
}


NAMES = ("pipeline", *SHAPES)


def schema(name: str) -> dict[str, Any]:
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "$id": schema_id(name)}
    if name == "pipeline":
        from jurat.spec.published import pipeline_schema

        return heading | pipeline_schema()
    definitions = msgspec.json.schema(SHAPES[name])["$defs"]
    top = definitions.pop(SHAPES[name].__name__)
    if name == "dataset":
        top["required"] = ["id", "dimension"]
        top["properties"] |= dict.fromkeys(top["required"], {"type": "string", "pattern": r"\S"})  # noqa: RUF024
    return {**heading, **top, "$defs": definitions}
