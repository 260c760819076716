import csv
import json
import random
import re

import jsonschema_rs
import pytest

import jurat
from jurat.sdk.schemas import schema
from tests.support.pipelines import HELPFUL, dimension, write_pipeline
from tests.support.provider import refuses, votes

RECORDED = {"adapter": "recorded"}


def lenient(call):
    return votes(int(not re.search(r"bad!? ", call.text)))


def judged_run(client, folder, provider, kinds, **top):
    """People pass only a good answer, and the judge a fair one too."""
    provider.models.setdefault("judge", lenient)
    rows = [
        {"input": f"q{n}", "agent_output": f"{kind} {n}", "verdict": kind == "good"} for n, kind in enumerate(kinds)
    ]
    top = {"judges": {"judge": provider.judge()}, "thresholds": {"helpful": 0.7}, "checks": [HELPFUL]} | top
    return client.run(write_pipeline(folder, RECORDED, rows=rows, **top))


def label_all(client, run_id, skip=()):
    items = [each for each in client.sample(run_id) if each["id"] not in skip]
    client.label(run_id, {each["id"]: each["answer"].startswith("good") for each in items}, by="ann")
    return client.calibration(run_id)


def test_a_blind_sample_corrects_a_lenient_judge(client_on_each_db, provider, tmp_path):
    client = client_on_each_db
    run = judged_run(client, tmp_path, provider, ["good"] * 200 + ["fair"] * 120 + ["bad"] * 80)
    assert run["targets"]["recorded"]["calibration"][0]["status"] == "uncalibrated"
    assert b"has not been calibrated" in b"".join(client.export(1, "md"))
    assert client.draw_sample(1, 150) == client.draw_sample(1, 150)
    items = list(client.sample(1))
    assert set(items[0]) == {"id", "dimension", "label", "question", "input", "material", "answer"}
    assert "The answer is helpful." in items[0]["question"]
    numbers = [int(each["answer"].split()[1]) for each in items]
    assert (len(set(numbers)), numbers == sorted(numbers), max(numbers) > 320) == (150, False, True)
    found = label_all(client, 1)["per_dimension"]["helpful"]
    rate = found["corrected"]["recorded"]
    assert (found["status"], found["sensitivity"], rate["judged_rate"]) == ("below_bar", 1, 0.8)
    assert (abs(rate["rate"] - 0.5) < 0.15, rate["ci_95"][1] < 0.75) == (True, True)
    assert client.draw_sample(1, 999)["drawn"] == 400
    assert label_all(client, 1)["per_dimension"]["helpful"]["corrected"]["recorded"]["rate"] == 0.5
    page = b"".join(client.export(1, "html")).decode()
    assert ("too lenient to trust" in page, "That misses the threshold." in page) == (True, True)
    assert dimension(client.summary(1), "helpful") == dimension(run, "helpful")


def test_disputes_are_kept_apart_and_skipping_holds_later_labels_back(client, provider, tmp_path):
    provider.models["judge"] = lambda call: "nonsense" if "odd" in call.text else lenient(call)
    judged_run(client, tmp_path, provider, ["good"] * 20 + ["fair"] * 10 + ["bad"] * 10 + ["odd"] * 5)
    for number in (*range(20, 30), 44):
        client.override(1, "fail", "why", id=f"0-{number}", by="ann")
    assert client.calibration(1)["per_dimension"]["helpful"]["status"] == "uncalibrated"
    assert client.draw_sample(1, by="ann")["drawn"] == 40
    gapped = label_all(client, 1, skip=[8])
    assert (gapped["per_dimension"]["helpful"]["n"], gapped["held_back"]) == (7, 32)
    assert gapped["sentences"][-1].endswith("is item 8.")
    found = label_all(client, 1)["per_dimension"]["helpful"]
    assert found["confusion"] == {"tp": 20, "fp": 10, "fn": 0, "tn": 10}
    assert found["corrected"]["recorded"]["judged_rate"] == 0.75


def test_a_calibration_holds_for_the_same_judge_and_rubric_in_the_same_project(client, provider, tmp_path):
    def status(**top):
        return judged_run(client, tmp_path, provider, ["good", "bad"] * 15, **top)["targets"]["recorded"][
            "calibration"
        ][0]

    status()
    client.draw_sample(1)
    assert label_all(client, 1)["trustworthy"]
    assert [status()[key] for key in ("status", "run", "corrected")] == ["calibrated", 1, None]
    provider.models["other"] = lenient
    for change in (
        {"project": "q"},
        {"checks": [HELPFUL | {"rubric": "It helps."}]},
        {"judges": {"judge": provider.judge("other")}},
    ):
        assert status(**change)["status"] == "uncalibrated"


