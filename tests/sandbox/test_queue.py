"""The sandbox worker, and what happens while there is none."""

import asyncio
import base64
import json
import ssl
import subprocess
import sys

import pytest
import redis

import jurat
from jurat_sandbox import channel
from jurat_workers.sandbox import QueuedSandbox
from tests.sandbox.test_containment import children
from tests.sandbox.test_generated import MINE, source
from tests.support.pipelines import counts, write_pipeline
from tests.support.services import until

SLOW = source(
    "end = datetime.now() + timedelta(seconds=0.01)\nwhile datetime.now() < end: pass\nreturn {'passed': context['input'][-1] != '0'}",
    "from datetime import datetime, timedelta",
)  # fmt: skip


def start(cluster, provider, rows):
    (cluster.folder / "mine.py").write_text(SLOW)
    client = jurat.Client(cluster.url)
    return client, client.start(write_pipeline(cluster.folder, provider.target(), [MINE], rows))["id"]


def test_a_run_waits_for_a_sandbox_worker_and_finishes_when_one_appears(cluster, broker, provider):
    client, run = start(cluster, provider, 40)
    until(lambda: "`jurat sandbox-worker`" in (client.summary(run)["waiting"] or ""))
    until(lambda: [each["status"] for each in client.results(run) if each["output"]] == ["PENDING"] * 40)
    queue = redis.Redis.from_url(broker.url)
    assert (client.summary(run)["state"], queue.keys(f"{channel.PREFIX}*")) == ("running", [])
    assert [children(worker.pid) for worker in cluster.workers] == [[], []]

    # A Redis user that can touch nothing outside the sandbox's prefix is enough.
    queue.acl_setuser(
        "jail", enabled=True, passwords=["+pw"], keys=[f"{channel.PREFIX}*"], commands=["+@all", "-@dangerous"]
    )
    cluster.sandbox_worker(JURAT_BROKER_URL=broker.url.replace("//", "//jail:pw@"))
    summary = client.wait(run, timeout=60)
    assert (counts(summary, "mine"), summary["sandbox"]["tier"], len(provider.calls)) == ((36, 4, 0), "kernel", 40)
    assert (queue.acl_log(), [children(worker.pid) for worker in cluster.workers]) == ([], [[], []])


@pytest.mark.parametrize("fault", ["the sandbox worker is killed", "Redis loses its data"])
def test_nothing_is_lost_and_no_call_is_repeated(cluster, broker, provider, fault):
    first = cluster.sandbox_worker()
    client, run = start(cluster, provider, 800)
    until(lambda: client.summary(run)["progress"]["done"] and redis.Redis.from_url(broker.url).keys(f"{channel.BUSY}*"))
    if fault == "Redis loses its data":
        broker.stop()
        broker.start()
    else:
        first.kill()
        until(lambda: "no sandbox worker" in (client.summary(run)["waiting"] or ""))
        cluster.sandbox_worker()
    summary = client.wait(run, timeout=120)
    assert (summary["state"], counts(summary, "mine"), len(provider.calls)) == ("complete", (720, 80, 0), 800)


def test_a_reply_counts_only_with_its_batchs_token(cluster, broker, provider):
    queue = redis.Redis.from_url(broker.url)
    queue.set(channel.ALIVE, 1)
    client, run = start(cluster, provider, [{"input": "question 0"}])
    message = json.loads(until(lambda: queue.lindex(channel.PREFIX + channel.QUEUE, 0)))
    assert "question" not in json.dumps(message["headers"])
    (sender, token, _), *_ = json.loads(base64.b64decode(message["body"]))
    forged = '{"layers": [], "stopped": null, "refused": null}\n{"result": {"passed": true}}'
    queue.rpush(channel.REPLIES + sender, f"{token[::-1]}\n{forged}", b"\xff", "")
    until(lambda: not queue.exists(channel.REPLIES + sender))
    cluster.sandbox_worker()
    assert counts(client.wait(run, timeout=60), "mine") == (0, 1, 0)


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"JURAT_DB_URL": "postgresql://127.0.0.1/x"}, "must not hold JURAT_DB_URL"),
        ({"JURAT_SECRET_KEY": "k"}, "must not hold JURAT_SECRET_KEY"),
        ({"JURAT_BROKER_URL": ""}, "needs JURAT_BROKER_URL"),
        ({"JURAT_BROKER_URL": "amqp://127.0.0.1"}, "must look like redis://"),
    ],
)
def test_it_refuses_to_start_with_a_secret_or_without_a_broker(site, variables, said):
    assert (
        said
        in site.jurat("sandbox-worker", exits=2, env={"JURAT_BROKER_URL": "redis://127.0.0.1:1"} | variables).stderr
    )


def test_it_loads_nothing_that_could_reach_the_database_or_a_provider():
    program = "import sys, jurat_cli.main, jurat_sandbox.worker; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"jurat_models", "jurat_workers", "jurat.calls", "sqlalchemy", "psycopg"} & set(loaded)


def test_a_batch_that_was_taken_and_lost_is_sent_again_though_others_are_queued(broker):
    queue, waiting = redis.Redis.from_url(broker.url), channel.PREFIX + channel.QUEUE
    queue.set(channel.ALIVE, 1)

    async def lose_it():
        sandbox = QueuedSandbox(broker.url)
        sending = asyncio.create_task(sandbox.run("a batch"))
        await asyncio.to_thread(until, lambda: queue.llen(waiting) == 1)
        queue.set(queue.keys(f"{channel.WANTED}*")[0], channel.TAKEN)
        await asyncio.to_thread(until, lambda: queue.llen(waiting) == 2, 10)
        assert not sending.done()
        sending.cancel()
        await sandbox.close()

    asyncio.run(lose_it())


def test_celery_checks_the_brokers_certificate_and_obeys_no_other_url(monkeypatch):
    with channel.sandbox_app("rediss://127.0.0.1:1/0").connection_for_write() as connection:
        assert connection.ssl["ssl_cert_reqs"] == ssl.CERT_REQUIRED
    assert channel.redis_url("rediss://a/0?ssl_cert_reqs=CERT_NONE").endswith("=none")
    monkeypatch.setenv("CELERY_BROKER_URL", "redis://127.0.0.1:1/1")
    with pytest.raises(ValueError, match="Unset it"):
        channel.sandbox_app("redis://127.0.0.1:1/0")
