"""One process's permits for one endpoint, key and model. They come in blocks, from the model's pool."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from math import inf
from time import monotonic

from jurat.calls.limits import Limits
from jurat.calls.pacer import Pacer
from jurat.calls.sharing import Declared, Grant, Report, lowest

ADAPTIVE_START = 8
# Even a declared concurrency is reached in steps, so that an unknown rate limit refuses few calls.
_OPENING, _DOUBLES_EVERY = 24, 0.12
_USUAL_HOLD = 0.25
_TROUBLE_STEP, _TOO_MUCH_TROUBLE = 0.05, 0.14  # three faults close together


class Throttle:
    """Shared by all runs in the process, which take turns."""

    def __init__(self, most: int, on_need: Callable[[], None], pacer: Pacer) -> None:
        self.users: dict[Hashable, Limits] = {}
        self.curbs: Sequence[object] = ()  # an operator's limits
        self.sockets = 1
        self._most = most
        self._on_need = on_need
        self._pacer = pacer
        self._waiting: dict[Hashable, deque[tuple[asyncio.Future[bool], int]]] = {}
        self._in_flight = self._busiest = 0
        self._grant = Grant()
        self._room = 0.0  # the calls that may be in flight, all things considered
        self._window = float(ADAPTIVE_START)
        self._opening = float(_OPENING)
        self._held_until = self._cut_at = 0.0
        self._latency, self._best_latency = 0.0, inf
        self._started = self._refused = self._replies = 0
        self._tokens = self._tokens_each = self._trouble = self._hold = 0.0
        self.reported_at = 0.0

    @property
    def active(self) -> bool:
        return bool(self._in_flight or self._waiting or self._started or self._grant.concurrency or self._hold)

    @property
    def _cut_to(self) -> float:
        """The window holds a declared concurrency down only once the server has been overloaded."""
        return self._window if self._cut_at else inf

    async def acquire(self, user: Hashable, tokens: int, *, retry: bool) -> bool:
        """Wait for a permit. False means that `dismiss` ended the wait without one."""
        self._tokens_each = tokens
        if not self._waiting:
            if self._take(tokens):
                return True
            if self._grant.concurrency == 0 or self._grant.starts == 0:
                self._on_need()
        granted: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        line = self._waiting.setdefault(user, deque())
        (line.appendleft if retry else line.append)((granted, tokens))
        try:
            if await granted:
                await self._pacer.turn(user)  # a block of permits would otherwise start all its calls at once
            return granted.result()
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

    def give_back(self, tokens: int) -> None:
        """Return a permit that was not used."""
        self._started -= 1
        self._tokens -= tokens
        if self._grant.starts is not None:
            self._grant.starts += 1
        self._in_flight -= 1
        asyncio.get_running_loop().call_soon(self._admit)

    def succeeded(self, seconds: float, extra_tokens: int) -> None:
        """Correct the estimate of tokens, and widen the window while the server keeps up."""
        self._tokens += extra_tokens
        self._trouble *= 1 - _TROUBLE_STEP
        self._replies += 1
        self._latency += (seconds - self._latency) * max(0.1, 1 / self._replies)
        if self._replies >= ADAPTIVE_START:
            self._best_latency = min(self._best_latency, self._latency)
        if self._waiting and self._in_flight + 1 >= int(self._window):
            if self._grant.concurrency is not None or self._latency < 2 * self._best_latency + 0.05:
                lately_cut = monotonic() - self._cut_at < 10 * max(self._latency, 1)
                self._window += 1 / self._window if lately_cut else 1
            elif self._window > ADAPTIVE_START:
                self._window -= 0.25  # the server is only queueing what it is sent
            else:
                self._best_latency = self._latency  # it is slower whatever it is sent
            self._size_room()

    def refused(self, sent: float, wait: float, *, fresh: bool) -> None:
        """A 429. One that names no wait may be about calls in flight rather than their rate."""
        self._refused += 1
        if wait or (fresh and self.overloaded(sent)):
            self._hold = max(self._hold, min(wait or _USUAL_HOLD, 60))
            self._held_until = max(self._held_until, monotonic() + self._hold)
            self._opening = _OPENING
            self._on_need()

    def overloaded(self, sent: float) -> bool:
        """Whether such faults are more than strays. If so, halve the window, once for calls that were out together."""
        self._trouble += (1 - self._trouble) * _TROUBLE_STEP
        if self._trouble > _TOO_MUCH_TROUBLE and sent > self._cut_at:
            self._cut_at = monotonic()
            self._window = max(1, min(self._room, self._busiest + 1) / 2)
            self._size_room()
        return self._trouble > _TOO_MUCH_TROUBLE

    def report(self) -> Report:
        """Give back what is unused. Until `receive`, only calls that end make room for others."""
        waiting = sum(map(len, self._waiting.values()))
        grant, now = self._grant, monotonic()
        if self._busiest >= int(self._opening):
            self._opening *= 2 ** min((now - self.reported_at) / _DOUBLES_EVERY, 1)
        declared = lowest(self.users.values())
        if self.curbs:
            # A cap must not lift a concurrency that is being found by adapting.
            usual = Declared(declared.concurrency or (self._most if lowest(self.curbs).concurrency else None))
            declared = lowest([declared, usual, *self.curbs])
        usable = min(self._opening, self.sockets, self._cut_to)
        report = Report(
            declared,
            self._in_flight,
            demand=int(min(max(self._in_flight + waiting, self._busiest), usable)),
            wanted=min(waiting, max(1, int(self._room) - self._in_flight)) + 2 * max(0, self._started),
            unused=grant.starts or 0,
            tokens=self._tokens - grant.tokens,
            tokens_each=self._tokens_each,
            accepted=self._started - self._refused,
            hold=self._hold and max(0.001, self._held_until - now),
            leaving=not self.users and not self._in_flight,
        )
        self._grant = Grant(grant.concurrency and min(grant.concurrency, self._in_flight), grant.starts and 0)
        self._started = self._refused = 0
        self._tokens = self._hold = 0
        self._busiest, self.reported_at = self._in_flight, now
        self._size_room()
        return report

    def receive(self, grant: Grant) -> None:
        self._grant = grant
        self._held_until = max(self._held_until, monotonic() + grant.hold)
        self._size_room()
        self._admit()

    def _size_room(self) -> None:
        declared = self._grant.concurrency
        most = min(self._window, self._most) if declared is None else min(declared, self._cut_to)
        self._room = min(most, self._opening, max(1, self.sockets))

    def _take(self, tokens: int) -> bool:
        grant = self._grant
        if self._in_flight >= int(self._room) or grant.starts == 0 or self._held_until > monotonic():
            return False
        if grant.starts:
            # A block of starts that was sized for short prompts ends early if long ones come.
            spent = grant.tokens and self._tokens + tokens >= grant.tokens
            grant.starts = 0 if spent else grant.starts - 1
        self._started += 1
        self._in_flight += 1
        self._busiest = max(self._busiest, self._in_flight)
        self._tokens += tokens
        return True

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
