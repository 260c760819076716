"""From counts to decisions. An error is never a score, and what was not run is never passed."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from msgspec import Struct

from jurat.stats import wilson_ci

Decision = Literal["PASS", "FAIL", "INCOMPLETE", "SELF_TEST"]
# A trial's result on each dimension is kept as one character, which is all that a tally needs.
MARKS = {"PASS": "P", "FAIL": "F", "ERROR": "E", "ABSTAIN": "A", "PENDING": "?"}
NO_MARK = "-"
# So is an answer that the headline should mention. Its mark comes first.
ANSWER_MARKS = {"truncated": "t", "filtered": "f", "refused": "r", "empty": "e"}


class Dimension(Struct):
    """What is known of a dimension before the run starts. It is the same for every target."""

    name: str
    mode: str
    threshold: float
    required: bool
    planned: int = 0
    repeated: bool = False


class Tally(Struct):
    """One target's running counts: trials by status, odd answers, and each dimension's marks."""

    trials: dict[str, int]
    answers: dict[str, int]
    dimensions: list[dict[str, int]]

    @classmethod
    def empty(cls, dimensions: int) -> "Tally":
        return cls({}, {}, [{} for _ in range(dimensions)])

    def add(self, status: str, marks: str, times: int) -> None:
        """Count trials, or with a negative `times` take them out again."""
        self.trials[status] = self.trials.get(status, 0) + times
        for counts, mark in zip([self.answers, *self.dimensions], marks, strict=True):
            if mark != NO_MARK:
                counts[mark] = counts.get(mark, 0) + times

    @property
    def done(self) -> int:
        return sum(count for status, count in self.trials.items() if status != "PENDING")


def meets(passes: int, fails: int, planned: int, threshold: float) -> bool | None:
    """True or False if that holds however the unscored results would have gone, else None."""
    if passes + fails == 0:
        return None
    if passes / planned >= threshold:
        return True
    return False if (planned - fails) / planned < threshold else None


def decide(required: Sequence[bool | None], *, complete: bool) -> Decision:
    if False in required:
        return "FAIL"
    return "PASS" if complete and required and None not in required else "INCOMPLETE"


def worst_decision(decisions: Iterable[Decision]) -> Decision:
    return min(decisions, key=("SELF_TEST", "FAIL", "INCOMPLETE", "PASS").index)


def scorecard(dimensions: Sequence[Dimension], tally: Tally, *, complete: bool, self_test: bool) -> dict[str, Any]:
    scored = [_scored(each, counts) for each, counts in zip(dimensions, tally.dimensions, strict=True)]
    required = [each["passed"] for each in scored if each["required"]]
    return {
        "decision": "SELF_TEST" if self_test else decide(required, complete=complete),
        "trials": {status: tally.trials.get(status, 0) for status in MARKS},
        "answers": {outcome: tally.answers.get(mark, 0) for outcome, mark in ANSWER_MARKS.items()},
        "dimensions": scored,
    }


def _scored(dimension: Dimension, counts: dict[str, int]) -> dict[str, Any]:
    passes, fails = counts.get("P", 0), counts.get("F", 0)
    size = passes + fails
    skipped = dimension.planned == 0
    return {
        "name": dimension.name,
        "mode": dimension.mode,
        "required": dimension.required,
        "threshold": dimension.threshold,
        "attempted": dimension.planned,
        "sample_size": size,
        "passes": passes,
        "evaluation_errors": dimension.planned - size,
        "score": round(passes / size, 4) if size else None,
        "ci_95": [round(bound, 4) for bound in wilson_ci(passes, size)],
        "passed": meets(passes, fails, dimension.planned, dimension.threshold),
        "skipped": skipped,
        "skip_reason": "No case falls under it." if skipped else "",
        "notes": "The interval counts repeats of a case as separate trials." if dimension.repeated else "",
    }
