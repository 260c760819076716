"""A whole build: its stages, side by side, and the account that it gives of itself."""

import asyncio
from collections.abc import Sequence
from functools import partial
from posixpath import normpath
from typing import Any

from jurat import jsonio
from jurat.builder import intents, keywords
from jurat.builder.asking import Model
from jurat.builder.assembly import Assembly
from jurat.builder.commission import BUILDER, Json
from jurat.builder.crafting import Crafted, Workbench, background
from jurat.builder.intents import MOST_EACH, Intent
from jurat.builder.proving import Prover
from jurat.builder.site import Bound, Rows, Site
from jurat.calls.endpoint import Endpoint, Terms
from jurat.calls.network import Network
from jurat.calls.secrets import Secrets
from jurat.concurrency import side_by_side
from jurat.cost.meter import total_usd
from jurat.errors import Refused, clip
from jurat.requirements import Requirement
from jurat.results import Spend
from jurat.spec.plan import Plan
from jurat.spec.source import Source
from jurat.spec.tracing import references

_BATCH = 5  # requirements in one call: enough for context, and few enough that a small model keeps them apart


class Build:
    def __init__(self, site: Site, rows: Rows | None, network: Network, terms: Terms) -> None:
        self._site, self._rows, self._network, self._terms = site, rows, network, terms
        self._assembly = Assembly(site)
        self._spend = Spend()
        self._prover = Prover(network, terms, {site.judge_name: site.judge} if site.judge else {})
        self._model: Model | None = None
        self._bound: Bound | None = None
        self._made: dict[str, tuple[list[Crafted], list[Json]]] = {}

    def progress(self) -> Json:
        spends = {"builder": self._spend, "judge": self._prover.spend}
        return {
            "progress": {"done": len(self._made), "total": len(self._assembly.to_build)},
            "waiting": self._network.sandbox.waiting,
            "cost_usd": total_usd(list(spends.values())),
            "spend": {name: each.summary() for name, each in spends.items()},
        }

    async def run(self) -> Json:
        """The pipeline, the files to write and to remove, and the report. Raises InputError if there is none."""
        site, wanted = self._site, self._assembly.to_build
        for label, spec in site.endpoints.items() if wanted else ():
            if problem := Secrets(spec.secret_names()).problem():
                raise Refused(
                    f"The build cannot use the {label}: {problem.replace('the run', 'the build')}, or use --offline."
                )
        if self._rows:
            self._bound = await asyncio.to_thread(site.survey, self._rows)
        endpoints = []
        if wanted and site.endpoints:
            endpoints = [Endpoint(site.endpoints[BUILDER], self._terms.prices.get(BUILDER), self._network, self._terms)]
            self._model = Model(endpoints[0], self._spend)
        try:
            await side_by_side([self._build(wanted[start : start + _BATCH]) for start in range(0, len(wanted), _BATCH)])
        finally:
            self._network.leave(endpoints)
            await asyncio.gather(*(each.close() for each in endpoints))
        return await asyncio.to_thread(self._result)

    async def _build(self, batch: Sequence[Requirement]) -> None:
        by_keyword = partial(keywords.intents_for, grounding=self._site.grounding)
        if self._model is None:
            found = [intent for each in batch for intent in by_keyword(each)]
        else:
            found = await intents.derive(self._model, batch, background(self._site, self._bound), by_keyword)
        await side_by_side([self._cover(each, [one for one in found if one.requirement is each]) for each in batch])

    async def _cover(self, requirement: Requirement, found: list[Intent]) -> None:
        testable = [each for each in found if each.how not in ("none", "lost")]
        crafted = [Crafted(each, self._assembly.name_for(each)) for each in testable[: 2 * MOST_EACH]]
        await side_by_side(
            [Workbench(self._site, self._bound, self._model, self._prover, each).craft() for each in crafted]
        )
        missed = [
            (each.assertion, f"the model finds it untestable: {each.why}") for each in found if each.how == "none"
        ]
        missed += [
            (each.assertion, "the requirement demands too many things. Split it") for each in testable[len(crafted) :]
        ]
        missed += [(each.intent.assertion, _why_not(each)) for each in crafted if each.check is None]
        noted = [{"assertion": assertion, "reason": reason} for assertion, reason in missed]
        self._made[requirement.id] = crafted, noted + [_lost(each) for each in found if each.how == "lost"]

    def _result(self) -> Json:
        site, assembly = self._site, self._assembly
        departed = assembly.drop_the_departed()
        for each in assembly.to_build:
            assembly.put(each, *self._made[each.id], self._bound)
        assembly.finish(self._bound)
        pipeline = jsonio.clean(assembly.pipeline)
        if not pipeline["suites"]:
            reasons = (
                f"{each.id}: {miss['reason']}"
                for each in site.requirements
                for miss in assembly.record_of(each).get("untested", ())
            )
            raise Refused(
                "\n".join(
                    ["No check could be built. Try a stronger model, or plainer requirements.", *list(reasons)[:5]]
                )
            )
        plan = Plan(Source.sent(pipeline, "the built pipeline", site.source.files | assembly.files))
        cited = {each.casefold() for each in references(plan)}
        report: Json = {
            "requirements": [self._account(each, cited) for each in site.requirements],
            "departed": departed,
        }
        needed = {normpath(path) for path in plan.source.files}
        removed = [path for path in assembly.dropped if path in site.source.files and normpath(path) not in needed]
        before = (site.previous.get("judges") or {}).get(site.judge_name, site.judge)
        report["judge_changed"] = bool(site.commission.judge) and before != site.judge
        return {"pipeline": pipeline, "files": assembly.files, "removed": removed, "report": report}

    def _account(self, requirement: Requirement, cited: set[str]) -> Json:
        record: Any = self._assembly.record_of(requirement)
        status, untested = self._assembly.statuses[requirement.id], record.get("untested", [])
        if requirement.id.casefold() not in cited:
            status, untested = (
                "untested",
                untested or [{"reason": "its checks were removed. Use --rebuild to get new ones"}],
            )
        checks = [] if status == "untested" else record.get("checks", [])
        return {
            "id": requirement.id,
            "text": clip(requirement.text, 300),
            "status": status,
            "checks": checks,
            "untested": untested,
        }


def _lost(intent: Intent) -> Json:
    return ({"assertion": intent.assertion} if intent.assertion else {}) | {"reason": intent.why}


def _why_not(made: Crafted) -> str:
    return "; ".join(f"{each['stage']}: {each['errors'][-1]}" for each in made.setbacks[-2:])
