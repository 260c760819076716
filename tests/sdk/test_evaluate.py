"""`evaluate` and its scorecard, from a notebook or a test suite."""

import asyncio
import hashlib
import json
import pickle
import random
import subprocess
import sys
from types import MappingProxyType

import jsonschema_rs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import jurat
from jurat import ConfigError, DatasetError, DimensionResult, RowResult, evaluate
from jurat.sdk import progress, schemas
from jurat.sdk.spool import Spool
from jurat.stats import mcnemar_p, mean_ci, moments
from tests.support.pipelines import SHARED, write_pipeline
from tests.support.rows import CLEAN, EXPECTED, GROUNDED, ROWS, mixed, save, score, tasks, verdicts

TAU = SHARED / "data/tau-bench/gpt-4o-airline.json"


def test_everything_that_is_exported_can_be_imported():
    assert all(getattr(jurat, name) is not None for name in jurat.__all__)
    assert (jurat.LABELED, jurat.UNLABELED, jurat.INVALID, jurat.SCHEMA_VERSION) == (
        "LABELED",
        "UNLABELED",
        "INVALID",
        "2.0",
    )
    assert jurat.dimensions()[:3] == ["grounding", "safety", "pii"]


def test_scoring_by_rule_loads_nothing_heavy():
    program = f"import sys, jurat; jurat.evaluate([{CLEAN}], config={{}}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pydantic", "aiohttp", "httpx", "numpy", "sqlalchemy", "yaml"} & set(loaded)


@pytest.mark.parametrize(
    "shape",
    [
        iter,
        tuple,
        lambda rows: map(MappingProxyType, rows),
        pd.DataFrame,
        lambda rows: pd.DataFrame(rows).set_index("id"),
        lambda rows: pd.DataFrame(rows).convert_dtypes(),
        lambda rows: (
            [row for row in pd.DataFrame(rows).to_dict("records") if row["dimension"] != "latency"] + rows[-4:]
        ),
    ],
)
def test_any_iterable_or_frame_gives_the_same_verdicts(shape):
    before = json.dumps(ROWS)
    assert verdicts(evaluate(shape(ROWS), config={})) == EXPECTED
    assert json.dumps(ROWS) == before


def test_numpys_values_and_half_a_character_are_read_as_json():
    state = {
        "dimension": "action_correctness",
        "expected_state": {"a": (1, 2)},
        "observed_state": {"a": np.array([1, 2])},
    }
    rows = [
        state,
        {"dimension": "cost", "cost_usd": np.float32(0.5), "cost_budget_usd": np.int64(1), "made_by": object()},
    ]
    card = score(*rows, CLEAN | {"agent_output": "half \ud83d"})
    assert (card.decision, len(card.suite_sha256), json.loads(card.to_json())["overall_pass"]) == ("PASS", 64, True)


def test_it_works_inside_a_running_event_loop():
    async def cell():
        return score(GROUNDED, judge=jurat.Judge("m", lambda prompt: '{"score": 5, "reason": "ok"}'))

    assert asyncio.run(cell()).decision == "PASS"


def test_only_long_work_shows_progress(monkeypatch, capsys):
    evaluate(mixed(3000), config={})
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    evaluate(list(mixed(3000)), config={})
    assert "1000/3000" in capsys.readouterr().err
    evaluate(mixed(3000), config={}, progress=False)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, "either `records` or `dataset`"),
        ({"records": [CLEAN], "dataset": "x"}, "not both"),
        ({"records": "rows.jsonl"}, "Give a file as `dataset=`"),
        ({"records": 5}, "not a int"),
        ({"dataset": "absent.jsonl"}, "cannot read the dataset"),
        ({"records": [CLEAN], "pass_k": 0}, "pass_k: Expected `int` >= 1"),
        ({"records": [CLEAN], "thresholds": {"pii": 95}}, "write 90% as 0.9"),
        ({"records": [CLEAN], "thresholds": {"pii": float("nan")}}, "from 0 to 1"),
        ({"records": [CLEAN], "thresholds": {"groundng": 1}}, 'Did you mean "grounding"'),
        ({"records": [CLEAN], "required_dimensions": ["speed"]}, 'no dimension "speed"'),
        ({"records": [CLEAN], "purpose": "fun"}, "gate.purpose"),
        ({"records": [CLEAN], "judge_model": "gpt-4o"}, "say who serves"),
        ({"records": [CLEAN], "judge_provider": "opnai"}, 'Did you mean "openai"'),
        ({"records": [CLEAN], "judge_provider": "anthropic"}, "judge.model: this key is required"),
        ({"records": [CLEAN, CLEAN], "validate": False}, 'duplicate id "clean"'),
    ],
)
def test_bad_input_says_what_to_do(arguments, said):
    with pytest.raises(DatasetError, match=said):
        evaluate(config={}, **arguments)


