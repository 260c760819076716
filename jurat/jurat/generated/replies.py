"""Reading what comes back from the sandbox. None of it is trusted, and there is no default verdict."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, convert

from jurat import jsonio
from jurat.errors import clip
from jurat.results import Verdict
from jurat_sandbox import wire

MAX_REPLY = (wire.MAX_ROWS + 1) * (wire.MAX_RESULT + 1)
_LONGEST_DETAIL = 1000
_Reason = Annotated[str, Meta(min_length=1, max_length=_LONGEST_DETAIL)]
_SHAPE = "`passed` must be True or False, `score` from 0 to 1, `message` text and `evidence` a dict"


class Head(Struct):
    layers: list[str]
    stopped: _Reason | None
    refused: _Reason | None


class _Result(Struct, gc=False):
    passed: bool
    score: Annotated[float, Meta(ge=-1e-9, le=1 + 1e-9)] | None = None
    severity: Literal["info", "warn", "fail"] | None = None
    message: str | None = None
    evidence: dict[str, Any] | None = None


class _Line(Struct, gc=False):
    result: Any = None
    error: str | None = None
    printed: str = ""


def split(reply: str, rows: int) -> tuple[Head, list[str]]:
    """The head, and a line for each of the first rows. Raises ValueError unless it fits a batch of `rows`."""
    if len(reply) > MAX_REPLY:
        raise ValueError("it is too long")
    first, *lines = reply.split("\n")
    head = msgspec.json.decode(first, type=Head)
    head.layers = [name for name in wire.LAYERS if name in head.layers]
    if not head.refused and not min(1, rows) <= len(lines) + bool(head.stopped) <= rows:
        raise ValueError(f"it has {len(lines)} results for {rows} rows")
    return head, lines


def verdict(line: str, *, keeps_prints: bool) -> Verdict:
    try:
        if len(line) > wire.MAX_RESULT:
            raise ValueError("it is too long")
        given = convert(jsonio.loads(line), _Line)
    except ValueError as error:
        return Verdict("ERROR", clip(f"the check's result cannot be read: {error}"))
    found = (
        Verdict("ERROR", clip(f"the check failed: {given.error}", _LONGEST_DETAIL))
        if given.error
        else _of(given.result)
    )
    if keeps_prints and given.printed:
        found.evidence = (found.evidence or {}) | {"printed": given.printed}
    return found


def _of(returned: Any) -> Verdict:
    try:
        result = convert(returned, _Result)
    except msgspec.ValidationError as error:
        return Verdict("ERROR", f"the check's result is malformed ({clip(str(error))}): {_SHAPE}")
    score = None if result.score is None else min(1.0, max(0.0, round(result.score, 9)))  # as nine ninths may need
    detail = clip(result.message or f"the check {'passed' if result.passed else 'failed'} it", _LONGEST_DETAIL)
    found = Verdict("PASS" if result.passed else "FAIL", detail, score=score, evidence=result.evidence or None)
    found.severity = result.severity
    return found
