"""Checks on what the call took."""

from typing import Annotated

from pydantic import Field

from jurat.checks.base import Check
from jurat.results import Answer, Verdict, verdict
from jurat.spec.validation import Number


class LatencyBound(Check, kind="latency_bound"):
    """The successful call took at most `max_ms`."""

    misses = "Time spent on waits and retries."

    max_ms: Annotated[Number, Field(ge=0)]

    def judge(self, answer: Answer) -> Verdict:
        if answer.latency_ms is None:
            return Verdict("ERROR", "no latency was recorded; put `latency_ms` beside the answer")
        detail = f"took {answer.latency_ms:.15g} ms; the limit is {self.max_ms:.15g}"
        return verdict(answer.latency_ms <= self.max_ms, detail)


class CostBound(Check, kind="cost_bound"):
    """The answer cost at most `max_usd`."""

    misses = "What judges and failed calls cost."

    max_usd: Annotated[Number, Field(ge=0)]

    def judge(self, answer: Answer) -> Verdict:
        if answer.cost_usd is None:
            return Verdict("ERROR", "the answer's cost is unknown; give the target a `price`")
        passed = answer.cost_usd <= self.max_usd * (1 + 1e-9)
        return verdict(passed, f"cost ${answer.cost_usd:.9g}; the limit is ${self.max_usd:.9g}")
