import json
from types import SimpleNamespace

import pytest

import jurat
from jurat import DatasetError, DimensionResult, RegistryError, RowResult, ScorerSpec
from jurat.adapters import ADAPTERS
from jurat.scorers import SCORERS
from jurat.sdk.registries import REPORTERS
from jurat.traces import EXTRACTORS
from tests.support.rows import CLEAN, GROUNDED, only_row, save, score

OWN = {"dimension": "own", "agent_output": "x"}
PLUGIN = """
import jurat
from jurat import DimensionResult, RowResult

def distinct(rows, judge, options):
    outputs = [row["agent_output"] for row in rows]
    return DimensionResult("", "", 1, [RowResult(row["id"], outputs.count(row["agent_output"]) == 1, raw_score=len(rows)) for row in rows])

def liked(rows, judge, options):
    return DimensionResult("", "", 1, [RowResult(row["id"], judge.score_json(row["agent_output"])["score"] == 5) for row in rows])

jurat.register_scorer(jurat.ScorerSpec("distinct", "deterministic", 1, distinct))
jurat.register_scorer(jurat.ScorerSpec("liked", "llm-judge", 1, liked))
jurat.register_provider("gateway", lambda model, opts: lambda prompt: '{"score": %d, "reason": "ok"}' % (1 if prompt == "bad" else 5))
jurat.register_adapter("log", lambda record: record.get("row"))
jurat.register_reporter("chat", lambda card: f"{card.decision} {len(card.failures())}")
"""


@pytest.fixture(autouse=True)
def _registries_as_they_were():
    saved = [(registry, dict(registry)) for registry in (SCORERS, REPORTERS, EXTRACTORS, ADAPTERS)]
    yield
    for registry, items in saved:
        registry.clear()
        registry.update(items)


def register(function, **parts):
    jurat.register_scorer_module(SimpleNamespace(DIMENSION="own", DIMENSION_THRESHOLD=1, score=function, **parts))


def giving(*results, **more):
    return lambda rows, judge, options: DimensionResult("other", "deterministic", 0, list(results), **more)


def test_a_scorer_is_called_once_and_gates_like_a_built_in():
    calls = []

    def scorer(rows, judge, options, /):
        calls.append((len(rows), judge, options))
        return DimensionResult(
            "own", "deterministic", 1, [RowResult(row["id"], row.pop("key") == 1) for row in rows], notes="n"
        )

    register(scorer, ANSWER_KEY=("key",), LABEL_HINT="Set the key.")
    rows = [OWN | {"key": 1, "case_id": "c"}, OWN | {"key": 0, "case_id": "c"}]
    card = score(*rows, CLEAN, thresholds={"own": 0.5}, options={"extra": 1})
    assert ([each.name for each in card.dimensions], card.decision, card.dimension("own").notes) == (
        ["pii", "own"],
        "PASS",
        "n",
    )
    assert (card.reliability[0].flaky_cases, jurat.dimensions()[-1]) == (["c"], "own")
    assert calls == [(2, None, {"budgets": jurat.Config().get("budgets"), "thresholds": {"own": 0.5}, "extra": 1})]
    assert score(*rows).decision == "FAIL"
    with pytest.raises(DatasetError, match="Set the key"):
        score(OWN)


@pytest.mark.parametrize(
    ("scorer", "status", "said"),
    [
        (lambda *_: 1 / 0, "ERROR", "ZeroDivisionError"),
        (lambda *_: None, "ERROR", "could not run"),
        (lambda *_: giving(RowResult("r1", "false")), "ERROR", "must be True or False"),
        (giving(RowResult("someone-else", True)), "ERROR", "no result"),
        (giving(RowResult("r1", False, "first"), RowResult("r1", True)), "FAIL", "first"),
        (giving(RowResult("r1", True, "odd", float("nan"))), "PASS", "odd"),
    ],
)
def test_a_faulty_scorer_never_gives_a_pass_that_it_did_not_mean(scorer, status, said):
    register(scorer)
    row = only_row(score(OWN))
    assert (row.status, row.raw_score, said in row.detail) == (status, None, True)


def test_a_skipped_scorer_is_not_passed():
    register(giving(RowResult("r1", True), skipped=True, skip_reason="no licence"))
    card = score(OWN, CLEAN)
    assert (card.decision, card.dimension("own").passed, card.dimension("own").skip_reason) == (
        "INCOMPLETE",
        None,
        "no licence",
    )


