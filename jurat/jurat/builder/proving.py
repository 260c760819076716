"""Putting a new check to its examples, as a run would. It must pass a good answer and fail a bad one."""

import asyncio
from collections.abc import Mapping, Sequence

from msgspec.structs import astuple

from jurat.builder.commission import Json
from jurat.calls.endpoint import Terms
from jurat.calls.network import Network
from jurat.errors import InputError, Refused, quote
from jurat.jsonio import as_text
from jurat.results import Spend, Verdict
from jurat.spec.source import Source
from jurat.trying import as_row, lone_check, try_rows

SANDBOX_DEADLINE = 120
_PLACE = "check: suites[0].checks[0]."


class CannotBeTried(Exception):
    """No repair would help."""


class Prover:
    def __init__(self, network: Network, terms: Terms, judges: Json) -> None:
        self.spend = Spend()
        self._network = network
        self._terms = terms
        self._judges = judges

    async def prove(self, check: Json, files: Mapping[str, str], probes: Sequence[str] = ()) -> None:
        """Raises ValueError unless its `tests` go as they expect, and it gets through the `probes` without an error."""
        tests = check["tests"]
        rows = [as_row(each["answer"], each.get("row", {})) for each in tests]
        verdicts = await self._verdicts(check, files, rows + [as_row(each, tests[0].get("row", {})) for each in probes])
        answers = [as_text(each["answer"]) for each in tests] + list(probes)
        for answer, verdict in zip(answers, verdicts, strict=True):
            if verdict.pending and "rubric" in check:
                raise Refused(f"The build cannot use its judge: {verdict.detail}.")
            if verdict.pending:
                raise CannotBeTried(verdict.detail)
            if verdict.status not in ("PASS", "FAIL"):
                raise ValueError(f"it gave no verdict on the answer {quote(answer)}: {verdict.detail}")
        for test, verdict in zip(tests, verdicts, strict=False):
            if verdict.status != test["expect"].upper():
                wrong = "failed the good answer" if test["expect"] == "pass" else "passed the bad answer"
                raise ValueError(f"it {wrong}: {verdict.detail}")

    async def _verdicts(self, check: Json, files: Mapping[str, str], rows: list[Json]) -> list[Verdict]:
        try:
            plan = lone_check(check, {"judges": self._judges}, Source.sent({}, "check", files).text)
            async with asyncio.timeout(SANDBOX_DEADLINE if plan.has_generated_checks else None):
                trials = await try_rows(plan, rows, self._network, self._terms)
        except InputError as error:
            raise ValueError(str(error).replace(_PLACE, "")) from None
        except TimeoutError:
            if waiting := self._network.sandbox.waiting:
                raise Refused(f"A generated check could not be tried: {waiting}.") from None
            raise ValueError("it took too long") from None
        spends = (astuple(each) for each in (self.spend, *(trial.judge_spend for trial in trials)) if each)
        self.spend = Spend(*map(sum, zip(*spends, strict=True)))
        return [trial.checks[0] for trial in trials]
