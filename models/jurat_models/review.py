"""A report on its way to a conclusion: submitting, assigning, sending back, and who may rule on it."""

from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, select, update

from jurat.errors import Conflict, Forbidden, NotFound, Refused
from jurat_models import accounts, audit, events, summaries, tables, window
from jurat_models.actors import Actor, folded
from jurat_models.dialects import insert_if_new
from jurat_models.store import Store
from jurat_models.summaries import Summary
from jurat_models.tables import overrides, projects, readings, reports, seals

OPEN = ("pending", "ready_for_review")
_ADVICE = {
    "pending": "is pending. Submit it first: jurat submit {id}",
    "ready_for_review": "is ready for review, and has no conclusion yet.",
    "done": "is done, and cannot change.",
}


class Conclusion(NamedTuple):
    verdict: Literal["pass", "fail", "withdrawn"]
    reason: str | None
    targets: Sequence[str] = ()  # none means all
    revision: int | None = None


def no_such_report(run_id: int) -> NotFound:
    return NotFound(f"There is no report {run_id}. A run has one once it is complete, and `jurat report` lists them.")


def check_exists(store: Store, run_id: int) -> None:
    with store.read() as db:
        _check_exists(db, run_id)


def _check_exists(db: Connection, run_id: int) -> None:
    if db.scalar(select(reports.c.run_id).filter_by(run_id=run_id)) is None:
        raise no_such_report(run_id)


def in_state(db: Connection, run_id: int, states: Collection[str], *, lock: bool = True) -> Summary:
    """The run's summary, if its report is in one of these states."""
    _check_exists(db, run_id)
    if lock:
        window.lock(db, run_id)
    summary = summaries.within(db, run_id)
    if summary["state"] != "complete":
        raise Conflict(f"Run {run_id} was resumed, and is {summary['state']}. Finish it first.")
    if "done" not in states:
        summaries.refuse_if_erased(summary)
    if (state := summary["review"]["state"]) not in states:
        raise Conflict(f"Report {run_id} {_ADVICE[state].format(id=run_id)}")
    return summary


def check_may_rule(db: Connection, actor: Actor, summary: Summary) -> None:
    """The project's own rules on who may override and conclude."""
    rules, assignee = (
        db.execute(select(projects).filter_by(name=summary["project"])).one(),
        summary["review"]["assignee"],
    )
    if rules.separate_duties and any(actor.is_called(summary[key]) for key in ("triggered_by", "on_behalf_of")):
        raise Forbidden(f"{actor.name} started run {summary['id']}, and this project wants someone else to review it.")
    if rules.binding_assignment and assignee and not actor.is_called(assignee):
        raise Forbidden(
            f"Report {summary['id']} is assigned to {assignee}, and in this project only they may rule on it."
        )


def submit(store: Store, actor: Actor, run_id: int) -> None:
    with store.write() as work:
        if in_state(work.db, run_id, OPEN)["review"]["state"] == "pending":
            events.move(work.db, run_id, actor, "report.ready_for_review", "ready_for_review", {})


def send_back(store: Store, actor: Actor, run_id: int, reason: str) -> None:
    with store.write() as work:
        in_state(work.db, run_id, ["ready_for_review"])
        events.move(work.db, run_id, actor, "report.sent_back", "pending", {"reason": reason})


def assign(store: Store, actor: Actor, run_id: int, reviewer: str | None, *, enforced: bool) -> None:
    """None leaves it to anyone."""
    with store.write() as work:
        summary = in_state(work.db, run_id, OPEN)
        binding = work.db.scalar(select(projects.c.binding_assignment).filter_by(name=summary["project"]))
        holder = summary["review"]["assignee"]
        if binding and holder and actor.proven and not (actor.is_called(holder) or actor.has("admin")):
            raise Forbidden(f"Assignments in this project are binding. Only {holder} or an admin may change this one.")
        try:
            reviewer = reviewer and accounts.reviewer_named(work.db, reviewer, enforced=enforced)
        except ValueError as error:
            raise Refused(str(error)) from None
        work.db.execute(update(reports).filter_by(run_id=run_id).values(assignee=reviewer))
        events.happened(work.db, run_id, actor, "report.assigned", {"reviewer": reviewer})


def _reader(actor: Actor) -> str:
    """Without a login, reading takes no name, so all such readers count as one."""
    return folded(actor.name or "") if actor.proven else ""


def revision_of(store: Store, run_id: int) -> int | None:
    with store.read() as db:
        return db.scalar(select(reports.c.revision).filter_by(run_id=run_id))  # type: ignore[no-any-return]


def note_reading(store: Store, actor: Actor, run_id: int, seen: int | None = None) -> None:
    """Without the revision that was `seen`, call it before reading, so that a change in between counts as unseen."""
    if actor.proof == "token" or (revision := revision_of(store, run_id) if seen is None else seen) is None:
        return
    key = {"run_id": run_id, "reader": _reader(actor)}
    with store.read() as db:
        if db.scalar(select(readings.c.revision).filter_by(**key)) == revision:
            return
    with store.write() as work:
        work.db.execute(insert_if_new(work.db, readings).values(**key, revision=revision))
        work.db.execute(update(readings).filter_by(**key).values(revision=revision))


def check_current(db: Connection, actor: Actor, summary: Summary, revision: int | None, trial: str = "") -> None:
    """Refuse a ruling on evidence that has changed: since `revision`, or else by others since the actor last looked.

    To a ruling on one `trial`, what was said of another is no news.
    """
    run_id, trail = summary["id"], tables.audit.c
    if revision is not None:
        stale = revision != summary["review"]["revision"]
        if trial and revision < summary["review"]["revision"]:
            later = trail.run_id == run_id, trail.id > revision, trail.action.in_(events.NEW_EVIDENCE)
            stale = any(each.get("trial", trial) == trial for each in db.scalars(select(trail.detail).where(*later)))
    else:
        seen = db.scalar(select(readings.c.revision).filter_by(run_id=run_id, reader=_reader(actor)))
        # Someone who never looked relies on the machine's figures, so only an override is news to them.
        news = ["report.overridden"] if seen is None else events.NEW_EVIDENCE
        since = select(trail.actor).where(trail.run_id == run_id, trail.id > (seen or 0), trail.action.in_(news))
        stale = not all(map(actor.is_called, db.scalars(since.distinct())))
    if stale:
        raise Conflict(f"Report {run_id} has changed since it was read. Read it again: jurat report {run_id}")


def history(db: Connection, run_id: int) -> dict[str, Any]:
    """The overrides in force, the audit trail, and the signature if there is one."""
    rulings = select(overrides.c.entries).filter_by(run_id=run_id).order_by(overrides.c.lane, overrides.c.number)
    signature = select(seals.c.signature).filter_by(run_id=run_id).order_by(seals.c.audit_id.desc()).limit(1)
    return {
        "overrides": [entry for entries in db.scalars(rulings) for entry in entries],
        "audit": audit.of_run(db, run_id),
        "signature": db.scalar(signature),
    }


def described(summary: Summary) -> dict[str, Any]:
    """A report as the API and report.json give it. A rejection never has an approver."""
    review: dict[str, Any] = summary["review"]
    approved = review["verdict"] == "pass"
    return (
        {"id": summary["id"], "run_id": summary["id"]}
        | {
            key: summary[key]
            for key in ("project", "decision", "labels", "spec_hash", "git_commit", "trigger", "triggered_by")
        }
        | review
        | {"approved_by": review["by"] if approved else None, "approved_at": review["at"] if approved else None}
        | {"run": {key: value for key, value in summary.items() if key != "review"}}
    )
