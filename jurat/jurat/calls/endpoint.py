"""Asking one target or judge, for one run: the cache, the budget, the permit, the call, and what follows a fault."""

import asyncio
import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from time import monotonic
from typing import Protocol

from jurat import jsonio
from jurat.adapters.base import Ask, Link, Request, Target
from jurat.calls.activity import activity
from jurat.calls.faults import Fault, Halted, Kind
from jurat.calls.health import Health
from jurat.calls.network import Network
from jurat.calls.secrets import Secrets
from jurat.cost.budget import Budget
from jurat.cost.prices import Price
from jurat.counts import CallCounter
from jurat.results import Answer, Spend, Usage, failed

TRIES = 7
_FIRST_GUESS = 1000  # tokens in an answer, until one has come
# How many of a call's tries each kind of fault uses up.
_COST = {Kind.PASSING: 1.0, Kind.UNREACHABLE: 1.0, Kind.THROTTLED: 1.0, Kind.TIMEOUT: TRIES / 2.5}


class Cache(Protocol):
    async def get(self, key: str) -> Answer | None: ...

    def put(self, key: str, answer: Answer) -> None: ...


@dataclass
class Terms:
    """What holds for all of a run's calls."""

    prices: dict[str, Price | None] = field(default_factory=dict)  # by the endpoint's label
    folder: Path = field(default_factory=Path)
    budget: Budget | None = None
    cache: Cache | None = None
    cache_scope: str = ""
    resumed: bool = False
    replay: bool = False  # the answers are stored, and no target is called
    tries: int = TRIES
    keeps_prints: bool = False  # of generated checks


