"""One worker's share of one run: the chunks it holds, and the loop that flushes them."""

import asyncio
import logging
from collections import deque
from contextlib import suppress

from msgspec import convert

from jurat.calls.health import Condition
from jurat.calls.network import Network
from jurat.engine import Engine
from jurat.errors import Conflict, Unavailable
from jurat.spec.plan import Plan
from jurat_models import recording, runs
from jurat_models.leases import Claim
from jurat_models.store import Store
from jurat_workers.holding import Holding, Job

log = logging.getLogger(__name__)

FLUSH_EVERY = 0.75
_WHILE_STOPPING = 0.1
_IDLE_FLUSHES = 4  # how long it outlives its last chunk, to keep what it knows of the endpoints


class Shift:
    def __init__(self, store: Store, network: Network, plan: Plan, first: Claim) -> None:
        self._store = store
        self._network = network
        self._plan = plan
        self._run_id = first.run_id
        self._engine = Engine(plan, network, resumed=first.resumes > 0)
        self._engine.learn(convert(first.endpoints, dict[str, Condition]))
        self.holdings: list[Holding] = []
        self._urged = asyncio.Event()
        self._urged.set()
        self._wanted = True
        self._feeding: asyncio.Task[None] | None = None
        self.task = asyncio.create_task(self._keep_flushing())

    def hold(self, claim: Claim, jobs: deque[Job]) -> Holding:
        """Start the jobs. The holding is released once the chunk is recorded or lost."""
        holding = Holding(claim, self._plan, self._engine, jobs, self._urged.set)
        self.holdings.append(holding)
        if not jobs:
            self._urged.set()
        elif self._feeding is None or self._feeding.done():
            self._feeding = asyncio.create_task(self._feed())
        return holding

    def stop(self) -> None:
        self._wanted = False
        for holding in self.holdings:
            holding.wind_down()
        self._urged.set()

    async def _feed(self) -> None:
        """Start trials in order, taking turns with other runs."""
        while any(holding.start_next() for holding in self.holdings):
            await self._network.pacer.turn()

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
            for holding in self.holdings:
                holding.stop()
                holding.released.set()
            self._engine.close()

    async def _flush(self) -> None:
        holdings = list(self.holdings)
        try:
            reports = [holding.report() for holding in holdings]
            standing = await asyncio.to_thread(recording.flush, self._store, reports, self._engine.conditions())
        except Unavailable as error:
            log.warning("%s. Results are held until it is back.", error)
            await asyncio.sleep(FLUSH_EVERY)
            return
        for holding, report in zip(holdings, reports, strict=True):
            holding.stored(report)
            if report.state != "leased" or report.claim.chunk_id in standing.lost:
                holding.stop()
                holding.released.set()
                self.holdings.remove(holding)
        self._network.divide_among(standing.workers)
        if standing.wanted:
            self._engine.learn(standing.endpoints)
        elif self._wanted:
            self.stop()


def give_up(store: Store, run_id: int, error: Exception) -> None:
    """End a run that would only fail the same way again. It can be resumed."""
    log.error("Run %s cannot go on", run_id, exc_info=error)
    with suppress(Conflict, Unavailable):
        runs.stop(store, run_id, "error", f"A worker could not go on: {type(error).__name__}: {str(error)[:500]}")
