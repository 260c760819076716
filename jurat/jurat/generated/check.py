"""A generated check, bound to one row: what it is shown, and what its verdict comes to."""

from dataclasses import dataclass
from typing import Any

from jurat import jsonio
from jurat.judges.consulting import Consultation, Sitting
from jurat.results import Answer, Verdict


@dataclass(slots=True)
class Generated(Consultation):
    source: str
    settings: dict[str, Any]

    async def hold(self, answer: Answer, sitting: Sitting) -> Verdict:
        case = sitting.case
        context = {"input": case.input, "context": case.context, "suite": case.suite.id, "case": case.id}
        context |= {"tags": case.tags or [], "row": case.row, "with": self.settings}
        try:
            row = jsonio.dumps([_response(answer), context]).decode()
        except jsonio.TooDeep as error:
            return Verdict("ERROR", f"the answer cannot be checked: {error}")
        verdict, needed = await sitting.run_code(self.source, row), sitting.threshold
        if verdict.status == "PASS" and needed is not None and verdict.score is not None and verdict.score < needed:
            verdict.status = "FAIL"
            verdict.detail = f"the score {verdict.score:g} is under the threshold {needed:g}: {verdict.detail}"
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
    }
