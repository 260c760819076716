"""Open mode has no login, so a web page in the user's browser must not be able to drive it."""

from urllib.parse import urlsplit

from flask import request
from werkzeug.exceptions import Forbidden

from jurat.hosts import is_loopback


def refuse_other_sites() -> None:
    # A foreign Host is what a page sends after pointing its own name at this machine.
    if not is_loopback(urlsplit(f"//{request.host}").hostname or ""):
        raise Forbidden("This server answers only to a loopback address. Use 127.0.0.1 or localhost.")
    if request.headers.get("Origin", request.host_url).rstrip("/") != request.host_url.rstrip("/"):
        raise Forbidden("This server takes no requests from other sites' pages.")
