"""Routes for stored versions of pipelines."""

from typing import Literal

from flask import Response

from jurat_api import guard, submissions, trying
from jurat_api.fields import Acted, Id, InProject, Request, Word
from jurat_api.replies import MAX_BODY, as_json, as_page, store
from jurat_api.routing import REVIEWER, RUNNER, VIEWER, Routes
from jurat_api.submissions import Sent
from jurat_models import ownership, versions

routes = Routes("versions")


class VersionsPage(InProject):
    name: Word | None = None
    status: Literal["draft", "active", "archived"] | None = None


class Against(Request):
    to: Id


@routes.post("/versions", RUNNER, {201: "Version", 200: "Version"}, most_bytes=MAX_BODY)
def add(body: Sent) -> Response:
    """Validate a pipeline with all its rows, and store it as a draft. If the newest version is the same, give that."""
    found = submissions.sent(body)
    recipe = submissions.prepare(found, body, [], remember=True)
    recipe.plan.requirements()
    version, is_new = versions.add(recipe, guard.named(body.by), str(found.project), found.arrival)
    return as_json(version, 201 if is_new else 200)


@routes.get("/versions", VIEWER, "Page[Version]")
def newest(query: VersionsPage) -> Response:
    """List versions, newest first."""
    filters = query.model_dump(include={"project", "name", "status"})
    return as_page(versions.listed(store(), guard.actor(), query.page, **filters), query.limit)


@routes.get("/versions/<id:version_id>", VIEWER, "WholeVersion")
def show(version_id: int) -> Response:
    """A version, with its pipeline and files."""
    return as_json({key: value for key, value in versions.whole(store(), version_id).items() if key != "folder"})


@routes.get("/versions/<id:version_id>/diff", VIEWER, "Page[Difference]")
def diff(version_id: int, query: Against) -> Response:
    """What changes from this version `to` another."""
    ownership.check(store(), guard.actor(), "version_id", query.to)
    return as_page(list(versions.diff(versions.whole(store(), version_id), versions.whole(store(), query.to))))


@routes.post("/versions/<id:version_id>/activate", REVIEWER, "Version")
def activate(version_id: int, body: Acted) -> Response:
    """Let it run, and archive the version that was active. Its generated checks must pass their own tests."""
    reviewer = guard.reviewer(body.by, nameless=True)
    trying.refuse_unproven(version_id)
    return as_json(versions.activate(store(), reviewer, version_id))


@routes.post("/versions/<id:version_id>/archive", REVIEWER, "Version")
def archive(version_id: int, body: Acted) -> Response:
    """Keep it from running."""
    return as_json(versions.archive(store(), guard.reviewer(body.by, nameless=True), version_id))


@routes.route("DELETE", "/versions/<id:version_id>", RUNNER, "Version")
def remove(version_id: int) -> Response:
    """Delete a draft."""
    return as_json(versions.remove(store(), guard.actor(), version_id))
