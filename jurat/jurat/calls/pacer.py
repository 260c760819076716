"""Starting only a little work on each turn of the event loop.

A loop that is given everything at once falls behind, and its lag would be measured as the target's latency.
"""

import asyncio
from collections import deque
from collections.abc import Hashable

_STARTS_A_TURN = 12


class Pacer:
    def __init__(self) -> None:
        self._left = _STARTS_A_TURN
        self._waiting: dict[Hashable, deque[asyncio.Future[None]]] = {}

    async def turn(self, run: Hashable) -> None:
        """Return when one more piece of a run's work may start. Runs take turns, and each is served in order."""
        if self._left:
            self._spend()
        else:
            self._waiting.setdefault(run, deque()).append(granted := asyncio.get_running_loop().create_future())
            await granted

    def _spend(self) -> None:
        if self._left == _STARTS_A_TURN:
            asyncio.get_running_loop().call_soon(self._next_turn)
        self._left -= 1

    def _next_turn(self) -> None:
        self._left = _STARTS_A_TURN
        while self._waiting and self._left:
            line = self._waiting.pop(run := next(iter(self._waiting)))
            if not (granted := line.popleft()).done():
                granted.set_result(None)
                self._spend()
            if line:
                self._waiting[run] = line  # to the back, so that a small run is not behind a huge one
