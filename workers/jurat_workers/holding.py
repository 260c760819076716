"""A claimed chunk while it runs: its trials, and what is not yet stored."""

import asyncio
from collections import deque
from collections.abc import Callable
from math import inf
from time import monotonic

from jurat import jsonio
from jurat.calls.activity import Activity, activity
from jurat.cost.meter import reading
from jurat.engine import Engine, abandon
from jurat.results import Trial
from jurat.spec.cases import Case
from jurat.spec.plan import Plan
from jurat_models.leases import Claim
from jurat_models.recording import ChunkState, Progress, StoredTrial

Job = tuple[int, Case, Trial]
# A trial that finishes sooner than this after its answer is written only once.
_KEEP_AFTER = 0.5


class Holding:
    def __init__(self, claim: Claim, plan: Plan, engine: Engine, jobs: deque[Job], on_end: Callable[[], None]) -> None:
        self.claim = claim
        self.released = asyncio.Event()
        self._plan = plan
        self._engine = engine
        self._on_end = on_end
        self._remaining = len(jobs)
        self._flawed = self._blocked = False
        self._finished: dict[int, StoredTrial] = {}
        self._paid: dict[int, tuple[float, Case, Trial]] = {}
        self._unstarted = jobs
        self._handed_back: ChunkState | None = None
        self.activity = Activity()
        self._stop_by = inf
        self.failure: Exception | None = None
        self._tasks: dict[int, asyncio.Task[None]] = {}

    def start_next(self) -> bool:
        if not self._unstarted:
            return False
        number, case, trial = self._unstarted.popleft()
        self._tasks[number] = asyncio.create_task(self._run(number, case, trial))
        return True

    def wind_down(self, grace: float) -> None:
        """Start no more calls, and stop once those in flight are done."""
        self._unstarted.clear()
        self.activity.closed = True
        self._stop_by = min(self._stop_by, monotonic() + grace)
        if not self.activity.in_flight or monotonic() > self._stop_by:
            self.stop()

    def stop(self, leave: ChunkState = "waiting") -> None:
        """Drop the calls in flight. What is paid for goes into the next report."""
        self._handed_back = self._handed_back or leave
        for task in self._tasks.values():
            task.cancel()
        self._tasks.clear()
        self._unstarted.clear()

    @property
    def state(self) -> ChunkState:
        if self._remaining:
            return self._handed_back or "leased"
        return "blocked" if self._blocked else "flawed" if self._flawed else "done"

    def report(self) -> Progress:
        """Everything not yet stored. It is offered again until `stored` confirms it."""
        if self.failure:
            raise self.failure
        # Under a cap any flush may pause the run, which must then show all that was spent.
        old = monotonic() - (0 if self._handed_back or self.claim.capped else _KEEP_AFTER)
        for number in [number for number, (since, _, _) in self._paid.items() if since <= old]:
            self._finished[number] = self._encode(*self._paid.pop(number)[1:])
        return Progress(self.claim, dict(self._finished), self._remaining, self.state)

    def stored(self, report: Progress) -> None:
        for number, trial in report.trials.items():
            if self._finished[number] is trial:
                del self._finished[number]

    async def _run(self, number: int, case: Case, trial: Trial) -> None:
        activity.set(self.activity)
        try:
            await self._finish(number, case, trial)
        except Exception as error:  # unreported, it would keep the chunk leased for ever
            self.failure = error

    async def _finish(self, number: int, case: Case, trial: Trial) -> None:
        def on_paid() -> None:
            self._paid.setdefault(number, (monotonic(), case, trial))

        if self.claim.doomed:
            abandon(case, trial, "this trial killed the process that ran it, even when it ran alone")
        else:
            await self._engine.run(self._plan.targets[self.claim.lane], case, trial, on_paid)
        self._paid.pop(number, None)
        if trial.answer is not None:
            self._finished[number] = self._encode(case, trial)
        self._blocked |= trial.status == "PENDING"
        self._flawed |= trial.has_errors
        self._remaining -= 1
        self._tasks.pop(number, None)
        if not self._remaining:
            self._on_end()

    def _encode(self, case: Case, trial: Trial) -> StoredTrial:
        marks = self._plan.grade(case, trial)
        return StoredTrial(trial.status, marks, jsonio.dumps(trial).decode(), reading(trial))
