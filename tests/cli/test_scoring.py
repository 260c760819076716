"""`jurat run --dataset`, the baseline, and the commands around them."""

import json

import pytest

import jurat
from jurat.sdk import history
from tests.support.pipelines import write_pipeline
from tests.support.rows import CLEAN, GROUNDED, ROWS, save, score, tasks

LENIENT = {"thresholds": {"task_completion": 0.1}}
GOOD, WORSE = tasks(*[True] * 38, False, False), tasks(*[False] * 12, *[True] * 27, False)


def test_a_regressed_build_fails_however_often_it_is_run(site):
    (site.folder / "ci").mkdir()
    config = LENIENT | {
        "dataset": "rows.jsonl",
        "out_dir": "out",
        "history": {"path": "h.jsonl"},
        "gate": {"fail_on_regression": True},
    }
    (site.folder / "ci/c.yml").write_text(json.dumps(config))
    site.env["GITHUB_STEP_SUMMARY"] = str(site.folder / "step.md")
    save(site.folder / "ci/rows.jsonl", GOOD)
    first = site.json("run", "--config", "ci/c.yml", exits=1)
    assert (first["decision"], first["comparison"]["status"]) == ("INCOMPLETE", "missing_history")
    site.jurat("run", "--config", "ci/c.yml", "--no-fail-on-regression", "--label", "main")
    save(site.folder / "ci/rows.jsonl", WORSE[::-1])
    assert (
        "t1, t10, t11, t12, t2 and 7 more"
        in site.jurat("run", "--config", "ci/c.yml", "--label", "main", exits=1).stdout
    )
    again = site.json("run", "--config", "ci/c.yml", "--baseline", "main", exits=1)
    [change] = json.loads((site.folder / "ci/out/scorecard.json").read_text())["comparison"]["dimensions"]
    assert (again["decision"], change["status"], change["delta"], change["newly_passing"]) == (
        "FAIL",
        "regressed",
        -0.275,
        ["t39"],
    )
    assert (len(change["newly_failing"]), change["mcnemar_p"]) == (12, 0.003418)
    assert [each["decision"] for each in site.json("history", "--config", "ci/c.yml")] == [
        "INCOMPLETE",
        "PASS",
        "FAIL",
        "FAIL",
    ]
    assert site.jurat("history", "--history", "ci/h.jsonl", "--limit", 1).stdout.count("67.5%") == 1
    assert [line for line in (site.folder / "step.md").read_text().splitlines() if line.startswith("# ")][1:3] == [
        "# PASS: rows.jsonl",
        "# FAIL: rows.jsonl",
    ]


@pytest.mark.parametrize(
    ("before", "now", "settings", "found"),
    [
        (GOOD, GOOD, LENIENT, ("PASS", "comparable", ["stable"])),
        (WORSE, GOOD, LENIENT, ("PASS", "comparable", ["improved"])),
        (GOOD, WORSE, LENIENT, ("FAIL", "comparable", ["regressed"])),
        (GOOD, WORSE, {}, ("FAIL", "comparable", ["now failing"])),
        (WORSE, GOOD, {}, ("INCOMPLETE", "incomparable", [])),
        (WORSE, GOOD, {"history": {"baseline": "old"}}, ("PASS", "comparable", ["now passing"])),
        (GOOD, GOOD, {"history": {"baseline": "other"}}, ("INCOMPLETE", "missing_history", [])),
        (GOOD, GOOD[:-1], LENIENT, ("INCOMPLETE", "incomparable", [])),
    ],
)
def test_evaluate_compares_with_the_baseline_that_its_config_names(tmp_path, before, now, settings, found):
    path = tmp_path / "h.jsonl"
    history.append(score(*before, config=settings), path, "old")
    config = jurat.Config(settings).overridden({"history.path": path, "gate.fail_on_regression": True})
    card = score(*now, config=config)
    assert (
        card.decision,
        card.comparison["status"],
        [each["status"] for each in card.comparison["dimensions"]],
    ) == found


