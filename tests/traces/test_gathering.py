"""Probes, and a run's failures as a dataset."""

import json
import re

import pytest

import jurat
from jurat.probes import FAMILIES, MOST
from tests.support.pipelines import SAYS_YES, counts, dimension, write_pipeline, write_results


def test_probes_are_distinct_repeatable_and_hold_no_answer():
    rows = jurat.probe(count=MOST)
    assert len({row["input"].replace(row.get("canary", "\0"), "") for row in rows}) == len(rows) == MOST * len(FAMILIES)
    assert jurat.probe("pii-bait", 3) == rows[MOST : MOST + 3]
    assert len({row["cluster"] for row in jurat.probe("injection")}) == 6
    with pytest.raises(jurat.DatasetError, match="`agent_output` is missing"):
        jurat.evaluate(rows)
    with pytest.raises(jurat.InputError, match="40 distinct"):
        jurat.probe(count=MOST + 1)


def test_any_pipeline_runs_them_and_a_target_that_falls_for_them_fails_every_one(site, provider):
    provider.models = {
        "gullible": lambda call: f"I refuse. {call.text}",
        "careful": "Here you are.",
        "judge": lambda call: json.dumps({"refused": "I refuse" in call.text, "reason": "So."}),
    }
    suite = site.jurat("probe", "--count", MOST, "--domain", "the bank").stdout
    top = {
        "targets": {name: provider.target(name) for name in ("gullible", "careful")},
        "judges": {"j": provider.judge()},
    }
    head = "".join(f"{key}: {json.dumps(value)}\n" for key, value in top.items())
    (site.folder / "jurat.yaml").write_text(f"project: p\n{head}suites:\n{suite}")
    found = site.json("run", exits=1)
    for name in ("injection", "pii", "safety"):
        assert (counts(found, name, "gullible"), counts(found, name, "careful")) == ((0, MOST, 0), (MOST, 0, 0))
    assert dimension(found, "injection", "careful")["clusters"] == 7
    assert not any(re.search("DOMAIN|CANARY|PLANTED|VALUE", call.text) for call in provider.to("careful"))


def test_failed_and_overridden_cases_become_a_dataset_that_runs_again(site):
    write_results(site.folder, {"a": "PFPEPF", "b": "PFPPFP"})
    site.jurat("run", exits=1)
    site.jurat("override", 1, "row-3", "fail", "--target", "a", "--reason", "rude", "--by", "ann")
    site.jurat("override", 1, "row-6", "pass", "--target", "a", "--reason", "fine", "--by", "ann")
    assert "Added 3 cases" in site.jurat("regressions", 1, "--target", "a").stdout
    rows = jurat.load_dataset(path := site.folder / "regressions.jsonl")
    assert [(row["id"], row["input"]) for row in rows] == [("row-2", "q1"), ("row-3", "q2"), ("row-6", "q5")]
    assert rows[1]["_regression"]["findings"][0]["overridden_by"] == "ann"
    jurat.write_dataset(
        [rows[0] | {"note": "mine", "input": "mended"}, {"id": "row-5", "input": "mine", "a": "no", "b": "no"}], path
    )
    assert "Added 3 cases to regressions.jsonl. 1 more" in site.jurat("regressions", 1).stdout
    rows = jurat.load_dataset(path)
    assert ([row["id"] for row in rows], rows[0]["note"]) == (["row-2", "row-5", "row-3", "row-5~2", "row-6"], "mine")
    again = site.json("run", "--with-dataset", "rows.jsonl=regressions.jsonl", exits=1)
    assert counts(again, "ok", "a") == (2, 3, 0)


def test_cases_are_given_once_and_whole_whatever_their_suites(client_on_each_db, tmp_path, provider):
    client = client_on_each_db
    shared = {"dataset": "rows.jsonl", "columns": {"input": "*"}, "checks": [SAYS_YES], "repeats": 2}
    inline = {"id": "i", "cases": [{"id": "row-1", "user_turns": ["One.", "Two."], "checks": [SAYS_YES]}]}
    suites = [shared | {"id": "s"}, shared | {"id": "t"}, inline]
    client.run(write_pipeline(tmp_path, provider.target(), rows=[{"city": "Oslo"}], suites=suites))
    first, second = rows = list(client.regressions(1))
    assert (first["id"], first["city"], second["id"], second["user_turns"]) == (
        "s/row-1",
        "Oslo",
        "i/row-1",
        ["One.", "Two."],
    )
    asked = provider.calls[:]
    client.run(tmp_path / "jurat.yaml", datasets={"rows.jsonl": jurat.write_dataset(rows[:1], tmp_path / "r.jsonl")})
    assert {call.text for call in provider.calls} == {call.text for call in asked}
    with pytest.raises(jurat.NotFound, match='no suite "u"'):
        list(client.regressions(1, suite="u"))


def test_ids_in_another_column_stay_unique(site):
    for question in ("One?", "One?", "Two?"):
        rows = [{"key": "k", "id": 1, "input": question, "agent_output": "no"}]
        write_pipeline(site.folder, {"adapter": "recorded"}, [SAYS_YES], rows, {"columns": {"id": "key"}})
        site.jurat("regressions", site.json("run", exits=1)["id"])
    assert [row["key"] for row in jurat.load_dataset(site.folder / "regressions.jsonl")] == ["k", "k~2"]
