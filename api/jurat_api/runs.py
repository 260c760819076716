"""Routes that follow, stop, resume and export runs."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

from flask import Blueprint, Response, request
from msgspec import Raw
from pydantic import Field, PositiveInt

from jurat import jsonio
from jurat.errors import InputError
from jurat.reports import FORMATS
from jurat.reports.digest import with_reliability
from jurat.reports.records import Trials, record
from jurat.results import TrialStatus
from jurat.spec.validation import Settings
from jurat_api.replies import MAX_ID, Dollars, Id, as_json, json_body, parse, store
from jurat_models import runs, summaries, trials

_PAGE_BYTES = 8 * 2**20
_BLOCK = 2**16
_RUN = f"/runs/<int(max={MAX_ID}):run_id>"
routes = Blueprint("runs", __name__)


class Resumption(Settings):
    max_cost: Dollars | None = None


class Repeats(Settings):
    pass_k: PositiveInt


class Page(Settings):
    limit: Annotated[int, Field(ge=1, le=1000)] = 100


class RunsPage(Page):
    cursor: Id | None = None
    project: str | None = None
    state: Literal["queued", "running", "paused", "complete", "cancelled", "error"] | None = None


class ResultsPage(Page):
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,6}-[0-9]{1,18}$")] | None = None
    target: str | None = None
    status: TrialStatus | None = None


@routes.get("/runs")
def newest() -> Response:
    page = parse(RunsPage, request.args.to_dict(), "query")
    filters = page.model_dump(include={"project", "state"}, exclude_none=True)
    found = summaries.newest(store(), page.limit + 1, page.cursor, **filters)
    items = found[: page.limit]
    return as_json({"items": items, "next": str(items[-1]["id"]) if len(found) > page.limit else None})


@routes.get(_RUN)
def summary(run_id: int) -> Response:
    found, k = summaries.summary(store(), run_id), _pass_k()
    return as_json(with_reliability(found, _trials_of(run_id), k) if k else found)


def _pass_k() -> int | None:
    return parse(Repeats, {"pass_k": request.args["pass_k"]}, "query").pass_k if "pass_k" in request.args else None


def _trials_of(run_id: int) -> Trials:
    source = store()  # a streamed reply outlives its request
    return lambda target, status: (trial for _, trial in trials.read(source, run_id, target, status))


@routes.post(f"{_RUN}/pause")
def pause(run_id: int) -> Response:
    runs.stop(store(), run_id, "paused", "It was paused on request.")
    return summary(run_id)


@routes.post(f"{_RUN}/cancel")
def cancel(run_id: int) -> Response:
    runs.stop(store(), run_id, "cancelled")
    return summary(run_id)


@routes.post(f"{_RUN}/resume")
def resume(run_id: int) -> Response:
    runs.resume(store(), run_id, json_body(Resumption).max_cost)
    return summary(run_id)


@routes.get(f"{_RUN}/results")
def results(run_id: int) -> Response:
    page = parse(ResultsPage, request.args.to_dict(), "query")
    lane, number = map(int, page.cursor.split("-")) if page.cursor else (0, -1)
    items: list[Raw] = []
    size, cursor = 0, None
    for place, trial in trials.read(store(), run_id, page.target, page.status, (lane, number)):
        if len(items) == page.limit or size > _PAGE_BYTES:
            return as_json({"items": items, "next": cursor})
        items.append(Raw(jsonio.dumps(record(trial))))
        size, cursor = size + len(items[-1]), f"{place[0]}-{place[1]}"
    return as_json({"items": items, "next": None})


@routes.get(f"{_RUN}/export")
def export(run_id: int) -> Response:
    name = request.args.get("format", "jsonl")
    try:
        chosen = FORMATS.find(name)
    except ValueError as error:
        raise InputError(f"format: {error}") from None

    found, of = summaries.summary(store(), run_id), _trials_of(run_id)
    if name in ("json", "md", "html"):
        with_reliability(found, of, _pass_k() or 2)
    reply = Response(_blocks(chosen.write(found, of)), content_type=chosen.media_type)
    reply.headers["Content-Disposition"] = f'attachment; filename="run_{run_id}{chosen.suffix}"'
    return reply


def _blocks(pieces: Iterable[str | bytes]) -> Iterator[bytes]:
    block = bytearray()
    for piece in pieces:
        block += piece.encode() if isinstance(piece, str) else piece
        if len(block) > _BLOCK:
            yield bytes(block)
            block.clear()
    yield bytes(block)
