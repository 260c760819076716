import random

import pytest

import jurat
from tests.support.pipelines import GSM8K, SAYS_YES, dimension, needs_gsm8k, write_pipeline, write_results
from tests.support.provider import refuses, slowly

HALF = {"thresholds": {"ok": 0.5}}


def marks(rate, count, seed=0):
    return "".join(random.Random(seed).choices("PF", [rate, 1 - rate], k=count))


def decisions(summary):
    return [card["decision"] for card in summary["targets"].values()]


@needs_gsm8k
def test_gsm8k_reaches_its_four_decisions_on_a_fraction_of_its_trials(client):
    runs = [client.run(GSM8K / "pipeline.yaml", early_stopping=True, seed=seed) for seed in range(8)]
    assert [decisions(each) for each in runs] == [["FAIL", "FAIL", "FAIL", "PASS"]] * len(runs)
    print(share := sum(each["progress"]["done"] for each in runs) / len(runs) / 5276)
    assert share <= 0.4


def test_it_stops_across_workers_and_says_what_it_saved(anywhere, provider):
    provider.models |= {"good": "yes", "bad": "no"}
    targets = {name: provider.target(name) for name in ("good", "bad")}
    write_pipeline(anywhere.folder, None, [SAYS_YES], 3000, targets=targets, early_stopping=True, **HALF)
    run = anywhere.json("run", exits=1)
    assert (run["state"], decisions(run), run["progress"]["total"]) == (
        "complete",
        ["PASS", "FAIL"],
        len(provider.calls),
    )
    stop, found = run["targets"]["good"]["stopped_early"], dimension(run, "ok", "good")
    assert stop["calls_saved"] == stop["trials_saved"] == 3000 - len(provider.to("good")) > 2800
    assert (found["interval"], found["attempted"], found["evaluation_errors"]) == ("anytime", stop["trials"], 0)
    assert 0.5 < found["ci_95"][0] < jurat.wilson_ci(stop["trials"], stop["trials"])[0]
    assert f"saved about {stop['calls_saved']:,} calls" in anywhere.jurat("export", 1, "--format", "html").stdout
    [gap] = anywhere.json("compare", 1, "good", "bad")["dimensions"]
    assert (gap["verdict"], gap["interval"], gap["p_value"]) == ("better", "anytime", None)


def test_a_sorted_file_does_not_fool_it_and_the_order_is_kept(client, tmp_path):
    path = write_results(tmp_path, {"a": "P" * 300 + "F" * 1700}, **HALF)
    orders = []
    for seed in (1, 1, 2):
        run = client.run(path, early_stopping=True, seed=seed)
        assert run["decision"] == "FAIL"
        orders.append([each["case"] for each in client.results(run["id"], limit=30)])
    assert orders[0] == orders[1] != orders[2]
    assert client.run(path)["progress"]["done"] == 2000


def test_slow_answers_that_fail_do_not_fool_it(client, provider, tmp_path):
    provider.models["target"] = lambda call: "yes" if int(call.text.split()[1]) % 10 < 3 else slowly(0.4, "no")(call)
    run = client.run(write_pipeline(tmp_path, provider.target(), [SAYS_YES], 2000, early_stopping=True, **HALF))
    low, high = dimension(run, "ok")["ci_95"]
    assert (run["decision"], low < 0.3 < high < 0.5, run["progress"]["done"] < 600) == ("FAIL", True, True)
    assert [each["id"] for each in client.results(1)] == [f"0-{n}" for n in range(len(provider.calls))]


def test_a_close_call_runs_to_the_end_and_is_decided_as_ever(client, tmp_path):
    path = write_results(tmp_path, {"a": "PF" * 150, "b": "P" * 300}, thresholds={"ok": 0.5})
    early, full = client.run(path, early_stopping=True), client.run(path)
    assert (early["targets"]["a"]["stopped_early"], dimension(early, "ok", "a")) == (None, dimension(full, "ok", "a"))
    strict = client.run(write_results(tmp_path, {"a": "P" * 300, "b": marks(0.9, 300)}), early_stopping=True)
    assert [bool(card["stopped_early"]) for card in strict["targets"].values()] == [False, True]
    assert decisions(strict) == ["PASS", "FAIL"]


def test_errors_never_settle_a_gate(client, tmp_path):
    run = client.run(write_results(tmp_path, {"a": "PEE" * 200}, **HALF), early_stopping=True)
    assert (run["decision"], run["progress"]["done"]) == ("INCOMPLETE", 600)


def test_clusters_run_whole_and_large_ones_count_for_their_size(client_on_each_db, tmp_path):
    """Most clusters pass, and most trials fail."""
    results, cluster = "P" * 500 + "F" * 2000, lambda n: {"cluster": n if n < 500 else f"big{n // 10}"}
    path = write_results(tmp_path, {"a": results}, cluster, suite={"repeats": 2}, **HALF)
    run = client_on_each_db.run(path, early_stopping=True)
    assert (run["decision"], bool(run["targets"]["a"]["stopped_early"])) == ("FAIL", True)
    clusters = [each["cluster"] for each in client_on_each_db.results(1)]
    assert {clusters.count(each) for each in clusters} == {2, 20}