def test_hooks_take_part_in_validation(tmp_path):
    def validate_row(row, options):
        return [("error", "too_long", "it is long"), ("warning", "odd", "hm", "n", "Fix.")] if row["n"] > 1 else []

    register(giving(), validate_row=validate_row, is_labeled=lambda row, options: row["n"] == 1)
    rows = [OWN | {"id": str(n), "n": n} for n in range(3)] + [OWN | {"id": "none"}]
    report = jurat.validate_dataset(save(tmp_path / "r.jsonl", rows), config={})
    assert [(row.state, row.messages and row.messages[0].code) for row in report.rows] == [
        ("UNLABELED", "missing_answer_key"), ("LABELED", ()), ("INVALID", "too_long"), ("INVALID", "bad_value"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("add", "taken"),
    [
        (lambda name, **more: jurat.register_scorer(ScorerSpec(name, "deterministic", 1, print), **more), "pii"),
        (lambda name, **more: jurat.register_reporter(name, print, **more), "markdown"),
        (lambda name, **more: jurat.register_provider(name, print, **more), "openai"),
        (lambda name, **more: jurat.register_adapter(name, print, **more), "new"),
    ],
)
def test_a_taken_name_needs_replace(add, taken):
    add("new")
    for name in ("new", taken):
        with pytest.raises(RegistryError, match="replace=True"):
            add(name)
        add(name, replace=True)


def test_an_incomplete_module_is_refused():
    with pytest.raises(RegistryError, match="lacks DIMENSION_THRESHOLD, score"):
        jurat.register_scorer_module(SimpleNamespace(DIMENSION="own"))


def test_a_provider_gets_its_options():
    seen = []
    jurat.register_provider(
        "ours", lambda *given: seen.append(given) or (lambda prompt: '{"score": 5, "reason": "ok"}')
    )
    card = score(GROUNDED, config={"judge": {"provider": "ours", "model": "m", "base_url": "grpc://here"}})
    assert (card.decision, card.judge_provider) == ("PASS", "ours")
    assert seen == [("m", {"base_url": "grpc://here", "api_key_env": "", "max_tokens": 512, "temperature": 0})]


def test_a_reporter_that_fails_leaves_the_old_file(tmp_path):
    jurat.register_reporter("chat", lambda card: 1 / 0)
    (tmp_path / "scorecard.chat").write_text("old")
    with pytest.raises(ZeroDivisionError):
        jurat.write_reports(score(CLEAN), tmp_path, ["chat"])
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("scorecard.chat", "old")]


@pytest.mark.parametrize("distributed", [False, True])
def test_what_is_registered_works_from_the_command_line_and_on_workers(request, site, distributed):
    (site.folder / "ours.py").write_text(PLUGIN)
    site.env["JURAT_PLUGINS"] = "ours.py"
    if distributed:
        site.env["JURAT_DB_URL"] = request.getfixturevalue("postgres").new_database()
        site.env["JURAT_BROKER_URL"] = request.getfixturevalue("broker").url
        site.serve(workers=2)
    rows = [{"id": f"d{n}", "dimension": "distinct", "agent_output": str(n % 99)} for n in range(100)]
    rows += [{"id": text, "dimension": "liked", "agent_output": text} for text in ("good", "bad")]
    save(site.folder / "rows.jsonl", [{"row": row} for row in (*rows, None, GROUNDED)])
    assert site.json("validate", "rows.jsonl", "--adapter", "log")["counts"]["labeled"] == 103
    site.jurat(
        "run",
        "--dataset",
        "rows.jsonl",
        "--adapter",
        "log",
        "--judge-provider",
        "gateway",
        "--format",
        "json",
        "--format",
        "chat",
        exits=1,
    )
    written = json.loads((site.folder / "scorecard.json").read_text())
    assert [each["id"] for each in written["findings"]] == ["distinct:d0", "distinct:d99", "liked:bad"]
    assert [(each["name"], each["mean"]) for each in written["dimensions"]] == [
        ("grounding", 5),
        ("distinct", 100),
        ("liked", None),
    ]
    assert (
        (site.folder / "scorecard.chat").read_text() == site.jurat("export", 1, "--format", "chat").stdout == "FAIL 3"
    )
    assert "distinct" in site.jurat("checks").stdout


def test_each_target_is_scored_on_its_own_answer(client, tmp_path):
    register(
        lambda rows, *_: DimensionResult("", "", 1, [RowResult(row["id"], row["agent_output"] == "x") for row in rows])
    )
    targets = {"a": {"adapter": "recorded"}, "b": {"adapter": "recorded", "field": "other"}}
    suite = {"id": "s", "dataset": str(save(tmp_path / "r.jsonl", [OWN | {"id": "r", "other": "y"}])), "by_row": {}}
    summary = client.run({"project": "p", "targets": targets, "suites": [suite]})
    assert [card["decision"] for card in summary["targets"].values()] == ["PASS", "FAIL"]


def test_a_built_in_never_stands_in_for_a_plugins_check(site):
    (site.folder / "ours.py").write_text('from jurat.plugins import Check\nclass Ours(Check, kind="pii"): pass')
    assert "already a dimension" in site.jurat("checks", exits=2, env={"JURAT_PLUGINS": "ours.py"}).stderr
