"""A pairwise run's plan: another run's cases. Its targets are pairs, and its checks are the two orders."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from jurat.adapters.base import Ask
from jurat.adapters.recorded import Recorded
from jurat.judges.duel import Duel, Preference
from jurat.results import Answer, failed
from jurat.scorecard import Dimension, Purpose
from jurat.spec.cases import Case, Contestant, SuitePlan
from jurat.spec.pipeline import Suite
from jurat.spec.plan import Plan, template
from jurat.spec.source import Source
from jurat.spec.steps import Step, panel_for
from jurat.spec.yamlfile import Location

ORDERS = ("wins_shown_first", "wins_shown_second")  # each is of the pair's first target
_UNUSED = ("thresholds", "pass_policy", "gating", "early_stopping", "requirements", "build_meta")


class Contest(Struct):
    run: int  # whose answers are judged
    pairs: list[tuple[str, str]]
    judge: str | None
    criterion: str
    label_field: str | None = None
    self_test: bool = False


class _Pair(Recorded):
    def check(self, ask: Ask) -> None:
        pass

    def answer(self, row: dict[str, Any]) -> Answer:
        return failed("one of the two targets has no answer that can be judged")


class Pairwise(Plan):
    def __init__(self, source: Source, contest: Contest) -> None:
        self._contest = contest
        self._orders: list[Step] = []
        super().__init__(source)

    @property
    def self_test(self) -> bool:
        return self._contest.self_test or super().self_test

    @property
    def purpose(self) -> Purpose:
        return "self_test" if self.self_test else "scan"

    def dimensions(self, picked: Sequence[Sequence[int]]) -> list[Dimension]:
        found = super().dimensions(picked)
        for each in found:
            each.repeated = False  # pass^k means nothing here
        return found

    def _suite(self, suite: Suite, location: Location) -> SuitePlan:
        with self.source.at(()):
            self._orders = self._orders or [self._order(name) for name in ORDERS]
        prompt = template(suite.prompt)
        return SuitePlan(
            suite, self._orders, prompt, [Case.inline(suite, c, self._orders, prompt) for c in suite.cases]
        )

    def _order(self, name: str) -> Step:
        panel = panel_for(self._contest.judge, self.pipeline)
        duel = Duel(panel, Preference(self._contest.criterion, swapped=name != ORDERS[0]), {})
        self._claim_name(step := Step(name, lambda _: duel, consults=True, required=False, panel=panel, rate=0))
        return step

    def _contestants(self) -> Iterator[Contestant]:
        names = (f"{first} vs {second}" for first, second in self._contest.pairs)
        return (Contestant(name, name, _Pair(adapter="recorded"), None) for name in names)


def plan_of(source: Source, globs: Sequence[str], contest: Contest | None) -> Plan:
    return Pairwise(source, contest) if contest else Plan(source, globs)


def with_judges(source: Source, judges: Mapping[str, Any], panels: Mapping[str, Any]) -> Source:
    """The pipeline with more judges and panels, and without what only its own checks need."""
    written = {key: value for key, value in source.document.value.items() if key not in _UNUSED}
    more = {"judges": judges, "panels": panels}
    written |= {key: (written.get(key) or {}) | dict(given) for key, given in more.items()}
    return Source.sent(written | {"review": False}, "request", source.files)
