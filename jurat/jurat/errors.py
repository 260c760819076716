"""The exceptions that Jurat raises. Each message says where, what, and what to do."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jurat.sdk.validation import ValidationReport

MOST_PROBLEMS = 10


class JuratError(Exception):
    """The base of them all. `status` and `slug` carry one across the HTTP API."""

    status = 500
    slug = "error"


class InputError(JuratError):
    """A request, option or setting cannot be used."""

    status = 400
    slug = "invalid-input"


class PipelineError(InputError):
    """The pipeline, or a file that it names, is invalid."""

    status = 422
    slug = "invalid-pipeline"


class DatasetError(InputError):
    """A dataset is unreadable, or lacks what the pipeline needs."""

    status = 422
    slug = "invalid-dataset"
    report: "ValidationReport | None" = None  # where `evaluate` validated the rows


class ConfigError(InputError):
    """The configuration, or an argument that overrides it, is invalid."""

    slug = "invalid-config"


class BadArgument(ConfigError, DatasetError):
    """`evaluate` cannot use a setting. It is both kinds, so that one `except` catches all bad input."""

    slug = "invalid-argument"


class RegistryError(InputError, ValueError):
    """A name is taken, or what is registered under it is incomplete."""

    slug = "invalid-registration"


class Refused(InputError):
    """The request is well formed, but what it says cannot be done."""

    status = 422
    slug = "refused"


class Unauthorized(JuratError):
    """A credential is missing, wrong, expired or revoked."""

    status = 401
    slug = "unauthorized"


class Forbidden(JuratError):
    """The caller is known, and may not do this."""

    status = 403
    slug = "forbidden"


class Throttled(JuratError):
    """There were too many attempts."""

    status = 429
    slug = "throttled"
    retry_after = 0


class NotFound(JuratError):
    """There is no such thing, or none that the caller may see."""

    status = 404
    slug = "not-found"


class Conflict(JuratError):
    """The state of the run, report or version does not allow this."""

    status = 409
    slug = "conflict"


class Unavailable(JuratError):
    """The server or its database cannot be reached."""

    status = 503
    slug = "unavailable"


class WrongSchema(Unavailable):
    """The database is not of this release's format."""

    slug = "wrong-schema"


class Problems:
    """Collects what is wrong with a file, so that one attempt reports more than the first fault."""

    def __init__(self, error: type[JuratError]) -> None:
        self._error = error
        self._lines: list[str] = []

    def add(self, line: str) -> None:
        if line in self._lines:
            return
        if len(self._lines) == MOST_PROBLEMS:
            raise self._error("\n".join([*self._lines, "There are more problems. Fix these first."]))
        self._lines.append(line)

    def raise_any(self) -> None:
        if self._lines:
            raise self._error("\n".join(self._lines))


@contextmanager
def needs_extra(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(f"This needs {error.name}, which is not installed: pip install 'jurat[{name}]'") from None


def counted(count: float, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the likely intended name, or else lists the choices."""
    from difflib import get_close_matches

    names = {name.lower(): name for name in known}
    if close := get_close_matches(word.lower(), names, n=1, cutoff=0.7):
        return f'Did you mean "{names[close[0]]}"?'
    if not names:
        return "There are none to choose from."
    return f"Choose from: {clip(', '.join(names.values()), 400)}."


def clip(text: str, length: int = 200) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def quote(text: str, length: int = 80) -> str:
    return f'"{clip(text, length)}"'
