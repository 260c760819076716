"""Reading requests and writing replies, errors included."""

import logging
from http import HTTPStatus
from typing import Annotated, Any, TypeVar

from flask import Response, current_app, request
from pydantic import BaseModel, Field, ValidationError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from jurat import jsonio
from jurat.errors import InputError, JuratError
from jurat.spec.validation import Number, explain
from jurat.spec.yamlfile import Document
from jurat_models.store import Store

log = logging.getLogger(__name__)
MAX_BODY = 64 * 2**20
MAX_ID = 2**63 - 1
Id = Annotated[int, Field(ge=0, le=MAX_ID)]
Dollars = Annotated[Number, Field(gt=0)]
Shape = TypeVar("Shape", bound=BaseModel)


def store() -> Store:
    return current_app.extensions["jurat.store"]  # type: ignore[no-any-return]


def parse(shape: type[Shape], value: Any, name: str) -> Shape:
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        where = Document(name, value).where
        raise InputError("\n".join(f"{where(place)}: {message}" for place, message in explain(error, shape))) from None


def json_body(shape: type[Shape]) -> Shape:
    data = request.stream.read(MAX_BODY + 1)
    if len(data) > MAX_BODY:
        raise RequestEntityTooLarge(f"The body is over {MAX_BODY >> 20} MiB. Upload the rows to /api/v1/datasets.")
    try:
        return parse(shape, jsonio.loads(data or b"{}"), "body")
    except ValueError as error:
        raise InputError(f"The body must be a JSON object ({error}).") from None


def as_json(value: object, status: int = 200) -> Response:
    return Response(jsonio.dumps(value), status, content_type="application/json")


def problem(error: Exception) -> Response:
    """Any error, as RFC 9457 has it."""
    kind, headers = "about:blank", []
    if isinstance(error, JuratError):
        kind, status, detail = f"urn:jurat:{error.slug}", error.status, str(error)
    elif isinstance(error, HTTPException):
        status, detail, headers = error.code or 500, error.description or "", error.get_headers()
    else:
        log.error("A request failed", exc_info=error)
        status, detail = 500, "Jurat failed on this request. Its log has the cause."
    body = {"type": kind, "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return Response(jsonio.dumps(body), status, headers, content_type="application/problem+json")