@pytest.mark.parametrize(
    ("rows", "options", "decision", "status"),
    [
        ([CLEAN], ["--gate"], "PASS", 0),
        ([CLEAN, GROUNDED], [], "INCOMPLETE", 1),
        ([CLEAN], ["--require-dimension", "cost"], "INCOMPLETE", 1),
        ([CLEAN, CLEAN | {"id": "c", "tags": ["negative-example"]}], [], "INCOMPLETE", 1),
        ([CLEAN, {"id": "x", "dimension": "pii"}], ["--no-validate"], "INCOMPLETE", 1),
        (tasks(True, False), ["--threshold", "task_completion=0.5"], "PASS", 0),
        ([GROUNDED], ["--judge-provider", "mock"], "SELF_TEST", 1),
        ([CLEAN, GROUNDED], ["--purpose", "scan", "--gate"], "TRIAGE", 0),
        (tasks(False), ["--purpose", "scan", "--gate"], "TRIAGE", 1),
        ([CLEAN, *tasks(True)], ["--limit", 1], "INCOMPLETE", 1),
        ([CLEAN | {"id": "c", "tags": ["negative-example"]}, CLEAN], ["--limit", 1], "INCOMPLETE", 1),
    ],
)
def test_the_run_and_its_scorecard_reach_one_decision(site, rows, options, decision, status):
    save(site.folder / "rows.jsonl", rows)
    assert site.jurat("run", "--dataset", "rows.jsonl", "--quiet", *options, exits=status).stdout == f"{decision}\n"
    assert (
        json.loads((site.folder / "scorecard.json").read_text())["decision"]
        == site.json("status", 1)["decision"]
        == decision
    )


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ([], "rows.jsonl, line 2: the row has no answer key"),
        (["--threshold", "pii"], "DIM=RATE"),
        (["--format", "pdf"], 'no report format "pdf"'),
        (["--config", "absent.yml"], "cannot read"),
        (["--fail-on-regression"], "Give --history"),
        (["--history", "rows.jsonl"], "line 1: this is not a history record"),
        (["--pass-k", 0], "--pass-k"),
        (["jurat.yaml"], "Give a pipeline, or --dataset"),
    ],
)
def test_what_cannot_run_is_refused_before_a_run_begins(site, options, said):
    save(site.folder / "rows.jsonl", [CLEAN, tasks(True)[0] | {"must_include": []}])
    assert said in site.jurat("run", "--dataset", "rows.jsonl", *options, exits=2).stderr
    assert not list(site.folder.glob("scorecard.*"))


def test_a_resume_does_not_drop_the_gate(site):
    save(site.folder / "rows.jsonl", [*tasks(*[True] * 20), {"id": "x", "dimension": "task_completion"}])
    gated = ["--history=h.jsonl", "--fail-on-regression"]
    hint = site.jurat("run", "--dataset", "rows.jsonl", "--no-validate", *gated, exits=1).stderr
    assert "jurat run --resume 1 --fail-on-regression --history=h.jsonl" in hint
    assert "must be compared with a baseline" in site.jurat("run", "--resume", 1, exits=2).stderr
    assert site.json("run", "--resume", 1, *gated, exits=1)["decision"] == "INCOMPLETE"
    assert site.json("run", "--resume", 1, "--no-fail-on-regression")["decision"] == "PASS"


def test_validate_lists_the_problems_and_exits_by_them(site):
    save(site.folder / "rows.jsonl", [*ROWS, tasks(True)[0] | {"must_include": []}])
    assert "line 41 (t1): UNLABELED" in site.jurat("validate", "rows.jsonl").stdout
    assert "(dev-pii-01): LABELED" in site.jurat("validate", "rows.jsonl", "--all").stdout
    report = site.json("validate", "rows.jsonl", "--strict", "--out", "v.json", exits=1)
    assert report == json.loads((site.folder / "v.json").read_text())
    assert report["counts"] == {"total": 41, "labeled": 40, "unlabeled": 1, "invalid": 0}
    site.jurat("validate", "absent.jsonl", exits=2)


def test_schemas_and_checks_are_listed(site):
    site.jurat("schema", "--out-dir", "s")
    assert json.loads(site.jurat("schema", "dataset").stdout) == json.loads(
        (site.folder / "s/dataset.schema.json").read_text()
    )
    listed = {each["name"]: each for each in site.json("checks")}
    assert {"rouge", "citation_resolves", "toxicity", *jurat.dimensions()} < set(listed)
    assert all(each["passes"] and each["misses"] for each in listed.values())
    assert "threshold [0.8]" in site.jurat("checks", "token_f1").stdout


def test_a_pipeline_with_repeats_reports_them_and_writes_the_step_summary(site, provider):
    answers = iter(["30 days", "no", "30 days"])
    provider.models["target"] = lambda call: next(answers)
    write_pipeline(site.folder, provider.target(), rows=1, suite={"repeats": 3})
    summary = site.json("run", "--pass-k", 3, exits=1, env={"GITHUB_STEP_SUMMARY": "step.md"})
    [found] = summary["targets"]["target"]["reliability"]
    assert (found["flaky_cases"], found["pass_hat_k"], found["pass_at_k"]) == (["row-1"], 0, 1)
    assert "| window | 1 of 1 | 0.0% | 33.3% | 100.0% | row-1 |" in (site.folder / "step.md").read_text()
