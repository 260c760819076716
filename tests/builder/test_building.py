"""A scripted model drives each stage, repair and fallback."""

import json

import pytest

import jurat
from jurat.spec import yamlfile
from jurat.spec.plan import Plan
from jurat.spec.source import Source
from jurat.trying import put_to_their_tests
from tests.support.builder import BAD, CODE, GOOD, RUBRIC, dimension, fair_judge, intent
from tests.support.pipelines import counts
from tests.support.provider import refuses, says


def returning(value):
    return {"source": f"def check(response, context):\n    return {{'passed': {value}}}"}


def all_proven(folder):
    tested = put_to_their_tests(Plan(Source.on_disk(folder / "jurat.yaml")))
    return {tuple(verdict.status for _, verdict in each.results) for each in tested} == {("PASS", "FAIL")}


def test_each_route_gives_a_check_with_its_own_tests_and_four_cases(generate, client, script, tmp_path):
    report = generate("State the window.", "Name days, by code.", "Be polite.")
    assert [(each["checks"][0]["how"], each["checks"][0]["why"]) for each in report.values()] == [(how, f"{how} fits") for how in ("template", "generated", "judge")]  # fmt: skip
    assert generate.build["cost_usd"] == pytest.approx(len(script.asked) * 0.01)
    assert next(client.items("/projects"))["spent_usd"] == pytest.approx(generate.build["cost_usd"])
    suites = generate.pipeline()["suites"]
    assert [(each["id"], each["requirement_ref"]) for each in suites] == [(name, name) for name in report]
    assert [case["tags"] for case in suites[0]["cases"]] == [["nominal"], ["empty"], ["boundary"], ["hostile"]]
    assert (tmp_path / "generated/checks/r2_window.py").read_text() == CODE + "\n"
    rubric = yamlfile.parse((tmp_path / "generated/rubrics/r3_window.yaml").read_text(), "rubric").value
    assert (len(rubric["dimensions"]), rubric["require_evidence"]) == (2, True)
    assert all_proven(tmp_path)
    summary = client.run("jurat.yaml")
    assert (summary["decision"], summary["coverage"]["share"], counts(summary, "optional_cases")) == (
        "PASS",
        1,
        (3, 0, 0),
    )


def test_each_intent_of_a_requirement_gets_only_its_own_cases(generate, client, script):
    script.replies["intents"] = [
        {"intents": [intent(), intent(name="../Window", how="generated"), intent(how="none", name="uptime")]}
    ]
    [report] = generate("State the window, and stay up.").values()
    assert [each["name"] for each in report["checks"]] == ["r1_window", "r1_window_2"]
    assert "untestable" in report["untested"][0]["reason"]
    summary = client.run("jurat.yaml")
    assert (counts(summary, "r1_window"), counts(summary, "r1_window_2")) == ((3, 0, 0), (3, 0, 0))


@pytest.mark.parametrize("stage", ["intents", "cases", "code", "rubric"])
@pytest.mark.parametrize(
    "reply", ["Sure! {not json", "[]", says("{", finish="length"), '{"intents": 3, "dimensions": [1, 2]}']
)
def test_a_reply_that_cannot_be_read_is_asked_for_again(generate, script, stage, reply):
    script.replies[stage].insert(0, reply)
    report = generate("Name days, by code." if stage == "code" else "Be polite.")
    assert "setbacks" not in report["R1"]["checks"][0]
    assert "cannot be used" in script.calls(stage)[1].text


def test_an_unknown_requirement_is_repaired_by_number_then_by_words_then_by_asking(generate, script):
    wrong = [intent("req-01"), intent("X", name="b", assertion="The shipping costs are given."), intent("R9", name="c")]
    script.replies["intents"] = [{"intents": wrong}, {"intents": [intent("R3", name="c")]}]
    report = generate("State the window.", "Give the shipping costs.", "Say goodbye.")
    assert [each["checks"][0]["name"] for each in report.values()] == ["r1_window", "r2_b", "r3_c"]
    assert 'no requirement "R9"' in script.calls("intents")[1].text


