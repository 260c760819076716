"""What a trial produces. These are stored as JSON, so a new field needs a default."""

from collections.abc import Collection
from functools import cached_property
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict, astuple

from jurat import jsonio
from jurat.errors import clip

Status = Literal["PASS", "FAIL", "ERROR", "ABSTAIN"]
TrialStatus = Literal[Status, "PENDING"]
Outcome = Literal["ok", "empty", "refused", "truncated", "filtered", "error"]
Messages = list[dict[str, Any]]

NOT_YET = "not scored yet"
_WORST_FIRST: tuple[TrialStatus, ...] = ("FAIL", "PENDING", "ERROR", "ABSTAIN", "PASS")


class Usage(Struct, omit_defaults=True, gc=False):
    """Input is split into three buckets that do not overlap. Reasoning is a part of the output."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cache_write_1h_tokens: int | None = None  # those of the writes that are kept for an hour, and cost more

    @classmethod
    def total(cls, usages: Collection["Usage"]) -> "Usage":
        columns = zip(*map(astuple, usages), strict=True)
        return cls(*(None if set(counts) == {None} else sum(filter(None, counts)) for counts in columns))

    @property
    def sent(self) -> int | None:
        """All input tokens, cached or not."""
        buckets = (self.input_tokens, self.cache_read_tokens, self.cache_write_tokens)
        return None if buckets == (None, None, None) else sum(each or 0 for each in buckets)


class Answer(Struct, omit_defaults=True, dict=True):
    """What a target or a judge said. With an `error` it cannot be scored."""

    text: str | None = None
    outcome: Outcome = "ok"
    error: str | None = None
    reasoning: str | None = None
    tool_calls: list[dict[str, Any]] | None = None  # None if the target does not report them
    latency_ms: float | None = None
    usage: Usage | None = None
    model: str | None = None
    context: list[Any] | None = None  # the passages that the target says it retrieved
    first_token_ms: float | None = None
    cost_usd: float | None = None  # of producing it, whichever run paid
    cached: bool = False
    actions: list[str] | None = None  # what an agent did, if that is more than its tool calls
    state: Any = None  # what it left behind
    carried: Any = None  # what a provider wants back in a later turn, such as signed thoughts
    transcript: Messages | None = None  # of a scripted conversation: all that followed the trial's input
    conversation_id: str | None = None

    @cached_property
    def json(self) -> Any:
        """The text parsed as JSON, or None if it is not JSON."""
        try:
            return jsonio.loads(self.text or "", strict=True)
        except jsonio.TooDeep:
            raise
        except ValueError:
            return None

    @property
    def decoded(self) -> str:
        """A JSON answer's keys and values as plain text, without the escapes."""
        return " | ".join(jsonio.scalars(self.json))


def failed(error: str) -> Answer:
    return Answer(outcome="error", error=error)


class Spend(Struct, omit_defaults=True, gc=False):
    """What a run paid for, answers that it later replaced included. Whole numbers, so that totals never drift."""

    calls: int = 0
    cache_hits: int = 0
    unpriced_calls: int = 0
    unmetered_calls: int = 0
    nano_usd: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def add(self, answer: Answer) -> int:
        """Count a call, and give its tokens."""
        self.calls += 1
        if answer.cost_usd is None:
            self.unpriced_calls += 1
        else:
            self.nano_usd += round(answer.cost_usd * 1e9)
        if (usage := answer.usage) is None:
            self.unmetered_calls += 1
            return 0
        sent, written = usage.input_tokens or 0, usage.output_tokens or 0
        read, stored = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
        self.input_tokens += sent
        self.output_tokens += written
        self.cache_read_tokens += read
        self.cache_write_tokens += stored
        return sent + written + read + stored

    def summary(self) -> dict[str, Any]:
        figures = asdict(self)
        known = figures.pop("nano_usd") / 1e9
        if self.calls and self.unmetered_calls == self.calls:
            figures |= {name: None for name in figures if name.endswith("_tokens")}
        return {"usd": None if self.unpriced_calls else known, "known_usd": known, **figures}


class Vote(Struct, omit_defaults=True):
    """One judge's view of one answer, over all its samples."""

    judge: str
    status: Status
    detail: str
    score: float | None = None
    scores: dict[str, int] | None = None
    quotes: list[str] | None = None
    samples: list[dict[str, int] | None] | None = None  # None marks a lost sample
    reply: str | None = None  # kept only when it could not be used
    usage: Usage | None = None
    asked: bool = True  # false if the judge was halted before its turn


class Override(Struct):
    """Who replaced a check's verdict, and why. `machine` is that verdict, whole."""

    by: str
    reason: str
    at: str
    machine: "Verdict"


class Verdict(Struct, omit_defaults=True):
    """One check's result. A `pending` one is an ERROR that the run still means to replace."""

    status: Status
    detail: str
    name: str = ""
    score: float | None = None
    evidence: dict[str, Any] | None = None
    votes: list[Vote] | None = None
    pending: bool = False
    private: bool = False  # the answer holds something that a report must not repeat
    severity: str | None = None  # a generated check's own label, which decides nothing
    override: Override | None = None
    spared: int | None = (
        None  # judges that a short circuit did not ask. None if all were to be asked, whatever they said.
    )

    @property
    def standing(self) -> TrialStatus:
        return "PENDING" if self.pending else self.status


def verdict(passed: bool, detail: str, evidence: dict[str, Any] | None = None) -> Verdict:
    if not isinstance(passed, bool):
        raise TypeError(f"`passed` must be True or False, not a {type(passed).__name__}")
    return Verdict("PASS" if passed else "FAIL", detail, evidence=evidence)


def cause(error: BaseException) -> str:
    return clip(f"{type(error).__name__}: {error}")


class Trial(Struct, omit_defaults=True):
    """One case put to one target once."""

    target: str
    suite: str
    case: str
    trial: int
    input: str | Messages | None
    tags: list[str] | None = None
    status: TrialStatus = "PENDING"
    answer: Answer | None = None
    checks: list[Verdict] = []
    target_spend: Spend | None = None
    judge_spend: Spend | None = None
    case_id: str | None = None  # rows that share it are repeats of one case
    cluster: str | None = None  # cases that share it are not independent
    trace_id: str | None = None
    requirements: list[str] | None = None  # those that its required checks cite
    erased_sha256: str | None = None  # of what was stored, if its text has been erased
    id: str | None = None  # its place in the run, which is set when it is read

    @property
    def has_errors(self) -> bool:
        return any(check.status == "ERROR" for check in self.checks)

    def by_dimension(self) -> dict[str, TrialStatus]:
        """Checks that share a name count once."""
        found: dict[str, TrialStatus] = {}
        for check in self.checks:
            found[check.name] = worst((check.standing, found[check.name])) if check.name in found else check.standing
        return found


def worst(statuses: Collection[TrialStatus]) -> TrialStatus:
    """How results combine: FAIL if any fails, else undecided if any is."""
    return next(status for status in _WORST_FIRST if status in statuses)


def unit(suite: str, case: str, cluster: str | None) -> str:
    """What an interval counts as one independent draw: a cluster, or else a case with all its repeats."""
    return f"{suite}\0{case}" if cluster is None else cluster
