"""A dataset's rows as a pipeline, and putting those that need a judge through the engine."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from pathlib import PurePath
from typing import Any

from msgspec import to_builtins

from jurat.calls.endpoint import Terms
from jurat.calls.network import Network
from jurat.engine import Engine
from jurat.results import Verdict
from jurat.scorers.policy import Policy
from jurat.sdk.judging import Panel
from jurat.sdk.loop import submit
from jurat.spec.plan import Plan
from jurat.spec.source import Source

_ROWS_AT_ONCE = 512
_PANEL = "panel"


def as_pipeline(dataset: str, policy: Policy, panel: Panel | None) -> dict[str, Any]:
    """One recorded target, and one suite in which each row names its check."""
    terms: dict[str, Any] = {"purpose": policy.purpose, "required": policy.required, "validate": policy.validate}
    terms |= {"strict": policy.strict, "options": policy.options, "judge": _PANEL if panel else None}
    return {
        "project": PurePath(dataset).name[:200],
        "target": {"adapter": "recorded"},
        "judges": {name: judge.settings for name, judge in panel.seats.items()} if panel else {},
        "panels": {_PANEL: {"judges": list(panel.seats)}} if panel else {},
        "budgets": to_builtins(policy.budgets),
        "thresholds": policy.thresholds,
        "suites": [{"id": "rows", "dataset": dataset, "by_row": terms}],
    }


def hear(rows: Sequence[dict[str, Any]], policy: Policy, panel: Panel, tick: Callable[[int], None]) -> list[Verdict]:
    """Each row's verdict. `tick` is told now and then how many are done."""
    judges = {name: judge.target for name, judge in panel.seats.items()}
    plan = Plan(Source.sent(as_pipeline("rows", policy, panel) | {"judges": judges}, "config", {}))
    [target], [suite] = plan.targets, plan.suites
    verdicts: dict[int, Verdict] = {}
    waiting = enumerate(rows)

    async def take_rows(engine: Engine, network: Network) -> None:
        for index, row in waiting:
            await network.pacer.turn(engine)
            case = suite.case(row, index + 1)
            trial = case.trial(target.name, 1)
            await engine.run(target, case, trial, lambda: None)
            verdicts[index] = trial.checks[0]

    async def take_all(network: Network) -> None:
        engine = Engine(plan, network, Terms())
        try:
            await asyncio.gather(*(take_rows(engine, network) for _ in range(min(len(rows), _ROWS_AT_ONCE))))
        finally:
            await engine.close()

    work = submit(take_all)
    try:
        while not wait([work], 0.2).done:
            tick(len(verdicts))
    finally:
        work.cancel()  # after Ctrl-C, no more calls are paid for
    work.result()
    return [verdicts[index] for index in range(len(rows))]
