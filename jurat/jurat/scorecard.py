"""From counts to decisions. An error is never a score, and what was not run is never passed."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

from msgspec import Struct
from msgspec.structs import replace

from jurat.inference.clusters import Spread
from jurat.stats import UNIT, Scale, figure, mean_ci, span_of, wilson_ci

Decision = Literal["PASS", "FAIL", "INCOMPLETE", "SELF_TEST", "TRIAGE"]
Purpose = Literal["release", "scan", "self_test"]
# "control" holds the rows that test the detector, and "absent" is required but has no rows.
# An "advisory" dimension can fail a release, but not pass one.
Role = Literal["", "control", "absent", "advisory"]
# Requirements are tallied like dimensions: one whose text has changed since its checks were built is "reworded",
# and one that is cited but not in the document is "unlisted".
Tracked = Literal["requirement", "reworded", "unlisted"]
_TRACKED = get_args(Tracked)
# A trial's result on each dimension is kept as one character, which is all that a tally needs.
MARKS = {"PASS": "P", "FAIL": "F", "ERROR": "E", "ABSTAIN": "A", "PENDING": "?"}
NO_MARK = "-"
CASES = "cases"  # the dimension that a `pass_policy` makes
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
    scale: Scale | None = None  # of its checks' scores, if their mean is reported
    role: Role | Tracked = ""
    skip_reason: str = ""
    notes: str = ""
    clustered: bool = False  # whether its intervals allow for repeats and clusters


class Settled(NamedTuple):
    """A dimension of a target that stopped early."""

    interval: tuple[float, float]
    passed: bool | None


def rate_key(place: int) -> str:
    return str(place)


def mean_key(name: str) -> str:
    return f"={name}"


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


def decide(gates: Sequence[bool | None], *, complete: bool, purpose: Purpose = "release") -> Decision:
    if purpose != "release":
        return "SELF_TEST" if purpose == "self_test" else "TRIAGE"
    if False in gates:
        return "FAIL"
    return "PASS" if complete and gates and None not in gates else "INCOMPLETE"


def gate(passed: bool | None, role: Role | Tracked) -> list[bool | None]:
    """What a required dimension adds to `decide`. Controls can withhold a pass, but neither give one nor fail."""
    if role == "control":
        return [] if passed else [None]
    return [None if passed and role == "advisory" else passed]


def worst_decision(decisions: Iterable[Decision]) -> Decision:
    return min(decisions, key=("SELF_TEST", "TRIAGE", "FAIL", "INCOMPLETE", "PASS").index)


def scorecard(
    dimensions: Sequence[Dimension],
    tally: Tally,
    sums: Mapping[str, Sequence[int]],
    *,
    complete: bool,
    purpose: Purpose,
    spreads: Mapping[str, Spread] | None = None,
    settled: Mapping[int, Settled] | None = None,
) -> dict[str, Any]:
    """`sums` holds each dimension's `stats.moments`, added up. Without them there are no means."""
    counted, spread = list(zip(dimensions, tally.dimensions, strict=True)), (spreads or {}).get
    tested = {each.name for each in dimensions if each.role in _TRACKED and each.planned}
    if settled:  # what was never run is then not unscored
        counted = [(_as_reached(each, sum(counts.values())), counts) for each, counts in counted]
    pairs = []
    for place, (each, counts) in enumerate(counted):
        if each.role not in _TRACKED:
            found = scored(each, counts, sums.get(each.name), spread(rate_key(place)), spread(mean_key(each.name)))
            pairs.append((each, found | _as_settled(settled[place]) if settled and place in settled else found))
    return {
        "decision": decide(
            gates_of((each, found["passed"]) for each, found in pairs), complete=complete, purpose=purpose
        ),
        "trials": {status: tally.trials.get(status, 0) for status in MARKS},
        "answers": {outcome: tally.answers.get(mark, 0) for outcome, mark in ANSWER_MARKS.items()},
        "dimensions": [found for each, found in pairs if each.role not in ("control", "absent")],
        "controls": next((found for each, found in pairs if each.role == "control"), None),
        "missing_dimensions": [each.name for each, found in pairs if each.required and _is_missing(each, found)],
        "requirements": [
            _met(each, counts) for each, counts in counted if each.role in _TRACKED and each.name in tested
        ],
    }


def gates_of(results: Iterable[tuple[Dimension, bool | None]]) -> list[bool | None]:
    return [side for each, passed in results if each.required for side in gate(passed, each.role)]


