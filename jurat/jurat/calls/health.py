"""Whether an endpoint works, as one run sees it. It tells a bad row from an outage."""

import asyncio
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

    def merged(self, news: "Condition") -> "Condition":
        halted = self.halted or news.halted
        return Condition(self.answered or news.answered, halted, None if halted else news.outage)


class Health:
    def __init__(self, patience: float, on_trouble: Callable[[], None], *, resumed: bool) -> None:
        self.state: Literal["new", "up", "down", "halted"] = "new"
        self.answered = False
        self.reason = ""
        self.successes = 0
        self._patience = patience
        self._on_trouble = on_trouble
        self._resumed = resumed
        self._door = asyncio.Lock()
        self._next = asyncio.Event()
        self._next.set()
        self._gap = _FIRST_REPLY
        self._down_since = self._good_sent = 0.0
        self._failures = self._rejections = 0
        self._rejection = ""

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
        async with self._door:
            if self.state not in ("new", "down"):
                return
            try:
                await asyncio.wait_for(self._next.wait(), self._gap)
            except TimeoutError:
                self._nothing_heard()
            self._next.clear()

    def pass_turn(self) -> None:
        if self.state == "new":
            self._next.set()

    def succeeded(self, sent: float) -> None:
        self.answered = True
        self.successes += 1
        self._good_sent = max(self._good_sent, sent)
        self._failures = 0
        if self.state in ("new", "down"):
            self.state = "up"
            self._next.set()

    def failed(self, fault: Fault, sent: float, *, first_try: bool) -> None:
        self.pass_turn()
        if fault.kind is Kind.FATAL:
            self.halt(str(fault))
        elif fault.kind is Kind.UNREACHABLE and not self.answered:
            self.halt(f"{fault}. Check `endpoint`, and that the server is running")
        elif fault.wait > max(self._patience, 60):
            self.halt(f"{fault}. The server asks for a wait of {fault.wait:.0f} s")
        elif fault.kind is Kind.REJECTED:
            self._rejected(str(fault))
        elif fault.kind is not Kind.BAD_ROW and sent > self._good_sent:
            # Retries are not counted: a few bad rows that fail again and again are not an outage.
            self._failures += first_try
            if fault.kind is Kind.UNREACHABLE or self._failures >= _OUTAGE_AFTER:
                self._go_down(str(fault))

    def halt(self, reason: str) -> None:
        if self.state != "halted":
            self.state, self.reason = "halted", reason
            self._next.set()
            self._on_trouble()

    def _rejected(self, message: str) -> None:
        self._rejections = self._rejections + 1 if message == self._rejection else 1
        self._rejection = message
        # A person who resumes has seen this, so the first rows may really be the bad ones.
        if self._rejections >= _SAME_REJECTIONS and not self.answered and not self._resumed:
            self.halt(f"every call is rejected: {message}. Check `model`, `endpoint` and `params`")

    def _go_down(self, reason: str) -> None:
        if self.state in ("new", "up"):
            self.state, self.reason = "down", reason
            self._down_since, self._gap = monotonic(), 0.25
            self._next.clear()
            self._on_trouble()

    def _nothing_heard(self) -> None:
        if self.state == "new":
            self.state = "up"  # it is slow, not wrong
        elif self.state == "down":
            self._gap = min(self._gap * 2, _LONGEST_GAP)
            patience = self._patience if self.answered else min(self._patience, UNPROVEN_OUTAGE)
            if monotonic() - self._down_since > patience:
                self.halt(f"{self.reason}. It was still failing after {patience:g} s (`outage_seconds`)")
