"""A run that is put through seeded faults, beside one that is left alone."""

import json
import random
import signal
import time
from collections import Counter
from contextlib import ExitStack
from itertools import zip_longest

import httpx
import psycopg
import redis

import jurat
from jurat_sandbox import channel
from tests.support.pipelines import HELPFUL, write_pipeline
from tests.support.processes import BenchEndpoint, Site
from tests.support.services import Postgres, Redis, free_port, until

# The stand-in ends each answer with a digest of the request, so verdicts differ by row and never by run.
CHECK = """def check(response, context):
    return {"passed": response["text"][-2] in "0123456789", "message": response["text"][-17:-1]}
"""
KINDS = [
    *((what, whom) for what in ("kill", "freeze") for whom in ("worker", "sandbox-worker", "serve")),
    ("crash", "postgres"),
    ("restart", "redis"),
    ("empty", "redis"),
]
_SECONDS_EACH = 10  # the run is paced to outlast faults that take this long
_API_FREEZE = 2
_SAME = ("id", "case", "status", "input", "output", "error")


class Ordeal(ExitStack):
    def __init__(self, folder, rows):
        super().__init__()
        self.rows, self.endpoint = rows, self.enter_context(BenchEndpoint("--latency", 0.05))
        self.postgres, self.redis = self.enter_context(Postgres()), self.enter_context(Redis())
        self.db_url, self.port = self.postgres.new_database(), free_port()
        self.site = self.enter_context(Site(folder, JURAT_DB_URL=self.db_url, JURAT_BROKER_URL=self.redis.url))
        self.site.jurat("migrate")
        counts = {"serve": 1, "worker": 2, "sandbox-worker": 2}
        self.processes = {name: [self._start(name) for _ in range(count)] for name, count in counts.items()}
        self.site.url = f"http://127.0.0.1:{self.port}"
        self.client = self.enter_context(jurat.Client(self.site.url))
        until(lambda: self.site.metric('jurat_live_workers{queue="sandbox"}') == 2, ignoring=httpx.TransportError)
        place = {"endpoint": f"http://127.0.0.1:{self.endpoint.port}/v1", "limits": {"concurrency": 256}}
        (self.site.folder / "check.py").write_text(CHECK)
        checks, judge = [{"name": "code", "uses": "check.py"}, HELPFUL], {"provider": "openai_compat", "model": "judge"}
        target = {"adapter": "openai_compat", "model": "target"} | place
        self.pipeline = write_pipeline(self.site.folder, target, checks, rows, judges={"j": judge | place})

    def _start(self, name):
        if name == "sandbox-worker":
            return self.site.sandbox_worker()
        return self.site.service(name, *(["--port", self.port] if name == "serve" else []))

    def run(self, faults, seed):
        """Each fault with the seconds until all was well again, and the calls that were made twice."""
        calm = self.client.run(self.pipeline)
        self.endpoint.stats("reset")
        pace = 60 * self.rows / (faults * _SECONDS_EACH)
        curb = self.client.call("POST", "/curbs", pattern="127.0.0.1", model="target", requests_per_minute=pace)
        run_id, chance, recoveries = self.client.start(self.pipeline)["id"], random.Random(seed), []
        while len(recoveries) < faults:
            for kind in chance.sample(KINDS, min(len(KINDS), faults - len(recoveries))):
                until(lambda: self._query("SELECT id FROM chunks WHERE state = 'leased'"))
                time.sleep(chance.random())
                recoveries.append((" ".join(kind), self._suffer(*kind, chance.randrange(2), run_id)))
        assert self.client.summary(run_id)["state"] == "running", "the faults outlasted the run"
        self.client.call("DELETE", f"/curbs/{curb['id']}")
        self._compare(calm, self.client.wait(run_id))
        return recoveries, self.endpoint.stats()["repeats"]

    def _query(self, statement, *values):
        with psycopg.connect(self.db_url) as db:
            return db.execute(statement, values).fetchall()

    def _suffer(self, what, whom, which, run_id):
        pool = self.processes.get(whom, [None])
        victim = pool[which := which % len(pool)]
        if whom == "sandbox-worker":
            self._stop_with_a_batch(victim)
        began = time.time()
        held = [each for (each,) in self._query("SELECT id FROM chunks WHERE state IN ('queued', 'leased')")]
        match what:
            case "kill":
                victim.kill()
                victim.wait()
                pool[which] = self._start(whom)
            case "freeze":  # a worker stays so until the others have taken over, and wakes to find its work gone
                victim.send_signal(signal.SIGSTOP)
                if whom == "serve":
                    time.sleep(_API_FREEZE)
                    victim.send_signal(signal.SIGCONT)
            case "empty":
                redis.Redis.from_url(self.redis.url).flushall()
            case _:
                service = getattr(self, whom)
                service.stop(signal.SIGQUIT if whom == "postgres" else signal.SIGKILL)
                service.start()
        self._await_recovery(run_id, held, time.time())
        if what == "freeze":
            victim.send_signal(signal.SIGCONT)
        return time.time() - began

    def _stop_with_a_batch(self, victim):
        """A batch takes milliseconds, so a fault at a random moment would mostly meet an idle worker."""
        with redis.Redis.from_url(self.redis.url) as broker:

            def taken():
                keys = broker.keys(f"{channel.WANTED}*")
                return {key for key, mark in zip(keys, broker.mget(keys), strict=True) if mark == channel.TAKEN}

            while True:
                if before := taken():
                    victim.send_signal(signal.SIGSTOP)
                    time.sleep(0.3)
                    if before & taken():
                        return
                    victim.send_signal(signal.SIGCONT)

    def _await_recovery(self, run_id, held, since):
        """The API answers, trials are stored, every chunk is in live hands, and no batch of checks is left over."""

        def done():
            return self.client.summary(run_id)["progress"]["done"]

        def is_well():
            time.sleep(0.1)
            adrift = "SELECT id FROM chunks WHERE id = ANY(%s) AND (state <> 'leased' OR touched_at < %s)"
            loads = self._query("SELECT seen_at, load FROM workers WHERE seen_at > %s", since)
            fresh = loads and all(at - json.loads(load)["sandbox_wait"] > since for at, load in loads)
            return fresh and not self._query(adrift, held, since) and done() > before

        before = until(lambda: [done()], ignoring=jurat.JuratError)[0]
        until(is_well, 60, ignoring=jurat.JuratError)

    def _compare(self, calm, shaken):
        recount = Counter()
        for ours, theirs in zip_longest(*(map(_essence, self.client.results(each["id"])) for each in (calm, shaken))):
            assert ours == theirs, (ours, theirs)
            recount.update((name, status) for name, status, _ in theirs[-1])
        cards = [each["targets"]["target"] for each in (calm, shaken)]
        assert (shaken["state"], shaken["progress"]["done"]) == ("complete", self.rows)
        assert cards[0]["dimensions"] == cards[1]["dimensions"]
        for each in cards[1]["dimensions"]:
            tallied = each["passes"], each["sample_size"] - each["passes"], each["sample_size"]
            assert tallied == (recount[each["name"], "PASS"], recount[each["name"], "FAIL"], self.rows)
        assert 0 < recount["code", "FAIL"] < self.rows


def _essence(trial):
    return *(trial[key] for key in _SAME), [(each["name"], each["status"], each["detail"]) for each in trial["checks"]]
