"""Dividing one model's limits among workers, and finding the rate limit where none is declared.

A pool is plain data, and `settle` is its only change, so it works alike in memory and in Redis.
"""

from collections.abc import Collection, Mapping
from math import ceil, inf
from time import monotonic
from typing import Protocol

from msgspec import Struct, field
from msgspec.structs import astuple, replace

SEAT_EXPIRES = 5  # seconds without a report, after which a worker's permits are free again
_BURST = 0.15  # seconds of unused rate that may be spent at once: a little over the time between reports
_MEMORY = 120  # seconds after the last refusal for which a found limit is kept
_ENOUGH_CALLS = 10


class Declared(Struct, frozen=True):
    concurrency: float | None = None
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None


def lowest(limits: Collection[object]) -> Declared:
    values = ((getattr(each, name) for each in limits) for name in Declared.__struct_fields__)
    return Declared(*(min(filter(None, each), default=None) for each in values))


class Report(Struct):
    """One worker's news on one model, since its last report."""

    declared: Declared
    in_flight: int
    demand: int  # calls in flight or waiting
    wanted: int  # starts that it could use before its next report
    unused: int  # starts that it gives back
    tokens: float  # used, beyond those that were set aside for it
    tokens_each: float
    accepted: int  # calls started, less those refused with a 429
    hold: float  # seconds that a 429 asked for
    leaving: bool = False


class Grant(Struct):
    """None means that there is no limit of that kind."""

    concurrency: int | None = 0
    starts: int | None = 0
    tokens: float = 0
    hold: float = 0


class _Seat(Struct):
    declared: Declared
    demand: int
    held: int
    seen: float


class Pool(Struct):
    seats: dict[str, _Seat] = field(default_factory=dict)
    at: float = 0
    requests: float = 0  # the level of each bucket
    tokens: float = 0
    held_until: float = 0
    recent: float = 0  # calls accepted in about the last second
    accepted: int = 0  # since `marked`
    marked: float = 0
    first_guess: float = 0
    measured: list[tuple[float, float]] = field(default_factory=list)  # when, and the rate


def settle(pool: Pool, worker: str, report: Report, now: float) -> Grant:
    elapsed = min(max(now - pool.at, 0), 3600)
    pool.at = now
    pool.seats = {name: seat for name, seat in pool.seats.items() if name != worker and now - seat.seen < SEAT_EXPIRES}
    seat = _Seat(report.declared, report.demand, report.in_flight, now)
    if not report.leaving:
        pool.seats[worker] = seat
    concurrency, per_minute, tokens_per_minute = (
        limit or inf for limit in astuple(lowest([each.declared for each in pool.seats.values()]))
    )
    _learn(pool, report, now, elapsed)
    grant = Grant(None, None, hold=max(0, pool.held_until - now))
    if concurrency < inf and not report.leaving:
        free = int(concurrency) - sum(other.held for other in pool.seats.values() if other is not seat)
        grant.concurrency = max(0, min(free, _fair_share(pool, worker, int(concurrency), now)))
        seat.held = max(seat.held, grant.concurrency)
    _grant_starts(pool, report, grant, min(per_minute / 60, _found_rate(pool, now)), tokens_per_minute / 60, elapsed)
    return grant


def _fair_share(pool: Pool, worker: str, limit: int, now: float) -> int:
    """Each busy worker gets what it asks for, up to an equal part, and a part of what is spare."""
    busy = sorted(name for name, seat in pool.seats.items() if seat.demand)
    if worker not in busy:
        return 0
    # What does not divide evenly goes to each in turn, so that a limit of 1 starves no one.
    turn = int(now / 2) % len(busy)
    equal = limit // len(busy)
    busy = sorted(busy[turn:] + busy[:turn], key=lambda name: min(pool.seats[name].demand, equal + 1))
    shares = {}
    for index, name in enumerate(busy):
        shares[name] = min(pool.seats[name].demand, limit // (len(busy) - index))
        limit -= shares[name]
    return shares[worker] + limit // len(busy)


def _grant_starts(pool: Pool, report: Report, grant: Grant, rate: float, token_rate: float, elapsed: float) -> None:
    if rate == token_rate == inf:
        return
    starts: float = 0 if grant.hold else report.wanted
    if rate < inf:
        pool.requests = 0 if grant.hold else min(pool.requests + rate * elapsed + report.unused, 1 + rate * _BURST)
        starts = min(starts, pool.requests)
    if token_rate < inf:
        # It may go into debt, or one long prompt could never be sent.
        pool.tokens = min(pool.tokens + token_rate * elapsed - report.tokens, token_rate * _BURST)
        starts = min(starts, ceil(pool.tokens / max(report.tokens_each, 1)))
    grant.starts = max(0, int(starts))
    if rate < inf:
        pool.requests -= grant.starts
    if token_rate < inf:
        grant.tokens = grant.starts * report.tokens_each
        pool.tokens -= grant.tokens


def _learn(pool: Pool, report: Report, now: float, elapsed: float) -> None:
    """The provider's bucket is empty at each refusal, so what it accepted between two of them is its rate."""
    pool.recent = pool.recent * 0.5 ** (elapsed / 0.7) + report.accepted
    pool.accepted += report.accepted
    if not report.hold:
        return
    if now - pool.held_until > _MEMORY:
        pool.first_guess, pool.measured = max(pool.recent, _ENOUGH_CALLS), []
        pool.accepted, pool.marked = 0, now
    elif now > pool.held_until and pool.accepted >= _ENOUGH_CALLS:
        lately = [each for each in pool.measured[-20:] if now - each[0] < _MEMORY / 2]
        pool.measured = [*lately, (now, pool.accepted / (now - pool.marked))]
        pool.accepted, pool.marked = 0, now
    pool.held_until = max(pool.held_until, now + report.hold)


def _found_rate(pool: Pool, now: float) -> float:
    quiet = max(0, now - pool.held_until)
    if not pool.first_guess or quiet > _MEMORY:
        return inf
    if not pool.measured:
        return float(pool.first_guess * 2 ** min(quiet, 20))  # one refusal proves little
    # The best of late, since a lull or a stray 429 only ever makes the rate look lower. Then probe above it.
    best = max(rate for _, rate in pool.measured)
    quiet *= min(1, 0.4 + best / 50)  # at a low rate, each refusal is a larger share of the calls
    return best * (1 + quiet / 50 + (quiet / 12) ** 3)


class Pools(Protocol):
    async def settle(self, reports: Mapping[str, Report]) -> dict[str, Grant]: ...

    async def close(self) -> None: ...


class LocalPools:
    """For a process that is alone or, with `workers` above 1, cut off from the others."""

    def __init__(self) -> None:
        self.workers = 1
        self._pools: dict[str, Pool] = {}

    async def settle(self, reports: Mapping[str, Report]) -> dict[str, Grant]:
        now, grants = monotonic() + 10**6, {}  # far from 0, which a pool takes for "never"
        for model, report in reports.items():
            grants[model] = settle(self._pools.setdefault(model, Pool()), "", self._part_of(report), now)
        if any(report.leaving for report in reports.values()):
            self._pools = {model: pool for model, pool in self._pools.items() if now - pool.at < _MEMORY}
        return grants

    async def close(self) -> None:
        pass

    def _part_of(self, report: Report) -> Report:
        if self.workers == 1:
            return report
        concurrency, *rates = astuple(report.declared)
        parts = (rate and rate / self.workers for rate in rates)
        return replace(report, declared=Declared(concurrency and max(1, concurrency // self.workers), *parts))
