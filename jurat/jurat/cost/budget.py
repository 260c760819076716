"""Holding a worker's calls to its part of a run's cap on cost."""

import asyncio
from collections.abc import Callable, Hashable

CRUMB = 1e-10  # dollars; less than this is rounding


class Budget:
    """A call starts only while what is spent, and what the calls in flight should cost, is under the allowance."""

    def __init__(self, on_empty: Callable[[], None]) -> None:
        self.spent = 0.0
        self._on_empty = on_empty
        self._allowance = 0.0
        self._reserved = 0.0
        self._usual: dict[Hashable, float | None] = {}  # None while a model's first call is out
        self._changed: dict[Hashable, asyncio.Event] = {}

    @property
    def committed(self) -> float:
        return self.spent + self._reserved

    def allow(self, allowance: float) -> None:
        self._allowance = allowance
        self._wake()

    def reserve(self, model: Hashable) -> float | None:
        """What is set aside for a call, or None if it must `wait`."""
        if not self._has_room(model):
            return None
        amount = self._usual.setdefault(model, None) or 0.0
        self._reserved += amount
        return amount

    async def wait(self, model: Hashable) -> None:
        await self._changed.setdefault(model, asyncio.Event()).wait()

    def settle(self, model: Hashable, reserved: float, cost: float | None) -> None:
        self._reserved = max(0, self._reserved - reserved)
        usual = self._usual.get(model)
        if cost is not None:
            self.spent += cost
            self._usual[model] = cost if usual is None else usual + (cost - usual) / 10
            if self.spent >= self._allowance - CRUMB:
                self._on_empty()
        elif usual is None:
            self._usual.pop(model, None)
        self._wake()

    def _has_room(self, model: Hashable) -> bool:
        # One call must show what a model costs, before many are made.
        return self.committed < self._allowance - CRUMB and self._usual.get(model, 0) is not None

    def _wake(self) -> None:
        for model in [model for model in self._changed if self._has_room(model)]:
            self._changed.pop(model).set()
