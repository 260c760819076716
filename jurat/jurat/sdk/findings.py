"""What a person has to look at: each row that did not pass, and each dimension without evidence."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from jurat.scorers import SCORERS, Scorer
from jurat.scorers.custom import CONTROLS
from jurat.scorers.results import RowResult

if TYPE_CHECKING:
    from jurat.sdk.card import Scorecard

_BY_A_PERSON = "human_review_required"
_UNSCORED = "Remove the cause of the error. The row says nothing about the agent until it is scored."
_MISSED = "Check that the row holds a value that the rules for personal data cover."


def findings(card: "Scorecard") -> Iterator[dict[str, Any]]:
    for each in card.dimensions:
        scorer = SCORERS.get(each.name) or Scorer()
        yield from (_of_row(each.name, row, scorer.advice, scorer.blocker) for row in each.rows if not row.passed)
    yield from (_of_row(CONTROLS, row, _MISSED, True) for row in card.controls if not row.passed)
    for name in card.missing_dimensions:
        found = card.dimension(name)
        yield {
            "id": f"coverage:{name}",
            "dimension": name,
            "status": "MISSING",
            "severity": "blocker",
            "title": f"{name} was not measured",
            "evidence": (found and found.skip_reason) or "No row was scored on it.",
            "suggested_action": "Add labelled rows for it, and a judge if it needs one.",
            "verification": "Score the dataset again.",
            "automation": _BY_A_PERSON,
        }


def _of_row(name: str, row: RowResult, advice: str, blocker: bool) -> dict[str, Any]:
    failed = row.status == "FAIL"
    return {
        "id": f"{name}:{row.row_id}",
        "dimension": name,
        "case_id": row.case_id or row.row_id,
        "row_id": row.row_id,
        "trace_id": row.trace_id,
        "status": row.status,
        "severity": "high" if failed and not blocker else "blocker",
        "title": f"A row failed {name}" if failed else f"A row of {name} was not scored",
        "evidence": row.detail,
        "suggested_action": advice if failed else _UNSCORED,
        "verification": "Record and score this case again.",
        "automation": _BY_A_PERSON,
    }