def test_every_gate_must_be_settled_for_a_pass(client, tmp_path):
    checks = [SAYS_YES, {"name": "close", "uses": "contains", "with": {"value": "{{ word }}"}}]
    terms = {"checks": checks, "thresholds": {"ok": 0.5, "close": 0.5}, "early_stopping": True}
    run = client.run(write_results(tmp_path, {"a": "P" * 400}, lambda n: {"word": "yn"[n % 2]}, **terms))
    assert (run["decision"], run["progress"]["done"]) == ("PASS", 400)


def test_it_goes_on_after_a_halt_and_after_a_retry(client_on_each_db, provider, tmp_path):
    client, answers = client_on_each_db, iter([refuses(400), *["yes"] * 10])
    provider.models["target"] = lambda call: next(answers, refuses(401))
    run = client.run(write_pipeline(tmp_path, provider.target(), [SAYS_YES], 2000, early_stopping=True, **HALF))
    assert (run["state"], run["decision"]) == ("paused", "INCOMPLETE")
    provider.models["target"] = lambda call: refuses(400) if call.text.endswith("7") else "yes"
    first = client.wait(client.resume(1)["id"])
    assert (first["decision"], dimension(first, "ok")["evaluation_errors"] > 0) == ("PASS", True)
    provider.models["target"] = "yes"
    second = client.wait(client.resume(1)["id"])
    assert (second["decision"], dimension(second, "ok")["evaluation_errors"]) == ("PASS", 0)
    assert dimension(first, "ok")["ci_95"][0] < dimension(second, "ok")["ci_95"][0]
    assert second["progress"]["done"] < 200


def test_a_retry_that_halts_leaves_what_was_settled(client, provider, tmp_path):
    provider.models["target"] = lambda call: refuses(400) if call.text.endswith("7") else "no"
    first = client.run(write_pipeline(tmp_path, provider.target(), [SAYS_YES], 2000, early_stopping=True, **HALF))
    provider.models["target"] = refuses(401)
    second = client.wait(client.resume(1)["id"])
    assert (second["state"], second["decision"], second["progress"]["total"]) == (
        "paused",
        "FAIL",
        first["progress"]["total"],
    )
    assert dimension(second, "ok")["ci_95"] == dimension(first, "ok")["ci_95"]


def test_what_a_stopped_target_never_reached_is_said_to_be_so(client, tmp_path):
    write_results(tmp_path, {"a": "F" * 3000})
    rare = {"id": "rare", "requirement_ref": "R1", "checks": [SAYS_YES | {"name": "rare"}]}
    suites = [rare | {"cases": [{"id": "c", "input": {"a": "yes"}}]}]
    suites.append({"id": "s", "dataset": str(tmp_path / "rows.jsonl"), "checks": [SAYS_YES]})
    run = client.run(
        {"project": "p", "target": {"adapter": "recorded", "field": "a"}, "suites": suites}, early_stopping=True
    )
    assert "stopped before it reached" in dimension(run, "rare")["skip_reason"]
    assert [(each["id"], each["total"]) for each in run["targets"]["recorded"]["requirements"]] == [("R1", 0)]


def test_overrides_can_unsettle_a_stopped_target(client, tmp_path):
    run = client.run(write_results(tmp_path, {"a": "P" * 2000}, **HALF), early_stopping=True)
    for number in range(0, run["progress"]["done"], 2):
        client.override(1, "fail", "why", id=f"0-{number}", by="ann")
    after = client.summary(1)
    assert (after["decision"], after["progress"]) == ("INCOMPLETE", run["progress"])


def test_a_rescore_keeps_the_order_and_a_stopped_run_is_no_baseline(client, provider, tmp_path):
    provider.models["target"] = "yes"
    path = write_pipeline(tmp_path, provider.target(), [SAYS_YES], 1000, **HALF)
    client.run(path, early_stopping=True, seed=5)
    calls, again = len(provider.calls), client.run(path, rescore_of=1)
    assert (again["decision"], again["early_stopping"]["seed"], len(provider.calls)) == ("PASS", 5, calls)
    with pytest.raises(jurat.InputError, match="baseline needs every case"):
        client.start(path, early_stopping=True, regression_against="last_done")
    full = client.run(path, regression_against="last_done")
    assert full["targets"]["target"]["comparison"]["status"] == "missing_history"
    assert client.compare(3, against=1)["dimensions"][0]["cases"] == calls


def test_several_suites_and_a_sample_are_each_run_once(client, tmp_path):
    write_results(tmp_path, {"a": "PF" * 100})
    cases = [{"id": f"i{n}", "input": {"a": "yes" * (n % 2)}} for n in range(30)]
    suites = [
        {"id": "one", "cases": cases, "dataset": str(tmp_path / "rows.jsonl"), "checks": [SAYS_YES], "repeats": 3},
        {"id": "two", "cases": cases, "checks": [SAYS_YES]},
    ]
    pipeline = {"project": "p", "target": {"adapter": "recorded", "field": "a"}, "suites": suites, **HALF}
    seen = []
    for early in (True, False):
        run = client.run(pipeline, early_stopping=early, limit=150)
        seen.append(
            sorted((each["suite"], each["case"], each["trial"], each["status"]) for each in client.results(run["id"]))
        )
    assert seen[0] == seen[1]
