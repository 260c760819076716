"""`jurat up`, `doctor` and `curb`, a change of schema under load, and a restored backup."""

import json
import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

import jurat
from jurat import bundles
from jurat.counts import series
from jurat_models import metrics, schema
from tests.support.faults import CHECK
from tests.support.pipelines import HAS_WINDOW, counts, write_pipeline
from tests.support.processes import Site
from tests.support.provider import ANSWER, slowly
from tests.support.services import free_port, install, until


def statuses(site, exits=1):
    return {each["check"]: each["status"] for each in site.json("doctor", exits=exits)}


def children(process):
    pids = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return {int(pid): Path(f"/proc/{pid}/cmdline").read_text().split("\0")[4:5] for pid in pids}


def test_the_doctor_names_each_fault_and_up_cures_them(tmp_path, postgres, broker, provider):
    nowhere = f"127.0.0.1:{free_port()}"
    with Site(
        tmp_path, JURAT_DB_URL=f"postgresql://a:hush@{nowhere}/a", JURAT_BROKER_URL=f"redis://:hush@{nowhere}"
    ) as site:
        assert list(statuses(site).values()) == ["fault", "skipped", "fault", "skipped", "skipped"]
        assert "hush" not in site.jurat("doctor", exits=1).stdout
        site.env |= {"JURAT_DB_URL": postgres.new_database(), "JURAT_BROKER_URL": broker.url, "A_KEY": "hush"}
        assert "Run `jurat migrate`" in site.jurat("doctor", exits=1).stdout
        up = site.service("up", "--port", port := free_port())
        try:
            site.url = f"http://127.0.0.1:{port}"
            for queue, count in (("runs", 2), ("sandbox", 1)):
                until(
                    lambda q=queue, n=count: site.metric(f'jurat_live_workers{{queue="{q}"}}') == n,
                    ignoring=httpx.TransportError,
                )
            assert set(statuses(site, 0).values()) == {"ok"}
            [sandbox] = [pid for pid, name in children(up).items() if name == ["sandbox-worker"]]
            assert "hush" not in Path(f"/proc/{sandbox}/environ").read_text()
            os.kill(sandbox, signal.SIGKILL)
            (tmp_path / "check.py").write_text(CHECK)
            run = jurat.Client(site.url).run(
                write_pipeline(tmp_path, provider.target(), [{"name": "c", "uses": "check.py"}])
            )
            assert counts(run, "c") == (0, 4, 0)
            assert (
                "could not start"
                in site.jurat("up", "--port", port, "--workers", 1, "--sandbox-workers", 0, exits=2).stderr
            )
            started = children(up)
        finally:
            up.terminate()
            assert up.wait(60) == 0
        assert [pid for pid in started if Path(f"/proc/{pid}").exists()] == []
        assert statuses(site)["workers"] == "fault"


def test_a_curb_caps_and_halts_a_run_that_is_under_way(anywhere, provider):
    site, flying, seen = anywhere if anywhere.url else anywhere.serve(), set(), []

    def answer(call):
        flying.add(call.text)
        seen.append(len(flying))
        time.sleep(0.1)
        flying.discard(call.text)
        return ANSWER

    provider.models["target"], client = answer, jurat.Client(site.url)
    client.start(write_pipeline(site.folder, provider.target(limits={"concurrency": 12}), rows=1500))
    until(lambda: max(seen, default=0) > 8)
    site.jurat("curb", "127.0.0.1", "--model", "other", "--halt", "not this one")
    site.jurat("curb", "127.0.0.1", "--concurrency", 2)
    until(lambda: max(seen[-20:]) <= 2)
    site.jurat("curb", "127.0.0.1", "--model", "t*", "--halt", "an incident")
    assert "an operator has halted it (an incident)" in client.wait(1)["reason"]
    calls = len(seen)
    assert client.wait(client.resume(1)["id"])["state"] == "paused"
    assert "an incident" in client.ping(site.folder / "jurat.yaml")[0]["error"]
    assert (len(seen), site.metric("jurat_halted_endpoints")) == (calls, 2)
    for curb in (2, 3):
        site.jurat("curb", "--lift", curb)
    provider.models["target"] = ANSWER
    assert counts(client.wait(client.resume(1)["id"]), "window") == (1500, 0, 0)
    assert provider.repeats("target") == 0
    assert client.ping(site.folder / "jurat.yaml")[0]["ok"]
    until(lambda: site.metric('jurat_calls_total{model="target",outcome="answered",provider="openai_compat"}') == 1501)
    assert '"a b/c"' in site.jurat("curb", "a b/c", "--concurrency", 1, exits=2).stderr
    assert [each["id"] for each in site.json("curb")] == [1]


def next_release(folder):
    """The ledger's package with one more migration, which rewrites the table that is being written to."""
    package = shutil.copytree(Path(schema.__file__).parent, folder / "next/jurat_models")
    head, source = f"{int(schema.HEAD) + 1:04}", package / "schema.py"
    source.write_text(source.read_text().replace(f'HEAD = "{schema.HEAD}"', f'HEAD = "{head}"'))
    (package / f"migrations/versions/{head}_next.py").write_text(
        f"from alembic import op\nrevision, down_revision = {head!r}, {schema.HEAD!r}\n"
        "def upgrade(): op.execute('ALTER TABLE trials ADD COLUMN luck float DEFAULT random()')\n"
    )
    return {"PYTHONPATH": str(package.parent)}


