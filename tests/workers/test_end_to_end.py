"""Whole runs through the command, embedded and on two Celery workers."""

import json
import resource

import pytest

from tests.support.pipelines import GSM8K, HAS_WINDOW, HELPFUL, counts, needs_gsm8k, write_pipeline
from tests.support.processes import BenchEndpoint
from tests.support.provider import Provider, refuses, slowly, votes
from tests.support.services import free_port


@needs_gsm8k
def test_gsm8k_matches_every_published_label(anywhere):
    summary = anywhere.json("run", GSM8K / "pipeline.yaml", exits=1)
    assert [counts(summary, "correct", name)[0] for name in summary["targets"]] == [286, 515, 458, 742]
    assert summary["targets"]["175b_verification"]["dimensions"][0]["ci_95"] == [0.5356, 0.5891]
    rows = [json.loads(line) for line in (GSM8K / "example_model_solutions.jsonl").read_text().splitlines()]
    labels = [
        (name, f"row-{n}", row[name]["is_correct"]) for name in summary["targets"] for n, row in enumerate(rows, 1)
    ]
    found = [(each["target"], each["case"], each["checks"][0]["status"] == "PASS") for each in anywhere.export(1)]
    assert len(found) == 5276
    assert found == labels


def test_with_one_call_in_twenty_failing_every_row_is_scored(anywhere):
    with BenchEndpoint("--latency", 0.01, "--faults", 0.05) as endpoint:
        endpoint.write_workload(anywhere.folder, 1500)
        summary = anywhere.json("run")
        stats = endpoint.stats()
    assert counts(summary, "helpful") == counts(summary, "states_window") == (1500, 0, 0)
    assert stats["faults"] > 200
    assert (list(stats["calls"].values()), stats["repeats"]) == ([1500] * 4, 0)


@pytest.mark.parametrize(
    ("trouble", "state", "exits"),
    [(None, "paused", 2), (refuses(503), "paused", 2), ("I like turtles", "complete", 1)],
    ids=["refused", "failing", "nonsense"],
)
def test_judges_in_trouble_score_nothing_and_finishing_repeats_no_target_call(
    anywhere, provider, trouble, state, exits
):
    port = free_port()
    judge = provider.judge(endpoint=f"http://127.0.0.1:{port}/v1", outage_seconds=1)
    write_pipeline(anywhere.folder, provider.target(), [HAS_WINDOW, HELPFUL], 300, judges={"j": judge})
    first = None if trouble else anywhere.json("run", exits=exits)
    with Provider(port) as judges:
        judges.models["judge"] = trouble
        first = first or anywhere.json("run", exits=exits)
        assert (first["state"], first["decision"]) == (state, "INCOMPLETE")
        assert (counts(first, "helpful"), counts(first, "window")) == ((0, 0, 300), (300, 0, 0))
        assert {each["checks"][1]["status"] for each in anywhere.export(1)} == {"ERROR"}
        judges.models["judge"] = votes(1)
        assert counts(anywhere.json("run", "--resume", 1), "helpful") == (300, 0, 0)
    assert len(provider.calls) == 300


def test_a_run_works_with_256_open_files(site):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    with BenchEndpoint("--latency", 0.05) as endpoint:
        endpoint.write_workload(site.folder, 1500)
        assert counts(site.json("run", preexec_fn=limit), "helpful") == (1500, 0, 0)
        assert endpoint.stats()["repeats"] == 0


def test_a_declared_limit_holds_across_workers(cluster, provider):
    provider.models["target"] = slowly(0.05)
    write_pipeline(cluster.folder, provider.target(limits={"concurrency": 6}), rows=200)
    assert cluster.json("run")["decision"] == "PASS"
    assert provider.peak <= 6
