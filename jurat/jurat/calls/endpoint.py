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
from jurat.results import Answer, Spend, failed

TRIES = 7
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
    resumed: bool = False
    replay: bool = False  # the answers are stored, and no target is called
    tries: int = TRIES


class Endpoint:
    def __init__(self, spec: Target, price: Price | None, network: Network, terms: Terms) -> None:
        self._spec = spec
        self._price = price
        self._terms = terms
        self._timeout = spec.timeout
        self._secrets = Secrets(spec.secret_names())
        self._connection = spec.connect(Link(network, self._secrets, terms.folder))
        self._throttle = network.join(spec, self)
        self._forces_schemas: bool | None = None
        self.health = Health(spec.outage_seconds, lambda: self._throttle.dismiss(self), resumed=terms.resumed)
        if problem := self._secrets.problem():
            self.health.halt(problem)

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
        settings = self._spec.model_dump(exclude={"limits", "outage_seconds", "price"})
        place = str(self._terms.folder) if self._spec.program() else None
        request = self._spec.request(ask, self._secrets)
        return sha256(jsonio.dumps([settings, self._spec.identity(), place, request, draw])).hexdigest()

    async def _ask(self, ask: Ask, spend: Spend, fresh: bool) -> Answer:
        health, spent, tries, successes = self.health, 0.0, 0, self.health.successes
        has_turn = False
        if ask.schema is not None and self._forces_schemas is False:
            ask = replace(ask, force=False)
        while True:
            request = self._spec.request(ask, self._secrets)
            outcome, sent = await self._try(request, ask, spend, tries, has_turn)
            has_turn = False
            if isinstance(outcome, Answer):
                if ask.schema is not None and self._forces_schemas is None:
                    self._forces_schemas = ask.force
                return outcome
            if ask.schema is not None and ask.force and outcome.status in (400, 422) and not self._forces_schemas:
                ask = replace(ask, force=False)  # some servers know only plain JSON mode
                has_turn = health.state == "new"
                continue
            self._note(outcome, sent, hash(request), fresh=fresh and tries == 0)
            tries += 1
            if health.state == "halted":
                continue
            if outcome.kind not in _COST:
                return failed(str(outcome))
            if health.state != "down":  # an outage is nobody's fault, and is timed as a whole
                only_busy = outcome.kind is Kind.THROTTLED and health.successes > successes
                spent += _COST[outcome.kind] * (0.2 if only_busy else 1)
            if spent >= self._terms.tries:
                return failed(f"{outcome}; gave up after {tries} tries" if tries > 1 else str(outcome))
            successes = health.successes
            await asyncio.sleep(outcome.wait + _back_off(outcome, spent))

    def _note(self, fault: Fault, sent: float, request: int, *, fresh: bool) -> None:
        if fault.kind is Kind.THROTTLED:
            self._throttle.refused(sent, fault.wait, fresh=fresh)
        elif fault.kind is Kind.TIMEOUT:
            self._throttle.overloaded(sent)
        self.health.failed(fault, sent, request, fresh=fresh)

    async def _try(
        self, request: Request, ask: Ask, spend: Spend, tries: int, has_turn: bool
    ) -> tuple[Answer | Fault, float]:
        """One call, and when it was sent."""
        reserved = await self._permit(len(request.body) // 4, tries, has_turn)
        sent, cost = monotonic(), None
        try:
            if ask.schema is not None and ask.force and self._forces_schemas is False:  # found out during the wait
                raise Fault(Kind.REJECTED, "no schemas", status=400)
            with activity.get():
                async with asyncio.timeout(self._timeout):
                    await self._connection.open()
                    sent = monotonic()
                    answer = await self._connection.send(request)
            cost = self._account(answer, request, sent, spend)
        except Fault as fault:
            return fault.with_traceback(None), sent
        except TimeoutError:
            return Fault(Kind.TIMEOUT, f"timed out after {self._timeout:g} s (`timeout` in `params`)"), sent
        else:
            return answer, sent
        finally:
            self._throttle.release()
            if self._terms.budget:
                self._terms.budget.settle(self, reserved, cost)

    async def _permit(self, tokens: int, tries: int, has_turn: bool) -> float:
        """Wait until a call may start. Gives what the budget set aside for it."""
        budget = self._terms.budget
        while True:
            if self.health.state != "up" and not has_turn:
                await self.health.take_turn()
            has_turn = False
            if self.health.state == "halted":
                raise Halted(self.health.reason, tried=tries > 0)
            if not await self._throttle.acquire(self, tokens, retry=tries > 0):
                continue
            if activity.get().closed:
                self._throttle.release()
                await asyncio.Future()  # until it is cancelled
            if budget is None:
                return 0
            if (reserved := budget.reserve(self)) is not None:
                return reserved
            self._throttle.release()  # other runs share it
            await budget.wait(self)

    def _account(self, answer: Answer, request: Request, sent: float, spend: Spend) -> float | None:
        seconds = monotonic() - sent
        if answer.latency_ms is None:
            answer.latency_ms = round(seconds * 1000, 1)
        if answer.cost_usd is None and self._price:
            answer.cost_usd = self._price.cost(answer.usage)
        used = spend.add(answer)
        self._throttle.succeeded(seconds, used - len(request.body) // 4 if used else 0)
        self.health.succeeded(sent)
        if self._terms.budget and answer.cost_usd is None:
            self.health.halt(
                "a reply gave no usage, so its cost cannot be held to the cap. Give it a `price` for each `call`"
            )
        return answer.cost_usd


def _back_off(fault: Fault, spent: float) -> float:
    if fault.wait:
        return random.uniform(0, 0.1)
    first = 0.25 if fault.kind is Kind.THROTTLED else 0.1
    return first * math.pow(2, spent) * random.uniform(0.5, 1)
