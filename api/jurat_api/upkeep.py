"""Routes for whoever keeps the system: its health, curbs on endpoints, retention and erasure."""

from typing import Annotated

from flask import Response
from msgspec.structs import asdict
from pydantic import Field

from jurat.errors import Refused
from jurat.hosts import host_pattern
from jurat_api import guard
from jurat_api.fields import Acted, Reason, Word
from jurat_api.replies import as_json, as_page, store
from jurat_api.routing import VIEWER, Needs, Routes
from jurat_models import curbs, erasure, retention

_OVERSEER = Needs("admin", everywhere=True)
Rate = Annotated[float, Field(gt=0, le=1e12)]
routes = Routes("upkeep")


class NewCurb(Acted):
    pattern: Word = Field(description="A host, such as api.openai.com or *.example.com.")
    model: Word | None = Field(None, description="A glob. By default, each of its models.")
    halted: Reason | None = Field(None, description="Why no call may be made.")
    concurrency: Annotated[int, Field(ge=1, le=10**6)] | None = None
    requests_per_minute: Rate | None = None
    tokens_per_minute: Rate | None = None


class Pruning(Acted):
    older_than_days: Annotated[float, Field(gt=0, le=10**5)]
    project: Word | None = None
    dry_run: bool = False


class Erasure(Acted):
    reason: Reason


@routes.get("/doctor", _OVERSEER, "Page[Finding]")
def doctor() -> Response:
    """Check the database, schema, broker, workers and sandbox."""
    from jurat_workers.doctor import examine

    return as_page([each._asdict() for each in examine(store())])


@routes.get("/curbs", VIEWER._replace(everywhere=True), "Page[Curb]")
def in_force() -> Response:
    """The caps and halts on endpoints."""
    return as_page(list(map(asdict, curbs.in_force(store()))))


@routes.post("/curbs", _OVERSEER, {201: "Curb"})
def curb(body: NewCurb) -> Response:
    """Cap or halt an endpoint, over any pipeline's limits. Workers obey within two seconds."""
    terms = body.model_dump(exclude={"by"}, exclude_none=True)
    if not terms.keys() - {"pattern", "model"}:
        raise Refused("Give a limit, or a reason to halt it.")
    try:
        terms["pattern"] = host_pattern(body.pattern)
    except ValueError as error:
        raise Refused(f'"{body.pattern}" {error}') from None
    return as_json(curbs.add(store(), guard.named(body.by), terms), 201)


@routes.route("DELETE", "/curbs/<id:curb_id>", _OVERSEER, "Curb")
def lift(curb_id: int) -> Response:
    """Lift one. Runs that it paused must be resumed."""
    return as_json(curbs.lift(store(), guard.actor(), curb_id))


@routes.post("/prune", _OVERSEER, "Pruned")
def prune(body: Pruning) -> Response:
    """Delete old runs, and the datasets that nothing uses. Signed reports are spared."""
    found = retention.prune(store(), guard.named(body.by), body.older_than_days, body.project, dry_run=body.dry_run)
    return as_json(found._asdict())


@routes.post("/runs/<id:run_id>/erase", _OVERSEER._replace(person=True), "Erased")
def erase_run(run_id: int, body: Erasure) -> Response:
    """Erase its inputs, answers and reasons, and their copies in other runs. Hashes and figures remain."""
    return as_json({"runs": erasure.erase_run(store(), guard.named(body.by), run_id, body.reason)})


@routes.post("/datasets/<id:dataset_id>/erase", _OVERSEER._replace(person=True), "Erased")
def erase_dataset(dataset_id: int, body: Erasure) -> Response:
    """Erase its rows, and the text of every run of it."""
    return as_json({"runs": erasure.erase_dataset(store(), guard.named(body.by), dataset_id, body.reason)})
