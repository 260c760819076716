"""What a run would take, without making a call."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from jurat.adapters.base import Ask, Target
from jurat.adapters.recorded import Recorded
from jurat.cost.prices import Price
from jurat.judges.consulting import Consultation
from jurat.results import Answer, Usage
from jurat.spec.cases import Case, Contestant
from jurat.spec.order import Fetch, Order
from jurat.spec.plan import Plan, judge_label, target_label

ANSWER_TOKENS, VOTE_TOKENS = 300, 150
_ROWS_READ = 200


@dataclass
class _Sum:
    calls: float = 0
    input_tokens: float = 0
    output_tokens: float = 0
    usd: float | None = 0

    def add(self, usage: Usage, price: Price | None, times: float) -> None:
        cost = price.cost(usage) if price else None
        self.calls += times
        self.input_tokens += times * (usage.input_tokens or 0)
        self.output_tokens += times * (usage.output_tokens or 0)
        self.usd = None if cost is None or self.usd is None else self.usd + times * cost

    def summary(self) -> dict[str, Any]:
        counts = {name: round(getattr(self, name)) for name in ("calls", "input_tokens", "output_tokens")}
        return counts | {"usd": self.usd and round(self.usd, 6)}


def estimate(
    plan: Plan, order: Order, fetch: Fetch, prices: Mapping[str, Price | None], *, replay: bool
) -> dict[str, Any]:
    """Calls are exact, bar short-circuits, retries and conversations. Tokens come from a sample of requests."""
    cases = list(order.sample(_ROWS_READ, fetch))
    targets = {}
    for target in plan.targets:
        sums = {"target": _Sum(), "judges": _Sum()}
        for case, weight in cases:
            for role, label, usage, times in _calls(plan, target, case):
                if role == "judges" or not replay:
                    sums[role].add(usage, prices[label], times * weight)
        targets[target.name] = {role: each.summary() for role, each in sums.items()}
    parts = [part for each in targets.values() for part in each.values()]
    return {
        "project": plan.pipeline.project,
        "trials": order.total * len(targets),
        "calls": sum(part["calls"] for part in parts),
        "cost_usd": None if any(part["usd"] is None for part in parts) else round(sum(p["usd"] for p in parts), 6),
        "unpriced": [label for label, price in prices.items() if price is None],
        "targets": targets,
    }


def _calls(plan: Plan, target: Contestant, case: Case) -> Iterator[tuple[str, str, Usage, int]]:
    ask = case.ask(target.prompt)
    if isinstance(target.spec, Recorded):
        answer = case.recorded(target.spec)
    else:
        written = 0
        for each in case.asks(target):
            usage = _usage(target.spec, each, ANSWER_TOKENS)
            yield (
                "target",
                target_label(target.base),
                Usage((usage.input_tokens or 0) + written, usage.output_tokens),
                1,
            )
            written += usage.output_tokens or 0
        answer = Answer("word" * written)
    for step in case.steps:
        if isinstance(bound := step.bind(case.row), Consultation):
            for name, asked, times in bound.asks(answer, {"input": ask.question, "context": case.context}):
                yield "judges", judge_label(name), _usage(plan.pipeline.judges[name], asked, VOTE_TOKENS), times


def _usage(model: Target, ask: Ask, usual: int) -> Usage:
    request = model.request(ask, dict.fromkeys(model.secret_names(), ""))
    return Usage(request.tokens, min(usual, model.expected_output() or usual))
