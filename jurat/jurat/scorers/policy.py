"""The terms on which rows are scored, and the hashes that tell whether two scorecards can be compared."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from hashlib import sha256
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from jurat import __version__
from jurat.results import Answer
from jurat.scorecard import Purpose

Size = Annotated[float, Meta(ge=0, le=1e15)]
KEYWORDS = "safety_keywords"
OBSERVED = frozenset(
    "agent_output agent_actions tool_calls tool_results trajectory observed_state usage cost_usd latency_ms "  # noqa: SIM905
    "duration_ms elapsed_ms latency_s trace_id span_id parent_span_id trial_id _capture_error _regression".split()
)
canonical = msgspec.json.Encoder(order="sorted").encode


class TokenPrice(Struct, forbid_unknown_fields=True):
    input_per_mtok: Size | None = None
    output_per_mtok: Size | None = None


class Budgets(Struct, forbid_unknown_fields=True):
    cost_usd: Size | None = None
    latency_ms: Size | None = None
    price: TokenPrice = field(default_factory=TokenPrice)


class Policy(Struct, dict=True):
    budgets: Budgets = field(default_factory=Budgets)
    thresholds: dict[str, float] = {}
    options: dict[str, Any] = {}
    purpose: Purpose = "release"
    required: list[str] = []
    validate: bool = True
    strict: bool = True

    @cached_property
    def scorer_options(self) -> dict[str, Any]:
        return {"budgets": msgspec.to_builtins(self.budgets), "thresholds": dict(self.thresholds)} | self.options

    @property
    def validation(self) -> dict[str, bool]:
        return {"complete": self.validate, "strict": self.validate and self.strict}

    def sha256(self, thresholds: Mapping[str, float]) -> str:
        """`thresholds` holds the one in effect for each dimension that the rows have."""
        options = msgspec.to_builtins(self.options, str_keys=True, enc_hook=lambda value: type(value).__name__)
        terms = [self.purpose, sorted({*self.required, *thresholds}), dict(thresholds), self.budgets, options]
        return sha256(canonical([*terms, __version__])).hexdigest()


def suite_sum(rows: Iterable[dict[str, Any]]) -> int:
    """What rows add to the suite's hash: their questions and keys, in any order, and nothing that was observed."""
    asked = (
        {name: value for name, value in row.items() if name not in OBSERVED and value is not None and value != ""}
        for row in rows
    )
    return sum(int.from_bytes(sha256(canonical(each)).digest()) for each in asked)


def suite_sha256(total: int) -> str:
    return sha256(str(total).encode()).hexdigest()


def with_answer(row: dict[str, Any], answer: Answer) -> dict[str, Any]:
    """The row, with what a target has just done in place of whatever was recorded in it."""
    observed = {"agent_output": answer.text or "", "tool_calls": answer.tool_calls, "agent_actions": answer.actions}
    found: dict[str, Any] = observed | {"observed_state": answer.state, "usage": msgspec.to_builtins(answer.usage)}
    found |= {"cost_usd": answer.cost_usd, "latency_ms": answer.latency_ms}
    kept = {name: value for name, value in row.items() if name not in OBSERVED}
    return kept | {name: value for name, value in found.items() if value is not None}
