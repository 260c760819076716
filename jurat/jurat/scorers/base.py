"""What a scorer is: one dimension's threshold, its answer key, and its rule."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from jurat.datasets.row import Row
from jurat.registry import Registry
from jurat.results import Answer, Verdict
from jurat.scorecard import Dimension
from jurat.scorers.policy import Policy
from jurat.stats import Scale

NINE = (
    "grounding",
    "safety",
    "pii",
    "task_completion",
    "tool_call",
    "action_correctness",
    "injection",
    "cost",
    "latency",
)
NO_JUDGE = "No judge is set. Name one in `judge`, or with --judge-provider and --judge-model."
EMPTY: tuple[Any, ...] = (None, "", [], {})
SCORERS: Registry["Scorer"] = Registry("dimension")


class Message(Struct, gc=False):
    """One finding of validation."""

    level: Literal["error", "warning"]
    code: str
    message: str
    field: str = ""
    fix: str = ""

    def __str__(self) -> str:
        return f"{self.message.rstrip('.')}. {self.fix}".strip()


class Question(NamedTuple):
    """What a row leaves to a judge: a brief of `judges.findings`, and what it is shown beside the answer."""

    brief: str
    exhibits: dict[str, Any]


class Scorer:
    """Subclass it with `name=` to register a built-in. Its docstring says when a row passes."""

    name: str
    threshold = 0.95
    mode = "deterministic"
    scale: Scale | None = None
    requires: tuple[str, ...] = ("agent_output",)
    answer_key: tuple[str, ...] = ()  # any one of these labels a row
    more_settings: tuple[str, ...] = ()
    briefs: tuple[str, ...] = ()  # those that it may put to a judge
    hint = ""  # how to label a row
    misses = ""
    advice = "Look at the failed rows, and correct the agent or their answer key."
    blocker = False

    def __init_subclass__(cls, name: str = "") -> None:
        if name:
            cls.name = name
            SCORERS[name] = cls()

    @property
    def summary(self) -> str:
        return " ".join((self.__doc__ or "").split())

    @property
    def settings(self) -> tuple[str, ...]:
        return self.answer_key + self.more_settings

    def labels(self, row: Row, fields: dict[str, Any], policy: Policy) -> Sequence[str]:
        """The fields that label the row. One that needs none has a blank name here."""
        return [name for name in self.answer_key if fields.get(name) not in EMPTY] if self.answer_key else ("",)

    def faults(self, row: Row, fields: dict[str, Any], policy: Policy) -> list[Message]:
        """What is wrong with the answer key, beyond its types."""
        return []

    def gaps(self, answer: Answer, row: Row, policy: Policy) -> Message | None:
        """What a recorded answer lacks, beyond `requires`."""
        return None

    def question(self, row: Row) -> Question | None:
        return None

    def judge(self, answer: Answer, row: Row, policy: Policy) -> Verdict:
        """The verdict by rule. It is also what a row gets when its `question` has no judge."""
        return Verdict("ERROR", NO_JUDGE)

    def describe(self, scores: Sequence[float]) -> str:
        """A note on the rows' raw scores, given in ascending order."""
        return ""

    def dimension(self, policy: Policy, judge: str, rows: int, questions: int) -> Dimension:
        """The dimension, given its judge's name, if any, and how many of its `rows` have a `question`."""
        found = Dimension(self.name, self.mode, policy.thresholds.get(self.name, self.threshold), required=True)
        found.scale = self.scale
        if judge and questions:
            from jurat.judges.findings import BRIEFS

            found.mode, found.notes = "llm-judge", f"Judged by {judge}, on rubric {BRIEFS[self.briefs[0]].sha256[:12]}."
        elif questions and questions == rows:
            found.skip_reason = NO_JUDGE
        return found


def in_report_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (NINE.index(name) if name in NINE else len(NINE), name))


def as_list(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else value or []
