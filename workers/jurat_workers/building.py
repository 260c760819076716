"""Carrying out a claimed build on the worker's event loop, and reporting on it as it goes."""

import asyncio
import logging
from functools import partial
from typing import Any

from jurat.builder.building import Build
from jurat.builder.commission import Commission
from jurat.builder.site import Site
from jurat.calls.endpoint import Terms
from jurat.calls.network import Network
from jurat.cost.budget import CRUMB, Budget
from jurat.errors import InputError, Unavailable
from jurat.results import cause
from jurat_models import builds, datasets, recipes
from jurat_models.builds import Claim
from jurat_models.store import Store

log = logging.getLogger(__name__)
_REPORT_EVERY = 0.5


class Building:
    def __init__(self, store: Store, network: Network, claim: Claim) -> None:
        self._store, self._network, self._claim = store, network, claim
        self._build: Build | None = None
        self._charged = 0.0
        self._budget = Budget(lambda: None) if claim.job.max_cost else None

    async def carry_out(self) -> None:
        """If it is cancelled, as when the worker stops, the build is handed back."""
        work = asyncio.create_task(self._work())
        outcome: dict[str, Any] = {"state": "cancelled" if self._store.standalone else "queued"}
        try:
            while not (await asyncio.wait([work], timeout=_REPORT_EVERY))[0]:
                if not await self._report({}):
                    return
                await self._keep_to_the_caps()
            outcome = work.result()
        except InputError as error:
            outcome = {"state": "error", "error": str(error)}
        except Exception as error:
            log.exception("Build %s failed", self._claim.id)
            outcome = {"state": "error", "error": f"The build failed: {cause(error)}"}
        finally:
            work.cancel()
            await self._report(outcome)

    async def _keep_to_the_caps(self) -> None:
        if self._budget is None or (cap := self._claim.job.max_cost) is None:
            return
        if self._budget.spent >= cap - CRUMB and self._budget.is_waited_for:
            raise InputError(f"The build reached its cap of ${cap:g}, and was stopped. Raise it, and build again.")
        if await asyncio.to_thread(builds.has_spent_its_projects_cap, self._store, self._claim):
            raise InputError("The build was stopped, since its project has reached its cap. An admin can raise it.")

    async def _work(self) -> dict[str, Any]:
        job = self._claim.job
        site = await asyncio.to_thread(lambda: Site(Commission(**job.commission)))
        rows = partial(datasets.all_rows, self._store, job.datasets[site.dataset]) if site.dataset else None
        if self._budget and job.max_cost:
            self._budget.allow(job.max_cost)
        terms = Terms(recipes.as_prices(job.prices), budget=self._budget)
        self._build = await asyncio.to_thread(Build, site, rows, self._network, terms)
        result = await self._build.run()
        outcome: dict[str, Any] = {"state": "complete", "result": result}
        try:
            if job.as_version and await self._report({}):
                outcome["version_id"] = await asyncio.to_thread(
                    builds.save_version, self._store, self._claim, result, site.source.files
                )
        except InputError as error:  # what was paid for can still be fetched
            outcome |= {"state": "error", "error": f"What was built cannot be stored as a version.\n{error}"}
        return outcome

    async def _report(self, outcome: dict[str, Any]) -> bool:
        progress = self._build.progress() if self._build else builds.NOT_BEGUN
        spent = sum(each["known_usd"] for each in (progress["spend"] or {}).values())
        newly, self._charged = spent - self._charged, spent
        try:
            return await asyncio.to_thread(builds.report, self._store, self._claim, progress, newly, outcome)
        except Unavailable as error:
            log.warning("%s. Build %s goes on.", error, self._claim.id)
            self._charged -= newly
            return True
