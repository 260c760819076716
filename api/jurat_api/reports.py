"""Routes for review: reading reports, ruling on trials, and concluding."""

from typing import Literal

from flask import Response
from pydantic import AliasChoices, Field

from jurat.errors import Refused
from jurat.reports.records import record
from jurat.results import Status
from jurat.scorecard import Decision
from jurat_api import guard
from jurat_api.fields import Acted, Id, InProject, Labelled, Person, Reason, ReportState, TrialId, Word
from jurat_api.replies import as_json, as_page, mode, store
from jurat_api.routing import IN_PERSON, REVIEWER, RUNNER, VIEWER, Routes
from jurat_models import audit, exports, filing, overrides, review, summaries, tables
from jurat_models.paging import equal
from jurat_models.review import Conclusion

routes = Routes("reports")
_STATUSES: dict[str | None, Status] = {"pass": "PASS", "fail": "FAIL"}
_REVISION = "The `revision` that was read. If the evidence has changed since, the answer is 409."


class ReportsPage(Labelled):
    state: ReportState | None = None
    verdict: Literal["pass", "fail", "withdrawn"] | None = None
    decision: Decision | None = None
    assignee: Word | None = None


class AuditPage(InProject):
    run_id: Id | None = None
    action: Word | None = None
    actor: Word | None = None


class Assignment(Acted):
    reviewer: Person | None


class Explained(Acted):
    reason: Reason


class Ruling(Acted):
    verdict: Literal["pass", "fail"] | None = Field(description="Null gives the machine's verdict back.")
    reason: Reason | None = None
    id: TrialId | None = Field(None, description="The trial, unless `case` names it.")
    case: str | None = None
    target: str | None = None
    suite: str | None = None
    trial: Id | None = None
    dimensions: list[str] = Field([], description="By default, the required ones that did not pass, or else all those.")
    revision: Id | None = Field(None, description=_REVISION)


class Approval(Acted):
    by: Person | None = Field(None, validation_alias=AliasChoices("by", "approver"))
    reason: Reason | None = Field(None, validation_alias=AliasChoices("reason", "note"))
    targets: list[str] = Field([], description="The targets that it covers. By default, all.")
    revision: Id | None = Field(None, description=_REVISION)


class Rejection(Explained):
    revision: Id | None = Field(None, description=_REVISION)


@routes.get("/reports", VIEWER, "Page[Report]")
def newest(query: ReportsPage) -> Response:
    """List reports, newest first. With `state=ready_for_review` this is the review queue."""
    conditions = [
        tables.reports.c.run_id.is_not(None),
        *equal(tables.runs, project=query.project, decision=query.decision),
        *equal(tables.reports, state=query.state, verdict=query.verdict, assignee=query.assignee),
    ]
    found = summaries.newest(store(), guard.actor(), query.page, query.labels, *conditions)
    return as_page(list(map(review.described, found)), query.limit)


@routes.get("/reports/<id:report_id>", VIEWER, "WholeReport")
def show(report_id: int) -> Response:
    """A report, with its overrides, audit trail and signature."""
    review.check_exists(store(), report_id)
    review.note_reading(store(), guard.actor(), report_id)
    return _current(report_id)


def _current(report_id: int) -> Response:
    filing.refresh(store(), report_id)
    return as_json(review.described(exports.with_history(store(), report_id)))


@routes.post("/reports/<id:report_id>/submit", RUNNER, "WholeReport")
def submit(report_id: int, body: Acted) -> Response:
    """Put a pending report in the review queue."""
    review.submit(store(), guard.named(body.by), report_id)
    return _current(report_id)


@routes.post("/reports/<id:report_id>/assign", REVIEWER, "WholeReport")
def assign(report_id: int, body: Assignment) -> Response:
    """Give it to a reviewer or, with null, to no one."""
    review.assign(store(), guard.reviewer(body.by), report_id, body.reviewer, enforced=mode().enforced)
    return _current(report_id)


@routes.post("/reports/<id:report_id>/send-back", IN_PERSON, "WholeReport")
def send_back(report_id: int, body: Explained) -> Response:
    """Make it pending again."""
    review.send_back(store(), guard.reviewer(body.by), report_id, body.reason)
    return _current(report_id)


@routes.post("/reports/<id:report_id>/overrides", IN_PERSON, "Overridden")
def override(report_id: int, body: Ruling) -> Response:
    """Rule on one trial. The machine's verdict is kept beside the ruling."""
    reviewer = guard.reviewer(body.by)
    review.check_exists(store(), report_id)
    if body.verdict and not body.reason:
        raise Refused("An override needs a reason. Say why the machine was wrong.")
    if (body.id is None) == (body.case is None):
        raise Refused("Name the trial by its `id`, or else by its `case`.")
    trial_id = body.id or overrides.find(store(), report_id, str(body.case), body.target, body.suite, body.trial)
    ruling = overrides.Ruling(_STATUSES.get(body.verdict), body.reason, body.dimensions, body.revision)
    trial = overrides.apply(store(), reviewer, report_id, trial_id, ruling)
    filing.refresh(store(), report_id)
    return as_json({"trial": record(trial), "report": review.described(summaries.summary(store(), report_id))})


@routes.post("/reports/<id:report_id>/approve", IN_PERSON, "WholeReport")
def approve(report_id: int, body: Approval) -> Response:
    """Sign it off. Unless every covered target passed, that takes a reason."""
    return _conclude(report_id, body.by, Conclusion("pass", body.reason, body.targets, body.revision))


@routes.post("/reports/<id:report_id>/reject", IN_PERSON, "WholeReport")
def reject(report_id: int, body: Rejection) -> Response:
    """Conclude that it does not pass."""
    return _conclude(report_id, body.by, Conclusion("fail", body.reason, revision=body.revision))


@routes.post("/reports/<id:report_id>/withdraw", IN_PERSON, "WholeReport")
def withdraw(report_id: int, body: Explained) -> Response:
    """Take an approval back, on the record. The report stays done."""
    return _conclude(report_id, body.by, Conclusion("withdrawn", body.reason))


def _conclude(report_id: int, by: str | None, conclusion: Conclusion) -> Response:
    from jurat_models import signoff

    signoff.conclude(store(), guard.reviewer(by), report_id, conclusion)
    return _current(report_id)


@routes.get("/signing-keys", VIEWER, "Page[SigningKey]")
def signing_keys() -> Response:
    """The public key that signs now, and those that signed earlier reports."""
    from jurat_models import signoff

    return as_page(signoff.public_keys(store()))


@routes.get("/audit", VIEWER, "Page[AuditEntry]")
def trail(query: AuditPage) -> Response:
    """The audit trail, newest first. Entries outside any project are for admins."""
    filters = query.model_dump(include={"project", "run_id", "action", "actor"})
    return as_page(audit.listed(store(), guard.actor(), query.page, filters), query.limit)
