"""Whether an endpoint works, as one run sees it. It tells a bad row from an outage."""

import asyncio
import random
import re
from collections.abc import Callable
from time import monotonic
from typing import Literal

from msgspec import Struct

from jurat.calls.faults import Fault, Kind

UNPROVEN_OUTAGE = 30  # seconds of patience for an endpoint that has never answered
_FIRST_REPLY = 1.0  # a wrong key or model is reported sooner than this
_OUTAGE_AFTER = 5  # different requests that fail, with no later one succeeding
_SAME_REJECTIONS = 10
_LONGEST_GAP = 4.0


class Condition(Struct, frozen=True):
    """What workers tell each other, and the user, about an endpoint."""

    answered: bool = False
    halted: str | None = None
    outage: str | None = None
    layers: list[str] | None = None  # of the sandbox: those that held for every batch

    def merged(self, news: "Condition") -> "Condition":
        halted = self.halted or news.halted
        layers = news.layers if self.layers is None else self.layers
        if layers and news.layers is not None:
            layers = [name for name in layers if name in news.layers]
        return Condition(self.answered or news.answered, halted, None if halted else news.outage, layers)


class Health:
    def __init__(self, patience: float, on_trouble: Callable[[], None], *, resumed: bool) -> None:
        self.state: Literal["new", "up", "down", "halted"] = "new"
        self.answered = False
        self.reason = ""
        self.successes = self.calls_out = 0
        self._only_busy = False
        self._patience = patience
        self._on_trouble = on_trouble
        self._resumed = resumed
        self._waiting: list[asyncio.Future[None]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._gap = _FIRST_REPLY
        self._down_since = self._good_sent = 0.0
        self._failing: set[int] = set()
        self._rejected: dict[str, set[int]] = {}

    @property
    def condition(self) -> Condition:
        halted, down = self.state == "halted", self.state == "down"
        return Condition(self.answered, self.reason if halted else None, self.reason if down else None)

    def learn(self, condition: Condition) -> None:
        self.answered |= condition.answered
        if condition.halted:
            self.halt(condition.halted)

    async def take_turn(self) -> None:
        """While the endpoint is new or down, calls try it one at a time."""
        if self.state not in ("new", "down"):
            return
        first = self.state == "new" and self._timer is None
        self._timer = self._timer or asyncio.get_running_loop().call_later(self._gap, self._nothing_heard)
        if not first:
            self._waiting.append(turn := asyncio.get_running_loop().create_future())
            await turn

    def succeeded(self, sent: float) -> None:
        self.answered = True
        self.successes += 1
        self._good_sent = max(self._good_sent, sent)
        self._failing.clear()
        self._rejected.clear()
        if self.state in ("new", "down"):
            self._open("up")

    def failed(self, fault: Fault, sent: float, request: int, *, fresh: bool) -> None:
        """`request` tells one request from another. It is `fresh` unless it has failed before."""
        if self.state == "new":
            self._let_one_try()
        if fault.kind is Kind.FATAL or (fault.kind is Kind.DENIED and not self.answered):
            self.halt(str(fault))
        elif fault.kind is Kind.UNREACHABLE and not self.answered:
            self.halt(f"{fault}. Check `endpoint`, and that the server is running")
        elif fault.wait > max(self._patience, 60):
            self.halt(f"{fault}. The server asks for a wait of {fault.wait:.0f} s")
        elif fault.kind in (Kind.REJECTED, Kind.DENIED):
            # A person who resumes has seen the rejections, so the rows may really be the bad ones.
            if fresh and (fault.kind is Kind.DENIED or not (self.answered or self._resumed)):
                self._count_rejection(fault, request)
        elif fault.kind is not Kind.BAD_ROW and sent > self._good_sent:
            # A few bad rows that fail again and again are not an outage.
            if fresh:
                self._failing.add(request)
            if fault.kind is Kind.UNREACHABLE or len(self._failing) >= _OUTAGE_AFTER:
                self._only_busy = fault.kind is Kind.THROTTLED
                self._go_down(str(fault))

    def halt(self, reason: str) -> None:
        if self.state != "halted":
            self.reason = reason
            self._open("halted")
            self._on_trouble()

    def _count_rejection(self, fault: Fault, request: int) -> None:
        gist = re.sub(r"\S*\d\S*", "", str(fault))  # without request ids
        self._rejected = {gist: self._rejected.get(gist, set()) | {request}}
        if len(self._rejected[gist]) >= _SAME_REJECTIONS:
            advice = "" if fault.kind is Kind.DENIED else ". Check its settings"
            self.halt(f"every call is rejected: {fault}{advice}")

    def _go_down(self, reason: str) -> None:
        if self.state in ("new", "up"):
            self.state, self.reason = "down", reason
            self._down_since, self._gap = monotonic(), 0.25
            self._on_trouble()

    def _nothing_heard(self) -> None:
        patience = self._patience if self.answered else min(self._patience, UNPROVEN_OUTAGE)
        if self.state == "new":
            self._open("up")  # it is slow, not wrong
        elif monotonic() - self._down_since > patience and not (self._only_busy and self.calls_out):
            self.halt(f"{self.reason}. It was still failing after {patience:g} s (`outage_seconds`)")
        else:
            self._gap = min(self._gap * 2, _LONGEST_GAP)
            self._let_one_try()

    def _let_one_try(self) -> None:
        self._stop_timer()
        self._waiting = [turn for turn in self._waiting if not turn.done()]
        if self._waiting:
            # Any row, not the next one: bad rows often come together.
            self._waiting.pop(random.randrange(len(self._waiting))).set_result(None)
            self._timer = asyncio.get_running_loop().call_later(self._gap, self._nothing_heard)

    def _open(self, state: Literal["up", "halted"]) -> None:
        self.state = state
        self._stop_timer()
        for turn in self._waiting:
            if not turn.done():
                turn.set_result(None)
        self._waiting.clear()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
