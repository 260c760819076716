"""The stylesheet and the scripts. The login page needs them, so they are open to anyone."""

from functools import cache
from hashlib import sha256
from pathlib import Path

from flask import Response, send_from_directory

from jurat_api.routing import PUBLIC
from jurat_api.web.base import Pages

_FOLDER = Path(__file__).with_name("static")
pages = Pages("assets")


@cache
def url(name: str) -> str:
    """It changes with the file, so a browser may keep it for good."""
    return f"/static/{name}?v={sha256((_FOLDER / name).read_bytes()).hexdigest()[:10]}"


@pages.page("/static/<name>", PUBLIC)
def file(name: str) -> Response:
    return send_from_directory(_FOLDER, name, max_age=365 * 86400)
