"""The route that tries a check on sample answers."""

import asyncio
from collections.abc import Coroutine
from typing import Annotated, Any

from flask import Response
from pydantic import Field

from jurat.calls.endpoint import Terms
from jurat.calls.network import Network
from jurat.errors import Refused, Unavailable, clip
from jurat.results import Trial
from jurat.spec.plan import Plan
from jurat.spec.source import Source
from jurat.trying import Batches, as_row, lone_check, put_to_their_tests, try_batches, try_rows
from jurat_api import guard, submissions
from jurat_api.calling import Result, on_the_network
from jurat_api.fields import Acted, Request
from jurat_api.replies import MAX_BODY, as_page, mode, store
from jurat_api.routing import RUNNER, Routes
from jurat_models import audit, projects, recipes, spending, versions
from jurat_models.permits import least_trusted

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
    _, doubted = submissions.vet(plan, project, least_trusted(version["arrival"], mode().arrival), vouched)
    recipe = recipes.Recipe(plan, recipes.Setup([], {}, recipes.priced(plan.endpoints, doubted)), store())
    with store().read() as db:
        recipe.refuse_to_run(spending.cap_for(db, project, None))
    rows = [as_row(each.answer, each.row) for each in body.examples]
    trials: list[Trial] = []
    try:
        terms = Terms(recipe.prices, tries=1, keeps_prints=True)
        on_the_network(lambda network: _in_time(try_rows(plan, rows, network, terms, trials.extend), network))
    finally:
        with store().write() as work:
            nanos = sum(each.judge_spend.nano_usd for each in trials if each.judge_spend)
            projects.charge(work.db, project, cost := nanos / 1e9)
            audit.note(work.db, guard.named(body.by), "check.tried", {"id": version_id, "cost_usd": cost}, project)
    return as_page([each.checks[0] for each in trials])  # type: ignore[misc]


def refuse_unproven(version_id: int) -> None:
    """A generated check must pass its own tests, whether it was built, imported or edited."""

    def run(batches: Batches, terms: Terms) -> list[list[Trial]]:
        return on_the_network(lambda network: _in_time(try_batches(batches, network, terms), network))

    plan = Plan(versions.source_of(versions.whole(store(), version_id)))
    for name, results in put_to_their_tests(plan, run, only_generated=True):
        for number, (test, verdict) in enumerate(results, 1):
            if verdict.status != test.expect.upper():
                said = f"should {test.expect}, but is {verdict.status}: {clip(verdict.detail)}"
                raise Refused(f'Test {number} of the check "{name}" {said}. Correct it; `jurat check test` runs them.')


async def _in_time(trying: Coroutine[Any, Any, Result], network: Network) -> Result:
    work = asyncio.create_task(trying)
    try:
        for _ in range(_DEADLINE // _PATIENCE):
            if (await asyncio.wait([work], timeout=_PATIENCE))[0]:
                return work.result()
            if waiting := network.sandbox.waiting:
                raise Unavailable(f"The check could not be tried: {waiting}.")
        raise Refused(f"The check took over {_DEADLINE} s. Try fewer examples.")
    finally:
        work.cancel()
        await asyncio.wait([work])
