"""Reading requests and writing replies, errors included."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from http import HTTPStatus
from typing import Any, TypeVar, get_origin

from flask import Response, current_app, request
from pydantic import BaseModel, ValidationError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from jurat import jsonio
from jurat.errors import InputError, JuratError, Throttled
from jurat.spec.validation import explain
from jurat.spec.yamlfile import Document
from jurat_api.mode import Mode
from jurat_models.store import Store

log = logging.getLogger(__name__)
MAX_BODY = 64 * 2**20
SMALL_BODY = 2**18
_BLOCK = 2**16
Shape = TypeVar("Shape", bound=BaseModel)


def store() -> Store:
    return current_app.extensions["jurat.store"]  # type: ignore[no-any-return]


def mode() -> Mode:
    return current_app.extensions["jurat.mode"]  # type: ignore[no-any-return]


def base_url() -> str:
    """Where links to this server lead. A command that mounts it assumes `jurat serve`'s defaults."""
    return mode().public_url or ("http://127.0.0.1:8000" if mode().operator else f"{request.scheme}://{request.host}")


def parse(shape: type[Shape], value: Any, name: str, *, strict: bool = False) -> Shape:
    try:
        return shape.model_validate(value, strict=strict)
    except ValidationError as error:
        where = Document(name, value).where
        raise InputError("\n".join(f"{where(place)}: {message}" for place, message in explain(error, shape))) from None


def query(shape: type[Shape], *, blanks: bool) -> Shape:
    """A browser sends a form's empty fields too, which then count as left out."""
    given = ((name, values if blanks else list(filter(None, values))) for name, values in request.args.lists())
    return parse(shape, flattened(shape, given), "query")


def flattened(shape: type[BaseModel], fields: Iterable[tuple[str, list[str]]]) -> dict[str, Any]:
    lists = {name for name, field in shape.model_fields.items() if get_origin(field.annotation) is list}
    return {name: values if name in lists or values[1:] else values[0] for name, values in fields if values}


def json_body(shape: type[Shape], most: int) -> Shape:
    """Whatever its Content-Type says, since `curl -d` says that it is a form."""
    data = request.stream.read(most + 1)
    if len(data) > most:
        raise RequestEntityTooLarge(f"The body is over {most >> 10:,} KiB. Upload rows to /api/v1/datasets.")
    try:
        value = jsonio.loads(data or b"{}")
    except ValueError as error:
        raise InputError(f"The body must be a JSON object ({error}).") from None
    return parse(shape, value, "body", strict=True)


def as_json(value: object, status: int = 200) -> Response:
    return Response(jsonio.dumps(value), status, content_type="application/json")


def as_page(found: Sequence[dict[str, Any]], limit: int | None = None, key: str = "id") -> Response:
    """`found` has one item past the limit if there is a next page."""
    items = found[:limit]
    return as_json({"items": items, "next": str(items[-1][key]) if len(found) > len(items) else None})


def as_download(pieces: Iterable[str | bytes], media_type: str, name: str) -> Response:
    disposition = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(_blocks(pieces), headers=disposition, content_type=media_type)


def _blocks(pieces: Iterable[str | bytes]) -> Iterator[bytes]:
    block = bytearray()
    for piece in pieces:
        block += piece.encode() if isinstance(piece, str) else piece
        if len(block) > _BLOCK:
            yield bytes(block)
            block.clear()
    yield bytes(block)


def problem(error: Exception) -> Response:
    """Any error, as RFC 9457 has it."""
    kind, headers = "about:blank", []
    if isinstance(error, JuratError):
        kind, status, detail = f"urn:jurat:{error.slug}", error.status, str(error)
        headers += [("Retry-After", str(error.retry_after))] if isinstance(error, Throttled) else []
        headers += [("WWW-Authenticate", "Bearer")] if status == 401 else []
    elif isinstance(error, HTTPException):
        status, detail, headers = error.code or 500, error.description or "", error.get_headers()
    else:
        log.error("A request failed", exc_info=error)
        status, detail = 500, "Jurat failed on this request. Its log has the cause."
    body = {"type": kind, "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return Response(jsonio.dumps(body), status, headers, content_type="application/problem+json")
