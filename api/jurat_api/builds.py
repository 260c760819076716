"""Routes that build a pipeline from requirements."""

import os
from typing import Any

from flask import Response, url_for
from pydantic import Field

from jurat.builder.commission import BUILDER, Commission
from jurat.errors import Refused
from jurat_api import guard
from jurat_api.fields import Acted, Dollars, Id, InProject, Request, Word
from jurat_api.replies import MAX_BODY, as_json, as_page, mode, store
from jurat_api.routing import RUNNER, VIEWER, Needs, Routes
from jurat_models import builds, datasets, permits, projects, recipes, settings, spending, versions
from jurat_models.permits import Arrival, least_trusted

OWN_MODEL = "JURAT_BUILDER"
routes = Routes("builds")


class NewBuild(Commission, Acted):
    project: Word | None = Field(None, description="By default, the pipeline's name.")
    datasets: dict[str, Id] = Field(default_factory=dict, description="The datasets that are named: path to id.")
    as_version: bool = Field(
        False, description="Store it as a draft, built on the pipeline's newest version if it has one."
    )
    max_cost: Dollars | None = None
    folder: str | None = Field(None, description="Ignored over HTTP.")


class BuilderChoice(Request):
    builder: dict[str, Any] | None = Field(
        description="As a pipeline writes a judge. Null goes back to the operator's."
    )


@routes.get("/settings/builder", RUNNER, "Builder")
def builder() -> Response:
    """The model that builds unless a request names one, and whether this server has its keys."""
    from jurat.builder.models import DEFAULT_MODEL, as_model, model_from

    chosen, own = settings.get(store(), settings.BUILDER), os.environ.get(OWN_MODEL)
    written = chosen or (model_from(own, OWN_MODEL) if own else DEFAULT_MODEL)
    keys = {name: bool(os.environ.get(name, "").strip()) for name in as_model("builder", written).secret_names()}
    shown = {key: written.get(key) for key in ("provider", "model", "endpoint", "key_env")}
    return as_json(
        {"builder": shown, "chosen_by": "admin" if chosen else "operator" if own else "default", "keys": keys}
    )


@routes.post("/settings/builder", Needs("admin", person=True), "Builder")
def choose_builder(body: BuilderChoice) -> Response:
    """Set it."""
    from jurat.builder.models import as_model

    if body.builder is not None:
        permits.check_endpoints(store(), "", {BUILDER: as_model("builder", body.builder)}, mode().arrival)
    settings.put(store(), guard.actor(), settings.BUILDER, body.builder)
    return builder()


@routes.post("/builds", RUNNER, {202: "WholeBuild"}, most_bytes=MAX_BODY)
def start(body: NewBuild) -> Response:
    """Queue a build."""
    from jurat.builder.models import model_from
    from jurat.builder.site import Site

    name = body.name or (body.previous or {}).get("project") or body.project
    if not (isinstance(name, str) and name):
        raise Refused("Give the pipeline a `name`.")
    project, body.name = body.project or name, name
    guard.actor().must_see(project)
    with store().read() as db:
        for dataset_id in body.datasets.values():
            datasets.check_owner(db, guard.actor(), project, dataset_id)
        cap = min(
            filter(None, [body.max_cost, spending.cap_for(db, project, None) and projects.left(db, project)]),
            default=None,
        )
        is_capped = projects.cap(db, project) is not None
    arrival = _on_the_newest_version(body, project) if body.as_version and body.previous is None else mode().arrival
    # The one that an admin chose must be allowed like any other. Only the operator's own need not.
    body.builder = body.builder or (None if body.offline else settings.get(store(), settings.BUILDER))
    own = None if body.offline or body.builder else os.environ.get(OWN_MODEL)
    body.builder = model_from(own, OWN_MODEL) if own else body.builder
    site = Site(body)
    for path in site.datasets if body.as_version else filter(None, [site.dataset]):
        if path not in body.datasets:
            raise Refused(f'The dataset "{path}" was not sent. Upload it, and give its id in `datasets`.')
    # The server's own model needs no listing, as the builder or as the judge.
    vetted = {
        label: spec
        for label, spec in site.endpoints.items()
        if not (own and (label == BUILDER or site.judge == body.builder))
    }
    permits.check_endpoints(store(), project, vetted, arrival)
    prices = recipes.priced(site.endpoints, vetted if is_capped and arrival == "enforced" else ())
    for label in (label for label, price in prices.items() if cap and price is None):
        raise recipes.no_price(label)
    # Only the files that were read are kept, and those have had their credentials taken out.
    commission = body.model_dump(include=set(Commission.model_fields)) | {"files": site.source.files}
    folder, actor = body.folder if mode().operator else None, guard.named(body.by)
    job = builds.Job(commission, body.datasets, prices, cap, body.as_version, arrival, folder, actor.proof)
    reply = as_json(builds.get(store(), build_id := builds.start(store(), actor, project, job)), 202)
    reply.location = url_for("builds.show", build_id=build_id)
    return reply


def _on_the_newest_version(body: NewBuild, project: str) -> Arrival:
    """Make it a rebuild. What it keeps is trusted no more than it was."""
    if (version := versions.latest(store(), project, str(body.name))) is None:
        return mode().arrival
    body.previous, body.files = version["pipeline"], version["files"] | body.files
    body.datasets = versions.dataset_ids(version) | body.datasets
    arrivals: list[Any] = [version["arrival"], mode().arrival]
    return least_trusted(*arrivals)


@routes.get("/builds", VIEWER, "Page[Build]")
def newest(query: InProject) -> Response:
    """List builds, newest first."""
    return as_page(builds.listed(store(), guard.actor(), query.page, query.project), query.limit)


@routes.get("/builds/<id:build_id>", VIEWER, "WholeBuild")
def show(build_id: int) -> Response:
    """A build's progress and, once it is complete, the pipeline, its files and the report."""
    return as_json(builds.get(store(), build_id))


@routes.post("/builds/<id:build_id>/cancel", RUNNER, "WholeBuild")
def cancel(build_id: int, body: Request) -> Response:
    """Stop a build. Nothing of it is kept."""
    builds.cancel(store(), build_id)
    return show(build_id)
