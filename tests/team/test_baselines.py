"""The regression gate of runs."""

import json

import pytest

import jurat
from tests.support.team import recorded


def gated(passes, against="last_done", **top):
    """A hundred cases, with a threshold that even the worst of them meets."""
    answers = ["30 days"] * passes + ["no"] * (100 - passes)
    return recorded(*answers, thresholds={"window": 0.5}, gating={"regression_against": against}, **top)


def outcome(summary, target=None):
    card = summary["targets"][target or next(iter(summary["targets"]))]
    return card["decision"], card["comparison"]["baseline_run"]


def test_the_baseline_is_the_last_approved_run_or_else_the_last_that_passed(client_on_each_db):
    client = client_on_each_db
    assert outcome(client.run(gated(95))) == ("PASS", None)
    assert outcome(client.run(gated(94))) == ("PASS", 1)
    assert [outcome(client.run(gated(70))) for _ in range(2)] == [("FAIL", 2)] * 2
    client.approve(3, "a price worth paying", by="ann")
    assert outcome(client.run(gated(99))) == ("PASS", 3)
    assert outcome(client.run(gated(70))) == ("PASS", 3)
    assert outcome(client.summary(4)) == ("FAIL", 2)
    client.withdraw(3, "it was not", by="ann")
    client.reject(6, "nor is this", by="ann")
    assert outcome(client.run(gated(70))) == ("FAIL", 5)


def test_only_full_runs_with_the_same_labels_count(client):
    client.run(gated(95), labels={"env": "prod", "tier": 1})
    client.approve(client.run(gated(60, "none"), labels={"env": "prod", "tier": 1}, limit=90)["id"], by="ann")
    client.run(gated(60), labels={"env": "prod"})
    client.run(gated(60), labels={"env": "prod", "tier": 1}, project="other")
    assert outcome(client.run(gated(60), labels={"tier": "1", "env": "prod"})) == ("FAIL", 1)
    assert outcome(client.run(gated(100), labels={"tier": "1", "env": "prod"}, limit=10)) == ("INCOMPLETE", 1)
    assert [each["id"] for each in client.runs(labels={"env": "prod", "tier": "1"}, project="p")] == [6, 5, 2, 1]


def test_a_new_model_is_held_to_the_last_one(client):
    client.run(gated(95), targets={"m1": {}})
    worse = client.run(gated(70), targets={"m2": {}})
    assert (outcome(worse), worse["targets"]["m2"]["comparison"]["baseline_label"]) == (("FAIL", 1), "m1")
    said = b"".join(client.export(2, "md")).decode()
    assert all(each in said for each in ("worse than its baseline", "m1, in run 1", "c71, c72"))


def test_one_of_a_pipelines_targets_is_not_held_to_anothers_run(client):
    pipeline = gated(70) | {
        "target": None,
        "targets": {name: {"adapter": "recorded", "field": "said"} for name in "ab"},
    }
    client.run(pipeline, targets=["a"])
    assert outcome(client.run(pipeline, targets=["b"])) == ("PASS", None)
    both = client.run(pipeline)
    assert (outcome(both, "a"), outcome(both, "b")) == (("PASS", 1), ("PASS", 2))


def test_a_target_in_the_same_run_gives_what_the_sdk_does(client, site):
    rows = [
        {"id": f"r{n}", "dimension": "task_completion", "input": "q", "must_include": ["yes"], "old": "yes" if n >= 5 else "no", "new": "yes" if n < 70 else "no"}
        for n in range(100)
    ]  # fmt: skip
    for name in ("old", "new"):
        (site.folder / "rows.jsonl").write_text("".join(json.dumps({k: v for k, v in row.items() if k not in ("old", "new")} | {"agent_output": row[name]}) + "\n" for row in rows))  # fmt: skip
        by_history = site.json("run", "--dataset", "rows.jsonl", "--threshold", "task_completion=0.5", "--history", "h.jsonl")["comparison"]  # fmt: skip
    (site.folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    pipeline = {
        "project": "p",
        "targets": {name: {"adapter": "recorded", "field": name} for name in ("old", "new")},
        "suites": [{"id": "s", "dataset": str(site.folder / "rows.jsonl"), "checks": [{"uses": "task_completion"}]}],
        "thresholds": {"task_completion": 0.5},
    }
    cards = client.summary(client.run(pipeline, regression_against="old")["id"], pass_k=2)["targets"]
    assert (cards["old"]["decision"], cards["new"]["decision"]) == ("PASS", "FAIL")
    assert cards["new"]["comparison"]["dimensions"] == by_history["dimensions"]
    assert len(by_history["dimensions"][0]["newly_failing"]) == 30
    with pytest.raises(jurat.PipelineError, match='no target "old"'):
        client.start(pipeline, targets=["new"], regression_against="old")


def test_a_baseline_that_is_undecided_passes_nothing(client):
    pipeline = recorded("30 days")
    pipeline["suites"][0]["cases"][0]["input"]["lost"] = None
    summary = client.run(pipeline, targets={"old": {"field": "lost"}, "new": {}}, regression_against="old")
    assert outcome(summary, "new") == ("INCOMPLETE", None)


def test_an_approval_of_a_run_that_scored_nothing_is_no_baseline(client):
    client.approve(client.run(gated(95))["id"], by="ann")
    client.approve(client.run(recorded(None))["id"], "it was down", by="ann")
    assert outcome(client.run(gated(55))) == ("FAIL", 1)


def test_a_namesake_comes_before_a_later_model_and_a_newcomer_beside_it_is_gated(client):
    client.approve(client.run(gated(95), targets={"big": {}})["id"], by="ann")
    both = client.run(gated(55), targets={"big": {}, "next": {}})
    assert (outcome(both, "big"), outcome(both, "next")) == (("FAIL", 1), ("FAIL", 1))
    client.approve(client.run(gated(60), targets={"small": {}})["id"], "it is cheap", by="ann")
    assert outcome(client.run(gated(60), targets={"big": {}})) == ("FAIL", 1)


def test_flips_are_not_read_from_a_baseline_that_has_changed(client):
    client.run(gated(95))
    client.run(gated(94))

    def change():
        return client.summary(2, pass_k=2)["targets"]["recorded"]["comparison"]["dimensions"][0]

    assert change()["newly_failing"] == ["c95"]
    client.override(1, "fail", "it was wrong then too", case="c95", by="ann")
    assert ("newly_failing" in change(), change()["delta"]) == (False, -0.01)


def test_earlier_runs_that_will_not_do_hold_a_new_model_back_until_it_is_approved(client):
    client.approve(client.run(gated(95), targets={"a": {}, "b": {}})["id"], by="ann")
    held = client.run(gated(60), targets={"c": {}})
    assert outcome(held) == ("INCOMPLETE", 1)
    assert "several targets" in held["targets"]["c"]["comparison"]["reasons"][0]
    client.approve(2, "it is new", by="ann")
    assert outcome(client.run(gated(60), targets={"c": {}})) == ("PASS", 2)


def test_a_run_of_a_few_rows_is_no_baseline(client):
    client.approve(client.run(gated(95))["id"], by="ann")
    client.approve(client.run(recorded())["id"], by="ann")
    assert outcome(client.run(gated(60))) == ("FAIL", 1)
    assert [each["id"] for each in client.runs(label="a=b")] == []
