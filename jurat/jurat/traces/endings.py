"""Whether a logged call failed, or its answer is unfinished. Either is an error, and no score."""

from typing import Any

from jurat import jsonio
from jurat.adapters.replies import mark_ending
from jurat.errors import clip
from jurat.results import Answer
from jurat.traces.naming import Record

_NO_ERROR = ("false", "0", "no", "none", "null", "ok", "nan")
_FAILED = ("error", "errored", "failure", "failed", "expired", "canceled", "cancelled", "timeout")


def cut_short(ending: Any) -> str | None:
    mark_ending(answer := Answer(), ending, "the limit")
    return answer.error


def trouble(fields: Record) -> str | None:
    """`fields` are a record's or a response's, by their meaning."""
    error, status = fields.get("error"), str(fields.get("status") or fields.get("kind")).lower()
    if error and str(error).strip().lower() not in _NO_ERROR:
        said = error.get("message") or error if isinstance(error, dict) else error
        return f"the call failed ({clip(jsonio.as_text(said), 200)})"
    if status in _FAILED or (len(status) == 3 and "400" <= status <= "599"):
        return f"the call failed (its status is {status})"
    return cut_short(fields["ending"]) if "ending" in fields else None
