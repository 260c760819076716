"""Running one trial: the answer, then its checks. It needs no database, and redoes only what is missing."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import partial, reduce
from typing import Any

from msgspec.structs import replace

from jurat import jsonio
from jurat.adapters.base import Ask, Target
from jurat.adapters.recorded import Recorded
from jurat.applying import final, glance, lacks, off_the_loop, part_of
from jurat.calls.endpoint import Endpoint, Terms
from jurat.calls.faults import Halted
from jurat.calls.health import Condition
from jurat.calls.network import Network
from jurat.concurrency import side_by_side
from jurat.conversing import converse, in_order
from jurat.generated.batching import Batcher
from jurat.generated.check import Generated, held_to
from jurat.generated.sandbox import LABEL
from jurat.judges.consulting import Consultation, Sitting
from jurat.results import NOT_YET, Answer, Messages, Spend, Trial, Verdict, cause, failed
from jurat.spec.cases import Case, Contestant
from jurat.spec.plan import Plan, judge_label, target_label
from jurat.spec.steps import Step

log = logging.getLogger(__name__)


class Engine:
    """Runs one plan's trials on the current event loop."""

    def __init__(self, plan: Plan, network: Network, terms: Terms) -> None:
        self._plan = plan
        self._network = network
        self._terms = terms
        self._endpoints: dict[str, Endpoint] = {}
        self._batchers: dict[str, Batcher] = {}
        self._known: Mapping[str, Condition] = {}

    def conditions(self) -> dict[str, Condition]:
        found = {label: endpoint.health.condition for label, endpoint in self._endpoints.items()}
        if jailed := [batcher.condition for batcher in self._batchers.values()]:
            found[LABEL] = reduce(Condition.merged, sorted(jailed, key=lambda each: each.outage is not None))
        return found

    def learn(self, conditions: Mapping[str, Condition]) -> None:
        """Take in what other workers have found out about the endpoints."""
        self._known = conditions
        for label, endpoint in self._endpoints.items():
            endpoint.health.learn(conditions.get(label, Condition()))

    async def close(self) -> None:
        for batcher in self._batchers.values():
            batcher.close()
        self._network.leave(set(self._endpoints.values()))
        await asyncio.gather(*(endpoint.close() for endpoint in self._endpoints.values()), return_exceptions=True)

    async def run(self, target: Contestant, case: Case, trial: Trial, on_paid: Callable[[], None]) -> None:
        """Fill in `trial`. `on_paid` is called whenever it has gained something worth keeping.

        If the target is halted before it is asked, the trial is left without an answer.
        """
        try:
            if (trial.answer is None or trial.answer.error) and not await self._answer(target, case, trial, on_paid):
                return
            assert trial.answer is not None
            trial.checks = trial.checks or _unscored(case, trial.answer, pending=not trial.answer.error)
            if not trial.answer.error:
                await self._score(case, trial, trial.answer, on_paid)
        except Exception as error:  # whatever went wrong, it ends with this trial
            log.exception("Trial %s of case %s failed", trial.trial, case.id)
            abandon(case, trial, f"internal error: {cause(error)}")

    async def _answer(self, target: Contestant, case: Case, trial: Trial, on_paid: Callable[[], None]) -> bool:
        """Get the trial an answer. False means that its target is halted."""
        ask = case.ask(target.prompt)
        trial.input = shown(target.spec, ask)
        if isinstance(target.spec, Recorded):
            answer = case.recorded(target.spec)
        elif self._terms.replay:
            answer = trial.answer or failed("the run that is rescored has no answer for this trial")
        else:
            label, trial.target_spend = target_label(target.base), trial.target_spend or Spend()
            try:
                endpoint = self._endpoint(label, target.spec)
                asking = partial(endpoint.ask, spend=trial.target_spend, draw=trial.trial, fresh=trial.answer is None)
                if case.script:
                    keep = partial(_keep_so_far, case, trial, on_paid)
                    answer = await converse(target.spec, ask, case.script, trial.answer, asking, keep)
                elif (answer := await asking(ask)).carried:
                    answer = replace(answer, carried=None)
            except Halted as halt:
                so_far = trial.answer if trial.answer and trial.answer.transcript else None
                if halt.tried or so_far:
                    trial.answer = replace(so_far or failed(""), error=f"{label}: {halt}")
                    trial.checks = _unscored(case, trial.answer, pending=True)
                return False
        has_text = answer.text is not None or answer is not case.answer
        if answer.outcome == "ok" and has_text and not answer.tool_calls and (not answer.text or answer.text.isspace()):
            answer.outcome = "empty"
        trial.answer, trial.checks = answer, []
        return True

    async def _score(self, case: Case, trial: Trial, answer: Answer, on_paid: Callable[[], None]) -> None:
        waits: list[Awaitable[None]] = []
        jailed: dict[int, asyncio.Future[Verdict]] = {}
        slow: list[int] = []
        for index, step in enumerate(case.steps):
            if trial.checks[index].status != "ERROR":
                continue
            trial.checks[index].pending = True
            if step.jailed:
                jailed[index] = self._send_to_jail(step, case, answer, trial.target)
            elif verdict := glance(step, case, answer):
                trial.checks[index] = final(step, verdict)
            elif step.consults:
                waits.append(self._wait_for(index, case, trial, answer, on_paid))
            else:
                slow.append(index)
        waits += [off_the_loop(slow, case, trial, answer)] if slow else []
        if not (waits or jailed):
            return
        on_paid()
        try:
            await side_by_side(waits)
            # These have been under way meanwhile, with no task of their own.
            for index, result in jailed.items():
                on_paid()
                step = case.steps[index]
                trial.checks[index] = final(step, held_to(step.threshold, await result))
        finally:
            for result in jailed.values():
                result.cancel()

    def _send_to_jail(self, step: Step, case: Case, answer: Answer, target: str) -> asyncio.Future[Verdict]:
        check = step.bind(case.row)
        assert isinstance(check, Generated)
        try:
            row = check.row(part, case) if (part := part_of(answer, step.on)) else lacks(step)
        except jsonio.TooDeep as error:
            row = Verdict("ERROR", f"the answer cannot be checked: {error}")
        if isinstance(row, Verdict):
            (refused := asyncio.Future[Verdict]()).set_result(row)
            return refused
        if check.name not in self._batchers:
            terms = check.source, self._network.sandbox, self._network.counts
            self._batchers[check.name] = Batcher(*terms, keeps_prints=self._terms.keeps_prints)
        return self._batchers[check.name].score(row, target)

    async def _wait_for(
        self, index: int, case: Case, trial: Trial, answer: Answer, on_paid: Callable[[], None]
    ) -> None:
        step, earlier = case.steps[index], trial.checks[index]
        if (part := part_of(answer, step.on)) and isinstance(bound := step.bind(case.row), Consultation):
            votes = earlier.votes = earlier.votes or []

            def ask_judge(judge: str, ask: Ask, sample: int, **options: Any) -> Awaitable[Answer]:
                endpoint = self._endpoint(judge_label(judge), self._plan.pipeline.judges[judge])
                trial.judge_spend = trial.judge_spend or Spend()
                return endpoint.ask(ask, trial.judge_spend, (trial.trial, sample), **options)

            await self._network.pacer.turn(self)
            background = {"input": trial.input} | material(case, trial.input, answer)
            which = (trial.target, trial.suite, trial.case, trial.trial, index)
            verdict = await bound.hold(part, Sitting(ask_judge, background, step.threshold, votes, on_paid, which))
            trial.checks[index] = final(step, verdict)
        else:
            await off_the_loop([index], case, trial, answer)

    def _endpoint(self, label: str, spec: Target) -> Endpoint:
        if label not in self._endpoints:
            self._endpoints[label] = Endpoint(spec, self._terms.prices.get(label), self._network, self._terms)
            self._endpoints[label].health.learn(self._known.get(label, Condition()))
        return self._endpoints[label]