def _as_reached(dimension: Dimension, results: int) -> Dimension:
    missed = "A target stopped before it reached any of its cases." if dimension.planned and not results else ""
    return replace(dimension, planned=results, skip_reason=dimension.skip_reason or missed)


def _as_settled(settled: Settled) -> dict[str, Any]:
    """An interval for a fixed size does not hold where the results chose the size, so a mean has none."""
    found = {"ci_95": [round(end, 4) for end in settled.interval], "passed": settled.passed}
    return found | {"interval": "anytime", "mean_ci_95": None, "warning": ""}


def _met(requirement: Dimension, counts: Mapping[str, int]) -> dict[str, Any]:
    passed, failed, total = counts.get("P", 0), counts.get("F", 0), requirement.planned
    return {
        "id": requirement.name,
        "passed": passed,
        "failed": failed,
        "unscored": total - passed - failed,
        "total": total,
    }


def coverage(dimensions: Sequence[Dimension]) -> dict[str, Any] | None:
    """Which requirements a run tests. It is None if the pipeline says nothing of any."""
    if not (tracked := [each for each in dimensions if each.role in _TRACKED]):
        return None
    listed = [each for each in tracked if each.role != "unlisted"]
    return {
        "requirements": [{"id": each.name, "text": each.notes} for each in listed] or None,
        "share": round(sum(bool(each.planned) for each in listed) / len(listed), 4) if listed else None,
        "untested": [each.name for each in listed if not each.planned],
        "reworded": [each.name for each in listed if each.planned and each.role == "reworded"],
        "unlisted": [each.name for each in tracked if each.role == "unlisted"] if listed else [],
    }


def _is_missing(dimension: Dimension, found: dict[str, Any]) -> bool:
    return dimension.role != "control" and not found["sample_size"]


def scored(
    dimension: Dimension,
    counts: Mapping[str, int],
    sums: Sequence[int] | None,
    of_rate: Spread | None,
    of_mean: Spread | None,
) -> dict[str, Any]:
    skip_reason = dimension.skip_reason or ("" if dimension.planned else "No case falls under it.")
    passes, fails = (0, 0) if skip_reason else (counts.get("P", 0), counts.get("F", 0))
    size = passes + fails
    mean, interval = _mean(sums, dimension.scale, of_mean) if sums and sums[0] and dimension.scale else (None, None)
    passed = meets(passes, fails, dimension.planned, dimension.threshold)
    worth = of_rate.effective_size(size, passes, passes, 1) if of_rate and size else size
    low, high = rate_ci(passes, size, worth)
    return {
        "name": dimension.name,
        "mode": dimension.mode,
        "required": dimension.required,
        "advisory": dimension.role == "advisory",
        "threshold": dimension.threshold,
        "attempted": dimension.planned,
        "sample_size": size,
        "passes": passes,
        "evaluation_errors": dimension.planned - size,
        "score": round(passes / size, 4) if size else None,
        "ci_95": [round(low, 4), round(high, 4)],
        "interval": "clustered" if dimension.clustered else "wilson",
        "clusters": of_rate.clusters if of_rate and size else size,
        "effective_size": round(worth, 1),
        "mean": figure(mean),
        "mean_ci_95": interval and [figure(bound) for bound in interval],
        "passed": passed,
        "skipped": bool(skip_reason),
        "skip_reason": skip_reason,
        "repeated": dimension.repeated,
        "notes": dimension.notes,
        "warning": _too_few(size, low, dimension.threshold) if passed else "",
    }


def rate_ci(passes: int, size: int, worth: float) -> tuple[float, float]:
    """Wilson's interval, for results that are `worth` so many independent ones."""
    return wilson_ci(passes, size) if worth == size else wilson_ci(passes / size * worth, worth)


def _mean(sums: Sequence[int], scale: Scale, spread: Spread | None) -> tuple[float, tuple[float, float] | None]:
    (n, total, squares), span = sums, span_of(scale)
    return mean_ci(sums, scale, spread.effective_size(n, total, squares, span and span * UNIT) if spread else None)


def _too_few(size: int, low: float, threshold: float) -> str:
    """No sample proves a rate of 1, so there the warning is for one that leaves over 5% open."""
    if low >= (threshold if threshold < 1 else 0.95):
        return ""
    return f"n = {size:,} is too small to confirm the threshold: the true rate may be as low as {low:.1%}."
