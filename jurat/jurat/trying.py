"""Running a check on sample answers, as a run would, with nothing stored."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from jurat.calls.endpoint import Terms
from jurat.calls.network import Network
from jurat.engine import Engine
from jurat.errors import DatasetError, InputError
from jurat.generated.sandbox import refuse_if_unjailed
from jurat.results import Trial, Verdict
from jurat.spec.pipeline import CheckTest, CheckUse
from jurat.spec.plan import Plan
from jurat.spec.source import Source
from jurat.spec.yamlfile import read_text

_ANSWER = "the answer"  # a field that no row has
_SHARED = ("judges", "panels", "budgets")


def lone_check(
    check: Mapping[str, Any], pipeline: Mapping[str, Any], read: Callable[[str], str], field: str = _ANSWER
) -> Plan:
    """A plan that puts recorded answers to one check, with the pipeline's judges. Raises PipelineError."""
    use = {key: value for key, value in check.items() if key not in ("only", "tests")}
    lone = {"project": "try", "target": {"adapter": "recorded", "field": field}}
    lone |= {key: pipeline[key] for key in _SHARED if key in pipeline}
    return Plan(Source(lone | {"suites": [{"id": "try", "dataset": "rows", "checks": [use]}]}, "check", read))


def as_row(answer: Any, row: Mapping[str, Any]) -> dict[str, Any]:
    """Like an inline case, it has the keys of its input as fields."""
    own = row["input"] if isinstance(row.get("input"), dict) else {}
    return {**own, **row, _ANSWER: answer}


async def try_rows(
    plan: Plan,
    rows: Sequence[dict[str, Any]],
    network: Network,
    terms: Terms,
    begun: Callable[[list[Trial]], object] = len,
) -> list[Trial]:
    """`begun` gets the trials first, so that what they spent is known even if they never end."""
    [target], cases = plan.targets, []
    for number, row in enumerate(rows, 1):
        try:
            cases.append(case := plan.suites[0].case(row, number))
            target.spec.check(case.ask(None))
            case.steps[0].bind(case.row)
        except ValueError as error:
            raise DatasetError(f"Row {number}: {error}") from None
    trials, engine = [case.trial(target.name, 1) for case in cases], Engine(plan, network, terms)
    begun(trials)
    try:
        await asyncio.gather(*(engine.run(target, *each, lambda: None) for each in zip(cases, trials, strict=True)))
    finally:
        await engine.close()
    return trials


Batches = Sequence[tuple[Plan, Sequence[dict[str, Any]]]]


def _side_by_side(batches: Batches, terms: Terms) -> list[list[Trial]]:
    async def run_all() -> list[list[Trial]]:
        network = Network()
        try:
            return await try_batches(batches, network, terms)
        finally:
            await network.close()

    if any(plan.has_generated_checks for plan, _ in batches):
        refuse_if_unjailed()
    return asyncio.run(run_all())


async def try_batches(batches: Batches, network: Network, terms: Terms) -> list[list[Trial]]:
    return await asyncio.gather(*(try_rows(plan, rows, network, terms) for plan, rows in batches))


def try_check(path: str, rows: Sequence[dict[str, Any]], field: str, settings: dict[str, Any]) -> list[Trial]:
    """Each row holds its answer at `field`. What the check prints is kept in its evidence."""
    if not path.lower().endswith(".py"):
        raise InputError(f"{path}: a generated check is a .py file. `jurat checks` lists the built-in ones.")
    plan = lone_check({"uses": path, "with": settings}, {}, partial(read_text, Path()), field)
    return _side_by_side([(plan, rows)], Terms(keeps_prints=True))[0]


class Tested(NamedTuple):
    name: str
    results: list[tuple[CheckTest, Verdict]]  # none if the check has no tests


def put_to_their_tests(
    plan: Plan, run: Callable[[Batches, Terms], list[list[Trial]]] = _side_by_side, *, only_generated: bool = False
) -> list[Tested]:
    """Put each of the pipeline's checks to its own tests."""
    uses = [(name, use) for (name, _), use in dict(_distinct(plan)).items() if use.generated or not only_generated]
    batches = [
        (
            lone_check(use.model_dump(by_alias=True, exclude_unset=True), plan.source.document.value, plan.source.text),
            [as_row(each.answer, each.row) for each in use.tests],
        )
        for _, use in uses
        if use.tests
    ]
    tried = iter(run(batches, Terms()) if batches else ())
    return [
        Tested(
            name,
            [(test, trial.checks[0]) for test, trial in zip(use.tests, next(tried), strict=True)] if use.tests else [],
        )
        for name, use in uses
    ]


def _distinct(plan: Plan) -> Iterator[tuple[tuple[str, str], CheckUse]]:
    seen = set()
    for step in plan.all_steps:
        if step.use and id(step.use) not in seen:  # an optional case shares its suite's checks under another name
            seen.add(id(step.use))
            yield (step.name, step.use.model_dump_json() if step.use.tests else ""), step.use
