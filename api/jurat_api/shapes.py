"""What the API gives, as its document describes it. Later versions may add keys."""

from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from jurat.analysis import calibration
from jurat.results import Outcome, Status, TrialStatus
from jurat.scorecard import Decision, Purpose
from jurat_api.fields import ReportState, RunState
from jurat_models.actors import Proof, Role
from jurat_models.permits import Arrival, Kind
from jurat_models.webhooks import Event

Item = TypeVar("Item")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The `cursor` of the next page.")


class Problem(BaseModel):
    """RFC 9457."""

    type: str
    title: str
    status: int
    detail: str


class Health(BaseModel):
    status: Literal["ok"]


class Finding(BaseModel):
    check: str
    status: Literal["ok", "warning", "fault", "skipped"]
    detail: str
    fix: str | None


class Curb(BaseModel):
    id: int
    pattern: str
    model: str | None
    halted: str | None
    concurrency: int | None
    requests_per_minute: float | None
    tokens_per_minute: float | None


class Erased(BaseModel):
    runs: list[int]


class Pruned(Erased):
    datasets: list[int]
    spared: dict[str, list[int]] = Field(description="Old runs that were kept, by the reason.")


class Upload(BaseModel):
    id: int
    rows: int


class Dataset(Upload):
    name: str
    sha256: str
    id_field: str


class Dimension(BaseModel):
    name: str
    required: bool
    threshold: float
    attempted: int
    sample_size: int
    passes: int
    evaluation_errors: int = Field(description="Planned results that are not scores.")
    score: float | None
    ci_95: list[float]
    interval: Literal["wilson", "clustered", "anytime"]
    clusters: int
    effective_size: float = Field(description="How many independent results the scored ones are worth.")
    mean: float | None
    mean_ci_95: list[float] | None
    passed: bool | None = Field(description="Null if the unscored results could swing it.")
    skipped: bool


class Change(BaseModel):
    name: str
    status: Literal["new", "skipped", "now failing", "now passing", "regressed", "improved", "stable"]
    score: float | None
    baseline_score: float | None
    delta: float | None
    newly_failing: list[str] = []
    newly_passing: list[str] = []


class Comparison(BaseModel):
    status: Literal["comparable", "incomparable", "missing_history"]
    required: bool
    regressed: bool
    baseline_run: int | None
    baseline_label: str
    reasons: list[str]
    dimensions: list[Change]


class Corrected(BaseModel):
    rate: float
    ci_95: list[float]
    judged_rate: float
    labels: int


class JudgesRecord(BaseModel):
    dimension: str
    status: calibration.Status
    trustworthy: bool
    n: int = 0
    cohens_kappa: float | None = None
    run: int | None = Field(None, description="Whose labels these are.")


class Calibrated(JudgesRecord):
    corrected: Corrected | None


class PanelsRecord(BaseModel):
    dimension: str
    seats: int
    votes: int
    votes_spared: int
    full_panel_results: int
    unanimous: float | None
    pairs: list[dict[str, Any]] = Field(description="Two `judges`, with their `agreement` and `kappa`.")
    independent_votes: float | None


class Scorecard(BaseModel):
    decision: Decision | None
    dimensions: list[Dimension]
    missing_dimensions: list[str]
    trials: dict[TrialStatus, int]
    requirements: list[dict[str, Any]] = Field(description="Each tested one's `id`, `passed`, `failed` and `total`.")
    comparison: Comparison | None
    calibration: list[Calibrated]
    panels: list[PanelsRecord]
    errors: dict[str, int] = Field(description="The commonest causes, and how many trials have each.")
    stopped_early: dict[str, int] | None = Field(description="Its `trials`, `trials_saved` and `calls_saved`.")
    latency_ms: dict[str, float] | None
    cost_usd: float | None
    models: list[str]


