"""The ledger, driven by hand: the test plays the workers."""

import io
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import select, update

from jurat import Conflict
from jurat.cost.meter import reading
from jurat.jsonio import as_text
from jurat.results import Trial
from jurat.spec.plan import Plan
from jurat.spec.source import Source
from jurat_models import datasets, leases, recipes, recording, runs, schema, summaries
from jurat_models.recording import Progress, StoredTrial
from jurat_models.store import Store
from jurat_models.tables import chunks, trials
from tests.support.pipelines import HAS_WINDOW, counts

BLANK = Trial("recorded", "s", "c", 1, None)
TRIALS = {
    status: StoredTrial(status, f"-{mark}", as_text(BLANK), reading(BLANK))
    for status, mark in [("PASS", "P"), ("FAIL", "F"), ("ERROR", "E"), ("PENDING", "?")]
}


class Ledger:
    def __init__(self, store):
        self.store = store
        self.queue = []
        store.publish = lambda wakes: self.queue.extend(wake.id for wake in wakes)

    def start(self, rows):
        suite = {"id": "s", "dataset": "d", "checks": [HAS_WINDOW]}
        plan = Plan(Source.sent({"project": "p", "target": {"adapter": "recorded"}, "suites": [suite]}, "p", {}))
        dataset = datasets.add(self.store, io.BytesIO(b'{"agent_output": ""}\n' * rows), "d")
        self.run = runs.start(recipes.prepare(self.store, plan, {"d": dataset.id}), runs.Launch("p"))

    def claim(self):
        return leases.claim(self.store, self.queue.pop(0))

    def flush(self, claim, status="PASS", state="done", numbers=None):
        written = dict.fromkeys(claim.numbers if numbers is None else numbers, TRIALS[status])
        return recording.flush(self.store, [Progress(claim, written, len(claim.numbers), state)], {})

    def let_time_pass(self):
        with self.store.write() as work:
            work.db.execute(update(chunks).values(touched_at=0))
        leases.sweep(self.store, [], idle=True)

    def summary(self):
        return summaries.summary(self.store, self.run)

    def recount(self):
        with self.store.read() as db:
            return Counter(db.scalars(select(trials.c.status).where(trials.c.run_id == self.run)))


@pytest.fixture
def ledger(db_url):
    with closing(Store(db_url)) as store:
        schema.prepare(store)
        yield Ledger(store)


def test_a_message_delivered_many_times_at_once_is_claimed_once(ledger):
    ledger.start(5)
    with ThreadPoolExecutor(6) as pool:
        claims = list(pool.map(lambda _: leases.claim(ledger.store, ledger.queue[0]), range(6)))
    assert sum(claim is not None for claim in claims) == 1


def test_a_flush_sent_twice_counts_once(ledger):
    ledger.start(5)
    claim = ledger.claim()
    for state in ("leased", "leased", "done", "done"):
        ledger.flush(claim, state=state)
    assert (ledger.summary()["state"], counts(ledger.summary(), "window")) == ("complete", (5, 0, 0))


def test_a_worker_that_wakes_after_its_lease_changes_nothing(ledger):
    ledger.start(5)
    stalled = ledger.claim()
    ledger.let_time_pass()
    successor = ledger.claim()
    assert ledger.flush(stalled, "FAIL").lost == {stalled.chunk_id}
    ledger.flush(successor)
    assert counts(ledger.summary(), "window") == (5, 0, 0)


def test_only_a_window_of_a_large_run_is_queued(ledger):
    ledger.start(20_000)
    assert len(ledger.queue) == 2
    ledger.flush(ledger.claim())
    assert len(ledger.queue) == 2


def test_a_lost_message_is_sent_again_but_a_fresh_one_is_not(ledger):
    ledger.start(5)
    sent, ledger.queue[:] = list(ledger.queue), []
    leases.sweep(ledger.store, [], idle=True)
    assert ledger.queue == []
    ledger.let_time_pass()
    assert ledger.queue == sent


def test_a_trial_that_kills_workers_is_found_by_running_singly(ledger):
    ledger.start(5)
    alone, doomed = [], []
    while ledger.queue:
        claim = ledger.claim()
        if len(claim.numbers) == 1:
            alone.append(claim.numbers[0])
            assert ledger.queue == []
        if claim.doomed:
            doomed += claim.numbers
            ledger.flush(claim, "ERROR", "flawed")
        elif 2 in claim.numbers:
            ledger.let_time_pass()
        else:
            ledger.flush(claim)
    assert (alone, doomed) == ([0, 1, 2, 2, 3, 4], [2])
    assert (ledger.summary()["state"], counts(ledger.summary(), "window")) == ("complete", (4, 0, 1))


def test_cancel_keeps_what_was_paid_for_and_hands_out_no_more(ledger):
    ledger.start(20)
    claim = ledger.claim()
    runs.stop(ledger.store, ledger.run, "cancelled")
    assert ledger.claim() is None
    assert not ledger.flush(claim).wanted
    summary = ledger.summary()
    assert (summary["state"], summary["decision"], summary["progress"]["done"]) == ("cancelled", "INCOMPLETE", 10)


def test_a_complete_run_cannot_be_cancelled_and_resuming_it_changes_nothing(ledger):
    ledger.start(5)
    ledger.flush(ledger.claim())
    before = ledger.summary()
    with pytest.raises(Conflict):
        runs.stop(ledger.store, ledger.run, "cancelled")
    runs.resume(ledger.store, ledger.run)
    assert ledger.summary() == before


@pytest.mark.parametrize("seed", range(6))
def test_whatever_happens_the_tallies_equal_a_recount_and_the_run_can_be_finished(ledger, seed):
    chance, held = random.Random(seed), []
    ledger.start(60)

    def claim():
        if ledger.queue and (new := leases.claim(ledger.store, chance.choice(ledger.queue))):
            held.append(new)

    def write_some():
        for each in chance.sample(held, min(2, len(held))):
            numbers = chance.sample(each.numbers, min(3, len(each.numbers)))
            ledger.flush(each, chance.choice(list(TRIALS)), chance.choice(["leased", "waiting"]), numbers)

    def finish():
        if held:
            ledger.flush(chance.choice(held), *chance.choice([("PASS", "done"), ("ERROR", "flawed")]))

    def stop():
        if ledger.summary()["state"] != "complete":
            runs.stop(ledger.store, ledger.run, chance.choice(["paused", "cancelled"]))

    def resume():
        runs.resume(ledger.store, ledger.run)

    events = [claim] * 5 + [write_some, finish] * 2 + [stop, resume, resume, ledger.let_time_pass, ledger.queue.clear]
    for event in chance.choices(events, k=80):
        event()
        assert +Counter(ledger.summary()["targets"]["recorded"]["trials"]) == ledger.recount()
    for _ in range(2):
        resume()
        ledger.let_time_pass()
        while ledger.queue:
            if new := ledger.claim():
                ledger.flush(new)
    assert (ledger.summary()["decision"], ledger.recount()) == ("PASS", {"PASS": 60})
