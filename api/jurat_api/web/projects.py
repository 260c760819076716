"""The projects, and one's trends."""

from flask import Response

from jurat.errors import NotFound
from jurat_api import guard, projects
from jurat_api.fields import Labelled, Word
from jurat_api.replies import store
from jurat_api.web import plots
from jurat_api.web.base import Pages, data, field, form, link, see, show
from jurat_models import baselines, summaries, tables
from jurat_models import projects as stored
from jurat_models.paging import Page

_RUNS = 30
_MOST_PLOTS = 24
pages = Pages("projects")


class Which(Labelled):
    project: Word
    pipeline: Word | None = None


def project_names() -> list[str]:
    return stored.names(store(), guard.actor())


@pages.page("/projects")
def listed(query: projects.ProjectsPage) -> Response:
    return show("projects.html", found=data(projects.listed(query)))


@pages.page("/project")
def project(query: Which) -> Response:
    if (found := stored.find(store(), guard.actor(), query.project)) is None:
        raise NotFound(f'There is no project "{query.project}". The projects page lists them.')
    names, runs = stored.pipelines(store(), query.project), tables.runs.c
    pipeline = query.pipeline or next(iter(names), None)
    # Only full runs can be set side by side.
    full = (
        runs.project == query.project,
        runs.pipeline_name == pipeline,
        runs.series.is_not(None),
        runs.state == "complete",
    )
    latest = summaries.newest(store(), guard.actor(), Page(_RUNS), query.labels, *full)[:_RUNS]
    with store().read() as db:
        baseline = baselines.standing(db, latest[0]["id"], inclusive=True) if latest else None
    return show(
        "project.html",
        project=found,
        query=query,
        pipelines=names,
        pipeline=pipeline,
        runs=latest,
        baseline=baseline and summaries.summary(store(), baseline),
        most_lines=plots.MOST_LINES,
        trends=plots.trends(latest[::-1], baseline)[:_MOST_PLOTS],
    )


@pages.action("/projects", projects.change)
def change() -> Response:
    rules = {name: bool(field(name)) for name in ("separate_duties", "binding_assignment")}
    settings = rules | {"max_cost": field("max_cost") or None} if field("has_settings") else {}
    return see(link("/project", project=data(projects.change(form(projects.ProjectSettings, **settings)))["name"]))