class Review(BaseModel):
    state: ReportState
    revision: int = Field(description="It changes whenever the evidence does.")
    assignee: str | None
    verdict: Literal["pass", "fail", "withdrawn"] | None
    by: str | None
    at: str | None
    reason: str | None
    covers: list[str] | None
    override_count: int
    machine: dict[str, Any] | None = Field(description="The decisions and figures before any override.")


class Progress(BaseModel):
    done: int
    total: int


class Run(BaseModel):
    id: int
    project: str
    pipeline_name: str
    pipeline_version: int | None
    state: RunState
    decision: Decision | None
    reason: str | None
    waiting: str | None
    halted: list[str]
    progress: Progress
    report_id: int | None
    coverage: dict[str, Any] | None = Field(description="The `requirements`, the `share` tested, and the `untested`.")
    labels: dict[str, str]
    trigger: str
    triggered_by: str | None
    on_behalf_of: str | None
    git_commit: str | None
    spec_hash: str
    purpose: Purpose
    sample: dict[str, int] | None
    replaced: dict[str, Any] | None = Field(description="The `targets` and `datasets` that the run was given instead.")
    self_test: bool
    rescore_of: int | None
    erased: dict[str, Any] | None = Field(
        description="When (`at`) and `by` whom, and the `sha256` that its trials had."
    )
    early_stopping: dict[str, int] | None = Field(description="The order's `seed`, and each target's `planned` trials.")
    pairwise: dict[str, Any] | None = Field(description="The `run` whose answers it judges, the `pairs` and the terms.")
    cost_usd: float | None
    max_cost: float | None
    created_at: str
    finished_at: str | None
    targets: dict[str, Scorecard]


class Summary(Run):
    review: Review | None


class Hooked(Summary):
    ok: Literal[True]
    run_id: int


class Estimate(BaseModel):
    trials: int
    calls: int
    cost_usd: float | None
    unpriced: list[str]
    targets: dict[str, Any]


class Gap(BaseModel):
    difference: float | None = Field(description="A minus B.")
    ci_95: list[float] | None
    p_value: float | None = Field(description="The paired t test's, as it stands.")
    mcnemar_p: float | None
    adjusted_p: float = Field(description="The one that decides: it allows for other comparisons, and for errors.")
    verdict: Literal["better", "worse", "higher", "lower", "inconclusive"]
    a: float | None
    b: float | None
    cases: int
    clusters: int
    unscored_cases: int
    hangs_on_errors: bool
    more_cases: int | None
    sentence: str


class Flipped(BaseModel):
    a_ahead: int
    a_ahead_cases: list[str]
    b_ahead: int
    b_ahead_cases: list[str]


class PairedDimension(Gap):
    name: str
    flipped: Flipped
    mean: Gap | None


class Paired(BaseModel):
    a: str
    b: str
    run: int
    against: int
    shared_cases: int
    unmatched: dict[Literal["a", "b"], int]
    dimensions: list[PairedDimension]
    remarks: list[str]


class Leaderboard(BaseModel):
    run: int
    kind: Literal["scores", "pairwise"]
    remarks: list[str]
    dimensions: list[dict[str, Any]] = Field([], description="Of scores: each one's ranked `targets` and `sentence`.")
    targets: list[dict[str, Any]] | None = Field(None, description="Pairwise: each `rating`, `ci_95` and `rank_95`.")
    pairs: list[dict[str, Any]] = []
    position_bias: dict[str, Any] | None = None
    sentences: list[str] = []


class Sample(BaseModel):
    drawn: int
    labelled: int
    held_back: int = Field(description="Labels that do not count yet, since an earlier item has none.")
    first_unlabelled: int | None


class SampleItem(BaseModel):
    id: int
    dimension: str
    question: str
    input: Any
    material: dict[str, Any]
    answer: str
    label: Literal["pass", "fail"] | None


class CalibratedTargets(JudgesRecord):
    corrected: dict[str, Corrected]


class Calibration(Sample):
    report: int
    trustworthy: bool
    per_dimension: dict[str, CalibratedTargets]
    sentences: list[str]


