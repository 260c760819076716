"""Starting only a little work on each turn of the event loop.

A loop that is given everything at once falls behind, and its lag would be measured as the target's latency.
"""

import asyncio
from collections import deque

_STARTS_A_TURN = 12


class Pacer:
    def __init__(self) -> None:
        self._left = _STARTS_A_TURN
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def turn(self) -> None:
        """Return when one more piece of work may start. Callers are served in order."""
        if self._left:
            self._spend()
        else:
            self._waiting.append(granted := asyncio.get_running_loop().create_future())
            await granted

    def _spend(self) -> None:
        if self._left == _STARTS_A_TURN:
            asyncio.get_running_loop().call_soon(self._next_turn)
        self._left -= 1

    def _next_turn(self) -> None:
        self._left = _STARTS_A_TURN
        while self._waiting and self._left:
            if not (granted := self._waiting.popleft()).done():
                granted.set_result(None)
                self._spend()
