"""Limits over two real workers and Redis."""

import time

import psycopg
import redis

from jurat import Client
from jurat_models import tables
from tests.support.pipelines import HELPFUL, counts, write_pipeline
from tests.support.processes import BenchEndpoint, Site
from tests.support.provider import ANSWER, Provider, refuses, slowly
from tests.support.services import until

KEY = "sk-test-0123456789abcdefghij"


def test_the_lowest_concurrency_holds_across_workers_and_runs(cluster, provider):
    provider.models["target"] = slowly(0.02)
    with Client(cluster.url) as client:
        strict = client.start(write_pipeline(cluster.folder, provider.target(limits={"concurrency": 1}), rows=5000))
        until(lambda: provider.calls)
        assert (
            client.run(write_pipeline(cluster.folder, provider.target(limits={"concurrency": 50}), rows=60))["decision"]
            == "PASS"
        )
        assert provider.peak == 1
        client.cancel(strict["id"])


def test_a_declared_rate_is_shared_and_nothing_is_refused(cluster):
    with BenchEndpoint("--rps", 100, "--latency", 0.02) as endpoint:
        target = {"adapter": "openai_compat", "model": "m", "endpoint": f"http://127.0.0.1:{endpoint.port}"}
        write_pipeline(cluster.folder, target | {"limits": {"requests_per_minute": 6000}}, rows=500)
        assert cluster.json("run")["decision"] == "PASS"
        assert endpoint.stats()["refused"] == 0


def test_an_undeclared_rate_is_found_and_no_row_is_lost_to_it(cluster):
    with BenchEndpoint("--rps", 100, "--latency", 0.02) as endpoint:
        endpoint.write_workload(cluster.folder, 1000)
        assert counts(cluster.json("run"), "helpful") == (1000, 0, 0)
        assert endpoint.stats()["refused"] < 400


def test_a_hanging_target_holds_no_other_back_and_fifty_targets_work(anywhere, provider):
    provider.models |= {f"m{number}": ANSWER for number in range(49)} | {"hangs": slowly(600)}
    write_pipeline(
        anywhere.folder,
        None,
        rows=20,
        targets={name: provider.target(name) for name in provider.models if name != "target"},
    )
    anywhere.spawn("run")
    until(lambda: provider.calls)
    until(lambda: anywhere.json("status", 1)["progress"] == {"done": 980, "total": 1000}, 60)


def test_one_worker_keeps_2000_calls_in_flight(site):
    with BenchEndpoint("--latency", 5) as endpoint:
        target = {"adapter": "openai_compat", "model": "m", "endpoint": f"http://127.0.0.1:{endpoint.port}"}
        write_pipeline(site.folder, target | {"limits": {"concurrency": 2000}}, rows=6000)
        site.spawn("run")
        until(lambda: time.sleep(0.2) or endpoint.stats()["peak_in_flight"] >= 2000)
        assert endpoint.stats()["peak_in_flight"] == 2000


def test_an_echoed_key_is_in_no_table_message_log_or_export(tmp_path, postgres, broker, provider):
    def echo(status):
        return lambda call: refuses(status, f"bad {call.headers['Authorization']}", **{KEY: KEY})

    provider.models = {"a": echo(400), "b": echo(401), "c": lambda call: f"{ANSWER} {KEY}", "judge": echo(400)}
    targets = {name: provider.target(name, key_env="MY_KEY") for name in "abc"}
    write_pipeline(tmp_path, None, [HELPFUL], targets=targets, judges={"j": provider.judge(key_env="MY_KEY")})
    with Site(tmp_path, JURAT_DB_URL=postgres.new_database(), JURAT_BROKER_URL=broker.url, MY_KEY=KEY) as site:
        site.serve(workers=1)
        commands = [["run", "--cache"], ["target", "ping"]]
        seen = [site.jurat(*command, exits=2) for command in commands]
        seen += [site.jurat("export", 1, "--format", kind) for kind in ("jsonl", "json", "md", "junit")]
        with psycopg.connect(site.env["JURAT_DB_URL"]) as db:
            seen += [db.execute(f"SELECT * FROM {name}").fetchall() for name in tables.metadata.tables]
    store = redis.Redis.from_url(broker.url)
    store.config_set("rdbcompression", "no")
    everything = repr([*seen, [store.dump(key) for key in store.scan_iter()], (tmp_path / "services.log").read_text()])
    assert "bad Bearer [key]" in everything
    assert KEY[8:] not in everything


def test_calls_go_through_the_proxy_that_the_environment_names(site, provider):
    write_pipeline(site.folder, provider.target(endpoint="http://model.invalid/v1"), rows=1)
    with Provider() as unused:
        env = {"HTTP_PROXY": provider.url.removesuffix("/v1"), "HTTPS_PROXY": unused.url.removesuffix("/v1")}
        assert site.json("run", env=env)["decision"] == "PASS"
    assert (provider.calls[0].path, unused.calls) == ("http://model.invalid/v1/chat/completions", [])
