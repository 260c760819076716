"""What a report needs from the trials themselves, gathered in one pass and in bounded memory."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from jurat.errors import clip
from jurat.reliability import reliability
from jurat.reports import wording
from jurat.reports.records import Summary, Trials
from jurat.results import Trial, TrialStatus

MOST_TAGS = 1000
_LONGEST_TEXT = 600


class Exhibit(NamedTuple):
    """A trial as evidence on one dimension, cut to size."""

    case: str
    status: TrialStatus
    detail: str
    input: str = ""
    output: str = ""
    votes: tuple[tuple[str, str, str], ...] = ()


class Digest:
    """One target's rates by tag, and up to `quota` trials for each dimension."""

    def __init__(self, trials: Iterator[Trial], quota: int, *, suites: bool) -> None:
        self.tags: defaultdict[str, defaultdict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        self.more_tags = False
        self._quota = quota
        self._kept: defaultdict[tuple[str, TrialStatus], list[Exhibit]] = defaultdict(list)
        for trial in trials:
            for name, status in trial.by_dimension().items():
                if len(kept := self._kept[name, status]) < quota:
                    kept.append(_exhibit(trial, name, status, suites))
                for tag in dict.fromkeys(trial.tags) if trial.tags else ():
                    if tag in self.tags[name] or len(self.tags[name]) < MOST_TAGS:
                        self.tags[name][tag][status] += 1
                    else:
                        self.more_tags = True

    def exhibits(self, name: str) -> list[Exhibit]:
        """Failures first, leaving some room for errors."""
        undecided = [each for status in ("ERROR", "ABSTAIN", "PENDING") for each in self._kept[name, status]]
        failures = self._kept[name, "FAIL"][: self._quota - min(len(undecided), self._quota // 3)]
        return [*failures, *undecided, *self._kept[name, "PASS"]][: self._quota]


def _exhibit(trial: Trial, name: str, status: TrialStatus, suites: bool) -> Exhibit:
    check = next(each for each in wording.sayable(trial.checks) if each.name == name and each.standing == status)
    case, detail = clip(wording.case_name(trial, suite=suites), 120), clip(check.detail, _LONGEST_TEXT)
    if status == "PASS":
        return Exhibit(case, status, clip(detail, 160))
    votes = [(vote.judge, vote.status, _with_quotes(vote.detail, vote.quotes)) for vote in (check.votes or [])[:5]]
    texts = wording.question(trial, _LONGEST_TEXT), wording.answer(trial, _LONGEST_TEXT)
    return Exhibit(case, status, detail, *texts, tuple(votes))


def _with_quotes(detail: str, quotes: list[str] | None) -> str:
    return " ".join(
        [wording.safe(detail, 200), *(f"\u201c{wording.safe(text, 100)}\u201d" for text in (quotes or [])[:2])]
    )


def scored(trials: Iterable[Trial], name_of: Callable[[Trial], str]) -> Iterator[tuple[str, str, bool]]:
    """Each result that is a score: its dimension, its trial's name, and whether it passed."""
    for trial in trials:
        name, results = name_of(trial), trial.by_dimension().items()
        yield from ((dimension, name, status == "PASS") for dimension, status in results if status in ("PASS", "FAIL"))


def with_reliability(summary: Summary, trials: Trials, k: int) -> Summary:
    """The summary with each target's `reliability`. Only a run that has repeats is read for it."""

    def case_of(trial: Trial) -> str:
        return (f"{trial.suite}/" if summary["suites"] != 1 else "") + (trial.case_id or trial.case)

    for target, card in summary["targets"].items():
        if names := [each["name"] for each in card["dimensions"] if each["repeated"]]:
            found = reliability(scored(trials(target, None), case_of), k)
            card["reliability"] = [found[name].to_dict() for name in names if name in found]
    return summary
