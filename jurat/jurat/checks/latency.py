"""Checks on how long the call took."""

from typing import Annotated

from pydantic import Field

from jurat.checks.base import Check
from jurat.results import Answer, Verdict, verdict
from jurat.spec.validation import Number


class LatencyBound(Check, kind="latency_bound"):
    max_ms: Annotated[Number, Field(ge=0)]

    def judge(self, answer: Answer) -> Verdict:
        if answer.latency_ms is None:
            return Verdict("ERROR", "no latency was recorded; put `latency_ms` beside the answer")
        detail = f"took {answer.latency_ms:.15g} ms; the limit is {self.max_ms:.15g}"
        return verdict(answer.latency_ms <= self.max_ms, detail)
