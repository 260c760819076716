"""The build wizard: the requirements, the target, and what was built."""

from flask import Response, request

from jurat.builder.commission import Commission
from jurat.errors import Refused
from jurat.requirements import split
from jurat_api import builds, datasets, guard, starting
from jurat_api.fields import Id, InProject, Request
from jurat_api.replies import store
from jurat_api.routing import RUNNER
from jurat_api.submissions import Submission
from jurat_api.web.base import Json, Pages, data, field, form, is_partial, mapping, see, show, text_of
from jurat_api.web.projects import project_names
from jurat_models import ownership
from jurat_models.builds import commission_of
from jurat_models.tables import ACTIVE

_ADAPTERS = ("openai_compat", "openai_responses", "anthropic", "ollama", "rest", "mcp", "recorded")
_USUAL = ("adapter", "model", "endpoint", "key_env")
pages = Pages("building")


class Beginning(InProject):
    build: Id | None = None  # an earlier one, whose terms fill the form


@pages.page("/pipelines/new", RUNNER)
def wizard(query: Beginning) -> Response:
    earlier: Json = {"requirements": ""}
    if query.build is not None:
        ownership.check(store(), guard.actor(), "build_id", query.build)
        earlier = commission_of(store(), query.build)
    target = earlier.get("target") or {}
    query.project = query.project or earlier.get("project")
    return show(
        "wizard.html",
        query=query,
        earlier=earlier,
        target=target,
        more={key: value for key, value in target.items() if key not in (*_USUAL, "import")},
        projects=project_names(),
        adapters=_ADAPTERS,
        uploads=data(datasets.newest(query))["items"],
        builder=data(builds.builder()),
    )


@pages.action("/builds/preview", builds.start)
def preview() -> Response:
    if not (found := split(field("requirements"))):
        raise Refused("There are no requirements here. Write one on each line, or as a list.")
    return show("requirements.html", requirements=found)


def _connection() -> Json:
    """The target, with the file that describes it if there is one."""
    target = {name: field(name).strip() for name in _USUAL if field(name).strip()}
    found: Json = {"target": target | mapping("more", "More settings"), "files": {}, "interface": None, "request": None}
    if file := request.files.get("interface"):
        found["files"], operation = {file.filename: text_of(file)}, field("request").strip() or None
        if target.get("adapter") == "rest":
            found["target"] |= {"import": file.filename} | ({"request": operation} if operation else {})
        else:
            found |= {"interface": file.filename, "request": operation}
    return found


@pages.action("/builds/ping", starting.ping)
def ping() -> Response:
    from jurat.builder.site import Site

    given = _connection()
    if given["target"].get("adapter") == "recorded":
        raise Refused("Recorded answers are in the dataset, so there is nothing to connect to. Go on and build.")
    case = Site(Commission(requirements="It answers.", offline=True, **given)).grounding.variants("Hello.", {})[
        "nominal"
    ]
    suite = {"id": "ping", "cases": [{"id": "ping", "input": case}], "checks": [{"uses": "valid_json"}]}
    pipeline = {"project": field("name") or "ping", "target": given["target"], "suites": [suite]}
    return show(
        "pinged.html", found=data(starting.ping(form(Submission, pipeline=pipeline, files=given["files"])))["items"]
    )


@pages.action("/builds", builds.start)
def start() -> Response:
    dataset_id, _, path = field("dataset").partition(" ")
    bound = {"dataset": path or None, "datasets": {path: dataset_id} if path else {}}
    body = form(builds.NewBuild, as_version=True, **bound, **_connection())
    return see(f"/builds/{data(builds.start(body))['id']}")


@pages.page("/builds/<id:build_id>")
def build(build_id: int) -> Response:
    found = data(builds.show(build_id))
    if is_partial() and found["state"] not in ACTIVE:
        return Response("", 200, {"HX-Refresh": "true"})
    return show("build_progress.html" if is_partial() else "build.html", build=found, active=found["state"] in ACTIVE)


@pages.action("/builds/<id:build_id>/cancel", builds.cancel)
def cancel(build_id: int) -> Response:
    builds.cancel(build_id, Request())
    return see(f"/builds/{build_id}")
