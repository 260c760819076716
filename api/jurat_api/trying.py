"""The route that tries a check on sample answers."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from flask import Response
from pydantic import Field

from jurat.calls.endpoint import Terms
from jurat.calls.network import Network
from jurat.errors import Refused, Unavailable
from jurat.results import Trial
from jurat.spec.plan import Plan
from jurat.spec.source import Source
from jurat.trying import as_row, lone_check, try_rows
from jurat_api import guard, submissions
from jurat_api.calling import on_the_network
from jurat_api.fields import Acted, Request
from jurat_api.replies import MAX_BODY, as_page, mode, store
from jurat_api.routing import RUNNER, Routes
from jurat_models import audit, projects, recipes, spending, versions
from jurat_models.permits import ARRIVALS

_DEADLINE = 60
_PATIENCE = 5  # seconds without a sandbox worker
routes = Routes("trying")


class Example(Request):
    answer: Any
    row: dict[str, Any] = Field({})


class Attempt(Acted):
    check: dict[str, Any] = Field(description="As a pipeline writes it.")
    files: dict[str, str] = Field({}, description="Path to text, in place of the version's own.")
    examples: Annotated[list[Example], Field(min_length=1, max_length=50)]


@routes.post("/versions/<id:version_id>/try", RUNNER, "Page[Check]", most_bytes=MAX_BODY)
def attempt(version_id: int, body: Attempt) -> Response:
    """Put a check to sample answers, with the version's judges and files. No target is called, and no run is stored."""
    version = versions.whole(store(), version_id)
    project, files = version["project"], Source.sent({}, "check", version["files"] | body.files)
    plan = lone_check(body.check, version["pipeline"], files.text)
    vouched = list(plan.pipeline.judges.values()) if version["arrival"] == "operator" else []
    _, doubted = submissions.vet(plan, project, max(version["arrival"], mode().arrival, key=ARRIVALS.index), vouched)
    recipe = recipes.Recipe(plan, recipes.Setup([], {}, recipes.priced(plan.endpoints, doubted)), store())
    with store().read() as db:
        recipe.refuse_to_run(spending.cap_for(db, project, None))
    rows = [as_row(each.answer, each.row) for each in body.examples]
    trials: list[Trial] = []
    try:
        on_the_network(partial(_try, plan, rows, Terms(recipe.prices, tries=1, keeps_prints=True), trials))
    finally:
        with store().write() as work:
            nanos = sum(each.judge_spend.nano_usd for each in trials if each.judge_spend)
            projects.charge(work.db, project, cost := nanos / 1e9)
            audit.note(work.db, guard.named(body.by), "check.tried", {"id": version_id, "cost_usd": cost}, project)
    return as_page([each.checks[0] for each in trials])  # type: ignore[misc]


async def _try(plan: Plan, rows: Sequence[dict[str, Any]], terms: Terms, trials: list[Trial], network: Network) -> None:
    work = asyncio.create_task(try_rows(plan, rows, network, terms, trials.extend))
    try:
        for _ in range(_DEADLINE // _PATIENCE):
            if (await asyncio.wait([work], timeout=_PATIENCE))[0]:
                work.result()
                return
            if waiting := network.sandbox.waiting:
                raise Unavailable(f"The check could not be tried: {waiting}.")
        raise Refused(f"The check took over {_DEADLINE} s. Try fewer examples.")
    finally:
        work.cancel()
        await asyncio.wait([work])
