"""The grid of cases by targets, and one trial."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Annotated

from flask import Response
from pydantic import Field
from pydantic_core import from_json

from jurat.errors import NotFound, PipelineError, Refused
from jurat.judges.quotes import Quotable
from jurat.results import Trial
from jurat_api import guard, reports
from jurat_api.fields import Id, Request, TrialId
from jurat_api.replies import store
from jurat_api.web.base import Json, Pages, field, form, link, see, show
from jurat_api.web.reports import with_baseline
from jurat_models import recipes, review, summaries, trials
from jurat_models.grid import Grid, Show, Sieve

ROWS = 25
USUAL_COLUMNS, MOST_COLUMNS = 8, 20
MOST_TEXT = 20_000  # characters of one field that a trial's page shows unasked
pages = Pages("cases")


class Filters(Request):
    target: list[str] = Field([])
    show: Show | None = None
    dimension: str | None = None
    tag: str | None = None
    q: Annotated[str, Field(max_length=500)] | None = None

    @property
    def kept(self) -> Json:
        return self.model_dump(include=set(Filters.model_fields), exclude_defaults=True)


class GridPage(Filters):
    after: Id | None = None


class TrialPage(Filters):
    id: TrialId
    whole: bool = False
    saved: TrialId | None = None


def _grid(run: Json, filters: Filters, targets: Sequence[str]) -> Grid:
    cards = run["targets"] if filters.show == "changed" else {}
    compared = {name: card["comparison"] for name, card in cards.items() if card["comparison"]}
    baselines = {
        name: (each["baseline_run"] or run["id"], each["baseline_label"])
        for name, each in compared.items()
        if each["baseline_label"]
        and (not each["baseline_run"] or summaries.are_whole(store(), run["id"], each["baseline_run"]))
    }
    return Grid(store(), run["id"], Sieve(targets, filters.show, filters.dimension, filters.tag, filters.q), baselines)


def _targets(run: Json, filters: Filters) -> list[str]:
    """Those to look through. A filter looks through all, however few are shown."""
    most = None if filters.show or filters.q else USUAL_COLUMNS
    return list(dict.fromkeys(filters.target)) or list(run["targets"])[:most]


@pages.page("/runs/<id:run_id>/cases")
def grid(run_id: int, query: GridPage) -> Response:
    run = with_baseline(summaries.summary(store(), run_id))
    found = _grid(run, query, targets := _targets(run, query))
    page = found.rows(after := -1 if query.after is None else query.after, ROWS)
    columns = found.columns(page.numbers, MOST_COLUMNS if query.target else USUAL_COLUMNS)
    previews = {found.lanes[column]: found.previews(page.numbers, column) for column in columns}
    rows = [[(f"{lane}-{number}", cells.get(number)) for lane, cells in previews.items()] for number in page.numbers]
    first = int(found.numbers.searchsorted(after, "right"))
    return show(
        "cases.html",
        run=run,
        query=query,
        targets=[targets[column] for column in columns],
        both_answers=_both_answers,
        rows=rows,
        first=first,
        count=len(found.numbers),
        later=page.looked_to,
        earlier=int(found.numbers[first - ROWS - 1]) if first > ROWS and not query.q else None,
        tags=found.tags(200),
        has_baseline=any((card["comparison"] or {}).get("baseline_label") for card in run["targets"].values()),
    )


def _both_answers(start: str) -> Json:
    """Of a pairwise trial, as far as they were fetched."""
    with suppress(ValueError):
        return from_json(start, allow_partial="trailing-strings")  # type: ignore[no-any-return]
    return {}


@pages.page("/runs/<id:run_id>/trial")
def trial(run_id: int, query: TrialPage) -> Response:
    run, (lane, number) = with_baseline(summaries.summary(store(), run_id)), trials.position(query.id)
    if run["review"]:
        review.note_reading(store(), guard.actor(), run_id, run["review"]["revision"])
    with store().read() as db:
        if (found := trials.one(db, run_id, lane, number)) is None:
            raise NotFound(f"Run {run_id} has no trial {query.id} yet. Its cases page lists those that it has.")
    targets = _targets(run, query)
    before, after = _grid(run, query, targets if found.target in targets else [found.target]).beside(lane, number)
    most = None if query.whole else MOST_TEXT
    return show(
        "trial.html",
        run=run,
        query=query,
        trial=found,
        most=most,
        answers=_answers(found, most, pairwise=bool(run["pairwise"])),
        row={} if run["erased"] else _row(run_id, number),
        others=[(f"{place}-{number}", name) for place, name in enumerate(run["targets"])][:MOST_COLUMNS],
        before=before,
        after=after,
        number=number,
    )


def _row(run_id: int, number: int) -> Json:
    with suppress(PipelineError):  # a plugin that it needs may be gone
        recipe = recipes.load(store(), run_id)
        case = recipe.case_at(number)
        return {"context": case.context, "fields": case.row}
    return {}


def _answers(found: Trial, most: int | None, *, pairwise: bool) -> list[Json]:
    if found.answer is None or found.answer.text is None:
        return []
    if pairwise:
        return [
            {"title": name, "pieces": [(text[:most], [])], "length": len(text)}
            for name, text in found.answer.json.items()
        ]
    text, answer = found.answer.text, Quotable(found.answer)
    quoted = [
        (start, end, vote.judge)
        for check in found.checks
        for vote in check.votes or ()
        for quote in vote.quotes or ()
        for start, end in answer.places(quote)
    ]
    return [{"title": "Answer", "pieces": list(_marked(text[:most], quoted)), "length": len(text)}]


def _marked(text: str, quoted: Sequence[tuple[int, int, str]]) -> Iterator[tuple[str, list[str]]]:
    """The text in pieces, each with the judges that quote it."""
    cuts = sorted({0, len(text), *(min(each, len(text)) for start, end, _ in quoted for each in (start, end))})
    for start, end in pairwise(cuts):
        yield text[start:end], list(dict.fromkeys(judge for first, last, judge in quoted if first <= start < last))


@pages.action("/reports/<id:report_id>/override", reports.override)
def override(report_id: int, query: TrialPage) -> Response:
    """The next trial was found before this one changed, since it may no longer pass the filters."""
    if not (verdict := field("verdict")):
        raise Refused("Choose pass or fail.")
    reports.override(report_id, form(reports.Ruling, id=query.id, verdict=None if verdict == "clear" else verdict))
    return see(link(f"/runs/{report_id}/trial", query.kept, id=field("next") or query.id, saved=query.id))
