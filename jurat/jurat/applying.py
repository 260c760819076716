"""Applying a check's rule to an answer: at once if that is quick, and otherwise off the event loop."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from msgspec import convert
from msgspec.structs import replace

from jurat import jsonio, patterns
from jurat.generated.check import Generated
from jurat.judges.consulting import Consultation
from jurat.results import Answer, Status, Trial, Verdict, cause
from jurat.spec.cases import Case
from jurat.spec.pipeline import Part
from jurat.spec.steps import Step

_LONG_ANSWER = 10_000  # characters; checks on anything longer stay off the event loop
_OPPOSITE: dict[Status, Status] = {"PASS": "FAIL", "FAIL": "PASS"}
# Few threads, because each one that is busy slows the event loop.
_off_loop = ThreadPoolExecutor(2, "jurat-check")
_TOO_SLOW = f"a regular expression ran for over {patterns.TIME_LIMIT:g} s; simplify it"


def glance(step: Step, case: Case, answer: Answer) -> Verdict | None:
    """The verdict, if it can be had without holding up the event loop."""
    if len(answer.text or "") > _LONG_ANSWER or step.on != "answer" or not step.quick:
        return None
    with patterns.at_a_glance():
        verdict = _apply(step, case, answer)
    # Any error may be the glance running out, in the check or in its settings.
    return None if verdict.status == "ERROR" else verdict


async def off_the_loop(places: list[int], case: Case, trial: Trial, answer: Answer) -> None:
    """All of an answer's slow rules in one go, since each trip to a thread costs more than most of them."""
    steps = [case.steps[place] for place in places]
    verdicts = await asyncio.get_running_loop().run_in_executor(
        _off_loop, lambda: [final(step, _apply(step, case, answer)) for step in steps]
    )
    for place, verdict in zip(places, verdicts, strict=True):
        trial.checks[place] = verdict


def _apply(step: Step, case: Case, answer: Answer) -> Verdict:
    if (part := part_of(answer, step.on)) is None:
        return lacks(step)
    try:
        check = step.bind(case.row)
        assert not isinstance(check, Consultation | Generated)
        verdict = check.judge(part)
        # A plugin's verdict is checked like outside input: "passed": "false" must not pass.
        return verdict if step.quick else convert(jsonio.loads(jsonio.dumps(verdict)), Verdict)
    except TimeoutError:
        return Verdict("ERROR", _TOO_SLOW)
    except Exception as error:
        return Verdict("ERROR", f"the check could not run: {cause(error)}")


def lacks(step: Step) -> Verdict:
    return Verdict("ERROR", f"the target gave no {step.on} to check; see `extract`")


def part_of(answer: Answer, name: Part) -> Answer | None:
    """The answer with one of its parts in place of its text, or None if that part is unknown."""
    if name == "answer":
        return answer
    if name == "last_reply":
        return replace(answer, text=answer.transcript[-1]["content"]) if answer.transcript else answer
    value = getattr(answer, name)
    return None if value is None else replace(answer, text=jsonio.as_text(value), tool_calls=None)


def final(step: Step, verdict: Verdict) -> Verdict:
    """Name the verdict and negate it. This is the only place that negates, and an error stays one."""
    verdict.name = step.name
    if step.negate and verdict.status in _OPPOSITE:
        verdict.status, verdict.detail = _OPPOSITE[verdict.status], f"negated: {verdict.detail}"
    return verdict
