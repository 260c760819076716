"""Routes for runs."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Annotated, Any, Literal

from flask import Blueprint, Response, request
from msgspec import Raw
from pydantic import Field, field_validator
from werkzeug.exceptions import RequestEntityTooLarge

from jurat import jsonio
from jurat.errors import InputError, PipelineError
from jurat.reports import FORMATS
from jurat.reports.records import record
from jurat.results import Trial, TrialStatus
from jurat.spec.plan import Plan
from jurat.spec.source import Source
from jurat.spec.validation import Name, Settings
from jurat_api.replies import as_json, parse, store
from jurat_models import datasets, runs, summaries, trials

MAX_BODY = 64 * 2**20
MAX_ID = 2**63 - 1
_PAGE_BYTES = 8 * 2**20
_BLOCK = 2**16
_RUN = f"/runs/<int(max={MAX_ID}):run_id>"
routes = Blueprint("runs", __name__)
Id = Annotated[int, Field(ge=0, le=MAX_ID)]


class NewRun(Settings):
    pipeline: Any
    files: dict[str, str] = Field(default_factory=dict)
    datasets: dict[str, Id] = Field(default_factory=dict)
    targets: list[str] = Field(default_factory=list)
    trigger: Literal["manual", "auto", "ci"] = "manual"
    by: Name | None = None
    git_commit: Name | None = None

    @field_validator("pipeline")
    @classmethod
    def _text_or_mapping(cls, pipeline: object) -> object:
        if not isinstance(pipeline, str | dict):
            raise ValueError("must be the pipeline's YAML text, or its mapping.")
        return pipeline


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


@routes.post("/runs")
def start() -> Response:
    data = request.stream.read(MAX_BODY + 1)
    if len(data) > MAX_BODY:
        raise RequestEntityTooLarge(f"The body is over {MAX_BODY >> 20} MiB. Upload the rows to /api/v1/datasets.")
    try:
        body = parse(NewRun, jsonio.loads(data), "body")
    except ValueError as error:
        raise InputError(f"The body must be a JSON object with a `pipeline` ({error}).") from None
    plan = Plan(Source.sent(body.pipeline, "pipeline", body.files), body.targets)
    ids = {path: _dataset_id(body, path, id_field) for path, id_field in plan.datasets.items()}
    origin = {"trigger": body.trigger, "triggered_by": body.by, "git_commit": body.git_commit}
    run_id = runs.start(store(), plan, ids, origin)
    reply = as_json(summaries.summary(store(), run_id), 202)
    reply.location = f"{request.script_root}{request.path}/{run_id}"
    return reply


def _dataset_id(body: NewRun, path: str, id_field: str) -> int:
    if path in body.datasets:
        return body.datasets[path]
    if path in body.files:
        return datasets.add(store(), BytesIO(body.files[path].encode()), path, id_field).id
    raise PipelineError(
        f'The dataset "{path}" was not sent. Upload it to /api/v1/datasets, and give its id in `datasets`.'
    )


@routes.get("/runs")
def newest() -> Response:
    page = parse(RunsPage, request.args.to_dict(), "query")
    filters = page.model_dump(include={"project", "state"}, exclude_none=True)
    found = summaries.newest(store(), page.limit + 1, page.cursor, **filters)
    items = found[: page.limit]
    return as_json({"items": items, "next": str(items[-1]["id"]) if len(found) > page.limit else None})


@routes.get(_RUN)
def summary(run_id: int) -> Response:
    return as_json(summaries.summary(store(), run_id))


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
    runs.resume(store(), run_id)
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
    name, source = request.args.get("format", "jsonl"), store()
    if name not in FORMATS:
        raise InputError(f'There is no format called "{name}". Choose from: {", ".join(FORMATS)}.')

    def of(target: str, status: str | None) -> Iterator[Trial]:
        return (trial for _, trial in trials.read(source, run_id, target, status))

    chosen = FORMATS[name]
    reply = Response(_blocks(chosen.write(summaries.summary(source, run_id), of)), content_type=chosen.media_type)
    reply.headers["Content-Disposition"] = f'attachment; filename="run_{run_id}{chosen.suffix}"'
    return reply


def _blocks(pieces: Iterable[str]) -> Iterator[bytes]:
    block = bytearray()
    for piece in pieces:
        block += piece.encode()
        if len(block) > _BLOCK:
            yield bytes(block)
            block.clear()
    yield bytes(block)