def test_a_migration_under_load_sends_old_processes_away_and_loses_nothing(cluster, provider):
    provider.models["target"], client, new = slowly(0.05), jurat.Client(cluster.url), next_release(cluster.folder)
    client.start(pipeline := write_pipeline(cluster.folder, provider.target(limits={"concurrency": 8}), rows=1200))
    until(lambda: client.summary(1)["progress"]["done"])
    assert "Run `jurat migrate`" in cluster.jurat("worker", exits=2, env=new).stderr
    cluster.jurat("migrate", env=new)
    assert [each.wait(60) for each in cluster.workers] == [2, 2]
    assert httpx.get(f"{cluster.url}/readyz", trust_env=False).status_code == 503
    with pytest.raises(jurat.Unavailable, match="Upgrade Jurat"):
        client.start(pipeline)
    assert "Upgrade Jurat" in cluster.jurat("worker", exits=2).stderr
    assert 0 < client.summary(1)["progress"]["done"] < 1200
    provider.models["target"] = ANSWER
    cluster.server.kill()
    cluster.env |= new
    client = jurat.Client(cluster.serve(workers=1).url)
    assert counts(client.wait(1), "window") == (1200, 0, 0)
    assert len({each["case"] for each in client.results(1)}) == 1200
    logged = (cluster.folder / "services.log").read_text().splitlines()
    assert [line for line in logged if not line.startswith("{") and "Upgrade Jurat" not in line] == []


def test_a_backup_taken_during_a_run_is_restored_and_the_run_goes_on(cluster, postgres, provider, tmp_path):
    def tool(name, *arguments):
        subprocess.run([install()[0].resolve().with_name(name), *arguments], cwd=tmp_path, check=True)

    provider.models["target"], client = slowly(0.05), jurat.Client(cluster.url)
    client.run(write_pipeline(tmp_path, provider.target(), [HAS_WINDOW]))
    client.approve(1, by="ann")
    before, [key] = b"".join(client.export(1, "json")), client.signing_keys()
    client.start(write_pipeline(tmp_path, provider.target(limits={"concurrency": 8}), rows=600))
    until(lambda: client.summary(2)["progress"]["done"])
    tool("pg_dump", "--format=custom", "--file=jurat.dump", cluster.env["JURAT_DB_URL"])
    for process in (cluster.server, *cluster.workers):
        process.kill()
    tool("pg_restore", "--no-owner", "--single-transaction", "--dbname", url := postgres.new_database(), "jurat.dump")
    cluster.env["JURAT_DB_URL"], cluster.workers = url, []
    client = jurat.Client(cluster.serve(workers=1).url)
    assert client.summary(2)["state"] == "running"
    assert counts(client.wait(2), "window") == (600, 0, 0)
    assert json.loads(b"".join(client.export(1, "json"))) == json.loads(before)
    (tmp_path / "b.zip").write_bytes(b"".join(client.export(1, "bundle")))
    assert bundles.verify(tmp_path / "b.zip", None)[0]["verdict"] == "pass"
    assert (client.signing_keys(), client.run(tmp_path / "jurat.yaml", limit=1)["id"]) == ([key], 3)


def test_names_cannot_make_series_without_end(team):
    metrics.add(team.store, {series("retries", "p", f"m\t{n}" + "x" * 500): 1 for n in range(300)})
    lines = [
        each
        for each in team.http(team.login("ann")).get("/metrics").text.splitlines()
        if each.startswith("jurat_retries")
    ]
    assert (len(lines), sum(float(each.split()[-1]) for each in lines)) == (metrics.MOST_MODELS + 1, 300)
    assert max(map(len, lines)) < 200


def test_many_small_runs_at_once_all_finish_through_one_client(cluster, provider):
    pipeline = write_pipeline(cluster.folder, provider.target())
    with jurat.Client(cluster.url, timeout=60) as client, ThreadPoolExecutor(60) as threads:
        runs = list(threads.map(client.run, [pipeline] * 60))
    assert sorted((each["id"], each["decision"]) for each in runs) == [(n, "PASS") for n in range(1, 61)]
    assert len(provider.to("target")) == 240


def test_a_worker_that_cannot_reach_the_broker_is_not_counted_as_well(tmp_path, postgres, broker):
    with Site(tmp_path, JURAT_DB_URL=postgres.new_database(), JURAT_BROKER_URL=broker.url) as site:
        site.serve().service("worker", env={"JURAT_BROKER_URL": f"redis://127.0.0.1:{free_port()}"})
        until(lambda: site.metric('jurat_worker_peak_memory_bytes{queue="runs"}'))
        assert site.metric('jurat_live_workers{queue="runs"}') == 0
        assert "1 of 1 cannot reach Redis" in site.jurat("doctor", exits=1).stdout
