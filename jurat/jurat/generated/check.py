"""A generated check, bound to one row: what it is shown, and what its verdict comes to."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from jurat import jsonio
from jurat.conversing import in_order
from jurat.results import Answer, Verdict

if TYPE_CHECKING:
    from jurat.spec.cases import Case


@dataclass(slots=True)
class Generated:
    name: str  # tells it from the same file under another name or with other settings
    source: str
    settings: dict[str, Any]

    def row(self, answer: Answer, case: "Case") -> str:
        """Its two arguments, as a line of JSON."""
        context = {"input": case.input, "context": case.context, "suite": case.suite.id, "case": case.id}
        context |= {"tags": case.tags or [], "row": case.row, "with": self.settings}
        return jsonio.dumps([_response(answer), context]).decode()


def held_to(threshold: float | None, verdict: Verdict) -> Verdict:
    """A threshold adds to the check's own rule, and excuses nothing."""
    if verdict.status == "PASS" and threshold is not None and verdict.score is not None and verdict.score < threshold:
        verdict.status = "FAIL"
        verdict.detail = f"the score {verdict.score:g} is under the threshold {threshold:g}: {verdict.detail}"
    return verdict


def _response(answer: Answer) -> dict[str, Any]:
    """Assay's keys, then Jurat's. A failed answer is never checked, so its status is always "ok"."""
    return {
        "text": answer.text or "",
        "json": answer.json,
        "raw": answer.text if answer.json is None else answer.json,
        "tool_calls": answer.tool_calls,
        "latency_ms": answer.latency_ms,
        "usage": answer.usage or {},
        "cost_usd": answer.cost_usd,
        "status": "ok",
        "error": None,
        "outcome": answer.outcome,
        "context": answer.context,
    } | ({"transcript": in_order(None, answer)} if answer.transcript else {})
