"""Kills, signals and restarts."""

import signal
import sqlite3
import time
from contextlib import closing

import pytest
import redis

from jurat import Client
from jurat_models import leases
from tests.support.pipelines import HAS_WINDOW, HELPFUL, counts, write_pipeline
from tests.support.processes import Site
from tests.support.provider import ANSWER, slowly, votes
from tests.support.services import Postgres, until

ROWS, AT_ONCE, CALL = 600, 8, 0.08
# What a kill may cost: the calls in flight, and those that ended in the second or two before it.
MOST_REPEATS = AT_ONCE + 2 * AT_ONCE / CALL


@pytest.fixture
def long_run(provider, tmp_path):
    provider.models |= {"target": lambda call: slowly(CALL, f"{ANSWER} ({call.text})")(call), "judge": votes(1)}
    target = provider.target(limits={"concurrency": AT_ONCE})
    write_pipeline(tmp_path, target, [HAS_WINDOW, HELPFUL], ROWS, judges={"j": provider.judge()})

    def finished_whole(site, most_repeats):
        summary = site.json("status", 1, "--wait")
        assert counts(summary, "window") == counts(summary, "helpful") == (ROWS, 0, 0)
        assert [each["case"] for each in site.export(1)] == [f"row-{n}" for n in range(1, ROWS + 1)]
        assert provider.repeats("target") <= most_repeats
        assert provider.repeats("judge") <= most_repeats

    return finished_whole


def under_way(provider, calls=300):
    until(lambda: len(provider.to("target")) >= calls)


def test_a_killed_embedded_run_resumes_even_if_the_resume_is_killed_too(site, provider, long_run):
    for arguments, calls in [((), 250), (("--resume", 1), 450)]:
        process = site.spawn("run", *arguments)
        under_way(provider, calls)
        process.kill()
        process.wait()
    site.jurat("run", "--resume", 1)
    long_run(site, MOST_REPEATS)


def test_answers_and_votes_that_wait_for_a_slow_judge_survive_a_kill(site, provider):
    provider.models |= {"quick": votes(1), "slow": slowly(60, votes(1))}
    judges = {name: provider.judge(name) for name in ("quick", "slow")}
    check = HELPFUL | {"judge": "both"}
    write_pipeline(
        site.folder, provider.target(), [check], 20, judges=judges, panels={"both": {"judges": list(judges)}}
    )
    process = site.spawn("run")
    until(lambda: len(provider.to("quick")) == 20)
    until(lambda: [len(each["checks"][0].get("votes", ())) for each in site.export(1)] == [1] * 20)
    process.kill()
    provider.models["slow"] = votes(1)
    assert site.json("run", "--resume", 1)["decision"] == "PASS"
    assert len(provider.to("target")) == len(provider.to("quick")) == 20


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_pauses_the_run_and_says_how_to_go_on(anywhere, provider, long_run, stop):
    process = anywhere.spawn("run")
    under_way(provider, 100)
    process.send_signal(stop)
    _, said = process.communicate()
    assert (process.returncode, anywhere.json("status", 1)["state"]) == (2, "paused")
    assert "jurat run --resume 1" in said
    anywhere.jurat("run", "--resume", 1)
    long_run(anywhere, 0)


def test_the_other_worker_finishes_what_a_killed_one_held(cluster, provider, long_run):
    cluster.jurat("run", "--detach")
    under_way(provider)
    cluster.workers[0].kill()
    long_run(cluster, MOST_REPEATS)


def test_a_frozen_worker_that_wakes_doubles_nothing(cluster, provider, long_run):
    cluster.jurat("run", "--detach")
    under_way(provider, 500)
    cluster.workers[0].send_signal(signal.SIGSTOP)
    cluster.jurat("status", 1, "--wait")
    cluster.workers[0].send_signal(signal.SIGCONT)
    time.sleep(2)
    long_run(cluster, MOST_REPEATS)


def test_workers_that_are_told_to_stop_hand_their_chunks_back(cluster, provider, long_run):
    cluster.jurat("run", "--detach")
    under_way(provider, 200)
    for worker in cluster.workers:
        worker.terminate()
    assert [worker.wait(30) for worker in cluster.workers] == [0, 0]
    assert "No worker is alive" in cluster.json("status", 1)["waiting"]
    cluster.service("worker")
    long_run(cluster, 0)


def test_redis_may_lose_everything_or_be_down_when_a_run_starts(cluster, broker, provider, long_run):
    broker.stop()
    cluster.jurat("run", "--detach")
    broker.start()
    under_way(provider, 100)
    redis.Redis.from_url(broker.url).flushall()
    long_run(cluster, 0)


def test_postgres_may_restart_mid_run(tmp_path, broker, provider, long_run):
    with (
        Postgres() as postgres,
        Site(tmp_path, JURAT_DB_URL=postgres.new_database(), JURAT_BROKER_URL=broker.url) as site,
    ):
        waiting = site.serve(workers=2).spawn("run")
        under_way(provider, 150)
        postgres.stop()
        time.sleep(2)
        postgres.start()
        assert waiting.wait() == 0
        long_run(site, 0)


def test_a_server_without_a_broker_takes_up_its_runs_after_a_kill(site, provider, long_run):
    site.serve().jurat("run", "--detach")
    under_way(provider)
    site.server.kill()
    long_run(site.serve(), MOST_REPEATS)


def test_cancel_stops_the_calls_and_the_run_can_still_be_finished(anywhere, provider, long_run):
    process = anywhere.spawn("run")
    under_way(provider, 50)
    anywhere.jurat("cancel", 1)
    assert process.wait() == 1
    until(lambda: (calls := len(provider.calls), time.sleep(1), len(provider.calls) == calls)[2])
    summary = anywhere.json("status", 1)
    assert (summary["state"], summary["decision"]) == ("cancelled", "INCOMPLETE")
    assert 0 < summary["progress"]["done"] < ROWS
    anywhere.jurat("run", "--resume", 1)
    long_run(anywhere, 0)


def test_many_runs_at_once_all_finish(cluster, provider):
    path = write_pipeline(cluster.folder, provider.target(), rows=15)
    with Client(cluster.url) as client:
        started = [client.start(path)["id"] for _ in range(30)]
        assert {client.wait(run_id)["decision"] for run_id in started} == {"PASS"}
    assert len(provider.calls) == 450


def test_a_long_wait_for_the_database_repeats_no_call(site, provider, long_run):
    process = site.spawn("run")
    under_way(provider, 50)
    with closing(sqlite3.connect(site.folder / ".jurat/jurat.db", timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        time.sleep(leases.LEASE + 3)
    assert process.wait() == 0
    long_run(site, 0)


def test_resuming_a_run_that_is_alive_only_follows_it(site, provider, long_run):
    site.spawn("run")
    under_way(provider, 20)
    site.jurat("run", "--resume", 1)
    long_run(site, 0)


def test_waiting_for_a_killed_embedded_run_ends(site, provider, long_run):
    process = site.spawn("run")
    under_way(provider, 20)
    process.kill()
    assert site.json("status", 1, "--wait", exits=2)["reason"] == "The process that ran it is gone."
