"""What every page shares: declaring it, reading its form, and answering with or without htmx."""

import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote, unquote, urlencode

from flask import Response, g, make_response, redirect, render_template, request
from markupsafe import Markup
from werkzeug.datastructures import FileStorage

from jurat import jsonio
from jurat.errors import InputError, clip, counted
from jurat.reports import figures, wording
from jurat.reports.review import moment, standing
from jurat.spec import yamlfile
from jurat_api import guard, replies
from jurat_api.replies import Shape
from jurat_api.routing import HTML, NEEDS_OF, VIEWER, Needs, Routes, View
from jurat_api.web.advice import for_a_page
from jurat_models.actors import Role

Json = dict[str, Any]
_NAME = "jurat_name"  # where there is no login, the name that was last given
_MOST_TEXT = 16 * 2**20
_MOST_YAML = 20_000
_CODE = re.compile("`([^`\n]+)`")
_YEAR = 365 * 86400


class Pages(Routes):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name}_page", prefix="")

    def page(self, path: str, needs: Needs = VIEWER) -> Callable[[View], View]:
        return self.get(path, needs, HTML)

    def action(self, path: str, like: Callable[..., Response]) -> Callable[[View], View]:
        """A form's target, which needs what the API's view does."""
        return self.post(path, NEEDS_OF[like], HTML)


def data(reply: Response) -> Json:
    """What one of the API's views answered."""
    return jsonio.trusted(reply.get_data())  # type: ignore[no-any-return]


def field(name: str) -> str:
    return request.form.get(name, "").replace("\r\n", "\n")


def form(shape: type[Shape], **more: Any) -> Shape:
    """The form as one of the API's bodies. A field that is empty or `untouched` is left out."""
    typed = ((name, [v.replace("\r\n", "\n") for v in request.form.getlist(name) if v]) for name in shape.model_fields)
    given = replies.flattened(shape, typed) | more
    return replies.parse(shape, {name: value for name, value in given.items() if not untouched(name)}, "form")


def untouched(name: str) -> bool:
    return f"was_{name}" in request.form and field(f"was_{name}") == field(name)


def mapping(name: str, title: str) -> Json:
    """A field that holds YAML."""
    found = yamlfile.parse(field(name), title).value if field(name).strip() else {}
    if not isinstance(found, dict):
        raise InputError(f"{title} must be a mapping, with `key: value` on each line.")
    return found


def text_of(file: FileStorage) -> str:
    file.stream.seek(0)
    if len(content := file.stream.read(_MOST_TEXT + 1)) > _MOST_TEXT:
        raise InputError(f"{file.filename} is over {_MOST_TEXT >> 20} MiB. Only a dataset may be that large.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeError:
        raise InputError(f"{file.filename} is not UTF-8 text. Save it as that.") from None


def is_partial() -> bool:
    return "HX-Request" in request.headers


def show(template: str, status: int = 200, **values: Any) -> Response:
    """For htmx, only the template's own part."""
    page = render_template(template, layout="bare.html" if is_partial() else "page.html", **values)
    return make_response(page.replace("\0", "\ufffd"), status)


def see(path: str) -> Response:
    reply = Response("", 200, {"HX-Redirect": path}) if is_partial() else make_response(redirect(path, 303))
    if field("by"):
        reply.set_cookie(_NAME, quote(field("by")[:200]), _YEAR, httponly=True, samesite="Lax")
    return reply


def link(path: str, kept: Mapping[str, Any] | None = None, **query: Any) -> str:
    given = {name: value for name, value in {**(kept or {}), **query}.items() if value not in (None, "", [])}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def _prose(sentence: str) -> Markup:
    """With what it puts between backticks as code."""
    return Markup("").join(
        Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(_CODE.split(sentence))
    )


def _readable(value: Any) -> str:
    """As YAML, unless it is so long that writing that would be slow."""
    return text if len(text := jsonio.as_text(value)) > _MOST_YAML or isinstance(value, str) else yamlfile.dump(value)


def _may(role: Role) -> bool:
    return bool("actor" in g and g.actor.has(role))


GLOBALS: Json = {
    "link": link,
    "may": _may,
    "wording": wording,
    "standing": standing,
    "who": lambda: g.get("actor"),
    "csrf": lambda: guard.csrf_token() if guard.COOKIE in request.cookies and replies.mode().enforced else "",
    "last_name": lambda: unquote(request.cookies.get(_NAME, "")),
}
FILTERS: Json = {
    "count": "{:,}".format,
    "counted": counted,
    "dollars": figures.dollars,
    "percent": figures.percent,
    "moment": lambda at: moment(at) if at else "-",
    "clip": clip,
    "prose": _prose,
    "advice": lambda message: _prose(for_a_page(message)),
    "readable": _readable,
    "text": jsonio.as_text,
    "yaml": yamlfile.dump,
}