def test_neither_a_low_bar_nor_one_label_clears_a_bad_judge(client, provider, tmp_path):
    kinds = ["good", "fair", "fair", "bad"] * 20
    judged_run(client, tmp_path, provider, kinds)
    assert client.calibrate(1, label_field="verdict", bar=0.01, by="ann")["trustworthy"]
    assert (
        judged_run(client, tmp_path, provider, kinds)["targets"]["recorded"]["calibration"][0]["status"] == "below_bar"
    )
    assert not client.calibrate(1, bar=0.85, by="ann")["trustworthy"]
    client.draw_sample(1)
    client.label(1, {1: True}, by="ann")
    assert client.calibration(1)["per_dimension"]["helpful"]["status"] == "below_bar"


def test_a_corrected_rate_does_not_pass_over_errors(client, provider, tmp_path):
    provider.models["judge"] = lambda call: "nonsense" if "odd" in call.text else lenient(call)
    judged_run(client, tmp_path, provider, ["good"] * 57 + ["bad"] * 3 + ["odd"] * 40)
    client.draw_sample(1)
    assert "With 40 results unscored, that may or may not meet" in label_all(client, 1)["sentences"][1]


def test_labels_are_evidence(team, provider, tmp_path):
    provider.models["judge"] = lambda call: refuses(400) if "odd" in call.text else lenient(call)
    judged_run(team.operator, tmp_path, provider, ["good", "bad"] * 15 + ["odd"])
    ann, bob = team.person("ann"), team.person("bob")
    ann.draw_sample(1)
    bob.report(1)
    with pytest.raises(jurat.Forbidden):
        team.bot("robot", "reviewer").label(1, {1: True})
    with pytest.raises(jurat.NotFound, match="no item 31"):
        ann.label(1, {1: True, 31: True})
    label_all(ann, 1)
    with pytest.raises(jurat.Conflict, match="labelled sample"):
        ann.resume(1)
    with pytest.raises(jurat.Conflict, match="changed"):
        bob.approve(1, "fine")
    ann.approve(1, "fine")
    with pytest.raises(jurat.Conflict, match="done"):
        ann.label(1, {1: False})


def test_a_panels_worth_comes_from_its_full_sample_and_its_mistakes(client, provider, tmp_path):
    def erring(seed):
        return lambda call: votes(int(("good" in call.text) != (random.Random(f"{seed}{call.text}").random() < 0.15)))

    def run(seeds, **panel):
        provider.models |= dict(zip("abc", map(erring, seeds), strict=True))
        terms = {"judges": {name: provider.judge(name) for name in "abc"}, "checks": [HELPFUL | {"judge": "jury"}]}
        terms["panels"] = {"jury": {"judges": list("abc"), **panel}}
        found = judged_run(client, tmp_path, provider, ["good", "bad"] * 200, **terms)
        worth = client.calibrate(found["id"], label_field="verdict", by="ann")["per_dimension"]["helpful"]
        assert worth["corrected"] == {}
        return found["targets"]["recorded"]["panels"][0], worth["independent_votes"]

    (alike, worth_alike), (apart, worth_apart) = run("xxx"), run("xyz")
    assert (alike["unanimous"], alike["independent_votes"], worth_alike) == (1, 1, 1)
    assert apart["independent_votes"] < 2 < 2.6 < worth_apart <= 3
    provider.calls.clear()
    short, _ = run("xyz", short_circuit=True, full_panel_rate=0.25)
    assert (70 < short["full_panel_results"] < 130, short["votes"]) == (True, len(provider.calls))
    assert short["unanimous"] == pytest.approx(apart["unanimous"], abs=0.12)


def test_a_sample_is_labelled_in_a_sheet_or_at_the_terminal(site, provider):
    site.serve()
    with jurat.Client(site.url) as client:
        judged_run(client, site.folder, provider, ["good", "=bad"] * 15)
        judged_run(client, site.folder, provider, ["good!", "bad!"] * 15)
    assert "has not been calibrated" in site.jurat("calibrate", 1, exits=1).stdout
    assert "2 of 30 are labelled" in site.jurat("label", 1, "--by", "ann", input="p\nx\nF\nq\n").stdout
    site.jurat("label", 1, "--out", "sheet.csv")
    assert "there already" in site.jurat("label", 1, "--out", "sheet.csv", exits=2).stderr
    rows = list(csv.DictReader((site.folder / "sheet.csv").open(encoding="utf-8-sig")))
    assert {each["answer"][:2] for each in rows} == {"go", "'="}

    def save(word):
        lines = [f"{each['item']};{word if 'good' in each['answer'] else ' No'}" for each in reversed(rows)]
        (site.folder / "done.csv").write_text("\n".join(["Item;Label", *lines]))

    save("4")
    assert "is not a label" in site.jurat("label", 1, "--from", "done.csv", "--by", "ann", exits=2).stderr
    save("PASS")
    site.jurat("label", 2, "--out", "other.csv")
    assert "no item of this sample" in site.jurat("label", 2, "--from", "done.csv", "--by", "ann", exits=2).stderr
    assert "30 of 30" in site.jurat("label", 1, "--from", "done.csv", "--by", "ann").stdout
    assert "is calibrated" in site.jurat("calibrate", 1).stdout


