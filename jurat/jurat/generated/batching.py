"""Gathering one check's rows into batches for the sandbox."""

import asyncio
import random
from collections import defaultdict
from time import monotonic
from typing import NamedTuple

from jurat.calls.health import Condition
from jurat.counts import Counts
from jurat.generated import replies
from jurat.generated.patience import Patience
from jurat.generated.sandbox import Sandbox
from jurat.results import Verdict, cause
from jurat_sandbox import wire

WINDOW = 3  # batches out at once
# How long rows gather. A batch costs a fork, so they wait longer once they have been coming in numbers.
_LINGER, _LINGER_WHEN_BUSY, _BUSY = 0.02, 0.2, 10
_BATCH_CHARACTERS = 2**20


class _Waiting(NamedTuple):
    row: str
    patience: Patience
    verdict: asyncio.Future[Verdict]


class Batcher:
    """One check's rows, in one run."""

    def __init__(self, source: str, sandbox: Sandbox, counts: Counts, *, keeps_prints: bool = False) -> None:
        self._source = source
        self._sandbox = sandbox
        self._counts = counts
        self._keeps_prints = keeps_prints
        self._waiting: list[_Waiting] = []
        self._sending: set[asyncio.Task[None]] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._linger = _LINGER
        self._shuffle = random.Random(0).shuffle
        self._patience = defaultdict[str, Patience](Patience)  # by target, so that one's answers cost no other's
        self._halted: str | None = None
        self._layers: list[str] | None = None

    @property
    def condition(self) -> Condition:
        waiting = self._sandbox.waiting if self._sending else None
        return Condition(self._layers is not None, self._halted, waiting, self._layers)

    def score(self, row: str, target: str = "") -> asyncio.Future[Verdict]:
        loop = asyncio.get_running_loop()
        self._waiting.append(waiting := _Waiting(row, self._patience[target], loop.create_future()))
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
        self._waiting = [each for each in self._waiting if self._is_wanted(each)]
        while self._waiting and len(self._sending) < WINDOW:
            self._sending.add(asyncio.create_task(self._send(self._next_batch())))

    def _is_wanted(self, each: _Waiting) -> bool:
        if not each.verdict.done() and (self._halted or not each.patience.allows_a_row()):
            reason = self._halted or each.patience.given_up or ""
            each.verdict.set_result(Verdict("ERROR", reason, pending=bool(self._halted)))
        return not each.verdict.done()

    def _next_batch(self) -> list[_Waiting]:
        # After a row was stopped, the rest go side by side, to learn sooner whether they all would be.
        troubled = any(each.strikes for each in self._patience.values())
        most = -(-len(self._waiting) // (WINDOW - len(self._sending))) if troubled else wire.MAX_ROWS
        size = characters = 0
        while size < min(most, wire.MAX_ROWS, len(self._waiting)) and characters < _BATCH_CHARACTERS:
            characters += len(self._waiting[size].row)
            size += size == 0 or characters < 2 * _BATCH_CHARACTERS  # a huge row goes alone
        batch, self._waiting = self._waiting[:size], self._waiting[size:]
        self._shuffle(batch)  # bad rows often come together, and must not look like a bad check
        return batch

    async def _send(self, batch: list[_Waiting]) -> None:
        began = monotonic()
        try:
            reply = await self._sandbox.run(wire.pack({"source": self._source}, (each.row for each in batch)))
            verdicts = self._read(reply, batch, monotonic() - began)
        except Exception as error:
            verdicts = [Verdict("ERROR", f"the sandbox's reply cannot be used: {cause(error)}") for _ in batch]
        for each, verdict in zip(batch, verdicts, strict=False):
            if not each.verdict.done():
                each.verdict.set_result(verdict)
        self._waiting[:0] = batch[len(verdicts) :]
        self._sending.discard(asyncio.current_task())
        if len(verdicts) < len(batch) or self._timer is None:
            self._dispatch()

    def _read(self, reply: str, batch: list[_Waiting], seconds: float) -> list[Verdict]:
        head, lines = replies.split(reply, len(batch))
        if head.refused:
            self._halted = head.refused
            return []
        self._layers = [name for name in head.layers if self._layers is None or name in self._layers]
        verdicts = [replies.verdict(line, keeps_prints=self._keeps_prints) for line in lines]
        for each in batch[: len(verdicts)]:
            each.patience.finished()
        self._counts["sandbox_rows"] += len(verdicts) + bool(head.stopped)
        if head.stopped:
            self._counts["sandbox_kills"] += 1
            batch[len(verdicts)].patience.stopped(head.stopped, seconds)
            verdicts.append(Verdict("ERROR", f"the check was stopped: {head.stopped}"))
        return verdicts
