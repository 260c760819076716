"""Binding a scorer to a row, whether the pipeline names it or the row does."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass
from threading import Lock
from typing import Any

from jurat.adapters.base import Ask
from jurat.calls.faults import Halted
from jurat.concurrency import call_anywhere, side_by_side
from jurat.judges.consulting import Consultation, Sitting
from jurat.judges.findings import BRIEFS
from jurat.judges.freeform import UNREADABLE, Reply, combine, describe_panel, read_reply
from jurat.judges.panel import Hearing
from jurat.results import Answer, Verdict, cause, failed
from jurat.scorers.base import NO_JUDGE
from jurat.scorers.custom import Custom
from jurat.scorers.examining import Examined, as_control
from jurat.scorers.policy import Policy, with_answer
from jurat.scorers.results import DimensionResult, RowResult
from jurat.spec.pipeline import Panel, Pipeline

Row = dict[str, Any]
_MOST_THREADS = 32


@dataclass(slots=True)
class Ruling:
    """A row's verdict by rule."""

    examined: Examined
    policy: Policy
    control: bool = False

    def judge(self, answer: Answer) -> Verdict:
        if self.examined.obstacle:
            return self.examined.unscored()
        if self.control:
            return as_control(self.examined.judge(self.examined.answer, self.policy))
        return self.examined.judge(answer, self.policy)


class Bench:
    """What scorers are run with: the policy, and the judges, if there are any."""

    def __init__(self, policy: Policy, panel: Panel | None, pipeline: Pipeline) -> None:
        self.policy = policy
        self.panel = panel
        self.model, self.provider = _describe(panel, pipeline) if panel else ("", "")
        self.all_rows: Callable[[], Iterable[Row]] | None = None  # where they hold their answers
        self._wholes: dict[str, tuple[DimensionResult, dict[str, RowResult]]] = {}
        self._scoring = Lock()
        self.threads = asyncio.Semaphore(_MOST_THREADS)

    def bind(self, examined: Examined, case: str) -> Ruling | Consultation:
        scorer = examined.scorer
        if scorer and not examined.obstacle:
            if isinstance(scorer, Custom):
                return _Delegation(self, scorer, examined.fields | {"id": case}, examined.answer)
            if self.panel and (question := scorer.question(examined.row)):
                return Hearing(self.panel, BRIEFS[question.brief], question.exhibits)
        return Ruling(examined, self.policy)

    def delegate(self, scorer: Custom, row: Row, judge: object, recorded: bool) -> Verdict:
        """A rule sees all its rows, once in each process. A judged one gets one, or each worker would pay for all."""
        if self.all_rows is None or not recorded or scorer.mode == "llm-judge":
            result = scorer.score([row], judge, self.policy)
            found = next(iter(result.rows), None)
        else:
            with self._scoring:
                if scorer.name not in self._wholes:
                    rows = [each for each in self.all_rows() if each["dimension"] == scorer.name]
                    result = scorer.score(rows, judge, self.policy)
                    self._wholes[scorer.name] = result, {each.row_id: each for each in result.rows}
                result, by_id = self._wholes[scorer.name]
            found = by_id.get(row["id"])
        if found is None:
            return Verdict("ERROR", f"the scorer skipped it: {result.skip_reason or NO_JUDGE}")
        return Verdict(found.status, found.detail, score=found.raw_score)


def _describe(panel: Panel, pipeline: Pipeline) -> tuple[str, str]:
    """The panel's model and provider. A judge that is named provider:model keeps that spelling."""
    specs = {name: pipeline.judges[name] for name in panel.judges}
    seats = [name.split(":", 1) if ":" in name else [spec.adapter, spec.model or name] for name, spec in specs.items()]
    return describe_panel([(provider, model.partition(" #")[0]) for provider, model in seats])


@dataclass(slots=True)
class _Delegation(Consultation):
    bench: Bench
    scorer: Custom
    row: Row
    recorded: Answer

    async def hold(self, answer: Answer, sitting: Sitting) -> Verdict:
        row = self.row if answer is self.recorded else with_answer(self.row, answer)
        judge = _Judge(self.bench, sitting) if self.bench.panel else None
        try:
            async with self.bench.threads:
                verdict, error = await call_anywhere(
                    self.bench.delegate, self.scorer, row, judge, answer is self.recorded
                )
        finally:
            for call in judge.calls if judge else ():
                call.cancel()
        if judge and judge.halt:
            return Verdict("ERROR", judge.halt, pending=True)
        return Verdict("ERROR", f"the scorer could not run: {cause(error)}") if error else verdict


class _Judge:
    """What a user's scorer is handed as its judge. Its calls go through the engine, from the scorer's thread."""

    def __init__(self, bench: Bench, sitting: Sitting) -> None:
        assert bench.panel
        self.model, self.provider = bench.model, bench.provider
        self.calls: list[Future[Reply]] = []
        self.halt = ""
        self._names = bench.panel.judges
        self._sitting = sitting
        self._loop, self._context = asyncio.get_running_loop(), copy_context()

    def score_json(self, prompt: str) -> Reply:
        self.calls.append(
            call := self._context.copy().run(asyncio.run_coroutine_threadsafe, self._ask(prompt), self._loop)
        )
        return call.result()

    async def _ask(self, prompt: str) -> Reply:
        return combine(self._names, await side_by_side([self._ask_one(name, prompt) for name in self._names]))

    async def _ask_one(self, name: str, prompt: str) -> Reply:
        try:
            answer = await self._sitting.ask_judge(name, Ask(prompt), 0, fresh=True, usable=_is_readable)
        except Halted as halt:
            self.halt = f'judge "{name}": {halt}'
            answer = failed(self.halt)
        return read_reply(answer)


def _is_readable(answer: Answer) -> bool:
    return UNREADABLE not in read_reply(answer)
