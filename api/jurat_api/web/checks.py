"""One check of a version: trying it, editing it, and having it built again."""

from copy import deepcopy
from typing import Annotated

from flask import Response
from pydantic import Field

from jurat.errors import NotFound, Refused
from jurat.requirements import cited
from jurat.spec.pipeline import CheckUse
from jurat.spec.plan import Plan
from jurat.spec.tracing import records_of
from jurat_api import builds, replies, trying, versions
from jurat_api.fields import Request
from jurat_api.web.base import Json, Pages, data, field, form, mapping, see, show
from jurat_api.web.pipelines import checks_of, save_draft
from jurat_models.versions import source_of

pages = Pages("checks")


class Place(Request):
    at: Annotated[str, Field(max_length=30)]


def _find(version: Json, place: Place) -> tuple[Json, Json]:
    for at, suite, check in checks_of(version["pipeline"]):
        if at == place.at:
            return suite, check
    raise NotFound(f"Version {version['id']} has no such check. Its page lists them.")


def _file_of(version: Json, check: Json) -> str | None:
    named = (check.get(key) for key in ("uses", "rubric"))
    return next((each for each in named if isinstance(each, str) and each in version["files"]), None)


def _requirement(version: Json, suite: Json, check: Json) -> Json | None:
    reference = cited(str(check.get("requirement_ref") or suite.get("requirement_ref") or ""))
    return next((each for each in records_of(version["pipeline"].get("build_meta")) if each["id"] == reference), None)


@pages.page("/versions/<id:version_id>/check")
def check(version_id: int, query: Place) -> Response:
    suite, found = _find(version := data(versions.show(version_id)), query)
    facts: Json = {"path": _file_of(version, found), "requirement": _requirement(version, suite, found)}
    return show("check.html", version=version, check=found, at=query.at, **facts)


def _edited(version: Json, place: Place) -> tuple[Json, Json]:
    """The check and its file, as the form has them."""
    path = _file_of(version, _find(version, place)[1])
    return mapping("check", "The check"), {path: field("source")} if path else {}


def _tried(version_id: int, written: Json, files: Json, samples: list[Json]) -> list[Json]:
    """The samples, and then the check's own tests, each with its verdict."""
    tests = [each.model_dump() for each in replies.parse(CheckUse, written, "The check").tests]
    if not (examples := samples + tests):
        return []
    asked = [{key: each[key] for key in ("answer", "row")} for each in examples]
    verdicts = data(trying.attempt(version_id, form(trying.Attempt, check=written, files=files, examples=asked)))
    return [each | {"verdict": verdict} for each, verdict in zip(examples, verdicts["items"], strict=True)]


@pages.action("/versions/<id:version_id>/check", versions.add)
def try_or_save(version_id: int, query: Place) -> Response:
    version = data(versions.show(version_id))
    written, files = _edited(version, query)
    if not field("save"):
        samples = [{"answer": field("answer"), "row": mapping("row", "The row")}] if field("answer") else []
        if not (results := _tried(version_id, written, files, samples)):
            raise Refused("This check has no tests. Write a sample answer to try it on.")
        return show("tried.html", results=results)
    results = _tried(version_id, written, files, [])
    if any(each["verdict"]["status"] != each["expect"].upper() for each in results):
        return show("tried.html", 422, results=results, refused=True)
    changed = deepcopy(version)
    (old := _find(changed, query)[1]).clear()
    old |= written
    return save_draft(version, changed["pipeline"], files, {})


@pages.action("/versions/<id:version_id>/rebuild", builds.start)
def rebuild(version_id: int) -> Response:
    """One requirement's checks or, with new text, those of whatever has changed."""
    version = data(versions.show(version_id))
    plan = Plan(source_of(version))
    if not (text := field("requirements") or plan.requirements()):
        raise Refused("This version does not hold its requirements, so there is nothing to build from.")
    named = plan.pipeline.requirements or ""
    terms = {"requirements": text, "name": version["name"], "project": version["project"], "as_version": True}
    terms |= {"previous": version["pipeline"], "files": version["files"], "target": None}
    terms |= {"datasets": {path: each["id"] for path, each in version["datasets"].items()}}
    terms |= {"requirements_path": named} if named in version["files"] else {}
    return see(f"/builds/{data(builds.start(form(builds.NewBuild, **terms)))['id']}")
