"""Gathering one check's rows into batches for the sandbox, and giving up on a check that never finishes."""

import asyncio
import random
from typing import NamedTuple

from jurat.calls.health import Condition
from jurat.generated import replies
from jurat.generated.sandbox import Sandbox
from jurat.results import Verdict, cause
from jurat_sandbox import wire

WINDOW = 3  # batches out at once
FIRST_STRIKES, LATER_STRIKES = 4, 20  # rows in a row that are stopped, before any verdict and after one
# How long rows gather. A batch costs a fork, so they wait longer once they have been coming in numbers.
_LINGER, _LINGER_WHEN_BUSY, _BUSY = 0.02, 0.2, 10
_BATCH_CHARACTERS = 2**20


class _Waiting(NamedTuple):
    row: str
    verdict: asyncio.Future[Verdict]


class Batcher:
    """One check's rows, in one run."""

    def __init__(self, source: str, sandbox: Sandbox, *, keeps_prints: bool = False) -> None:
        self._source = source
        self._sandbox = sandbox
        self._keeps_prints = keeps_prints
        self._waiting: list[_Waiting] = []
        self._sending: set[asyncio.Task[None]] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._linger = _LINGER
        self._strikes, self._most_strikes = 0, FIRST_STRIKES
        self._given_up: str | None = None
        self._halted: str | None = None
        self._layers: list[str] | None = None

    @property
    def condition(self) -> Condition:
        waiting = self._sandbox.waiting if self._sending else None
        return Condition(self._layers is not None, self._halted, waiting, self._layers)

    def score(self, row: str) -> asyncio.Future[Verdict]:
        loop = asyncio.get_running_loop()
        self._waiting.append(waiting := _Waiting(row, loop.create_future()))
        self._timer = self._timer or loop.call_later(self._linger, self._dispatch)
        if len(self._waiting) >= wire.MAX_ROWS and len(self._sending) < WINDOW:
            self._dispatch()
        return waiting.verdict

    def close(self) -> None:
        for pending in (self._timer, *self._sending):
            if pending:
                pending.cancel()

    def _dispatch(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer, self._linger = None, _LINGER_WHEN_BUSY if len(self._waiting) >= _BUSY else _LINGER
        self._waiting = [each for each in self._waiting if not each.verdict.done()]
        if reason := self._halted or self._given_up:
            for each in self._waiting:
                each.verdict.set_result(Verdict("ERROR", reason, pending=bool(self._halted)))
            self._waiting.clear()
        while self._waiting and len(self._sending) < WINDOW:
            self._sending.add(asyncio.create_task(self._send(self._next_batch())))

    def _next_batch(self) -> list[_Waiting]:
        # After a row was stopped, the rest go side by side, to learn sooner whether they all would be.
        most = -(-len(self._waiting) // (WINDOW - len(self._sending))) if self._strikes else wire.MAX_ROWS
        size = characters = 0
        while size < min(most, wire.MAX_ROWS, len(self._waiting)) and characters < _BATCH_CHARACTERS:
            characters += len(self._waiting[size].row)
            size += 1
        batch, self._waiting = self._waiting[:size], self._waiting[size:]
        random.shuffle(batch)  # bad rows often come together, and must not look like a bad check
        return batch

    async def _send(self, batch: list[_Waiting]) -> None:
        try:
            reply = await self._sandbox.run(wire.pack({"source": self._source}, (each.row for each in batch)))
            verdicts = self._read(reply, len(batch))
        except Exception as error:
            verdicts = [Verdict("ERROR", f"the sandbox's reply cannot be used: {cause(error)}") for _ in batch]
        for each, verdict in zip(batch, verdicts, strict=False):
            if not each.verdict.done():
                each.verdict.set_result(verdict)
        self._waiting[:0] = batch[len(verdicts) :]
        self._sending.discard(asyncio.current_task())
        if len(verdicts) < len(batch) or self._timer is None:
            self._dispatch()

    def _read(self, reply: str, rows: int) -> list[Verdict]:
        head, lines = replies.split(reply, rows)
        if head.refused:
            self._halted = head.refused
            return []
        self._layers = [name for name in head.layers if self._layers is None or name in self._layers]
        verdicts = [replies.verdict(line, keeps_prints=self._keeps_prints) for line in lines]
        if verdicts:
            self._strikes, self._most_strikes = 0, LATER_STRIKES
        if head.stopped:
            verdicts.append(Verdict("ERROR", f"the check was stopped: {head.stopped}"))
            self._strikes += 1
            if self._strikes >= self._most_strikes:
                self._given_up = f"the check was given up, after {self._strikes} rows in a row on which {head.stopped}"
        return verdicts
