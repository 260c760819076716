"""Routes that follow, stop, resume and export runs."""

from typing import Annotated

from flask import Response
from msgspec import Raw
from pydantic import Field

from jurat import jsonio
from jurat.errors import InputError
from jurat.reports import FORMATS
from jurat.reports.records import record
from jurat.results import TrialStatus
from jurat.scorecard import Decision
from jurat_api.fields import Acted, Dollars, Id, Labelled, Limited, Request, RunState, TrialId, Word
from jurat_api.guard import actor, named
from jurat_api.replies import as_download, as_json, as_page, store
from jurat_api.routing import RUNNER, VIEWER, Routes
from jurat_models import exports, filing, regressions, review, runs, summaries, tables, trials
from jurat_models.paging import equal

BUNDLE = "bundle"
_PAGE_BYTES = 8 * 2**20
routes = Routes("runs")


class RunsPage(Labelled):
    state: RunState | None = None
    decision: Decision | None = None
    pipeline_name: Word | None = None
    pipeline_version: Id | None = None


class ResultsPage(Limited):
    cursor: TrialId | None = None
    target: str | None = None
    status: TrialStatus | None = None


class Depth(Request):
    pass_k: Annotated[int, Field(ge=1, le=10**6)] | None = Field(
        None, description="Read every trial, for reliability over repeats and what flipped since the baseline."
    )


class Export(Depth):
    format: str = Field("jsonl", examples=[*FORMATS, BUNDLE])


class Regressions(Request):
    target: str | None = None
    suite: str | None = None


class Resumption(Acted):
    max_cost: Dollars | None = None


@routes.get("/runs", VIEWER, "Page[Summary]")
def newest(query: RunsPage) -> Response:
    """List runs, newest first."""
    filters = query.model_dump(include={"project", "state", "decision", "pipeline_name"})
    conditions = equal(tables.runs, version_id=query.pipeline_version, **filters)
    return as_page(summaries.newest(store(), actor(), query.page, query.labels, *conditions), query.limit)


@routes.get("/runs/<id:run_id>", VIEWER, "Summary")
def summary(run_id: int, query: Depth) -> Response:
    """A run's progress and scorecards."""
    found = summaries.summary(store(), run_id)
    if found["review"]:
        review.note_reading(store(), actor(), run_id, found["review"]["revision"])
        filing.refresh(store(), run_id)  # so that whoever learns of a report finds its files
    return as_json(exports.with_analysis(store(), found, query.pass_k) if query.pass_k else found)


@routes.post("/runs/<id:run_id>/pause", RUNNER, "Summary")
def pause(run_id: int, body: Acted) -> Response:
    """Start no more calls."""
    runs.stop(store(), run_id, "paused", "It was paused on request.", named(body.by))
    return summary(run_id, Depth())


@routes.post("/runs/<id:run_id>/cancel", RUNNER, "Summary")
def cancel(run_id: int, body: Acted) -> Response:
    """Stop a run. Its results are kept."""
    runs.stop(store(), run_id, "cancelled", None, named(body.by))
    return summary(run_id, Depth())


@routes.post("/runs/<id:run_id>/resume", RUNNER, "Summary")
def resume(run_id: int, body: Resumption) -> Response:
    """Do what is missing, and retry what ended in ERROR."""
    runs.resume(store(), run_id, body.max_cost, named(body.by))
    return summary(run_id, Depth())


@routes.get("/runs/<id:run_id>/results", VIEWER, "Page[Trial]")
def results(run_id: int, query: ResultsPage) -> Response:
    """A run's trials, in the order of its targets and cases."""
    after = trials.position(query.cursor) if query.cursor else (0, -1)
    items: list[Raw] = []
    size, cursor = 0, None
    for trial in trials.read(store(), run_id, query.target, query.status, after):
        if len(items) == query.limit or size > _PAGE_BYTES:
            return as_json({"items": items, "next": cursor})
        items.append(Raw(jsonio.dumps(record(trial))))
        size, cursor = size + len(items[-1]), trial.id
    return as_json({"items": items, "next": None})


@routes.get("/runs/<id:run_id>/export", VIEWER, "*/*")
def export(run_id: int, query: Export) -> Response:
    """Stream a run's results. `bundle` is its signed report."""
    review.note_reading(store(), actor(), run_id)
    if query.format == BUNDLE:
        from jurat_models import signoff

        summaries.summary(store(), run_id)
        return as_download(signoff.bundle(store(), run_id), "application/zip", f"report_{run_id}.zip")
    try:
        chosen = FORMATS.find(query.format)
    except ValueError as error:
        raise InputError(f"format: {error}") from None
    found = exports.with_history(store(), run_id)
    if chosen.analysed:
        exports.with_analysis(store(), found, query.pass_k or 2)
    pieces = chosen.write(found, exports.trials_of(store(), run_id))
    return as_download(pieces, chosen.media_type, f"run_{run_id}{chosen.suffix}")


@routes.get("/runs/<id:run_id>/regressions", VIEWER, "*/*")
def regression_rows(run_id: int, query: Regressions) -> Response:
    """The cases that failed or were overridden, as a dataset in JSONL."""
    lines = (jsonio.dumps(row) + b"\n" for row in regressions.rows(store(), run_id, query.target, query.suite))
    return as_download(lines, "application/x-ndjson", f"regressions_{run_id}.jsonl")
