import csv
import json
import random
import threading
from collections import defaultdict

import numpy as np
import pytest
from scipy import stats

import jurat
from tests.support.pipelines import (
    GSM8K,
    SAYS_YES,
    SHARED,
    dimension,
    needs_data,
    needs_gsm8k,
    write_pipeline,
    write_results,
)
from tests.support.processes import until
from tests.support.team import recorded

RECORDED = {"adapter": "recorded"}


def compared(client, folder, a, b, *more, **top):
    run = client.run(write_results(folder, {"a": a, "b": b}, *more, **top))
    return client.compare(run["id"], "a", "b")["dimensions"][0]


@needs_gsm8k
def test_gsm8k_has_its_published_difference(site):
    site.jurat("run", GSM8K / "pipeline.yaml", exits=1)
    [found] = site.json("compare", 1, "6b_verification", "175b_finetuning")["dimensions"]
    assert (found["name"], found["difference"], found["ci_95"]) == ("correct", 0.0432, [0.015, 0.0714])
    assert (round(found["p_value"], 4), found["verdict"]) == (0.0027, "better")
    assert found["flipped"]["a_ahead"] - found["flipped"]["b_ahead"] == 515 - 458
    assert "is worse than 6b_verification" in site.jurat("compare", 1, "175b_finetuning", "6b_verification").stdout
    assert "175b_verification is best on correct." in site.jurat("compare", 1).stdout


@needs_data("gpqa-scores")
def test_gpqa_has_its_published_difference_and_honest_intervals(client_on_each_db, tmp_path):
    rows, models = defaultdict(dict), {}
    for each in csv.DictReader((SHARED / "data/gpqa-scores/gpqa_diamond_scores.csv").open()):
        name = models.setdefault(each["model_id"], "ab"[len(models) % 2])
        rows[each["item_id"], each["epoch"]] |= {"case_id": each["item_id"], name: "yes" * int(float(each["score"]))}
    targets = {name: RECORDED | {"field": name} for name in "ab"}
    run = client_on_each_db.run(write_pipeline(tmp_path, None, [SAYS_YES], list(rows.values()), targets=targets))
    ahead, behind = sorted("ab", key=lambda name: -dimension(run, "ok", name)["score"])
    [found] = client_on_each_db.compare(1, ahead, behind)["dimensions"]
    assert (found["difference"], found["ci_95"], round(found["p_value"], 3)) == (0.0586, [0.0038, 0.1134], 0.036)
    assert (found["verdict"], found["cases"], found["mcnemar_p"]) == ("better", 198, None)
    by_case = defaultdict(list)
    for row in rows.values():
        by_case[row["case_id"]].append(bool(row["a"]))
    own, error = dimension(run, "ok", "a"), stats.sem([np.mean(each) for each in by_case.values()])
    assert (own["clusters"], np.ptp(own["ci_95"])) == (198, pytest.approx(2 * 1.96 * error, rel=0.02))


def test_repeats_that_always_agree_add_nothing(client, tmp_path):
    results = {"a": "P" * 30 + "F" * 10, "b": "P" * 22 + "F" * 18}
    once, often = (client.run(write_results(tmp_path, results, suite={"repeats": n})) for n in (1, 25))
    assert dimension(often, "ok")["ci_95"] == dimension(once, "ok")["ci_95"]
    assert client.compare(1, "a", "b")["dimensions"] == client.compare(2, "a", "b")["dimensions"]


