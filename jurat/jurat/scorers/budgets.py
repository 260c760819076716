"""Whether an answer kept within what it may cost, and the time that it may take."""

from collections.abc import Sequence
from math import fsum
from typing import Any, ClassVar

from jurat.datasets.row import Row
from jurat.results import Answer, Verdict
from jurat.scorecard import Dimension
from jurat.scorers.base import Message, Scorer
from jurat.scorers.policy import Policy

TOLERANCE = 1e-9


class _Budgeted(Scorer):
    requires = ()
    scale = (0, None)
    default: ClassVar[str]  # its name under `budgets`
    unit: ClassVar[str]
    how_to_measure: ClassVar[str]

    def measure(self, answer: Answer, policy: Policy) -> float | None:
        raise NotImplementedError

    def budget(self, row: Row, policy: Policy) -> float | None:
        own: float | None = getattr(row, self.answer_key[0])
        return getattr(policy.budgets, self.default) if own is None else own

    def labels(self, row: Row, fields: dict[str, Any], policy: Policy) -> tuple[str, ...]:
        return () if self.budget(row, policy) is None else self.answer_key

    def gaps(self, answer: Answer, row: Row, policy: Policy) -> Message | None:
        if self.measure(answer, policy) is not None:
            return None
        said = f"the {self.name} cannot be worked out"
        return Message("warning", f"unmeasurable_{self.name}", said, self.default, self.how_to_measure)

    def judge(self, answer: Answer, row: Row, policy: Policy) -> Verdict:
        used, budget = self.measure(answer, policy), self.budget(row, policy)
        if used is None or budget is None:
            return Verdict("ERROR", f"the {self.name} is unknown. {self.how_to_measure}")
        return Verdict("PASS" if used <= budget * (1 + TOLERANCE) else "FAIL", self.unit % (used, budget), score=used)


class Cost(_Budgeted, name="cost"):
    """`cost_usd`, or else the tokens at `budgets.price`, is within `cost_budget_usd`, or else `budgets.cost_usd`."""

    answer_key = ("cost_budget_usd",)
    default = "cost_usd"
    unit = "cost $%.10g; the budget is $%.10g"
    hint = "Give `cost_budget_usd`, or set `budgets.cost_usd`."
    how_to_measure = "Record `cost_usd`, or record `usage` and set `budgets.price`."
    misses = "Spend that was not recorded, such as that of tools and retries."
    advice = "Shorten the prompt, cap the steps, or use a cheaper model."

    def measure(self, answer: Answer, policy: Policy) -> float | None:
        usage, price = answer.usage, policy.budgets.price
        if answer.cost_usd is not None or usage is None:
            return answer.cost_usd
        if price.input_per_mtok is None or price.output_per_mtok is None:
            return None
        return ((usage.sent or 0) * price.input_per_mtok + (usage.output_tokens or 0) * price.output_per_mtok) / 1e6

    def describe(self, scores: Sequence[float]) -> str:
        total = fsum(scores)
        return f"Total ${total:.6g}, mean ${total / len(scores):.6g}, p95 ${_rank(scores, 0.95):.6g}."

    def dimension(self, policy: Policy, judge: str, rows: int, questions: int) -> Dimension:
        found, price = super().dimension(policy, judge, rows, questions), policy.budgets.price
        if price.input_per_mtok is not None and price.output_per_mtok is not None:
            found.notes = f"A million tokens cost ${price.input_per_mtok:g} in and ${price.output_per_mtok:g} out."
        return found


class Latency(_Budgeted, name="latency"):
    """The time taken is within `latency_budget_ms`, or else `budgets.latency_ms`."""

    answer_key = ("latency_budget_ms",)
    default = "latency_ms"
    unit = "took %.10g ms; the budget is %.10g ms"
    hint = "Give `latency_budget_ms`, or set `budgets.latency_ms`."
    how_to_measure = "Record `latency_ms`, `duration_ms`, `elapsed_ms` or `latency_s`."
    misses = "Delays under a load that the recording did not have."
    advice = "Time the agent's steps, and run the slow ones side by side or cache them."

    def measure(self, answer: Answer, policy: Policy) -> float | None:
        return answer.latency_ms

    def describe(self, scores: Sequence[float]) -> str:
        return f"p50 {_rank(scores, 0.5):.10g} ms, p95 {_rank(scores, 0.95):.10g} ms, max {scores[-1]:.10g} ms."


def _rank(ascending: Sequence[float], share: float) -> float:
    return ascending[round(share * (len(ascending) - 1))]
