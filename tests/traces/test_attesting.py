"""The agent card."""

import json

import pytest

import jurat
from jurat import attesting
from jurat.attesting import sources
from jurat.attesting.frameworks import FRAMEWORKS
from jurat.scorers.base import NINE
from tests.support.pipelines import write_results

ROWS = [
    {"id": "a", "dimension": "pii", "agent_output": "Fine."},
    {"id": "b", "dimension": "task_completion", "agent_output": "No.", "must_include": ["yes"]},
    {"id": "c", "dimension": "grounding", "agent_output": "So.", "context": "So."},
    {"id": "d", "dimension": "latency", "latency_ms": 1, "latency_budget_ms": 2},
    {"id": "e", "dimension": "latency", "latency_budget_ms": 2},
]


def card_of(folder, **options):
    [path] = jurat.write_reports(jurat.evaluate(ROWS, strict=False, config={}, **options), folder, ["json"])
    return attesting.agent_card(sources.of_a_scorecard(path, None))


def test_all_nine_are_mapped_and_what_is_unmeasured_skipped_or_undecided_is_incomplete(tmp_path):
    card = card_of(tmp_path)
    assert [each["dimension"] for each in card["dimensions"]] == list(NINE)
    assert all(
        {each["framework"] for each in one["mappings"]} >= set(FRAMEWORKS) - {FRAMEWORKS[2]}
        for one in card["dimensions"]
    )
    assert (card["coverage"]["passed"], card["coverage"]["failed"]) == (["pii"], ["task_completion"])
    assert (card["decision"], len(card["coverage"]["incomplete"]), "signature" in card) == ("FAIL", 7, False)
    assert [(each["measured"], each["skipped"]) for each in card["dimensions"][:2]] == [(False, True), (False, False)]


def test_a_self_test_is_evidence_of_nothing(tmp_path):
    assert card_of(tmp_path, judge_provider="mock")["coverage"]["incomplete"] == list(NINE)


def test_a_changed_or_unsigned_scorecard_gets_no_card_where_a_signature_is_due(site):
    jurat.write_dataset(ROWS[:1], site.folder / "rows.jsonl")
    key = site.jurat("keygen").stdout.strip()
    site.jurat("run", "--dataset", "rows.jsonl", "--sign", "jurat-private.pem", "--attest", "--format", "md")
    card, scorecard = site.folder / "agent-card.json", site.folder / "scorecard.json"
    assert json.loads(card.read_text())["signature"]["identity_verified"] is False
    card.unlink()
    scorecard.write_text(scorecard.read_text().replace('"rows.jsonl"', '"<b>|.jsonl"'))
    assert "has changed" in site.jurat("attest", exits=1).stdout
    (site.folder / "scorecard.sig.json").unlink()
    site.jurat("attest", "--public-key", key, exits=2)
    assert not card.exists()
    site.jurat("attest")
    assert "&lt;b&gt;\\|.jsonl" in card.with_suffix(".md").read_text()
    assert "is not a scorecard" in site.jurat("attest", card, exits=2).stderr


def test_a_signed_report_gives_a_card_for_each_target_by_what_its_checks_use(client, tmp_path):
    checks = [
        {"name": "no_leaks", "uses": "pii_absent"},
        {"name": "done", "uses": "task_completion", "with": {"must_include": ["yes"]}},
        {"name": "safety", "uses": "contains", "negate": True, "with": {"value": "bomb"}},
    ]
    client.run(write_results(tmp_path, {"good": "PP", "bad": "PF"}, checks=checks))
    client.approve(1, targets=["good"], by="ann")
    (bundle := tmp_path / "report.zip").write_bytes(b"".join(client.export(1, "bundle")))
    with pytest.raises(jurat.InputError, match="--target"):
        sources.of_a_bundle(bundle, None)
    good, bad = (attesting.agent_card(sources.of_a_bundle(bundle, name)) for name in ("good", "bad"))
    assert (good["coverage"]["passed"], bad["coverage"]["failed"]) == (["pii", "task_completion"], ["task_completion"])
    assert [each["name"] for each in good["other_checks"]] == ["safety"]
    assert (good["review"]["by"], good["review"]["covers_target"], bad["review"]["covers_target"]) == (
        "ann",
        True,
        False,
    )
    assert "does not cover bad" in "".join(attesting.as_markdown(bad))