def test_clusters_are_the_units(client, tmp_path):
    a, b = "P" * 40 + "F" * 160, "F" * 200
    assert compared(client, tmp_path, a, b)["verdict"] == "better"
    found = compared(client, tmp_path, a, b, lambda n: {"topic": n // 10}, suite={"columns": {"cluster": "topic"}})
    assert (found["verdict"], found["clusters"], found["difference"]) == ("inconclusive", 20, 0.2)
    assert found["p_value"] == pytest.approx(stats.ttest_1samp([1] * 4 + [0] * 16, 0).pvalue, rel=1e-5)
    assert dimension(client.summary(2), "ok", "a")["ci_95"] == [round(end, 4) for end in jurat.wilson_ci(4, 20)]


def test_the_clusters_totals_follow_overrides_and_equal_the_sdks(client_on_each_db, tmp_path):
    chance = random.Random(1)
    rows = [
        {"id": f"r{n}", "dimension": "latency", "input": "q", "agent_output": "a", "latency_budget_ms": 50}
        | {
            "latency_ms": chance.randrange(40) + 8 * (n % 7),
            "case_id": f"c{n % 90}",
            "cluster": (n % 90 < 60 and n % 30) or None,
        }
        for n in range(450)
    ]
    path = write_pipeline(tmp_path, RECORDED, [], rows, suite={"by_row": {}})
    figures = ("ci_95", "mean_ci_95", "clusters", "effective_size")
    ours, theirs = dimension(client_on_each_db.run(path), "latency"), jurat.evaluate(rows).dimensions[0]
    assert [ours[key] for key in figures] == [theirs.summary()[key] for key in figures]
    assert ours["clusters"] < 90
    for number in range(0, 450, 30):
        client_on_each_db.override(1, "fail", "why", id=f"0-{number}", by="ann")
        theirs.rows[number].status, theirs.rows[number].passed = "FAIL", False
    assert dimension(client_on_each_db.summary(1), "latency")["ci_95"] == [round(end, 4) for end in theirs.ci]


def test_a_few_flips_get_the_exact_test_and_advice(client, tmp_path):
    found = compared(client, tmp_path, "P" * 100, "F" * 5 + "P" * 95)
    assert found["p_value"] < 0.05 < found["mcnemar_p"] == 0.0625
    assert (found["verdict"], found["flipped"]["a_ahead_cases"]) == ("inconclusive", [f"row-{n}" for n in range(1, 6)])
    assert f"about {found['more_cases']} more cases would settle it" in found["sentence"]


def test_equal_targets_do_not_get_an_interval_of_no_width(client, tmp_path):
    found = compared(client, tmp_path, "P" * 50, "P" * 50)
    assert (found["difference"], found["p_value"], found["more_cases"]) == (0, 1, None)
    assert found["ci_95"][0] < -0.05
    assert compared(client, tmp_path, "P", "F")["verdict"] == "inconclusive"
    assert compared(client, tmp_path, "PE", "EF")["difference"] is None


@pytest.mark.parametrize(("errors", "verdict"), [(2, "better"), (15, "inconclusive")])
def test_errors_that_could_change_the_answer_make_it_inconclusive(client, tmp_path, errors, verdict):
    found = compared(client, tmp_path, "P" * 80 + "E" * errors, "F" * 20 + "P" * (60 + errors))
    assert (found["verdict"], found["difference"], found["unscored_cases"]) == (verdict, 0.25, errors)
    assert found["hangs_on_errors"] == ("retry" in found["sentence"]) == (verdict == "inconclusive")


def test_the_trials_that_an_unfinished_run_lacks_count_as_errors(client, provider, tmp_path):
    released = threading.Event()
    provider.models["slow"] = lambda call: "yes" if int(call.text[1:]) < 20 else released.wait(30) and "no"
    targets = {"a": provider.target("slow", limits={"concurrency": 60}), "b": RECORDED | {"field": "b"}}
    rows = [{"input": f"q{n}", "b": "no" if n < 20 else "yes"} for n in range(60)]
    client.start(write_pipeline(tmp_path, None, [SAYS_YES], rows, targets=targets))
    until(lambda: client.summary(1)["progress"]["done"] == 80)
    [found] = client.compare(1, "a", "b")["dimensions"]
    released.set()
    assert (found["difference"], found["verdict"], found["hangs_on_errors"]) == (1, "inconclusive", True)


def test_errors_that_could_hide_a_gap_are_named_and_few_cases_are_not_called_level(client, tmp_path):
    hidden = compared(client, tmp_path, "P" * 200 + "E" * 300, "P" * 200 + "F" * 300)
    assert (hidden["difference"], hidden["hangs_on_errors"], "300 cases with no score" in hidden["sentence"]) == (
        0,
        True,
        True,
    )
    assert "could be missed" in compared(client, tmp_path, "PF", "PF")["sentence"]
    assert "are level" in compared(client, tmp_path, "PF" * 100, "PF" * 100)["sentence"]


def test_unrelated_rows_are_not_paired_by_their_place(client, tmp_path):
    for column, said in (("question", "yes"), ("problem", "no")):
        rows = [{column: f"{column} {n}", "lang": "en", "agent_output": said} for n in range(40)]
        client.run(write_pipeline(tmp_path, RECORDED, [SAYS_YES], rows))
    with pytest.raises(jurat.InputError, match="only one has problem, question"):
        client.compare(1, against=2)
    with pytest.raises(jurat.InputError, match='Did you mean "question"'):
        client.compare(1, against=2, ignore="qestion")
    assert "Matched by id" in client.compare(1, against=2, ignore=["question", "problem"])["remarks"][0]


def test_both_runs_clusters_count_whichever_is_named_first(client, tmp_path):
    for marks, size in (("P" * 200, 4), ("F" * 200, 50)):
        client.run(write_results(tmp_path, {"a": marks}, lambda n, size=size: {"cluster": n // size}))
    assert [client.compare(*each[:1], against=each[1])["dimensions"][0]["clusters"] for each in ((1, 2), (2, 1))] == [
        2,
        2,
    ]


def test_holm_holds_across_dimensions(client, tmp_path):
    checks = [{"name": word, "uses": "contains", "with": {"value": word}} for word in ("x", "y", "z")]
    rows = [{"a": "x" * (n < 15) + "yz" * (n < 5), "b": "x" * (15 <= n < 20) + "yz" * (5 <= n < 10)} for n in range(60)]
    targets = {name: RECORDED | {"field": name} for name in "ab"}
    for count, verdict in ((1, "better"), (3, "inconclusive")):
        run = client.run(write_pipeline(tmp_path, None, checks[:count], rows, targets=targets))
        found = client.compare(run["id"], "a", "b")["dimensions"][0]
        assert (found["verdict"], found["adjusted_p"]) == (verdict, pytest.approx(count * found["mcnemar_p"], rel=1e-4))


def test_means_are_compared_and_a_lower_latency_is_better(client_on_each_db, tmp_path):
    chance = np.random.default_rng(0)
    a, b = chance.uniform(10, 20, 40).round(), chance.uniform(14, 24, 40).round()
    rows = [{"a": {"t": "x", "latency_ms": x}, "b": {"t": "x", "latency_ms": y}} for x, y in zip(a, b, strict=True)]
    checks = [{"uses": "latency", "with": {"latency_budget_ms": 100}}]
    targets = {name: RECORDED | {"field": f"{name}.t"} for name in "ba"}
    client_on_each_db.run(write_pipeline(tmp_path, None, checks, rows, targets=targets))
    [found], theirs = client_on_each_db.compare(1, "a", "b")["dimensions"], stats.ttest_rel(a, b)
    assert (found["verdict"], found["mean"]["verdict"]) == ("inconclusive", "better")
    assert found["mean"]["ci_95"] == pytest.approx(list(theirs.confidence_interval()), rel=1e-5)
    ranked = client_on_each_db.leaderboard(1)["dimensions"][0]["mean"]["targets"]
    assert [(each["target"], each["rank"]) for each in ranked] == [("a", 1), ("b", 2)]


def test_runs_are_matched_by_content_not_by_id_or_place(client, tmp_path):
    def run(numbers, passing, **more):
        rows = [{"input": f"q{n}", "agent_output": "yes" * (n < passing), **more} for n in numbers]
        return client.run(write_pipeline(tmp_path, RECORDED, [SAYS_YES], rows))["id"]

    before, after = run(range(50), 30, day=1), run(range(54, 1, -1), 20, note="new")
    found = client.compare(after, against=before)
    [rate] = found["dimensions"]
    assert (found["shared_cases"], found["unmatched"]) == (48, {"a": 5, "b": 2})
    assert (rate["verdict"], rate["flipped"]["a_ahead"], rate["flipped"]["b_ahead"]) == ("worse", 0, 10)
    assert rate["flipped"]["b_ahead_cases"][0] == "row-26"
    later = run(range(50), 30, day=2)
    with pytest.raises(jurat.InputError, match="differ in day"):
        client.compare(later, against=before)
    assert client.compare(later, against=before, ignore="day")["shared_cases"] == 50


def test_cases_with_one_content_are_told_by_their_ids(client, tmp_path):
    for order in (1, -1):
        rows = [{"id": f"c{n}", "subject": "maths", "agent_output": "yes" * (n < 10)} for n in range(30)][::order]
        client.run(write_pipeline(tmp_path, RECORDED, [SAYS_YES], rows))
    flipped = client.compare(2, against=1)["dimensions"][0]["flipped"]
    assert (flipped["a_ahead"], flipped["b_ahead"]) == (0, 0)


def test_a_leaderboard_marks_ties_and_follows_overrides(client, provider, tmp_path):
    for name, passing in {"big": 52, "small": 50, "old": 20}.items():
        provider.models[name] = lambda call, passing=passing: "yes" * (int(call.text.split()[1]) <= passing)
    targets = {name: provider.target(name, price={"call": usd}) for name, usd in (("old", 1), ("small", 2), ("big", 9))}
    client.run(write_pipeline(tmp_path, None, [SAYS_YES], 60, targets=targets))
    [board] = client.leaderboard(1)["dimensions"]
    rows = [(each["target"], each["rank"], each["tied_with"], each["cost_per_call_usd"]) for each in board["targets"]]
    assert rows == [("big", 1, ["small"], 9), ("small", 1, ["big"], 2), ("old", 3, [], 1)]
    assert all(each["latency_ms"]["p50"] for each in board["targets"])
    for kind in ("md", "html", "json"):
        assert b"Of those, small is the cheapest." in b"".join(client.export(1, kind))
    for number in range(10):
        client.override(1, "fail", "why", id=f"1-{number}", by="ann")
    assert client.leaderboard(1)["dimensions"][0]["sentence"] == "big is best on ok."
    assert len(client.leaderboard(1, ["*l*"])["dimensions"][0]["targets"]) == 2


def test_what_cannot_be_compared_is_refused_with_the_reason(site):
    write_results(site.folder, {"alpha": "PF", "beta": "PP"})
    site.jurat("run", exits=1)
    assert 'Did you mean "beta"' in site.jurat("compare", 1, "alpha", "betta", exits=2).stderr
    assert "Name two targets" in site.jurat("compare", 1, "alpha", exits=2).stderr
    assert "no run 7" in site.jurat("compare", 1, "--against", 7, exits=2).stderr


def test_another_projects_run_cannot_be_compared_against(team):
    for project in "pq":
        team.operator.run(recorded(project=project))
    with pytest.raises(jurat.NotFound):
        team.bot(projects=["p"]).compare(1, against=2)
    assert team.bot("all").compare(1, against=2)["shared_cases"] == 1


def test_two_scorecards_are_compared_in_python():
    def card(passing, order):
        rows = [
            {"id": f"r{n}", "dimension": "task_completion", "input": f"q{n}", "must_include": ["yes"]}
            | {"agent_output": "yes" if n < passing else "no"}
            for n in range(40)
        ]
        return jurat.evaluate(rows[::order])

    found = jurat.compare(card(35, 1), card(25, -1), names=("new", "old"))
    [rate] = json.loads(json.dumps(found))["dimensions"]
    assert (rate["difference"], rate["verdict"], rate["flipped"]["a_ahead_cases"][0]) == (0.25, "better", "r25")
    assert rate["sentence"].startswith("new is better than old on task_completion, by 25.0 points")
