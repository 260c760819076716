"""Routes that take a pipeline: to run it, rescore with it, estimate it or ping it."""

from collections.abc import Callable
from functools import partial
from hashlib import sha256
from typing import Annotated, Any, Literal, cast

from flask import Response, g, request, url_for
from pydantic import Field

from jurat.calls.endpoint import Terms
from jurat.cost.estimate import estimate
from jurat.errors import Conflict, InputError, Refused
from jurat_api import guard, submissions
from jurat_api.fields import MAX_ID, Acted, Dollars, Id, Labels, ReceiverUrl, Word
from jurat_api.replies import MAX_BODY, as_json, as_page, base_url, mode, store
from jurat_api.routing import RUNNER, Routes
from jurat_api.submissions import Found, Submission
from jurat_models import audit, ownership, projects, recipes, runs, spending, summaries
from jurat_models.recipes import Recipe
from jurat_models.webhooks import Receiver

MAX_SAMPLE = 100_000
MAX_KEY = 255
routes = Routes("starting")


class Launching(Acted):
    labels: Labels = Field(default_factory=dict)
    callback_url: ReceiverUrl | None = Field(None, description="Gets this run's webhooks.")
    max_cost: Dollars | None = None
    cache: bool = False
    dry_run: bool = False

    def terms(self, project: str) -> runs.Launch:
        found = runs.Launch(project, guard.named(self.by), guard.on_behalf_of(self.by))
        found.labels, found.max_cost = cast("dict[str, str]", self.labels), self.max_cost
        if self.callback_url:
            found.callback = Receiver(self.callback_url, base_url(), mode().arrival == "enforced")
        return found


class NewRun(Submission, Launching):
    trigger: Literal["manual", "auto", "ci"] = "manual"
    git_commit: Word | None = None
    review: bool | None = Field(None, description="False keeps its report out of the review queue.")
    regression_against: Word | None = Field(None, description="`last_done`, one of its targets, or `none`.")
    limit: Annotated[int, Field(ge=1, le=MAX_SAMPLE)] | None = Field(None, description="Run a sample of the cases.")
    early_stopping: bool | None = Field(None, description="Stop a target once its decision is settled.")
    seed: Annotated[int, Field(ge=-MAX_ID, le=MAX_ID)] = 0
    rescore_of: Id | None = None


@routes.post("/runs", RUNNER, {202: "Summary", 200: "Estimate"}, most_bytes=MAX_BODY, idempotent=True)
def start(body: NewRun) -> Response:
    """Queue a run or, with `dry_run`, estimate it."""
    return launch(body, lambda: prepare(body, submissions.find(body)))


def launch(
    body: Launching, prepared: Callable[[], tuple[Recipe, runs.Launch]], dressed: Callable[[Any], Any] = dict
) -> Response:
    once = None if body.dry_run else _once(body)
    with store().read() as db:
        run_id = once and runs.started_before(db, once)
    if run_id:
        ownership.check(store(), guard.actor(), "run_id", run_id)
    else:
        recipe, terms = prepared()
        terms.once = once
        if body.dry_run:
            runs.check(recipe, terms)
            return as_json(estimate(recipe.plan, recipe.order, recipe.fetch, recipe.prices, replay=recipe.setup.replay))
        run_id = runs.start(recipe, terms)
    reply = as_json(dressed(summaries.summary(store(), run_id)), 202)
    reply.location = url_for("runs.summary", run_id=run_id)
    return reply


def _once(body: Launching) -> runs.Once | None:
    """Keys are each account's own, and each scope's. The draft standard quotes one, and many clients do not."""
    if not (key := g.get("idempotency_key") or request.headers.get("Idempotency-Key", "").strip('"')):
        return None
    if len(key) > MAX_KEY:
        raise InputError(f"An Idempotency-Key has at most {MAX_KEY} characters. Use a UUID.")
    from jurat.signing import canonical

    caller = [guard.actor().name, guard.actor().projects] if guard.actor().proven else None
    asked = body.model_dump(exclude_defaults=True)
    digests = (
        sha256(canonical(each)).hexdigest()
        for each in ([caller, key], [request.view_args, asked] if request.view_args else asked)
    )
    return runs.Once(*digests)


def prepare(body: NewRun, found: Found) -> tuple[Recipe, runs.Launch]:
    source = _source(body) if body.rescore_of else None
    recipe = submissions.prepare(found, body, body.targets or list(source["targets"] if source else ()))
    recipe.setup.cache, recipe.setup.replay = body.cache, bool(source)
    if source and guard.actor().proven and source["project"] != found.project:
        raise Refused(f'Run {source["id"]} belongs to "{source["project"]}". Rescore it in that project.')
    terms = body.terms(str(found.project))
    terms.version_id = found.version_id
    for name in ("trigger", "git_commit", "review", "regression_against"):
        setattr(terms, name, getattr(body, name))
    terms.rescore_of, terms.own_targets = body.rescore_of or None, found.own_targets
    terms.replaced = submissions.replaced(found, body, recipe)
    if source and source["sample"]:
        terms.sample = recipe.sample_like(recipes.load(store(), source["id"]), source["sample"]["seed"])
    elif body.limit:
        terms.sample = recipe.sample(body.limit, body.seed)
    # A rescore of a run that stopped early has answers only for the start of that run's order.
    stopping = source and source["early_stopping"]
    if stopping or recipe.plan.pipeline.early_stopping if body.early_stopping is None else body.early_stopping:
        recipe.stop_early(stopping["seed"] if stopping else body.seed)
    return recipe, terms


def _source(body: NewRun) -> dict[str, Any]:
    """The run that is rescored, whose targets become the default."""
    ownership.check(store(), guard.actor(), "run_id", body.rescore_of)
    source = summaries.summary(store(), body.rescore_of or 0)
    if source["state"] in ("queued", "running"):
        raise Conflict(f"Run {source['id']} is still going. Wait for it, or cancel it.")
    if source["pairwise"]:
        raise Refused(
            f"Run {source['id']} is pairwise, so it cannot be rescored. Rank run {source['pairwise']['run']} again."
        )
    if body.limit and source["sample"]:
        raise Refused(f"Run {source['id']} is a sample already, which a rescore keeps. Leave out the limit.")
    return source


@routes.post("/pings", RUNNER, "Page[Ping]", most_bytes=MAX_BODY)
def ping(body: Submission) -> Response:
    """Call each target and judge of a pipeline once."""
    from jurat.ping import ping
    from jurat_api.calling import on_the_network

    found = submissions.find(body)
    recipe = submissions.prepare(found, body, body.targets)
    recipe.refuse_unasked_mock()
    with store().read() as db:
        if spending.cap_for(db, str(found.project), None):
            recipe.refuse_unpriced()
    case = recipe.case_at(0)
    results = on_the_network(partial(ping, recipe.plan, case, Terms(recipe.prices, recipe.folder, tries=1)))
    with store().write() as work:
        projects.charge(work.db, str(found.project), cost := sum(each["cost_usd"] or 0 for each in results))
        audit.note(work.db, guard.named(body.by), "pinged", {"cost_usd": cost}, found.project)
    return as_page(results)
