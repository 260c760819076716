"""Routes that take a pipeline: to run it, rescore with it, estimate it or ping it."""

import asyncio
from io import BytesIO
from typing import Annotated, Any, Literal

from flask import Blueprint, Response, url_for
from pydantic import Field, field_validator

from jurat.calls.endpoint import Terms
from jurat.cost.estimate import estimate
from jurat.errors import Conflict, InputError, PipelineError
from jurat.spec.plan import Plan
from jurat.spec.source import Source
from jurat.spec.validation import Name, Settings
from jurat_api import guard
from jurat_api.replies import Dollars, Id, as_json, json_body, store
from jurat_models import datasets, recipes, runs, summaries
from jurat_models.recipes import Recipe

MAX_SAMPLE = 100_000
routes = Blueprint("starting", __name__)


class Submission(Settings):
    pipeline: Any
    files: dict[str, str] = Field(default_factory=dict)
    datasets: dict[str, Id] = Field(default_factory=dict)
    targets: list[str] = Field(default_factory=list)
    folder: str | None = None

    @field_validator("pipeline")
    @classmethod
    def _text_or_mapping(cls, pipeline: object) -> object:
        if not isinstance(pipeline, str | dict):
            raise ValueError("must be the pipeline's YAML text, or its mapping.")
        return pipeline


class NewRun(Submission):
    trigger: Literal["manual", "auto", "ci"] = "manual"
    by: Name | None = None
    git_commit: Name | None = None
    max_cost: Dollars | None = None
    limit: Annotated[int, Field(ge=1, le=MAX_SAMPLE)] | None = None
    seed: int = 0
    cache: bool = False
    dry_run: bool = False
    rescore_of: Id | None = None


@routes.post("/runs")
def start() -> Response:
    body = json_body(NewRun)
    source = _source(body) if body.rescore_of else None
    recipe = _recipe(body)
    recipe.setup.cache, recipe.setup.replay = body.cache, bool(body.rescore_of)
    if source and source["sample"]:
        sample: dict[str, int] | None = recipe.sample_like(
            recipes.load(store(), source["id"]), source["sample"]["seed"]
        )
    else:
        sample = recipe.sample(body.limit, body.seed) if body.limit else None
    if body.dry_run:
        recipe.refuse_to_run(body.max_cost)
        return as_json(estimate(recipe.plan, recipe.order, recipe.fetch, recipe.prices, replay=recipe.setup.replay))
    origin = {"trigger": body.trigger, "triggered_by": body.by, "git_commit": body.git_commit}
    run_id = runs.start(recipe, origin | {"sample": sample, "rescore_of": body.rescore_of or None}, body.max_cost)
    reply = as_json(summaries.summary(store(), run_id), 202)
    reply.location = url_for("runs.summary", run_id=run_id)
    return reply


@routes.post("/pings")
def ping() -> Response:
    from jurat.ping import ping

    recipe = _recipe(json_body(Submission))
    [(_, case, _)] = recipe.order.trials(range(1), recipe.fetch)
    results = asyncio.run(ping(recipe.plan, case, Terms(recipe.prices, recipe.folder, tries=1)))
    return as_json({"items": results, "next": None})


def _source(body: NewRun) -> dict[str, Any]:
    """The run that is rescored, whose targets become the default."""
    source = summaries.summary(store(), body.rescore_of or 0)
    if source["decision"] is None:
        raise Conflict(f"Run {source['id']} is still going. Wait for it, or cancel it.")
    if body.limit and source["sample"]:
        raise InputError(f"Run {source['id']} is a sample already, which a rescore keeps. Leave out the limit.")
    body.targets = body.targets or list(source["targets"])
    return source


def _recipe(body: Submission) -> Recipe:
    plan = Plan(Source.sent(body.pipeline, "pipeline", body.files), body.targets)
    guard.refuse_unlisted_programs(plan)
    ids = {path: _dataset_id(body, path, id_field) for path, id_field in plan.datasets.items()}
    recipe = recipes.prepare(store(), plan, ids)
    recipe.setup.folder = body.folder if guard.is_operator() else None
    return recipe


def _dataset_id(body: Submission, path: str, id_field: str) -> int:
    if path in body.datasets:
        return body.datasets[path]
    if path in body.files:
        return datasets.add(store(), BytesIO(body.files[path].encode()), path, id_field).id
    raise PipelineError(
        f'The dataset "{path}" was not sent. Upload it to /api/v1/datasets, and give its id in `datasets`.'
    )
