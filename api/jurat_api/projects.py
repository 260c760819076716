"""Routes for projects' settings, and for the operator's list of what they may reach."""

from flask import Response
from pydantic import Field

from jurat.errors import Refused
from jurat.hosts import host_pattern
from jurat.spec.credentials import Variable
from jurat_api.fields import Dollars, Limited, Request, Word
from jurat_api.guard import actor
from jurat_api.replies import as_json, as_page, store
from jurat_api.routing import VIEWER, Needs, Routes
from jurat_models import permits, projects

_OPERATOR = Needs("admin", operator=True)
routes = Routes("projects")


class ProjectsPage(Limited):
    cursor: Word | None = None


class ProjectSettings(Request):
    """Only what is given changes."""

    name: Word
    max_cost: Dollars | None = Field(None, description="A cap on all its runs together. Null removes it.")
    separate_duties: bool = Field(False, description="Whoever started a run may not rule on it.")
    binding_assignment: bool = Field(False, description="Only the assignee may rule on a report.")


class NewPermit(Request):
    kind: permits.Kind
    pattern: Word = Field(description="A host, such as *.example.com, or a plugin adapter's name.")
    project: Word | None = Field(None, description="By default, all.")
    key_envs: list[Variable] = Field([], max_length=100)


@routes.get("/projects", VIEWER, "Page[Project]")
def listed(query: ProjectsPage) -> Response:
    """List projects, by name."""
    return as_page(projects.listed(store(), actor(), query.limit, query.cursor), query.limit, "name")


@routes.post("/projects", Needs("admin", person=True), "Project")
def change(body: ProjectSettings) -> Response:
    """Create a project, or change its settings."""
    return as_json(projects.change(store(), actor(), body.name, body.model_dump(exclude={"name"}, exclude_unset=True)))


@routes.get("/permits", VIEWER, "Page[Permit]")
def allowed() -> Response:
    """The operator's list of allowed hosts, keys and plugins."""
    return as_page(permits.listed(store(), actor()))


@routes.post("/permits", _OPERATOR, {201: "Permit"})
def allow(body: NewPermit) -> Response:
    """Add to the list."""
    if body.key_envs and body.kind != "endpoint":
        raise Refused("Keys are allowed together with an endpoint. Give one, or leave the keys out.")
    try:
        pattern = body.pattern if body.kind == "adapter" else host_pattern(body.pattern)
    except ValueError as error:
        raise Refused(f'"{body.pattern}" {error}') from None
    return as_json(permits.add(store(), actor(), body.kind, pattern, body.project, body.key_envs), 201)


@routes.route("DELETE", "/permits/<id:permit_id>", _OPERATOR, "Permit")
def disallow(permit_id: int) -> Response:
    """Take an entry off the list."""
    return as_json(permits.remove(store(), actor(), permit_id))
