"""Declaring a route once: who may call it, what it takes and what it gives. The guard and the document read that."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, NamedTuple, TypeVar

from flask import Flask, Response
from pydantic import BaseModel

from jurat_api import replies
from jurat_models.actors import Role

API = "/api/v1"
Gives = str | Mapping[int, str]  # a shape or a media type, by status if that is not just 200
View = TypeVar("View", bound=Callable[..., Response])


class Needs(NamedTuple):
    role: Role | None  # None is anyone, with no credential
    person: bool = False  # a token will not do
    everywhere: bool = False  # nor one that is tied to projects
    operator: bool = False  # nor anything that comes over a socket
    scraper: bool = False  # JURAT_METRICS_TOKEN will do


PUBLIC = Needs(None)
VIEWER, RUNNER, REVIEWER, ADMIN = Needs("viewer"), Needs("runner"), Needs("reviewer"), Needs("admin")
IN_PERSON = Needs("reviewer", person=True)


NEEDS_OF: dict[Callable[..., Response], Needs] = {}
HTML = "text/html"


@dataclass
class Route:
    """A view's `query` and `body` parameters are annotated with their models. Replies are named in `shapes`."""

    method: str
    path: str
    view: Callable[..., Response]
    needs: Needs
    gives: Gives
    most_bytes: int = replies.SMALL_BODY
    upload: bool = False  # the body is a file
    idempotent: bool = False

    def model(self, part: str) -> type[BaseModel] | None:
        return self.view.__annotations__.get(part)


@dataclass
class Routes:
    name: str
    prefix: str = API
    declared: list[Route] = field(default_factory=list)

    def route(self, method: str, path: str, needs: Needs, gives: Gives, **options: Any) -> Callable[[View], View]:
        def declare(view: View) -> View:
            self.declared.append(Route(method, self.prefix + path, view, needs, gives, **options))
            NEEDS_OF[view] = needs
            return view

        return declare

    def get(self, path: str, needs: Needs, gives: Gives) -> Callable[[View], View]:
        return self.route("GET", path, needs, gives)

    def post(self, path: str, needs: Needs, gives: Gives, **options: Any) -> Callable[[View], View]:
        return self.route("POST", path, needs, gives, **options)

    def attach(self, app: Flask) -> None:
        for route in self.declared:
            endpoint = f"{self.name}.{route.view.__name__}"
            app.add_url_rule(
                route.path, endpoint, _parsing(route), methods=[route.method], provide_automatic_options=False
            )
            app.extensions["jurat.routes"][endpoint] = route


def _parsing(route: Route) -> Callable[..., Response]:
    @wraps(route.view)
    def view(**given: Any) -> Response:
        if shape := route.model("query"):
            given["query"] = replies.query(shape, blanks=route.gives != HTML)
        if shape := route.model("body"):
            given["body"] = replies.json_body(shape, route.most_bytes)
        return route.view(**given)

    return view