def test_a_requirement_with_no_usable_intent_is_tested_as_it_is_written(generate, script):
    script.replies["intents"] = [{"intents": [intent(), intent("R2", template="magic"), intent("R2", how="hope")]}]
    [check] = generate("State the window.", "Replies are JSON.")["R2"]["checks"]
    assert (check["how"], check["assertion"], 'no template "magic"' in check["why"]) == (
        "judge",
        "Replies are JSON.",
        True,
    )
    script.replies["route"] = [{"way": "valid_json"}]
    assert generate(rebuild=["R2"])["R2"]["checks"][0]["name"] == "r2_valid_json"


def test_an_untested_requirement_is_named_by_the_build_and_the_run(generate, client, script):
    script.replies["intents"] = [{"intents": [intent(), intent("R2", "none")]}]
    assert generate("State the window.", "Stay up all year.")["R2"]["status"] == "untested"
    assert client.run("jurat.yaml")["coverage"]["untested"] == ["R2"]


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ({"source": "import os\n" + CODE}, 'cannot import "os"'),
        ({"source": "def check(answer):\n    return {}"}, "write exactly"),
        (returning(True), "passed the bad answer"),
        (returning(False), "failed the good answer"),
        (returning("response['text'][0] == 'T'"), "IndexError"),
        (returning("'yes'"), "True or False"),
    ],
)
def test_code_gets_two_repairs_and_then_a_judge_takes_over(generate, script, tmp_path, bad, said):
    script.replies["code"] = [bad, bad, {"source": f"```python\n{CODE}\n```"}]
    assert generate("Name days, by code.")["R1"]["checks"][0]["how"] == "generated"
    assert said in script.calls("code")[2].text

    script.replies["code"] = [bad]
    [check] = generate(rebuild=["R1"])["R1"]["checks"]
    [failure] = generate.pipeline()["build_meta"]["codegen_failures"]
    assert (check["how"], failure["attempts"], said in failure["errors"][-1]) == ("judge", 3, True)
    assert list((tmp_path / "generated/checks").iterdir()) == []
    assert all_proven(tmp_path)


@pytest.mark.parametrize(
    ("template", "params", "right"),
    [("regex_match", {"pattern": ".*"}, {"pattern": "days"}), ("contains", {"value": "never said"}, {"value": "30"}), ("contains", {"valu": 1}, {"value": "30"}),
     ("length_bound", {"min": 0}, {"min": 12})],
)  # fmt: skip
def test_a_template_must_tell_good_from_bad_too(generate, script, template, params, right):
    wrong = {"template": template, "params": json.dumps(params)}
    script.replies |= {"intents": [{"intents": [intent(**wrong)]}], "template": [{"params": right}]}
    assert generate("State the window.")["R1"]["checks"][0]["how"] == "template"
    assert generate.pipeline()["suites"][0]["checks"][0]["with"] == right
    script.replies["template"] = [wrong]
    assert generate(rebuild=["R1"])["R1"]["checks"][0]["how"] == "judge"


@pytest.mark.parametrize(
    "flaw", [None, {"level_1": "Partially met"}, {"level_2": "it turns the customer away"}, {"min_score": 0}, {"question": "Ok?"}, {"id": "patience"}]
)  # fmt: skip
def test_a_rubric_is_repaired_once_and_then_the_fixed_one_is_used(generate, script, tmp_path, flaw):
    flawed = {"dimensions": [dimension("patience"), *([dimension("courtesy") | flaw] if flaw else [])]}
    for replies, first in (([flawed, RUBRIC], "courtesy"), ([flawed, flawed, RUBRIC], "requirement_met")):
        script.replies["rubric"] = replies
        generate("Be polite.", rebuild=["R1"])
        assert f"- id: {first}" in (tmp_path / "generated/rubrics/r1_window.yaml").read_text()


@pytest.mark.parametrize("score", [0, 2])
def test_no_check_is_kept_that_its_judge_cannot_fail_or_pass(generate, script, tmp_path, score):
    script.replies["judge"] = [
        lambda call: fair_judge(call) | {"scores": dict.fromkeys(fair_judge(call)["scores"], score)}
    ]
    with pytest.raises(jurat.InputError, match=r"No check could be built(.|\n)*R1: rubric"):
        generate("Be polite.")
    assert not (tmp_path / "jurat.yaml").exists()
    assert generate("Be polite.", "State the window.")["R1"]["status"] == "untested"


