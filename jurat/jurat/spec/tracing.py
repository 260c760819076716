"""Tracing results back to requirements. Each is tallied as a dimension is, and decides nothing."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from jurat.errors import InputError, clip
from jurat.requirements import cited, identified
from jurat.results import Trial, TrialStatus, worst
from jurat.scorecard import MARKS, NO_MARK, Dimension, Tracked
from jurat.spec.cases import Case, SuitePlan
from jurat.spec.pipeline import Suite
from jurat.spec.steps import Step

if TYPE_CHECKING:
    from jurat.spec.plan import Plan


class Traced(Struct):
    id: str
    text: str
    role: Tracked


def records_of(build_meta: Any) -> list[dict[str, Any]]:
    """What a build noted of each requirement. Another tool's `build_meta` has none."""
    found = build_meta.get("requirements") if isinstance(build_meta, dict) else None
    records = [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []
    return [each for each in records if isinstance(each.get("id"), str) and isinstance(each.get("text"), str)]


def references(plan: "Plan") -> list[str]:
    """The ids that the pipeline's suites and checks cite."""
    written = [suite.spec.requirement_ref for suite in plan.suites]
    return list(dict.fromkeys(cited(each) for each in (*written, *(_own(step) for step in plan.all_steps)) if each))


def traced(plan: "Plan") -> list[Traced]:
    """The requirements, then the ids that are cited but are not among them. It is fixed when a run starts."""
    if not (cites := references(plan)) and not plan.pipeline.requirements:
        return []
    try:
        listed = identified(plan.requirements() or "", records_of(plan.pipeline.build_meta))
    except InputError:
        listed = []
    found = [
        Traced(each.id, clip(each.text, 300), "requirement" if each.was in (None, each.text) else "reworded")
        for each in listed
    ]
    known = {each.id.casefold() for each in found}
    return found + list(
        {each.casefold(): Traced(each, "", "unlisted") for each in cites if each.casefold() not in known}.values()
    )


def _own(step: Step) -> str | None:
    return step.use.requirement_ref if step.use else None


class Tracing:
    def __init__(self, wanted: Sequence[Traced]) -> None:
        self.traced = wanted
        self._places = {each.id.casefold(): index for index, each in enumerate(wanted)}

    def _place(self, suite: Suite, step: Step | None) -> int | None:
        """Of the requirement that a check counts for. An optional one shows nothing of whether that is met."""
        reference = (step and _own(step)) or suite.requirement_ref
        return self._places.get(cited(reference).casefold()) if reference and (step is None or step.required) else None

    def dimensions(self, suites: Sequence[SuitePlan], picked: Sequence[Sequence[int]]) -> list[Dimension]:
        planned = Counter[int | None]()
        for suite, places in zip(suites, picked, strict=True) if self.traced else ():
            inline = bisect_left(places, len(suite.inline))
            groups: list[tuple[Iterable[Step | None], int]] = [
                (suite.inline[each].steps, 1) for each in places[:inline]
            ]
            groups.append(([*suite.steps, *([None] if suite.by_row else [])], len(places) - inline))
            for steps, cases in groups:
                planned.update(
                    dict.fromkeys({self._place(suite.spec, step) for step in steps}, cases * suite.spec.repeats)
                )
        return [
            Dimension(each.id, "", 1, required=False, planned=planned[index], role=each.role, notes=each.text)
            for index, each in enumerate(self.traced)
        ]

    def marks(self, case: Case, trial: Trial) -> list[str]:
        """It also names them in the trial."""
        found: dict[int, list[TrialStatus]] = {}
        for step, check in zip(case.steps, trial.checks, strict=True):
            if (place := self._place(case.suite, step)) is not None:
                found.setdefault(place, []).append(check.standing)
        trial.requirements = [self.traced[place].id for place in found] or None
        marks = [NO_MARK] * len(self.traced)
        for place, statuses in found.items():
            marks[place] = MARKS[worst(statuses)]
        return marks
