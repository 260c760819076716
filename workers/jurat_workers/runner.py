"""A process's one event loop, which carries every call, and the sweeper beside it."""

import asyncio
import logging
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from time import monotonic
from typing import NamedTuple

from jurat import logs
from jurat.calls.network import Network, new_loop
from jurat.calls.sharing import Pools
from jurat.errors import Unavailable, WrongSchema
from jurat.generated.sandbox import Sandbox
from jurat_models import builds, contests, curbs, leases, recipes, trials
from jurat_models.leases import Claim
from jurat_models.recipes import Recipe
from jurat_models.store import Store
from jurat_workers.holding import Job
from jurat_workers.presence import Presence
from jurat_workers.shift import Shift, give_up

log = logging.getLogger(__name__)

SLOTS = 128  # chunks that a process holds at once; each is a thread that mostly sleeps
SWEEP_EVERY = 2
_STALLED = 1.0
_GRACE = 3  # seconds for workers to renew their leases after the database was slow or away
_PARTING_GRACE = 5
_LAST_FLUSH = _PARTING_GRACE + 3


class Capacity(NamedTuple):
    slots: int = SLOTS
    calls: int | None = None  # in flight at once

    @classmethod
    def for_calls(cls, calls: int | None) -> "Capacity":
        """Few calls get few slots, or it would hold chunks that other workers are free for."""
        return cls(min(SLOTS, max(2, calls // 16)), calls) if calls else cls()

    @property
    def crowded(self) -> int:
        return max(self.slots * 3 // 4, min(self.slots, 8))


class Runner:
    def __init__(
        self, store: Store, pools: Pools | None = None, sandbox: Sandbox | None = None, capacity: Capacity | None = None
    ) -> None:
        self.on_wrong_schema: Callable[[WrongSchema], None] = lambda error: None
        self._store = store
        self._capacity = capacity or Capacity()
        self._recipe = lru_cache(maxsize=32)(partial(recipes.load, store))
        self._preparing = threading.Lock()
        self._suspect = threading.Lock()
        self._held: list[int] = []
        self._shifts: dict[tuple[int, int], Shift] = {}
        self._builds: set[asyncio.Task[None]] = set()
        self._network = Network(pools, sandbox, self._capacity.calls)
        self._presence = Presence(store, self._network)
        self._curbed_for: set[tuple[int, int]] = set()
        self._stopping = threading.Event()
        self._loop = new_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(3, "jurat-flush"))
        self._carrier = threading.Thread(target=self._loop.run_forever, name="jurat-loop", daemon=True)
        self._sweeper = threading.Thread(target=self._keep_sweeping, name="jurat-sweep", daemon=True)

    def start(self) -> None:
        self._carrier.start()
        self._sweeper.start()

    def stop(self) -> None:
        """Store what is paid for and hand the rest back, so that no one waits for a lease to end."""
        if self._stopping.is_set():
            return
        self._stopping.set()
        asyncio.run_coroutine_threadsafe(self._wind_down(), self._loop).result()
        self._sweeper.join(_LAST_FLUSH)
        with suppress(Unavailable):
            self._presence.check_out()

    def close(self) -> None:
        """Free the loop, once every call to `work` has returned."""
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._carrier.join()
        self._loop.close()

    def work(self, chunk_id: int) -> None:
        """Claim a chunk, run it and record it. Called twice for one chunk, it does the work once."""
        if self._stopping.is_set():
            return
        try:
            if claim := leases.claim(self._store, chunk_id, suspects=False):
                self._work_on(claim)
            # One suspect at a time, so that a crash points at a single trial.
            elif self._suspect.acquire(blocking=False):
                try:
                    if claim := leases.claim(self._store, chunk_id):
                        self._work_on(claim)
                finally:
                    self._suspect.release()
        except Unavailable as error:
            log.warning("%s. Chunk %s is left for a sweep.", error, chunk_id)

    def build(self, build_id: int) -> None:
        """Claim a build and carry it out."""
        from jurat_workers.building import Building

        async def carry_out(claim: builds.Claim) -> None:
            self._builds.add(task := asyncio.create_task(Building(self._store, self._network, claim).carry_out()))
            await asyncio.wait([task])
            self._builds.discard(task)

        try:
            if not self._stopping.is_set() and (claim := builds.claim(self._store, build_id)):
                logs.run_id.set(None)
                self._take_up_curbs()
                asyncio.run_coroutine_threadsafe(carry_out(claim), self._loop).result()
        except Unavailable as error:
            log.warning("%s. Build %s is left for a sweep.", error, build_id)

    def _work_on(self, claim: Claim) -> None:
        self._held.append(claim.chunk_id)
        logs.run_id.set(claim.run_id)
        try:
            asyncio.run_coroutine_threadsafe(self._hold(claim, *self._prepare(claim)), self._loop).result()
        except Unavailable:
            raise
        except Exception as error:
            give_up(self._store, claim.run_id, error)
        finally:
            self._held.remove(claim.chunk_id)

    def _prepare(self, claim: Claim) -> tuple[Recipe, deque[Job]]:
        """The chunk's trials that are missing, unfinished or in ERROR."""
        # One at a time: a window of chunks arrives together, and would each build the same plan.
        with self._preparing:
            recipe = self._recipe(claim.run_id)
            if (claim.run_id, claim.resumes) not in self._curbed_for:  # a halt may just have been put on, or lifted
                self._take_up_curbs()
                self._curbed_for.add((claim.run_id, claim.resumes))
        target, jobs = recipe.plan.targets[claim.lane].name, deque[Job]()
        for number, case, repeat in recipe.order.trials(claim.numbers, recipe.fetch):
            if (body := claim.stored.pop(number, None)) is None:
                jobs.append((number, case, case.trial(target, repeat)))
            elif (trial := trials.decode(body)).has_errors or not trial.checks:
                jobs.append((number, case, trial))
        if recipe.setup.contest:
            contests.give_answers(self._store, recipe.setup.contest, claim.lane, jobs)
        return recipe, jobs

    async def _hold(self, claim: Claim, recipe: Recipe, jobs: deque[Job]) -> None:
        key = (claim.run_id, claim.resumes)
        self._shifts = {each: shift for each, shift in self._shifts.items() if not shift.task.done()}
        if key not in self._shifts or self._shifts[key].over:
            self._shifts[key] = Shift(self._store, self._network, recipe, claim)
        holding = self._shifts[key].hold(claim, jobs)
        if self._stopping.is_set():
            self._shifts[key].stop(_PARTING_GRACE)
        await holding.released.wait()

    async def _wind_down(self) -> None:
        for shift in self._shifts.values():
            shift.stop(_PARTING_GRACE)
        for task in self._builds:
            task.cancel()
        if tasks := [*self._builds, *(shift.task for shift in self._shifts.values())]:
            _, late = await asyncio.wait(tasks, timeout=_LAST_FLUSH)
            for task in late:
                task.cancel()
        await self._network.close()

    def _make_room(self) -> None:
        """Hand back chunks that only wait for a permit, so that a slow endpoint never holds every slot."""
        held = [each for shift in self._shifts.values() for each in shift.holdings if each.state == "leased"]
        stalled = [each for each in held if each.activity.idle_seconds > _STALLED]
        for holding in sorted(stalled, key=lambda each: -each.claim.chunk_id)[
            : max(0, len(held) - self._capacity.crowded)
        ]:
            holding.stop("queued")

    def _take_up_curbs(self) -> None:
        self._loop.call_soon_threadsafe(self._network.curb, curbs.in_force(self._store))

    def _keep_sweeping(self) -> None:
        trusted_from = 0.0
        while not self._stopping.is_set():
            began = monotonic()
            self._loop.call_soon_threadsafe(self._make_room)
            try:
                self._presence.check_in()
                with self._preparing:
                    self._curbed_for.clear()
                    self._take_up_curbs()
                if monotonic() - began > _GRACE:
                    trusted_from = monotonic() + _GRACE
                if monotonic() >= trusted_from:
                    idle = len(self._held) < self._capacity.slots
                    self._presence.expired += leases.sweep(self._store, list(self._held), idle=idle)
                    if not self._store.standalone:
                        builds.sweep(self._store)
            except Unavailable as error:
                log.warning("%s", error)
                if isinstance(error, WrongSchema):
                    self.on_wrong_schema(error)
                trusted_from = monotonic() + SWEEP_EVERY + _GRACE
            except Exception:
                log.exception("The sweep failed")
            self._stopping.wait(SWEEP_EVERY)
