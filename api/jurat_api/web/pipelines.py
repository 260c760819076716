"""Stored pipelines: their versions, their datasets, and starting a run."""

from collections.abc import Iterator
from hashlib import sha256
from pathlib import PurePosixPath
from typing import Annotated
from uuid import uuid4

from flask import Response, g, request
from pydantic import Field
from werkzeug.datastructures import FileStorage

from jurat.errors import InputError
from jurat.spec import USUAL_NAMES
from jurat.spec.plan import Plan
from jurat.spec.source import Source
from jurat.spec.tracing import records_of
from jurat_api import builds, datasets, guard, starting, versions
from jurat_api.fields import Acted, Id, InProject, Request
from jurat_api.replies import store
from jurat_api.submissions import Sent
from jurat_api.web.base import Json, Pages, data, field, form, link, mapping, see, show, text_of
from jurat_api.web.projects import project_names
from jurat_models import ownership

pages = Pages("pipelines")


class Listing(versions.VersionsPage):
    limit: Annotated[int, Field(ge=1, le=100)] = 50


class Since(Request):
    since: Id


@pages.page("/pipelines")
def listed(query: Listing) -> Response:
    recent = data(builds.newest(InProject(project=query.project, limit=5)))["items"]
    kept = query.model_dump(exclude_defaults=True, exclude={"cursor"})
    found = data(versions.newest(query))
    return show("pipelines.html", found=found, builds=recent, query=query, kept=kept, projects=project_names())


def checks_of(pipeline: Json) -> Iterator[tuple[str, Json, Json]]:
    """Each check after its place and its suite. A case's own has the case's number in between."""
    for index, suite in enumerate(pipeline["suites"]):
        holders = [(f"{index}", suite), *((f"{index}.{n}", case) for n, case in enumerate(suite.get("cases") or ()))]
        yield from (
            (f"{at}.{n}", suite, check) for at, each in holders for n, check in enumerate(each.get("checks") or ())
        )


@pages.page("/versions/<id:version_id>")
def version(version_id: int) -> Response:
    found = data(versions.show(version_id))
    family = data(versions.newest(Listing(project=found["project"], name=found["name"])))["items"]
    return show(
        "version.html",
        version=found,
        family=family,
        once=uuid4(),
        document=found["files"].get(found["pipeline"].get("requirements")),
        checks=list(checks_of(found["pipeline"])),
        requirements=[each for each in records_of(found["pipeline"].get("build_meta")) if each["text"]],
        uploads=data(datasets.newest(InProject(project=found["project"])))["items"],
    )


@pages.page("/versions/<id:version_id>/diff")
def diff(version_id: int, query: Since) -> Response:
    """From an earlier version to this one."""
    ownership.check(store(), guard.actor(), "version_id", query.since)
    changes = data(versions.diff(query.since, versions.Against(to=version_id)))["items"]
    return show(
        "diff.html", before=data(versions.show(query.since)), version=data(versions.show(version_id)), changes=changes
    )


@pages.action("/versions/<id:version_id>/activate", versions.activate)
def activate(version_id: int) -> Response:
    versions.activate(version_id, form(Acted))
    return see(f"/versions/{version_id}")


@pages.action("/versions/<id:version_id>/archive", versions.archive)
def archive(version_id: int) -> Response:
    versions.archive(version_id, form(Acted))
    return see(f"/versions/{version_id}")


@pages.action("/versions/<id:version_id>/delete", versions.remove)
def remove(version_id: int) -> Response:
    versions.remove(version_id)
    return see("/pipelines")


def save_draft(base: Json, pipeline: Json | str, files: Json, ids: Json) -> Response:
    """A version never changes, so an edit is a new one."""
    own = {path: each["id"] for path, each in base["datasets"].items()}
    body = form(Sent, pipeline=pipeline, files=base["files"] | files, datasets=own | ids, project=base["project"])
    return see(f"/versions/{data(versions.add(body))['id']}")


def _chosen_datasets() -> Json:
    pairs = zip(request.form.getlist("path"), request.form.getlist("dataset"), strict=False)
    return {path: chosen for path, chosen in pairs if chosen}


@pages.action("/versions/<id:version_id>/edit", versions.add)
def edit(version_id: int) -> Response:
    return save_draft(data(versions.show(version_id)), field("pipeline"), {}, _chosen_datasets())


@pages.action("/versions/<id:version_id>/run", starting.start)
def start(version_id: int) -> Response:
    terms = {"pipeline_version": version_id, "datasets": _chosen_datasets(), "labels": mapping("labels", "Labels")}
    body = form(starting.NewRun, **terms, targets=mapping("targets", "Other targets") or [])
    if field("once"):  # the same form, sent again, starts no second run
        g.idempotency_key = sha256(repr(list(request.form.lists())).encode()).hexdigest()
    found = data(starting.start(body))
    return show("estimate.html", found=found) if body.dry_run else see(f"/runs/{found['id']}")


@pages.action("/pipelines/import", versions.add)
def bring_in() -> Response:
    """Of the files that were chosen, the pipeline says which are datasets. Folders do not come with them."""
    files = [each for each in request.files.getlist("files") if each.filename]
    chosen, taken = {each.filename: each for each in files}, dict[str, PurePosixPath]()

    def take(path: str) -> FileStorage:
        name = (place := PurePosixPath(path)).name
        if taken.setdefault(name, place) != place or sum(each.filename == name for each in files) > 1:
            raise ValueError(f'Two files are called "{name}", and a browser does not say which is which. Rename one.')
        if (found := chosen.get(name)) is None:
            raise ValueError(f'"{path}" was not among the files. Choose it too.')
        return found

    name = next((each for each in USUAL_NAMES if each in chosen), None)
    if name is None:
        raise InputError(f"None of the files is called {USUAL_NAMES[0]}. Choose it, with the files that it names.")
    try:
        plan = Plan(Source(text_of(take(name)), name, lambda path: text_of(take(path))))
        plan.requirements()
        project = field("project") or plan.pipeline.project
        uploads = {
            path: (take(path), datasets.Upload(name=path, id_field=key, project=project))
            for path, key in plan.datasets.items()
        }
    except ValueError as error:
        raise InputError(str(error)) from None
    ids = {path: data(datasets.keep(terms, file.stream))["id"] for path, (file, terms) in uploads.items()}
    body = form(Sent, pipeline=plan.source.document.value, files=plan.source.files, datasets=ids, project=project)
    return see(f"/versions/{data(versions.add(body))['id']}")


@pages.page("/datasets")
def uploads(query: InProject) -> Response:
    return show("datasets.html", found=data(datasets.newest(query)), query=query, projects=project_names())


@pages.action("/datasets", datasets.upload)
def upload() -> Response:
    if not (file := request.files.get("file")):
        raise InputError("Choose a file.")
    terms = form(datasets.Upload, name=file.filename)
    datasets.keep(terms, file.stream)
    return see(link("/datasets", project=terms.project))
