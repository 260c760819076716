"""Logins that `jurat login` saved, by server. They are kept with the user's settings, not in a project's folder."""

import os
import time
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from pathlib import Path

import click

from jurat import InputError


def _file(server: str) -> Path:
    return Path(click.get_app_dir("jurat"), "logins", sha256(server.rstrip("/").encode()).hexdigest()[:32])


def saved(server: str) -> str | None:
    with suppress(OSError, ValueError):
        token, expires_at = _file(server).read_text().split()
        if datetime.fromisoformat(expires_at).timestamp() > time.time():
            return token
    return None


def save(server: str, token: str, expires_at: str) -> None:
    path = _file(server)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(f"{token} {expires_at}\n")
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Use `jurat login --print` instead.") from None


def forget(server: str) -> None:
    _file(server).unlink(missing_ok=True)
