"""One worker's share of one run: the chunks it holds, and the loop that flushes them."""

import asyncio
import logging
import socket
from collections import Counter, deque
from contextlib import suppress
from math import inf
from secrets import token_hex

from msgspec import convert

from jurat.calls.endpoint import Terms
from jurat.calls.health import Condition
from jurat.calls.network import Network
from jurat.cost.budget import Budget
from jurat.counts import series
from jurat.engine import Engine
from jurat.errors import Conflict, PipelineError, Unavailable
from jurat_models import recording, runs
from jurat_models.leases import Claim
from jurat_models.recipes import Recipe
from jurat_models.recording import Progress
from jurat_models.spending import Purse
from jurat_models.store import Store
from jurat_workers.cache import BatchedCache
from jurat_workers.holding import Holding, Job

log = logging.getLogger(__name__)

FLUSH_EVERY = 0.75
_WHILE_STOPPING = 0.2
_IDLE_FLUSHES = 4  # how long it outlives its last chunk, to keep what it knows of the endpoints


class Shift:
    def __init__(self, store: Store, network: Network, recipe: Recipe, first: Claim) -> None:
        self._store = store
        self._network = network
        self._plan = recipe.plan
        self._watched = recipe.watched
        self._run_id = first.run_id
        self._urged = asyncio.Event()
        self._name = token_hex(8)
        self._budget = Budget(self._urged.set) if first.capped else None
        self._cache = BatchedCache(store) if recipe.setup.cache else None
        terms = Terms(recipe.prices, recipe.folder, self._budget, self._cache, recipe.setup.cache_scope)
        terms.resumed, terms.replay = first.resumes > 0, recipe.setup.replay
        self._engine = Engine(recipe.plan, network, terms)
        self._engine.learn(convert(first.endpoints, dict[str, Condition]))
        self.holdings: list[Holding] = []
        self._urged.set()
        self._wanted = True
        self.over = False
        self._feeding: asyncio.Task[None] | None = None
        self.task = asyncio.create_task(self._keep_flushing())

    def hold(self, claim: Claim, jobs: deque[Job]) -> Holding:
        """Start the jobs. The holding is released once the chunk is recorded or lost."""
        holding = Holding(claim, self._plan, self._engine, jobs, self._chunk_ended)
        self.holdings.append(holding)
        if not jobs:
            self._urged.set()
        elif self._feeding is None or self._feeding.done():
            self._feeding = asyncio.create_task(self._feed())
        return holding

    def stop(self, grace: float = inf) -> None:
        """Start no more calls. Those in flight will be billed anyway, so they get `grace` seconds to finish."""
        self._wanted = False
        for holding in self.holdings:
            holding.wind_down(grace)
        self._urged.set()

    async def _feed(self) -> None:
        """Start trials in order, taking turns with other runs."""
        while any(holding.start_next() for holding in self.holdings):
            await self._network.pacer.turn(self._engine)
        if any(holding.state != "leased" for holding in self.holdings):
            self._urged.set()

    def _chunk_ended(self) -> None:
        """A flush brings more work, which is no use while there are trials yet to start."""
        if self._feeding is None or self._feeding.done():
            self._urged.set()

    async def _keep_flushing(self) -> None:
        idle = 0
        try:
            while self.holdings or (self._wanted and idle < _IDLE_FLUSHES):
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._urged.wait(), FLUSH_EVERY if self._wanted else _WHILE_STOPPING)
                if not self._wanted:
                    self.stop()
                self._urged.clear()
                idle = 0 if self.holdings else idle + 1
                if self.holdings:
                    await self._flush()
        except Exception as error:
            await asyncio.to_thread(give_up, self._store, self._run_id, error)
        finally:
            self.over = True
            for holding in self.holdings:
                holding.stop()
                holding.released.set()
            await self._engine.close()

    async def _flush(self) -> None:
        holdings = list(self.holdings)
        try:
            reports = [holding.report() for holding in holdings]
            purse = self._purse(any(report.state == "leased" for report in reports))
            if self._cache:
                await self._cache.write()
            known = self._engine.conditions()
            standing = await asyncio.to_thread(recording.flush, self._store, reports, known, purse, self._watched)
        except Unavailable as error:
            log.warning("%s. Results are held until it is back.", error)
            await asyncio.sleep(FLUSH_EVERY)
            return
        for holding, report in zip(holdings, reports, strict=True):
            holding.stored(report)
            if report.claim.chunk_id not in standing.lost:
                self._count(report)
            if report.state != "leased" or report.claim.chunk_id in standing.lost:
                holding.stop()
                holding.released.set()
                self.holdings.remove(holding)
        if self._budget:
            self._budget.allow(standing.allowance)
        if standing.wanted:
            self._engine.learn(standing.endpoints)
        elif self._wanted:
            self.stop()

    def _count(self, report: Progress) -> None:
        for status, times in Counter(trial.status for trial in report.trials.values()).items():
            if status != "PENDING":
                self._network.counts[series("trials", status.lower())] += times

    def _purse(self, working: bool) -> Purse | None:
        if self._budget is None:
            return None
        return Purse(self._name, self._budget.spent, *self._budget.offer_back(working=working))


def give_up(store: Store, run_id: int, error: Exception) -> None:
    """Stop a run that would only fail the same way again. It can be resumed."""
    worker = f"The worker on {socket.gethostname()}"
    if isinstance(error, PipelineError):  # it was valid where it was submitted, so this worker lacks something
        state, reason = "paused", f"{worker} lacks a plugin, or is of another version: {error}"
    else:
        state, reason = "error", f"{worker} could not go on: {type(error).__name__}: {str(error)[:500]}"
    log.error("Run %s: %s", run_id, reason, exc_info=error if state == "error" else None)
    with suppress(Conflict, Unavailable):
        runs.stop(store, run_id, state, reason)