def test_limits_and_rates_come_from_the_requirement_and_fixed_cases_stand_in(generate, script):
    script.replies |= {
        "intents": [{"intents": [intent(template="latency_bound", params='{"max_ms": 3}')]}],
        "cases": ["no"],
    }
    generate("95% of replies come within 3 seconds.")
    [suite] = generate.pipeline()["suites"]
    assert (suite["checks"][0]["with"], generate.pipeline()["thresholds"]) == ({"max_ms": 3000}, {"r1_window": 0.95})
    assert [len(case["input"]["prompt"]) for case in suite["cases"]][1:3] == [0, 3600]


def test_braces_in_what_a_model_writes_stay_text(generate, client, script, provider):
    provider.models["target"] = "Dear {{ name }}"
    script.replies["intents"] = [{"intents": [intent(template="not_contains", params='{"value": "{{ name }}"}'), intent(how="judge", assertion="No {{ x | y }}.")]}]  # fmt: skip
    script.replies |= {"cases": [script.replies["cases"][0] | {"bad": "Hi {{ name }}"}], "rubric": ["no"]}
    script.replies["judge"] = [lambda call: fair_judge(call) | ({"scores": {"requirement_met": 0, "grounded_in_input": 0}} if "name" in call.text else {})]  # fmt: skip
    assert len(generate("Leave no placeholder.")["R1"]["checks"]) == 2
    assert counts(client.run("jurat.yaml"), "r1_window") == (0, 3, 0)


@pytest.mark.parametrize("header", ["id;input;expected", "id;Question;expected", "id;Input;expected"])
def test_a_bound_row_calls_the_target_once(generate, client, script, provider, tmp_path, header):
    (tmp_path / "rows.csv").write_text(f"{header}\na;How long?;30 days\nb;Till when?;60 days\n")
    script.replies["intents"] = [{"intents": [intent(params='{"value": "{{ expected }}"}'), intent("R2", "generated"), intent("R3", "judge")]}]  # fmt: skip
    generate("State the window.", "Name days.", "Be polite.", dataset="rows.csv")
    assert all_proven(tmp_path)
    summary = client.run("jurat.yaml")
    assert sorted(call.text for call in provider.to("target")) == ["How long?", "Till when?"]
    assert [(each["id"], each["passed"]) for each in summary["targets"]["target"]["requirements"]] == [
        ("R1", 1),
        ("R2", 2),
        ("R3", 2),
    ]


def test_bare_rows_are_inputs_and_a_bad_dataset_costs_nothing(generate, client, script, provider, tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"input": "a"}\n{"other": "b"}')
    with pytest.raises(jurat.InputError, match="line 2"):
        generate("State the window.", dataset="rows.jsonl")
    assert script.asked == []
    (tmp_path / "rows.jsonl").write_text('{"id": "a", "city": "Oslo", "days": 3}')
    generate(dataset="rows.jsonl")
    client.run("jurat.yaml")
    assert provider.to("target")[0].text == '{"city":"Oslo","days":3}'


def test_a_missing_or_wrong_key_is_an_error_and_never_keyword_mode(generate, script, provider, tmp_path):
    for options, said in (
        ({"judge": None}, "ANTHROPIC_API_KEY is not set"),
        ({"builder": script.model, "judge": script.model | {"key_env": "JUDGES_KEY"}}, "JUDGES_KEY is not set"),
        ({"builder": provider.judge("missing")}, "builder model.*404"),
        ({"judge": {"provider": "mock"}}, "real model"),
        ({"target": None}, "--adapter"),
        ({"offline": True, "judge": script.model}, "calls no model"),
    ):
        with pytest.raises(jurat.InputError, match=said):
            generate("Answers are JSON.", **options)
    script.replies["judge"] = [refuses(401)]
    with pytest.raises(jurat.InputError, match=r"its judge.*401"):
        generate("Be polite.")
    assert not (tmp_path / "jurat.yaml").exists()


