"""The pool's arithmetic, on a simulated clock."""

import asyncio
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurat.calls.pacer import Pacer
from jurat.calls.sharing import SEAT_EXPIRES, Declared, Grant, Pool, Report, settle
from jurat.calls.throttle import Throttle

START = 10**6


def report(declared, *, in_flight=0, demand=1000, wanted=1000, accepted=0, hold=0, **more):
    return Report(
        declared,
        in_flight,
        demand,
        wanted,
        **{"unused": 0, "tokens": 0, "tokens_each": 1} | more,
        accepted=accepted,
        hold=hold,
    )


@given(st.integers(1, 40), st.integers(1, 6), st.integers(0, 99))
def test_workers_never_hold_more_than_the_limit_and_none_starves(limit, workers, seed):
    chance, pool, held, served = random.Random(seed), Pool(), [0] * workers, set()
    for step in range(200 * workers):
        worker = chance.randrange(workers)
        in_flight = chance.randint(0, held[worker])
        news = report(Declared(limit), in_flight=in_flight, demand=chance.choice([in_flight + 1, 1000]))
        grant = settle(pool, str(worker), news, START + step * 0.1 / workers)
        held[worker] = max(in_flight, grant.concurrency)
        served |= {worker} if grant.concurrency else set()
        assert sum(held) <= limit
    assert len(served) == workers


def test_the_lowest_limit_holds_and_an_idle_or_dead_workers_permits_return():
    pool = Pool()
    assert settle(pool, "a", report(Declared(100)), START).concurrency == 100
    assert settle(pool, "b", report(Declared(10)), START).concurrency == 0
    assert settle(pool, "a", report(Declared(100), demand=0), START).concurrency == 0
    assert settle(pool, "b", report(Declared(10), in_flight=10), START).concurrency == 10
    assert settle(pool, "a", report(Declared(100)), START + 1).concurrency == 0
    assert settle(pool, "a", report(Declared(100)), START + SEAT_EXPIRES).concurrency == 100


@pytest.mark.parametrize(
    ("declared", "each"), [(Declared(None, 3000), 1), (Declared(None, 7), 1), (Declared(None, None, 90_000), 4000)]
)
def test_a_declared_rate_is_used_and_not_passed(declared, each):
    pool = Pool()
    starts = sum(
        settle(pool, str(step % 3), report(declared, tokens_each=each), START + step / 30).starts
        for step in range(18_000)
    )
    allowed = 10 * (declared.requests_per_minute or declared.tokens_per_minute / each)
    assert 0.98 * allowed <= starts <= 1.001 * allowed + 2


@pytest.mark.parametrize(("rate", "burst"), [(50, 50), (5, 5), (400, 400), (8, 480)])
def test_an_undeclared_rate_is_found(rate, burst):
    pool, level, accepted, refused, news = Pool(), burst, 0, 0, {}
    for step in range(3000):
        level = min(burst, level + rate / 10)
        grant = settle(pool, "a", report(Declared(), **news), START + step / 10)
        starts = 0 if grant.hold else 60 if grant.starts is None else grant.starts
        taken = min(starts, int(level))
        level, accepted, refused = level - taken, accepted + taken, refused + starts - taken
        news = {"accepted": taken, "hold": float(taken < starts)}
    assert accepted >= 0.92 * rate * 300
    assert refused <= 0.06 * accepted


def test_a_small_run_is_not_paced_behind_a_large_one():
    async def race():
        pacer, order = Pacer(), []

        async def start(run):
            await pacer.turn(run)
            order.append(run)

        await asyncio.gather(*map(start, ["large"] * 1000 + ["small"] * 10))
        return order

    assert asyncio.run(race())[:40].count("small") == 10


def test_a_block_of_permits_starts_its_calls_a_few_at_a_time():
    async def burst():
        throttle, started = Throttle(24, lambda: None, Pacer()), []
        throttle.sockets = 24

        async def call():
            started.append(await throttle.acquire("run", 1, retry=False))

        calls = asyncio.gather(*(call() for _ in range(24)))
        await asyncio.sleep(0)
        throttle.receive(Grant(24, None))
        await asyncio.sleep(0)
        at_first = len(started)
        await calls
        return at_first, started

    assert asyncio.run(burst()) == (12, [True] * 24)
