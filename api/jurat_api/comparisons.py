"""Routes that say which target is better: by its scores, or by a judge's preference."""

from typing import Annotated, Any

from flask import Response
from pydantic import Field

from jurat.spec.pairwise import Contest
from jurat_api import guard, starting, submissions
from jurat_api.fields import Id, Reason, Request, Word
from jurat_api.replies import as_json, mode, store
from jurat_api.routing import RUNNER, VIEWER, Routes
from jurat_models import contests, ownership, recipes, runs, summaries, versions
from jurat_models.permits import least_trusted
from jurat_models.recipes import Recipe

routes = Routes("comparisons")
Globs = Annotated[list[str], Field(description="Globs that keep some targets.")]


class Pairing(Request):
    a: str | None = Field(None, description="A target of this run.")
    b: str | None = Field(None, description="A target of this run, or of the other one.")
    against: Id | None = Field(None, description="Another run, whose cases are matched by their content.")
    ignore: list[str] = Field([], description="Rows' fields that are no part of that content.")
    flips: Annotated[int, Field(ge=0, le=100_000)] = Field(100, description="How many flipped cases to name, each way.")


class Entrants(Request):
    target: Globs = Field([])


class NewContest(starting.Launching):
    criterion: Reason = Field("Which answer does better what was asked?", description="What the judge is asked.")
    judge: Word | None = Field(None, description="A judge or a panel. It may be left out if there is only one.")
    judges: dict[Word, dict[str, Any]] = Field({}, description="More judges, as a pipeline writes them.")
    panels: dict[Word, dict[str, Any]] = Field({})
    targets: Globs = Field([])
    against: str | None = Field(None, description="Pair each target with this one, and not with every other.")
    label_field: Word | None = Field(None, description="The rows' field that says which answer people prefer.")


@routes.get("/runs/<id:run_id>/comparison", VIEWER, "Paired")
def compare(run_id: int, query: Pairing) -> Response:
    """A minus B, on the cases that they share."""
    from jurat_models import analyses

    if query.against is not None:
        ownership.check(store(), guard.actor(), "run_id", query.against)
    return as_json(analyses.compare(store(), run_id, query.a, query.b, query.against, query.ignore, query.flips))


@routes.get("/runs/<id:run_id>/leaderboard", VIEWER, "Leaderboard")
def leaderboard(run_id: int, query: Entrants) -> Response:
    """The targets in order, with ties. For a pairwise run, their ratings."""
    from jurat_models import analyses

    return as_json(analyses.standings(store(), run_id, query.target))


@routes.post("/runs/<id:run_id>/pairwise", RUNNER, {202: "Summary", 200: "Estimate"}, idempotent=True)
def pairwise(run_id: int, body: NewContest) -> Response:
    """Queue a run in which a judge compares this one's answers two at a time, in both orders."""
    return starting.launch(body, lambda: _prepare(run_id, body))


def _prepare(run_id: int, body: NewContest) -> tuple[Recipe, runs.Launch]:
    summary, source = summaries.summary(store(), run_id), recipes.load(store(), run_id)
    given = list(body.panels or body.judges)
    judge = body.judge or (given[0] if len(given) == 1 else None)
    pairs = contests.pairs_of(summary, body.targets, body.against)
    contest = Contest(run_id, pairs, judge, body.criterion, body.label_field, summary["self_test"])
    recipe, project = contests.recipe_for(source, contest, body.judges, body.panels), summary["project"]
    # Only a version that the operator stored vouches for its judges. No one gains trust by borrowing a run's.
    stored = versions.arrival_of(store(), summary["pipeline_version"]) if summary["pipeline_version"] else None
    arrival = least_trusted(stored or "operator", "enforced" if source.setup.vetted else "operator", mode().arrival)
    vouched = list(source.plan.pipeline.judges.values()) if stored == "operator" else []
    recipe.setup.vetted, doubted = submissions.vet(recipe.plan, project, arrival, vouched)
    recipe.setup.prices, recipe.setup.cache = recipes.priced(recipe.plan.endpoints, doubted), body.cache
    recipe.setup.cache_scope = project if mode().enforced else ""
    terms = body.terms(project)
    terms.sample = summary["sample"]
    return recipe, terms