class Endpoint:
    def __init__(self, spec: Target, price: Price | None, network: Network, terms: Terms) -> None:
        self._spec = spec
        self._price = price
        self._terms = terms
        self._timeout = spec.timeout
        self._secrets = Secrets(spec.secret_names())
        self._connection = spec.connect(Link(network, self._secrets, terms.folder))
        self._counter = CallCounter(network.counts, spec.adapter, spec.model or "")
        self._usual_output = float(spec.expected_output() or _FIRST_GUESS)
        self._usual_cost: float | None = None
        self._forces_schemas: bool | None = None
        self.health = Health(spec.outage_seconds, lambda: self._throttle.dismiss(self), resumed=terms.resumed)
        self._throttle = network.join(spec, self)
        if problem := self._secrets.problem():
            self.health.halt(problem)
        network.obey(spec, self, self.health.halt)

    async def close(self) -> None:
        await self._connection.close()

    async def ask(
        self,
        ask: Ask,
        spend: Spend,
        draw: object = None,
        *,
        fresh: bool = True,
        usable: Callable[[Answer], bool] | None = None,
    ) -> Answer:
        """The answer, or a failed one with the cause. Raises Halted if a person is needed.

        `draw` tells repeats of one request apart in the cache, and only a `usable` answer is kept there.
        A request is not `fresh` if it failed before the run was resumed.
        """
        if (cache := self._terms.cache) is None:
            return await self._ask(ask, spend, fresh)
        key = self._cache_key(ask, draw)
        if (answer := await cache.get(key)) and (usable is None or usable(answer)):
            answer.cached = True
            spend.cache_hits += 1
            return answer
        answer = await self._ask(ask, spend, fresh)
        if not answer.error and (usable is None or usable(answer)):
            cache.put(key, answer)
        return answer

    def _cache_key(self, ask: Ask, draw: object) -> str:
        place = str(self._terms.folder) if self._spec.program() else None
        # A model answers alike to any key, but a service may tell its tenants by them.
        request = [self._spec.request(ask, self._secrets), None if self._spec.judges else dict(self._secrets)]
        key = [self._spec.behaviour(), self._spec.identity(), place, request, draw]
        return sha256(jsonio.dumps(key) + self._terms.cache_scope.encode()).hexdigest()

    async def _ask(self, ask: Ask, spend: Spend, fresh: bool) -> Answer:
        health, spent, tries, successes = self.health, 0.0, 0, self.health.successes
        has_turn = False
        while True:
            if ask.schema is not None:
                # Its turn comes first: the first call shows whether the server takes schemas.
                if health.state == "new" and not has_turn:
                    await health.take_turn()
                    has_turn = True
                ask = replace(ask, force=False) if self._forces_schemas is False else ask
            request = self._spec.request(ask, self._secrets)
            outcome, sent = await self._try(request, spend, tries, has_turn)
            has_turn = False
            if isinstance(outcome, Answer):
                if ask.schema is not None and self._forces_schemas is None:
                    self._forces_schemas = ask.force
                return outcome
            self._counter.failed(outcome.kind.name.lower())
            if ask.schema is not None and ask.force and outcome.status in (400, 422) and not self._forces_schemas:
                ask = replace(ask, force=False)  # some servers know only plain JSON mode
                has_turn = health.state == "new"
                continue
            self._note(outcome, sent, hash(request), fresh=fresh and tries == 0)
            tries += 1
            if health.state == "halted":
                continue
            if outcome.kind not in _COST:
                return Answer(outcome=outcome.outcome, error=str(outcome))
            if health.state != "down":  # an outage is nobody's fault, and is timed as a whole
                only_busy = outcome.kind is Kind.THROTTLED and health.successes > successes
                spent += _COST[outcome.kind] * (0.2 if only_busy else 1)
            if spent >= self._terms.tries:
                return failed(f"{outcome}; gave up after {tries} tries" if tries > 1 else str(outcome))
            successes = health.successes
            self._counter.retried()
            await asyncio.sleep(outcome.wait + _back_off(outcome, spent))

    def _note(self, fault: Fault, sent: float, request: int, *, fresh: bool) -> None:
        self.health.failed(fault, sent, request, fresh=fresh)
        if self.health.state == "halted":
            return  # a person decides when to try again, and is not kept waiting then
        if fault.kind is Kind.THROTTLED:
            self._throttle.refused(sent, fault.wait, fresh=fresh)
        elif fault.kind is Kind.TIMEOUT:
            self._throttle.overloaded(sent)

    async def _try(self, request: Request, spend: Spend, tries: int, has_turn: bool) -> tuple[Answer | Fault, float]:
        """One call, and when it was sent."""
        expected = Usage(request.tokens, round(self._usual_output))
        reserved = await self._permit(expected, tries, has_turn)
        sent, cost = monotonic(), 0.0
        self.health.calls_out += 1
        try:
            with activity.get():
                async with asyncio.timeout(self._timeout):
                    await self._connection.open()
                    sent = monotonic()
                    answer = await self._connection.send(request)
            self._account(answer, expected, sent, spend)
            cost = reserved if answer.cost_usd is None else answer.cost_usd
        except Fault as fault:
            if fault.billed:
                self._pay(fault.billed, spend)
                cost = (self._usual_cost or 0) if fault.billed.cost_usd is None else fault.billed.cost_usd
            fault.args = (self._secrets.out_of_error(str(fault)),)
            return fault.with_traceback(None), sent
        except TimeoutError:
            return Fault(Kind.TIMEOUT, f"timed out after {self._timeout:g} s (`timeout` in `params`)"), sent
        else:
            return answer, sent
        finally:
            self.health.calls_out -= 1
            self._throttle.release()
            if self._terms.budget:
                self._terms.budget.settle(reserved, cost)

    async def _permit(self, expected: Usage, tries: int, has_turn: bool) -> float:
        """Wait until a call may start. Gives what the budget set aside for it."""
        budget = self._terms.budget
        while True:
            if self.health.state != "up" and not has_turn:
                await self.health.take_turn()
            has_turn = False
            if self.health.state == "halted":
                raise Halted(self.health.reason, tried=tries > 0)
            if not await self._throttle.acquire(self, _total(expected), retry=tries > 0):
                continue
            closed = activity.get().closed
            if not closed and (reserved := budget.reserve(self._likely_cost(expected)) if budget else 0) is not None:
                return reserved
            self._throttle.give_back(_total(expected))  # other runs share it
            await (budget.wait() if budget and not closed else asyncio.Future())  # the latter, until it is cancelled
            has_turn = self.health.state == "new"

    def _likely_cost(self, expected: Usage) -> float | None:
        by_size = self._price.cost(expected) if self._price else None
        return max((cost for cost in (by_size, self._usual_cost) if cost is not None), default=None)

    def _pay(self, answer: Answer, spend: Spend) -> int:
        if answer.cost_usd is None and self._price:
            answer.cost_usd = self._price.cost(answer.usage)
        self._counter.paid(answer)
        return spend.add(answer)

    def _account(self, answer: Answer, expected: Usage, sent: float, spend: Spend) -> None:
        seconds = monotonic() - sent
        if answer.latency_ms is None:
            answer.latency_ms = round(seconds * 1000, 1)
        used = self._pay(answer, spend)
        self._counter.answered(seconds)
        self.health.succeeded(sent)
        weight = max(0.1, 1 / self.health.successes)
        if answer.usage:
            self._usual_output += ((answer.usage.output_tokens or 0) - self._usual_output) * weight
        self._throttle.succeeded(seconds, used - _total(expected) if used else 0)
        if answer.cost_usd is not None:
            usual = answer.cost_usd if self._usual_cost is None else self._usual_cost
            self._usual_cost = usual + (answer.cost_usd - usual) * weight
        elif self._terms.budget and self._usual_cost is None:
            self.health.halt(
                "it gave no usage, so it cannot be held to a cap. Start again with a `price` for each `call`"
            )


def _total(usage: Usage) -> int:
    return (usage.input_tokens or 0) + (usage.output_tokens or 0)


def _back_off(fault: Fault, spent: float) -> float:
    if fault.wait:
        return random.uniform(0, 0.1)
    first = 0.25 if fault.kind is Kind.THROTTLED else 0.1
    return first * math.pow(2, spent) * random.uniform(0.5, 1)