class Ping(BaseModel):
    name: str
    ok: bool
    error: str | None
    output: str | None


class Override(BaseModel):
    by: str
    reason: str
    at: str
    machine: "Check"


class Check(BaseModel):
    name: str
    status: Status
    detail: str
    score: float | None = None
    votes: list[dict[str, Any]] = []
    override: Override | None = None


class Trial(BaseModel):
    id: str
    target: str
    suite: str
    case: str
    trial: int
    status: TrialStatus
    tags: list[str]
    input: Any
    output: str | None
    outcome: Outcome
    error: str | None
    latency_ms: float | None
    cost_usd: float | None
    checks: list[Check]


class AuditEntry(BaseModel):
    id: int
    at: str
    project: str | None
    run_id: int | None
    actor: str | None
    proof: Proof
    action: str
    detail: dict[str, Any]


class Report(Review):
    id: int
    project: str
    decision: Decision | None
    approved_by: str | None
    approved_at: str | None
    run: Run


class WholeReport(Report):
    overrides: list[dict[str, Any]]
    audit: list[AuditEntry]
    signature: dict[str, str] | None


class Overridden(BaseModel):
    trial: Trial
    report: Report


class SigningKey(BaseModel):
    public_key: str
    current: bool


class Version(BaseModel):
    id: int
    project: str
    name: str
    number: int
    status: Literal["draft", "active", "archived"]
    sha256: str
    datasets: dict[str, dict[str, Any]]
    arrival: Arrival
    created_by: str | None
    created_at: str
    activated_by: str | None
    activated_at: str | None


class WholeVersion(Version):
    pipeline: dict[str, Any]
    files: dict[str, str]


class Difference(BaseModel):
    path: str
    kind: Literal["pipeline", "file", "dataset"]
    change: Literal["added", "removed", "changed"]
    diff: str


class Project(BaseModel):
    name: str
    max_cost: float | None
    spent_usd: float
    separate_duties: bool
    binding_assignment: bool


class Permit(BaseModel):
    id: int
    kind: Kind
    pattern: str
    project: str | None
    key_envs: list[str]


class Account(BaseModel):
    name: str
    role: Role
    disabled: bool
    has_password: bool


class Caller(BaseModel):
    name: str | None
    role: Role
    proof: Proof
    projects: list[str] | None
    csrf_token: str | None


class Credential(BaseModel):
    id: int
    account: str
    kind: Literal["token", "login"]
    projects: list[str] | None
    note: str | None
    created_at: str
    expires_at: str | None
    revoked_at: str | None


class NewCredential(Credential):
    token: str


class Webhook(BaseModel):
    id: int
    project: str | None
    run_id: int | None
    format: Literal["standard", "slack"]
    events: list[Event]
    host: str
    disabled: bool
    has_key: bool = Field(True, description="False if it was stored under a secret key that this server lacks.")
    pending: int
    failed: int


class Secret(BaseModel):
    secret: str


class NewWebhook(Webhook, Secret):
    pass


class Delivery(BaseModel):
    id: int
    message_id: str
    event: Event
    state: Literal["pending", "delivered", "failed"]
    attempts: int
    error: str | None
    created_at: str
    due_at: str


class Build(BaseModel):
    id: int
    project: str
    state: Literal["queued", "running", "complete", "cancelled", "error"]
    progress: dict[str, int | None] = Field(description="Requirements `done`, of the `total` that need building.")
    waiting: str | None
    error: str | None
    cost_usd: float | None
    version_id: int | None
    started_by: str | None
    created_at: str


class Builder(BaseModel):
    builder: dict[str, Any]
    chosen_by: Literal["admin", "operator", "default"]
    keys: dict[str, bool] = Field(description="Whether each variable is set. Its value is never given.")


class Built(BaseModel):
    pipeline: dict[str, Any]
    files: dict[str, str] = Field(description="Those to write: path to text.")
    removed: list[str]
    report: dict[str, Any]


class WholeBuild(Build):
    result: Built | None
