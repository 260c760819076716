"""What follows from a change to a run or its report: the audit entry, the messages, and the report's own state.

The caller holds the run's row.
"""

import re
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, select, update

from jurat_models import audit, outbox, summaries
from jurat_models.actors import SYSTEM, Actor
from jurat_models.dialects import Now, insert_if_new
from jurat_models.tables import reports, runs
from jurat_models.webhooks import EVENTS

FAULTS = ("run.paused", "run.error")
# After one of these, what a reviewer read earlier is out of date.
NEW_EVIDENCE = (
    "run.resumed", "run.complete", "report.overridden", "report.override_cleared", "report.sent_back",
    "report.sample_drawn", "report.labelled", "report.calibrated",
)  # fmt: skip


def happened(db: Connection, run_id: int, actor: Actor, action: str, detail: Mapping[str, Any]) -> int:
    """Record it, once the change itself is written. Gives the audit entry's id."""
    summary = summaries.within(db, run_id)
    # After a colon, a fault may quote a row, and the trail can never be erased.
    brief = {"reason": re.sub(": .*", ".", detail["reason"])} if action in FAULTS and detail["reason"] else {}
    entry = audit.note(db, actor, action, {**detail, **brief}, summary["project"], run_id)
    change = {"stamp": entry, "changed_at": Now()} | ({"revision": entry} if action in NEW_EVIDENCE else {})
    db.execute(update(reports).filter_by(run_id=run_id).values(change))
    decision = None if summary["state"] in ("queued", "running") else summary["decision"]
    db.execute(update(runs).filter_by(id=run_id).values(decision=decision))
    if action in EVENTS:
        outbox.post(db, action, summary, actor.name, detail.get("reason"))
    return entry


def move(db: Connection, run_id: int, actor: Actor, action: str, state: str, detail: Mapping[str, Any]) -> int:
    """Put the report in another state."""
    before = db.scalar(select(reports.c.state).filter_by(run_id=run_id))
    db.execute(update(reports).filter_by(run_id=run_id).values(state=state))
    return happened(db, run_id, actor, action, {"from": before, "to": state, **detail})


def stopped(db: Connection, run_id: int, actor: Actor, state: str, reason: str | None) -> None:
    """A complete run gets its report, and goes to review unless it opted out."""
    if state == "complete":
        blank = {"state": "pending", "override_count": 0, "revision": 0, "stamp": 0, "changed_at": Now()}
        db.execute(insert_if_new(db, reports).values(run_id=run_id, **blank))
    happened(db, run_id, actor, f"run.{state}", {"reason": reason})
    if state == "complete" and db.execute(select(runs.c.origin).filter_by(id=run_id)).scalar_one()["needs_review"]:
        move(db, run_id, SYSTEM, "report.ready_for_review", "ready_for_review", {})