@pytest.mark.parametrize(
    ("decision", "rows", "options"),
    [
        ("PASS", tasks(*[True] * 9, False), {}),
        ("FAIL", tasks(*[True] * 9, False), {"thresholds": {"task_completion": 0.91}}),
        ("INCOMPLETE", [], {}),
        ("INCOMPLETE", [CLEAN, GROUNDED], {}),
        ("INCOMPLETE", [CLEAN], {"required_dimensions": ["cost"]}),
        ("FAIL", [GROUNDED, *tasks(False)], {"required_dimensions": ["pii"]}),
        ("PASS", [*tasks(*[True] * 9), {"dimension": "task_completion"}], {"validate": False}),
        ("INCOMPLETE", [*tasks(*[True] * 8), {"dimension": "task_completion"}], {"validate": False}),
        ("FAIL", [*tasks(True, False), {"dimension": "task_completion"}], {"validate": False}),
        ("TRIAGE", [CLEAN], {"purpose": "scan"}),
        ("SELF_TEST", [CLEAN], {"purpose": "self_test"}),
        ("SELF_TEST", [GROUNDED], {"judge_provider": "mock"}),
        ("SELF_TEST", [CLEAN], {"judge_provider": "openai", "judge_panel": ["a", "mock:b"]}),
    ],
)
def test_decisions(decision, rows, options):
    card = score(*rows, **options)
    assert (card.decision, card.overall_pass) == (decision, decision == "PASS")
    assert decision in card.render_html()
    assert card.render_markdown().startswith(f"# {decision}")


def test_a_scorecard_gives_its_figures_failures_and_findings():
    card = score(*tasks(*[True] * 9, False), GROUNDED, required_dimensions=["cost"])
    found, skipped = card.dimension("task_completion"), card.dimension("grounding")
    assert (found.n, found.passes, found.score, found.passed) == (10, 9, 0.9, True)
    assert found.ci == pytest.approx((0.5958, 0.9821), abs=1e-4)
    assert "n = 10 is too small" in found.summary()["warning"]
    assert score(*tasks(*[True] * 50)).dimensions[0].summary()["warning"] == ""
    assert (skipped.skipped, skipped.passed, skipped.to_dict()["score"], card.dimension("pii")) == (
        True,
        None,
        None,
        None,
    )
    assert [(name, row.row_id) for name, row in card.failures()] == [("task_completion", "t10")]
    assert (card.scored_dimensions(), card.missing_dimensions) == ([found], ["grounding", "cost"])
    assert [(each["id"], each["status"], each["severity"]) for each in card.findings] == [
        ("task_completion:t10", "FAIL", "high"),
        ("coverage:grounding", "MISSING", "blocker"),
        ("coverage:cost", "MISSING", "blocker"),
    ]
    assert repr(card).startswith("INCOMPLETE: Not measured: grounding, cost.")
    assert "<html" not in card._repr_html_()
    assert pickle.loads(pickle.dumps(card)).to_dict() == card.to_dict()


def test_results_can_be_built_by_hand():
    result = DimensionResult("x", "deterministic", 0.5)
    result.rows += [RowResult("a", True), RowResult("b", None), RowResult("c", True, status="ERROR")]
    assert [(row.passed, row.status) for row in result.rows] == [(True, "PASS"), (False, "FAIL"), (False, "ERROR")]
    assert (result.n, result.score, result.passed, jurat.Scorecard([result]).decision) == (2, 0.5, None, "INCOMPLETE")
    for wrong in ({"passed": "false"}, {"passed": False, "status": "PASS"}, {"passed": float("nan")}):
        with pytest.raises((TypeError, ValueError)):
            RowResult("a", **wrong)


