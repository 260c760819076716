"""Running a check on sample answers, as a run would, with nothing stored."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from jurat.calls.endpoint import Terms
from jurat.calls.network import Network
from jurat.engine import Engine
from jurat.errors import DatasetError, InputError
from jurat.generated.sandbox import refuse_if_unjailed
from jurat.results import Trial
from jurat.spec.plan import Plan
from jurat.spec.source import Source
from jurat.spec.yamlfile import read_text


def try_check(path: str, rows: Sequence[dict[str, Any]], field: str, settings: dict[str, Any]) -> list[Trial]:
    """Each row holds its answer at `field`. What the check prints is kept in its evidence."""
    if not path.lower().endswith(".py"):
        raise InputError(f"{path}: a generated check is a .py file. `jurat checks` lists the built-in ones.")
    suite = {"id": "try", "dataset": "rows", "checks": [{"uses": path, "with": settings}]}
    pipeline = {"project": "try", "target": {"adapter": "recorded", "field": field}, "suites": [suite]}
    plan = Plan(Source(pipeline, "check", partial(read_text, Path())))
    refuse_if_unjailed()
    [target], cases = plan.targets, []
    for number, row in enumerate(rows, 1):
        try:
            cases.append(case := plan.suites[0].case(row, number))
            target.spec.check(case.ask(None))
            case.steps[0].bind(case.row)
        except ValueError as error:
            raise DatasetError(f"Row {number}: {error}") from None
    trials = [case.trial(target.name, 1) for case in cases]

    async def run_all() -> None:
        network = Network()
        engine = Engine(plan, network, Terms(keeps_prints=True))
        await asyncio.gather(*(engine.run(target, *each, lambda: None) for each in zip(cases, trials, strict=True)))
        await engine.close()
        await network.close()

    asyncio.run(run_all())
    return trials
