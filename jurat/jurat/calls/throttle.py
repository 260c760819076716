"""How many calls an endpoint, key and model may have in flight, and how fast they may start."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable
from math import inf
from time import monotonic

from jurat.spec.endpoints import Limits

ADAPTIVE_START = 8
ADAPTIVE_MOST = 256
_CATCH_UP = 0.05  # seconds of unused rate that may be spent at once, since timers fire late


class Throttle:
    """Shared by all runs in a process. They take turns, and the lowest declared limit holds."""

    def __init__(self) -> None:
        self.users: dict[Hashable, Limits] = {}
        self._waiting: dict[Hashable, deque[tuple[asyncio.Future[bool], int]]] = {}
        self._in_flight = 0
        self._declared = False
        self._ceiling = self._window = 0.0
        self._per_request = self._per_token = 0.0  # seconds of the rate limit that each one uses
        self._next_request = self._next_token = self._held_until = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._cut_at = 0.0
        self._latency = 0.0
        self._best_latency = inf

    def configure(self, workers: int, sockets: int) -> None:
        """Take this process's part of the limits, within the connections that it can spare."""

        def lowest(pick: Callable[[Limits], float | None]) -> float:
            return min(filter(None, map(pick, self.users.values())), default=inf)

        declared = lowest(lambda limits: limits.concurrency)
        self._declared = declared < inf
        ceiling = max(1, min(declared // workers if self._declared else ADAPTIVE_MOST, sockets))
        opening = ceiling if self._declared and not self._cut_at else self._window or ADAPTIVE_START
        self._ceiling, self._window = ceiling, min(opening, ceiling)
        self._per_request = 60 * workers / lowest(lambda limits: limits.requests_per_minute)
        self._per_token = 60 * workers / lowest(lambda limits: limits.tokens_per_minute)
        self._admit()

    async def acquire(self, user: Hashable, tokens: int, *, retry: bool) -> bool:
        """Wait for a permit. False means that `dismiss` ended the wait without one."""
        if not self._waiting and self._take(tokens):
            return True
        granted: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        line = self._waiting.setdefault(user, deque())
        (line.appendleft if retry else line.append)((granted, tokens))
        try:
            return await granted
        except asyncio.CancelledError:
            if not granted.cancelled() and granted.result():
                self.release()
            raise

    def release(self) -> None:
        self._in_flight -= 1
        if self._waiting:
            self._admit()

    def dismiss(self, user: Hashable) -> None:
        for granted, _ in self._waiting.pop(user, ()):
            if not granted.done():
                granted.set_result(False)

    def succeeded(self, seconds: float, extra_tokens: int) -> None:
        """Settle the token estimate, and widen the window while the server keeps up."""
        self._next_token += extra_tokens * self._per_token
        self._latency += (seconds - self._latency) * (0.1 if self._latency else 1)
        # The best drifts up, or a lucky start would hold the window shut for good.
        self._best_latency = min(self._best_latency * 1.001, self._latency)
        if self._waiting and self._in_flight + 1 >= int(self._window):
            if self._declared or self._latency < 2 * self._best_latency + 0.05:
                self._window = min(self._ceiling, self._window + (1 / self._window if self._cut_at else 1))
            elif self._window > ADAPTIVE_START:
                self._window -= 0.25  # the server is only queueing what it is sent

    def overloaded(self, sent: float, wait: float) -> None:
        """Hold all calls for `wait`, and halve the window once for the calls that were out together."""
        now = monotonic()
        self._held_until = max(self._held_until, now + wait)
        if sent > self._cut_at:
            self._cut_at = now
            self._window = max(1, self._window / 2)

    def _take(self, tokens: int) -> bool:
        if self._in_flight >= int(self._window):
            return False
        now = monotonic()
        if (wait := max(self._held_until, self._next_request, self._next_token) - now) > 0:
            if self._timer is None:
                # Looked at again within a second, since settled tokens and new limits move the time.
                self._timer = asyncio.get_running_loop().call_later(min(wait + 0.001, 1), self._on_timer)
            return False
        self._next_request = max(self._next_request, now - _CATCH_UP) + self._per_request
        self._next_token = max(self._next_token, now - _CATCH_UP) + tokens * self._per_token
        self._in_flight += 1
        return True

    def _on_timer(self) -> None:
        self._timer = None
        self._admit()

    def _admit(self) -> None:
        while self._waiting:
            user, line = next(iter(self._waiting.items()))
            granted, tokens = line[0]
            if not granted.done():
                if not self._take(tokens):
                    return
                granted.set_result(True)
            line.popleft()
            del self._waiting[user]
            if line:
                self._waiting[user] = line  # to the back, so that a small run is not behind a huge one
