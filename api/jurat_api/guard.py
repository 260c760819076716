"""What a caller over a socket may not do."""

import os
import shlex
from itertools import groupby
from urllib.parse import urlsplit

from flask import current_app, request
from werkzeug.exceptions import Forbidden

from jurat.hosts import is_loopback
from jurat.spec.plan import Plan

ALLOWED_PROGRAMS = "JURAT_ALLOW_PROGRAMS"


def refuse_other_sites() -> None:
    """Open mode has no login, so a web page in the user's browser must not be able to drive it."""
    # A foreign Host is what a page sends after pointing its own name at this machine.
    if not is_loopback(urlsplit(f"//{request.host}").hostname or ""):
        raise Forbidden("This server answers only to a loopback address. Use 127.0.0.1 or localhost.")
    if request.headers.get("Origin", request.host_url).rstrip("/") != request.host_url.rstrip("/"):
        raise Forbidden("This server takes no requests from other sites' pages.")


def is_operator() -> bool:
    """Whether the app is mounted inside the operator's own command, with no socket in between."""
    return bool(current_app.config["OPERATOR"])


def refuse_unlisted_programs(plan: Plan) -> None:
    if is_operator():
        return
    lexer = shlex.shlex(os.environ.get(ALLOWED_PROGRAMS, ""), posix=True, punctuation_chars=";")
    lexer.whitespace_split = True
    allowed = [shlex.join(words) for between, words in groupby(lexer, lambda word: word == ";") if not between]
    for label, spec in plan.endpoints.items():
        if (program := spec.program()) and program not in allowed:
            raise Forbidden(
                f"The {label} would run `{program}` on the server. Its operator must list it in {ALLOWED_PROGRAMS}."
            )