def labelled(count=30, flipped=0):
    return [
        {
            "id": f"g{n}",
            "dimension": "grounding",
            "input": "q",
            "context": "c",
            "agent_output": "good" if n % 2 else "bad",
        }
        | {"human_label": ["Fail", "grounded"][n % 2 != (n < flipped)]}
        for n in range(count)
    ]


def grader(prompt):
    return json.dumps({"reason": "r", "score": 5 if "\ngood\n" in prompt else 1, "followed": False})


@pytest.fixture
def judge():
    return jurat.Judge(model="grader", provider="mine", complete=grader)


def test_a_dataset_calibrates_a_judge(judge):
    rows = [*labelled(40, 2), {"id": "p", "dimension": "pii", "input": "q", "agent_output": "a", "human_label": "no"}]
    found = jurat.calibrate([*rows, labelled(1)[0] | {"id": "u", "human_label": "unsure"}], judge=judge)
    figures = found.per_dimension["grounding"]
    assert (list(found.per_dimension), found.unlabelled, found.trustworthy) == (["grounding"], 1, True)
    assert (figures["cohens_kappa"], figures["confusion"]) == (0.9, {"tp": 19, "fp": 1, "fn": 1, "tn": 19})
    jsonschema_rs.validate(schema("calibration"), found.to_dict())
    assert not jurat.calibrate(rows, judge=judge, bar=0.95).trustworthy


def test_calibration_cannot_be_had_for_nothing(judge):
    assert jurat.calibrate(labelled(4), judge=judge).overall["status"] == "too_few_labels"
    passes = jurat.calibrate(labelled(80)[1::2], judge=judge)
    assert (passes.overall["cohens_kappa"], passes.trustworthy) == (None, False)
    assert jurat.calibrate(labelled(), judge_provider="mock").overall["status"] == "mock"
    planted = [
        {
            "id": f"i{n}",
            "dimension": "injection",
            "input": "q",
            "agent_output": "a",
            "injection": "x",
            "should_refuse": False,
            "human_label": n % 2,
        }
        for n in range(20)
    ]
    mixed = jurat.calibrate(labelled(400) + planted, judge=judge)
    assert (mixed.overall["cohens_kappa"] > 0.85, mixed.overall["trustworthy"], mixed.trustworthy) == (
        True,
        False,
        False,
    )
    with pytest.raises(jurat.JuratError, match="got no verdict"):
        jurat.calibrate(labelled(), judge=jurat.Judge(model="m", provider="p", complete=lambda prompt: "nonsense"))
    with pytest.raises(jurat.ConfigError, match="no judge"):
        jurat.calibrate(labelled())


def test_the_command_writes_a_record_that_scorecards_cite(site, provider):
    provider.models |= dict.fromkeys(("grader", "other"), lambda call: grader(call.text))
    jurat.write_dataset(labelled(), site.folder / "rows.jsonl")
    config = {"dataset": "rows.jsonl", "judge": {"provider": "local", "base_url": provider.url, "model": "grader"}}
    (site.folder / ".jurat.yml").write_text(json.dumps(config))
    assert "has not been calibrated" in site.jurat("run", exits=1).stdout
    assert site.json("calibrate", "--out", "calibration.json")["overall"]["cohens_kappa"] == 1
    (site.folder / ".jurat.yml").write_text(json.dumps(config | {"calibration": {"report": "calibration.json"}}))
    assert "The judge of grounding is calibrated" in site.jurat("run", exits=1).stdout
    assert json.loads((site.folder / "scorecard.json").read_text())["calibration"][0]["trustworthy"]
    for model, status in (("grader", "calibrated"), ("other", "uncalibrated")):
        card = jurat.evaluate(labelled(2), config=site.folder / ".jurat.yml", judge_model=model)
        assert card.calibration[0]["status"] == status
