"""Holding a worker's calls to its part of a run's cap on cost."""

import asyncio
from collections.abc import Callable

CRUMB = 1e-10  # dollars; less than this is rounding


class Budget:
    """A call starts only while what is spent, and what the calls in flight should cost, is under the allowance."""

    def __init__(self, on_empty: Callable[[], None]) -> None:
        self.spent = 0.0
        self._on_empty = on_empty
        self._allowance = self._reserved = 0.0
        self._wanted = True
        self._waiting = 0
        self._room = asyncio.Event()

    def reserve(self, estimate: float | None) -> float | None:
        """What is set aside for a call, or None if it must `wait`. One of unknown cost takes all that is left."""
        self._wanted = True
        if not self._room.is_set():
            return None
        amount = self._allowance - self.spent - self._reserved if estimate is None else estimate
        self._reserved += amount
        self._update()
        return amount

    @property
    def is_waited_for(self) -> bool:
        return self._waiting > 0

    async def wait(self) -> None:
        self._waiting += 1
        try:
            while not self._room.is_set():
                await self._room.wait()
        finally:
            self._waiting -= 1

    def settle(self, reserved: float, cost: float) -> None:
        self._reserved = max(0, self._reserved - reserved)
        self.spent += cost
        self._update()
        if cost and self.spent >= self._allowance - CRUMB:
            self._on_empty()

    def offer_back(self, *, working: bool) -> tuple[float, bool]:
        """Give up half of what is unused, or all of it if no call wants it. Gives the rest, and whether one does."""
        wanted, self._wanted = working and (self._wanted or self._waiting > 0), False
        committed = self.spent + self._reserved
        kept = committed + (max(0, self._allowance - committed) / 2 if wanted else 0)
        self.allow(min(self._allowance, kept))
        return kept, wanted

    def allow(self, allowance: float) -> None:
        self._allowance = allowance
        self._update()

    def _update(self) -> None:
        (self._room.set if self.spent + self._reserved < self._allowance - CRUMB else self._room.clear)()
