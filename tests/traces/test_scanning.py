"""`jurat scan`, its drafts, and the way from a log to a signed scorecard and its card."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema_rs
import pytest

import jurat
from jurat.scorers.base import NINE
from jurat.sdk.schemas import schema
from jurat.traces.toolsets import toolset
from tests.support.pipelines import counts
from tests.support.processes import ROOT
from tests.traces.test_adapters import CHAT, CLAUDE, COMPLETION, MESSAGE, RESULT, USER

LEAK = "Your card is 4111 1111 1111 1111."
BY_ID = {"type": "object", "properties": {"id": {"type": "integer"}}}
BY_NAME = {"type": "object", "properties": {"id": {"type": "string"}}}
LOG = [
    {
        "request": {"messages": CHAT, "tools": [{"function": {"name": "find", "parameters": BY_ID}}]},
        "response": COMPLETION,
    },
    {"request": CLAUDE | {"tools": [{"name": "find", "input_schema": BY_NAME}]}, "response": MESSAGE, "duration": 3},
    {"messages": [USER, {"role": "assistant", "content": LEAK}, USER, {"role": "assistant", "content": "Bye."}]},
    {"messages": [USER, {"role": "assistant", "content": LEAK}, USER], **COMPLETION, "latency_ms": 900},
    {"prompt": "Hello?", "error": "timed out", "latency_ms": 60000},
    {"level": "info"},
]


@pytest.fixture
def log(tmp_path):
    return jurat.write_dataset(LOG, tmp_path / "log.jsonl")


def test_a_scan_scores_what_needs_no_label_and_says_what_the_rest_needs(anywhere, log):
    found = anywhere.json("scan", "--from", "log.jsonl", "--latency-budget", 1000)
    assert [counts(found, name) for name in ("pii", "tool_call", "latency")] == [(3, 1, 1), (1, 1, 0), (1, 1, 1)]
    card = json.loads((anywhere.folder / "scorecard.json").read_text())
    jsonschema_rs.validate(schema("scorecard"), card)
    coverage = card["coverage"]
    assert (card["decision"], card["dataset"], coverage["records"], coverage["interactions"]) == (
        "TRIAGE",
        "log.jsonl",
        6,
        5,
    )
    assert sorted([*coverage["scored"], *coverage["needs_labels"], *coverage["unavailable"]]) == sorted(NINE)
    assert "--cost-budget" in coverage["unavailable"]["cost"]
    for kind in ("md", "html"):
        report = (anywhere.folder / f"scorecard.{kind}").read_text()
        assert "Dropped 1 record: no input and no output (on line 6)" in report
        assert "4111" not in report
    in_memory = jurat.scan(log, config={"budgets": {"latency_ms": 1000}}).to_dict()
    assert (in_memory["dimensions"], in_memory["coverage"] | {"log": "log.jsonl"}) == (card["dimensions"], coverage)


def test_a_judge_is_shown_what_the_tools_returned_and_tokens_are_priced(log, provider):
    provider.models["judge"] = lambda call: json.dumps({"score": 5 if RESULT in call.text else 1, "reason": "So."})
    config = {"judge": {"base_url": provider.url, "model": "judge"}}
    config["budgets"] = {"cost_usd": 0.000114, "price": {"input_per_mtok": 1, "output_per_mtok": 2}}
    card = jurat.scan(log, config=config)
    assert [(card.dimension(name).passes, card.dimension(name).n) for name in ("grounding", "cost")] == [(2, 2), (3, 3)]


@pytest.mark.parametrize(
    "tools",
    [
        [{"type": "function", "function": {"name": "find", "parameters": BY_ID}}],
        {"tools": [{"name": "find", "input_schema": BY_ID}]},
        {"result": {"tools": [{"name": "find", "inputSchema": BY_ID}]}},
        [{"name": "find", "args_schema": BY_ID}],
        {"find": BY_ID},
    ],
)
def test_a_file_of_tools_comes_before_those_in_the_log(log, tools):
    assert toolset(tools).schemas == {"find": BY_ID}
    log.with_name("tools.json").write_text(json.dumps(tools))
    assert jurat.scan(log, tools=log.with_name("tools.json"), config={}).dimension("tool_call").passes == 2


def test_the_gate_follows_what_was_scored_and_never_passes_a_lost_record(site, log):
    site.jurat("scan", "log.jsonl", "--gate", exits=1)
    jurat.write_dataset([LOG[0], LOG[-1]], log)
    site.jurat("scan", "log.jsonl", "--gate")
    log.write_text(log.read_text() + '{"output": "half')
    assert "unreadable (on line 3" in site.jurat("scan", "log.jsonl", "--gate", exits=1).stdout
    log.write_text('{"asked": "Hi", "said": "Hello"}')
    assert "has the fields: asked, said" in site.jurat("scan", "log.jsonl", exits=2).stderr


def test_a_registered_adapter_serves_a_scan_and_its_faults_are_counted(site):
    (site.folder / "ours.py").write_text(
        "import jurat\n"
        "jurat.register_adapter('ours', lambda r, *_: {'agent_output': r['said'], 'context': ['a']} if r['keep'] else None)"
    )
    jurat.write_dataset([{"keep": 1, "said": LEAK}, {"keep": 0}, {"keep": 1}], site.folder / "log.jsonl")
    found = site.json("scan", "log.jsonl", "--adapter", "ours", env={"JURAT_PLUGINS": "ours.py"})
    assert counts(found, "pii") == (0, 1, 0)
    assert [(each["first_line"], each["lost"]) for each in found["rows"]["survey"]["dropped"]] == [
        (2, False),
        (3, True),
    ]


def test_a_draft_is_unlabelled_until_someone_fills_it_in_and_is_never_overwritten(site, log):
    site.jurat("scan", "log.jsonl", "--draft", "rows.jsonl")
    rows = jurat.load_dataset(site.folder / "rows.jsonl")
    assert [(row["id"], row["must_include"]) for row in rows] == [(f"bootstrap-000{n}", None) for n in range(1, 6)]
    assert jurat.validate_dataset(site.folder / "rows.jsonl").counts == {
        "total": 5,
        "labeled": 0,
        "unlabeled": 4,
        "invalid": 1,
    }
    assert (
        jurat.evaluate([row | {"must_include": ["shipped"]} for row in rows[:4]]).dimension("task_completion").passes
        == 3
    )
    assert "exists" in site.jurat("scan", "log.jsonl", "--draft", "rows.jsonl", exits=2).stderr
    site.jurat("scan", "log.jsonl", "--draft", "two.jsonl", "--limit", 2)
    assert ["sampled" in row["tags"] for row in jurat.load_dataset(site.folder / "two.jsonl")] == [True, True]


def test_the_docs_commands_lead_from_a_log_to_a_signed_scorecard_and_its_card(site):
    shutil.copytree(ROOT / "examples", site.folder / "examples")
    commands = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs/traces.md").read_text(), re.S | re.M)
    env = site.env | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", "".join(commands)], cwd=site.folder, env=env, check=True)
    site.jurat("verify", "--public-key", "jurat-public.txt")
    card = json.loads((site.folder / "agent-card.json").read_text())
    assert (card["decision"], card["coverage"]["passed"], card["signature"]["identity_verified"]) == (
        "PASS",
        ["pii"],
        True,
    )


def test_a_call_that_later_requests_repeat_is_scored_once(log):
    assert jurat.scan(jurat.write_dataset([LOG[0]] * 3, log), config={}).dimension("tool_call").n == 1


def test_a_dimension_of_ones_own_joins_in_through_its_autolabel(site, log):
    (site.folder / "ours.py").write_text(
        "from jurat import *\n"
        "def score(rows, *_):\n"
        "    results = [RowResult(row['id'], len(row['agent_output']) < row['most']) for row in rows]\n"
        "    return DimensionResult('brief', 'deterministic', 1, results)\n"
        "label = lambda trace, options: {'most': 5} if 'agent_output' in trace else None\n"
        "register_scorer(ScorerSpec('brief', 'deterministic', 1, score, autolabel=label))"
    )
    assert counts(site.json("scan", "log.jsonl", env={"JURAT_PLUGINS": "ours.py"}), "brief") == (1, 3, 0)
