"""The review queue, a report, and what a reviewer does with it."""

from typing import Annotated, Literal

from flask import Response, request
from pydantic import Field

from jurat.errors import Refused
from jurat_api import guard, reports
from jurat_api.fields import Acted, ReportState
from jurat_api.replies import store
from jurat_api.web import plots
from jurat_api.web.base import Json, Pages, data, field, form, see, show
from jurat_api.web.login import wants_json
from jurat_api.web.projects import project_names
from jurat_models import accounts, analyses, baselines, exports, filing, review, summaries

_MOST_ROWS = 300  # of targets by dimensions
_FEW = 4  # with more targets, those that did not pass come first
pages = Pages("reports")


class Queue(reports.ReportsPage):
    limit: Annotated[int, Field(ge=1, le=100)] = 30
    state: ReportState | Literal["any"] = "ready_for_review"  # type: ignore[assignment]


@pages.page("/")
def queue(query: Queue) -> Response:
    found = data(reports.newest(query.model_copy(update={"state": None} if query.state == "any" else {})))
    kept = query.model_dump(exclude_defaults=True, exclude={"cursor"})
    return show("queue.html", found=found, query=query, kept=kept, projects=project_names())


def with_baseline(summary: Json) -> Json:
    with store().read() as db:
        baselines.inform(db, summary, summaries.within)
    return summary


@pages.page("/reports/<id:report_id>")
def report(report_id: int) -> Response:
    if wants_json():
        return reports.show(report_id)
    review.check_exists(store(), report_id)
    review.note_reading(store(), guard.actor(), report_id)
    run = with_baseline(exports.with_history(store(), report_id))
    if exports.trials_to_analyse(store(), run) <= filing.MOST_TRIALS:
        exports.with_analysis(store(), run, 2)
    else:  # if it has yet to be worked out, the page fetches it afterwards
        run["leaderboard"] = analyses.kept(store(), report_id)
    cards = {} if run["pairwise"] else run["targets"]
    most = max(1, _MOST_ROWS // max(1, len(next(iter(run["targets"].values()))["dimensions"])))
    may_assign = guard.actor().has("reviewer") and guard.actor().projects is None
    return show(
        "report.html",
        run=run,
        cards=dict(
            sorted(cards.items(), key=lambda item: len(cards) > min(most, _FEW) and item[1]["decision"] == "PASS")[
                :most
            ]
        ),
        scatters=plots.quality_against_cost(cards),
        reviewers=[each["name"] for each in accounts.listed(store()) if _reviews(each)] if may_assign else [],
    )


def _reviews(account: Json) -> bool:
    return account["role"] in ("reviewer", "admin") and not account["disabled"]


@pages.page("/reports/<id:report_id>/standings")
def standings(report_id: int) -> Response:
    return show("standings.html", run=exports.with_standings(store(), summaries.summary(store(), report_id)))


def _back(report_id: int) -> Response:
    return see(f"/reports/{report_id}")


@pages.action("/reports/<id:report_id>/submit", reports.submit)
def submit(report_id: int) -> Response:
    reports.submit(report_id, form(Acted))
    return _back(report_id)


@pages.action("/reports/<id:report_id>/assign", reports.assign)
def assign(report_id: int) -> Response:
    reports.assign(report_id, form(reports.Assignment, reviewer=field("reviewer") or None))
    return _back(report_id)


@pages.action("/reports/<id:report_id>/conclude", reports.approve)
def conclude(report_id: int) -> Response:
    """The button that was pressed says how."""
    match request.form.get("how"):
        case "approve":
            body = form(reports.Approval)
            if field("chooses_targets") and not body.targets:  # to the API, none means all
                raise Refused("Tick the targets that the approval covers.")
            reports.approve(report_id, body)
        case "reject":
            reports.reject(report_id, form(reports.Rejection, reason=field("reason")))
        case "send-back":
            reports.send_back(report_id, form(reports.Explained, reason=field("reason")))
        case "withdraw":
            reports.withdraw(report_id, form(reports.Explained, reason=field("reason")))
        case _:
            raise Refused("Press the button for what you want to do. Enter alone signs nothing.")
    return _back(report_id)