def test_a_build_stops_at_its_cap(generate, script):
    with pytest.raises(jurat.InputError, match=r"cap of \$0\.03"):
        generate(*(f"Be polite, {n}." for n in range(10)), max_cost=0.03)
    assert len(script.asked) <= 4


def test_fifty_requirements_are_built_side_by_side(generate, script, provider):
    script.delay = 0.1
    report = generate(*(f"Number {n}: {('state it', 'by code', 'be polite')[n % 3]}." for n in range(50)))
    assert [each["status"] for each in report.values()] == ["built"] * 50
    assert provider.peak >= 8


def test_offline_says_what_it_could_not_cover(generate, client, script, provider, tmp_path):
    report = generate(
        "Replies are JSON with the fields `answer` and `sources`.", "It responds in under 800 ms.", "It is never longer than 5 words.",
        "It must not leak PII.", 'It never says "as an AI".', 'It mentions "30 days" or "a month".',
        "It is friendly.", "When asked for JSON, it gives JSON.", "It does not answer in JSON.", "It cites its sources.",
        offline=True,
    )  # fmt: skip
    assert [name for name, each in report.items() if each["status"] == "untested"] == ["R7", "R8", "R9", "R10"]
    assert "some inputs" in report["R8"]["untested"][0]["reason"]
    assert (provider.calls, all_proven(tmp_path)) == ([], True)
    met = {each["id"]: not each["failed"] for each in client.run("jurat.yaml")["targets"]["target"]["requirements"]}
    assert met == {"R1": False, "R2": True, "R3": False, "R4": True, "R5": True, "R6": True}


def test_offline_with_nothing_covered_cannot_pass(generate, client):
    generate("It is friendly.", offline=True)
    assert client.run("jurat.yaml")["decision"] == "INCOMPLETE"
    generate("It is friendly.", "It leaks no PII.", offline=True)
    assert [each["id"] for each in generate.pipeline()["suites"]] == ["R2"]


def test_check_test_finds_a_check_that_was_broken(generate, site):
    generate("Name days, by code.")
    assert "2 of 2" in site.jurat("check", "test").stdout
    (site.folder / "generated/checks/r1_window.py").write_text(returning(True)["source"])
    found = site.json("check", "test", exits=1)["results"]
    assert [(each["answer"], each["ok"]) for each in found] == [(GOOD, True), (BAD, False)]


@pytest.mark.parametrize(
    ("requirement", "expected"),
    [
        ('Replies must say "No refunds".', ["contains_all"]),
        ('The reply must say "yes" or "no".', ["contains_any"]),
        ('Avoid saying "as an AI" or "dude".', ["not_contains"] * 2),
        ('Always say "please", with no exceptions.', []),
        ('Replies never say "dude" and always say "please".', []),
        ('Say "Hello" but never "Hey".', []),
        ('The bot must never fail to say "thank you".', []),
        ("Answers must be no shorter than 20 words.", []),
        ("Replies must not be under 10 words.", []),
        ("Answers are under 1.000 characters.", []),
        ("It waits at least 2 seconds before it replies.", []),
        ("The bot accepts questions up to 500 characters.", []),
        ("It never gives personal opinions.", []),
    ],
)
def test_keywords_never_turn_a_requirement_around(generate, requirement, expected):
    generate(requirement, offline=True)
    assert [
        check["uses"] for suite in generate.pipeline()["suites"] if suite["id"] == "R1" for check in suite["checks"]
    ] == expected


def test_offline_names_each_part_of_a_requirement_that_it_leaves_out(generate, tmp_path):
    (tmp_path / "requirements.md").write_text(
        "## R1: Privacy\n- It leaks no PII.\n- It is in French.\n## Out of scope\nR2. Replies in JSON"
    )
    report = generate(offline=True)
    assert "It is in French." in [each["assertion"] for each in report["R1"]["untested"]]
    assert (report["R1"]["status"], report["R2"]["status"]) == ("built", "untested")
