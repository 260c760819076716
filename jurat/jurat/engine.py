"""Running one trial: the answer, then its checks. It needs no database, and redoes only what is missing."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

from jurat import patterns
from jurat.adapters.recorded import recorded_answer
from jurat.calls.endpoint import Endpoint
from jurat.calls.faults import Halted
from jurat.calls.health import Condition
from jurat.calls.network import Network
from jurat.checks import Check
from jurat.errors import clip
from jurat.judges.panel import Hearing, side_by_side
from jurat.results import Answer, Messages, Status, Trial, Verdict, failed
from jurat.spec.cases import Case
from jurat.spec.endpoints import RECORDED, Model
from jurat.spec.plan import Contestant, Plan
from jurat.spec.steps import Step

log = logging.getLogger(__name__)

_LONG_ANSWER = 10_000  # characters; checks on anything longer stay off the event loop
_OPPOSITE: dict[Status, Status] = {"PASS": "FAIL", "FAIL": "PASS"}
# Few threads, because each one that is busy slows the event loop.
_off_loop = ThreadPoolExecutor(2, "jurat-check")


def target_label(name: str) -> str:
    return f'target "{name}"'


class Engine:
    """Runs one plan's trials on the current event loop."""

    def __init__(self, plan: Plan, network: Network, *, resumed: bool = False) -> None:
        self._plan = plan
        self._network = network
        self._resumed = resumed
        self._endpoints: dict[str, Endpoint] = {}
        self._known: Mapping[str, Condition] = {}

    def conditions(self) -> dict[str, Condition]:
        return {label: endpoint.health.condition for label, endpoint in self._endpoints.items()}

    def learn(self, conditions: Mapping[str, Condition]) -> None:
        """Take in what other workers have found out about the endpoints."""
        self._known = conditions
        for label, endpoint in self._endpoints.items():
            endpoint.health.learn(conditions.get(label, Condition()))

    def close(self) -> None:
        self._network.leave(set(self._endpoints.values()))

    async def run(self, target: Contestant, case: Case, trial: Trial, on_paid: Callable[[], None]) -> None:
        """Fill in `trial`. `on_paid` is called whenever it has gained something worth keeping.

        If the target is halted before it is asked, the trial is left without an answer.
        """
        try:
            if trial.answer is None or trial.answer.error:
                await self._answer(target, case, trial)
            if trial.answer is not None and not trial.answer.error:
                await self._score(case, trial, trial.answer, on_paid)
        except Exception as error:  # whatever went wrong, it ends with this trial
            log.exception("Trial %s of case %s failed", trial.trial, case.id)
            abandon(case, trial, f"internal error: {_cause(error)}")

    async def _answer(self, target: Contestant, case: Case, trial: Trial) -> None:
        pending = False
        question = trial.input = case.question(target.prompt, needed=False)
        if target.spec.adapter == RECORDED:
            trial.answer = recorded_answer(case.row, target.spec.field)
        else:
            messages = question if isinstance(question, list) else [{"role": "user", "content": question}]
            label = target_label(target.base)
            try:
                trial.answer = await self._endpoint(label, target.spec).ask(messages, fresh=trial.answer is None)
            except Halted as halt:
                if not halt.tried:
                    return
                trial.answer, pending = failed(f"{label}: {halt}"), True
        answer, error = trial.answer, trial.answer.error
        if answer.outcome == "ok" and not answer.tool_calls and (not answer.text or answer.text.isspace()):
            answer.outcome = "empty"
        trial.checks = [
            Verdict("ERROR", error or "not scored yet", step.name, pending=pending or not error) for step in case.steps
        ]

    async def _score(self, case: Case, trial: Trial, answer: Answer, on_paid: Callable[[], None]) -> None:
        waits: list[Awaitable[None]] = []
        for index, step in enumerate(case.steps):
            if trial.checks[index].status != "ERROR":
                continue
            trial.checks[index].pending = True
            if not step.judged and (verdict := _glance(step, case, answer)):
                trial.checks[index] = _final(step, verdict)
            else:
                waits.append(self._wait_for(index, case, trial, answer, on_paid))
        if waits:
            on_paid()
            await side_by_side(waits)

    async def _wait_for(
        self, index: int, case: Case, trial: Trial, answer: Answer, on_paid: Callable[[], None]
    ) -> None:
        step, earlier = case.steps[index], trial.checks[index]
        if step.judged:
            hearing = step.bind(case.row)
            assert isinstance(hearing, Hearing)
            votes = earlier.votes = earlier.votes or []
            await self._network.pacer.turn()
            background = {"input": trial.input, "context": case.context}
            verdict = await hearing.hold(self._ask_judge, background, answer, step.threshold, votes, on_paid)
        else:
            verdict = await asyncio.get_running_loop().run_in_executor(_off_loop, _apply, step, case, answer)
        trial.checks[index] = _final(step, verdict)

    def _ask_judge(self, name: str, messages: Messages, schema: object, fresh: bool) -> Awaitable[Answer]:
        return self._endpoint(f'judge "{name}"', self._plan.pipeline.judges[name]).ask(messages, schema, fresh=fresh)

    def _endpoint(self, label: str, spec: Model) -> Endpoint:
        if label not in self._endpoints:
            self._endpoints[label] = Endpoint(spec, self._network, resumed=self._resumed)
            self._endpoints[label].health.learn(self._known.get(label, Condition()))
        return self._endpoints[label]


def abandon(case: Case, trial: Trial, reason: str) -> None:
    """Make every check that has no verdict a final ERROR. A paid answer and its votes are kept."""
    trial.answer = trial.answer or failed(reason)
    trial.checks = trial.checks or [Verdict("ERROR", reason, step.name) for step in case.steps]
    for check in trial.checks:
        if check.status == "ERROR":
            check.detail, check.pending = reason, False


_TOO_SLOW = f"a regular expression ran for over {patterns.TIME_LIMIT:g} s; simplify it"


def _glance(step: Step, case: Case, answer: Answer) -> Verdict | None:
    """The verdict, if it can be had without holding up the event loop."""
    if len(answer.text or "") > _LONG_ANSWER:
        return None
    with patterns.at_a_glance():
        verdict = _apply(step, case, answer)
    return None if verdict.status == "ERROR" else verdict


def _apply(step: Step, case: Case, answer: Answer) -> Verdict:
    try:
        check = step.bind(case.row)
        assert isinstance(check, Check)
        return check.judge(answer)
    except TimeoutError:
        return Verdict("ERROR", _TOO_SLOW)
    except Exception as error:
        return Verdict("ERROR", f"the check could not run: {_cause(error)}")


def _final(step: Step, verdict: Verdict) -> Verdict:
    """Name the verdict and negate it. This is the only place that negates, and an error stays one."""
    verdict.name = step.name
    if step.negate and verdict.status in _OPPOSITE:
        verdict.status, verdict.detail = _OPPOSITE[verdict.status], f"negated: {verdict.detail}"
    return verdict


def _cause(error: Exception) -> str:
    return clip(f"{type(error).__name__}: {error}")