def shown(spec: Target, ask: Ask) -> str | Messages | None:
    """The question as the trial records it, and as judges see it."""
    if ask.question is not None or isinstance(spec, Recorded):
        return ask.question
    request = spec.check(ask)
    return request.shown if request else None


def material(case: Case, question: str | Messages | None, answer: Answer) -> dict[str, Any]:
    """What a judge, or a person in a judge's place, is shown beside the question and the answer."""
    return {"context": case.context, "retrieved_context": answer.context, "conversation": in_order(question, answer)}


def _unscored(case: Case, answer: Answer, *, pending: bool) -> list[Verdict]:
    """What came of a failed answer may hold whatever it was to be searched for."""
    said, has_text = answer.error or NOT_YET, bool(answer.text)
    return [Verdict("ERROR", said, step.name, private=has_text and step.guards, pending=pending) for step in case.steps]


def _keep_so_far(case: Case, trial: Trial, on_paid: Callable[[], None], answer: Answer) -> None:
    trial.answer, trial.checks = answer, _unscored(case, answer, pending=True)
    on_paid()


def abandon(case: Case, trial: Trial, reason: str) -> None:
    """Make every check that has no verdict a final ERROR. A paid answer and its votes are kept."""
    trial.answer = trial.answer or failed(reason)
    trial.checks = trial.checks or _unscored(case, trial.answer, pending=False)
    for check in trial.checks:
        if check.status == "ERROR":
            check.detail, check.pending = reason, False