def test_the_documents_fit_their_schemas(tmp_path):
    judge = jurat.Judge("m", lambda prompt: '{"score": 2, "reason": "no"}')
    card = score(*ROWS, *tasks(True, False, case_id="c"), GROUNDED, judge=judge, required_dimensions=["safety"])
    report = jurat.validate_dataset(save(tmp_path / "r.jsonl", [*ROWS, {}]), config={})
    for name, documents in {"scorecard": [card.to_dict()], "validation": [report.to_dict()], "dataset": ROWS}.items():
        schema = schemas.schema(name)
        for shape in [schema, *schema["$defs"].values()]:
            shape["additionalProperties"] = False
        for document in documents:
            jsonschema_rs.validate(schema, document)
        assert not jsonschema_rs.is_valid(schema, {})
    [path] = jurat.write_reports(card, tmp_path / "out", ["json"])
    assert json.loads(path.read_text()) == json.loads(card.to_json()) == card.to_dict()


def test_hashes_follow_the_questions_and_terms_and_not_the_observations(tmp_path):
    rows = tasks(True, True)
    card = evaluate(rows, config={})
    assert (
        card.dataset_sha256
        == hashlib.sha256(json.dumps(rows, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
    )
    observed = [row | {"duration_ms": 5, "trajectory": [1], "trace_id": "t"} for row in tasks(False, True)[::-1]]
    rows[0]["must_include"] = ["changed"]  # after it was scored
    assert score(*observed).suite_sha256 == card.suite_sha256 != score(*rows).suite_sha256
    assert (
        score(*observed).policy_sha256
        == card.policy_sha256
        != score(*rows, thresholds={"task_completion": 1}).policy_sha256
    )


def test_repeated_trials():
    outcomes = {"a": [1, 1, 1], "b": [1, 0, 1], "c": [0, 0], "d": [1]}
    rows = [
        tasks(good)[0] | {"id": f"{case}{n}", "case_id": case}
        for case, each in outcomes.items()
        for n, good in enumerate(each)
    ]
    [found] = score(*rows, {"dimension": "task_completion", "case_id": "d"}, CLEAN, validate=False).to_dict()[
        "reliability"
    ]
    assert found == {
        "dimension": "task_completion", "cases": 4, "repeated_cases": 3, "trials": 9, "consistency": 0.6667,
        "flaky_cases": ["b"], "k": 2, "pass_hat_k": 0.4444, "pass_at_k": 0.6667, "pass_hat_k_cases": 3,
    }  # fmt: skip
    assert score(*rows, pass_k=4).reliability[0].pass_hat_k is None
    assert "reliability" not in score(CLEAN).to_dict()


@pytest.mark.skipif(not TAU.exists(), reason="the public tau-bench data is not beside the checkout")
def test_tau_bench_gives_its_published_figures(client, tmp_path):
    key = {"dimension": "action_correctness", "expected_state": {"reward": 1}}
    rows = [
        key | {"case_id": str(each["task_id"]), "observed_state": {"reward": each["reward"]}}
        for each in jurat.load_dataset(TAU)
    ]
    suite = {"dataset": str(TAU), "columns": {"case_id": "task_id"}}
    checks = [{"uses": "numeric_match", "with": {"value": 1}}]
    run = client.run(write_pipeline(tmp_path, {"adapter": "recorded", "field": "reward"}, checks, suite=suite))
    for k, published in enumerate([0.420, 0.273, 0.220, 0.200], 1):
        [on_workers] = client.summary(run["id"], pass_k=k)["targets"]["recorded"]["reliability"]
        assert (
            round(score(*rows, pass_k=k).reliability[0].pass_hat_k, 3)
            == round(on_workers["pass_hat_k"], 3)
            == published
        )


def sums(scores):
    return [sum(part) for part in zip(*map(moments, scores), strict=True)]


@given(
    st.lists(st.floats(0, 1e6).map(lambda x: round(x, 3)), min_size=2, max_size=30).filter(lambda xs: len(set(xs)) > 1)
)
def test_an_unbounded_mean_has_students_interval(scores):
    mean, interval = mean_ci(sums(scores), (None, None))
    assert mean == pytest.approx(np.mean(scores))
    assert interval == pytest.approx(
        stats.t.interval(0.95, len(scores) - 1, mean, stats.sem(scores)), rel=1e-6, abs=1e-6
    )


@pytest.mark.parametrize("size", [5, 30, 300])
@pytest.mark.parametrize(("truth", "draw"), [(0.95, lambda r: r.random() < 0.95), (0.8, lambda r: r.betavariate(4, 1))])
def test_a_bounded_mean_is_covered_even_when_scores_are_skewed(size, truth, draw):
    source = random.Random(0)
    intervals = [mean_ci(sums([draw(source) for _ in range(size)]), (0, 1))[1] for _ in range(500)]
    assert sum(low <= truth <= high for low, high in intervals) / 500 >= 0.93
    assert max(high - low for low, high in intervals) < 2.1 / size**0.5


@given(st.integers(0, 60), st.integers(1, 60))
def test_mcnemar_agrees_with_scipy(gained, lost):
    flips = gained + lost
    expected = (
        stats.binomtest(gained, flips).pvalue
        if flips < 25
        else stats.chi2.sf(max(0, abs(gained - lost) - 1) ** 2 / flips, 1)
    )
    assert mcnemar_p(gained, lost) == pytest.approx(expected)


@given(st.lists(st.sampled_from(["a", "b\n", "c" * 70_000]), max_size=9), st.integers(-9, 9))
def test_a_spool_reads_like_a_list(items, index):
    spool = Spool(str)
    for item in items:
        spool.append(item)
    assert (list(spool), len(spool), spool[index:]) == (items, len(items), items[index:])


def test_the_config_is_found_above_and_each_layer_overrides_the_last(tmp_path, monkeypatch):
    written = (
        "dataset: evals/rows.jsonl\njudge: {model: file, base_url: 'http://127.0.0.1:1'}\nthresholds: {pii: 0.5}\n"
    )
    (tmp_path / ".assevra.yml").write_text(written)
    (tmp_path / "deep").mkdir()
    monkeypatch.chdir(tmp_path / "deep")
    config = jurat.load_config()
    assert (config.path, config.place("dataset")) == (tmp_path / ".assevra.yml", tmp_path / "evals/rows.jsonl")
    assert (config.get("judge.provider"), config.threshold("pii"), config.threshold("cost"), config.get("a.b", 3)) == (
        "auto",
        0.5,
        None,
        3,
    )
    assert (evaluate([CLEAN]).judge_model, evaluate([CLEAN]).dimensions[0].threshold) == ("file", 0.5)
    monkeypatch.setenv("ASSEVRA_JUDGE_MODEL", "environment")
    assert (evaluate([CLEAN]).judge_model, evaluate([CLEAN], judge_model="argument").judge_model) == (
        "environment",
        "argument",
    )
    monkeypatch.delenv("ASSEVRA_JUDGE_MODEL")
    assert {evaluate([CLEAN], config=each).dimensions[0].threshold for each in ({}, "none")} == {1}
    (tmp_path / ".jurat.yml").write_text('{"thresholds": {"pii": 0.7}}')
    assert jurat.load_config().scorer_options()["thresholds"] == {"pii": 0.7}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (None, "cannot read"),
        ("version: 2", "only version 1"),
        ("gate: [", "invalid YAML"),
        ("- a", "must be a mapping"),
        ("budgets: {cost_usd: -1}", "budgets.cost_usd"),
        ("validate: {strict: 'false'}", "validate.strict"),
    ],
)
def test_a_bad_config_is_one_line(tmp_path, text, said):
    if text:
        (tmp_path / "c.yml").write_text(text)
    with pytest.raises(ConfigError, match=said) as refusal:
        jurat.load_config(tmp_path / "c.yml")
    assert "\n" not in str(refusal.value)


def test_a_release_refuses_an_unknown_key_and_a_scan_does_not():
    config = {"budgets": {"latency": 5}}
    assert jurat.Config(config).unknown_keys == ["budgets.latency"]
    with pytest.raises(ConfigError, match=r'budgets.latency: unknown key. Did you mean "latency_ms"'):
        score(CLEAN, config=config)
    assert score(CLEAN, config=config, purpose="scan").decision == "TRIAGE"
