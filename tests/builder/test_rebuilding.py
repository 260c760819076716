"""A rebuild touches only what changed, and keeps a person's edits."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jurat
from jurat.spec import yamlfile
from jurat.spec.patching import patched
from tests.support.builder import CODE

THREE = ("State the refund window.", "Name the days, by code.", "Always be polite.")


def statuses(report):
    return {name: each["status"] for name, each in report.items()}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_with_no_change_nothing_is_called_or_written(generate, script, tmp_path):
    generate(*THREE)
    calls, before = len(script.asked), (tmp_path / "jurat.yaml").read_bytes()
    assert set(statuses(generate(*reversed(THREE))).values()) == {"kept"}
    assert (len(script.asked), generate.build["written"], (tmp_path / "jurat.yaml").read_bytes()) == (calls, [], before)


def test_only_what_changed_is_built_and_edits_and_comments_stay(generate, client, script, tmp_path):
    generate(*THREE)
    spec, code = tmp_path / "jurat.yaml", tmp_path / "generated/checks/r2_window.py"
    edit(spec, "  - id: R2\n", "  # Ana: keep this one\n  - id: R2   # mine\n")
    edit(spec, "build_meta:", "  - {id: own, cases: [{id: c, input: hi}], checks: [{uses: pii_absent}]}\n\n# the bar\nthresholds: {pii_absent: 0.5}\nbuild_meta:")  # fmt: skip
    edit(code, "looked for", "searched for")
    mine = spec.read_text().partition("  # Ana")[2].partition("  - id: R3")[0]
    (tmp_path / "generated/checks/r4_window.py").write_text("# not yet in use")
    script.asked.clear()

    report = generate("A new one, by code.", "State the refund window clearly.", THREE[1])
    assert statuses(report) == {"R4": "built", "R1": "built", "R2": "kept"}
    assert [each["id"] for each in json.loads(script.calls("intents")[0].text)["requirements"]] == ["R4", "R1"]
    assert [each["id"] for each in generate.pipeline()["suites"]] == ["R1", "R2", "own", "R4"]
    assert all(
        each in spec.read_text()
        for each in (f"  # Ana{mine}", "{id: own, cases", "# the bar\nthresholds: {pii_absent: 0.5}")
    )
    assert "searched for" in code.read_text()
    assert (tmp_path / "generated/checks/r4_window.py").read_text() == "# not yet in use"
    assert list((tmp_path / "generated/rubrics").iterdir()) == []
    assert client.run(spec)["decision"] == "PASS"
    assert list(generate(*THREE[:2], "Yet another.")) == ["R1", "R2", "R5"]


@pytest.mark.parametrize(("way_out", "kept"), [("keep", True), ("rebuild", False)])
def test_an_edited_check_of_a_reworded_requirement_waits_for_a_person(generate, client, tmp_path, way_out, kept):
    generate(THREE[1])
    code = tmp_path / "generated/checks/r1_window.py"
    code.write_text(f"# mine\n{CODE}")
    for _ in range(2):
        assert statuses(generate("Name the weeks, by code.")) == {"R1": "stale"}
    assert client.run("jurat.yaml")["coverage"]["reworded"] == ["R1"]
    generate(**{way_out: ["R1"]})
    assert (statuses(generate()), "# mine" in code.read_text()) == ({"R1": "kept"}, kept)
    assert client.run("jurat.yaml")["coverage"]["reworded"] == []


def test_edited_checks_outlive_their_requirement(generate, client, tmp_path):
    generate(*THREE[:2])
    edit(tmp_path / "jurat.yaml", "value: 30 days", "value: window")
    generate(THREE[1])
    assert generate.build["result"]["report"]["departed"] == {"R1": "left"}
    assert client.run("jurat.yaml")["coverage"]["unlisted"] == ["R1"]


def test_a_rebuild_that_fails_keeps_what_worked_and_a_model_improves_on_keywords(generate, script):
    generate("It leaks no PII.", "Be polite.", offline=True)
    usual, script.replies = script.replies, {stage: ["nonsense"] for stage in script.replies}
    assert statuses(generate(judge=script.model)) == {"R1": "kept", "R2": "untested"}
    script.replies = usual
    assert statuses(generate()) == {"R1": "built", "R2": "built"}
    assert statuses(generate(offline=True)) == {"R1": "kept", "R2": "kept"}


def test_checks_on_a_dataset_are_rebuilt_one_by_one(generate, tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"input": "How long?"}')
    generate(*THREE, dataset="rows.jsonl")
    edit(tmp_path / "jurat.yaml", "value: 30 days", "value: 30 days  # as agreed")
    assert statuses(generate(THREE[0], "Name the days, by code, please.")) == {"R1": "kept", "R2": "built"}
    [suite] = generate.pipeline()["suites"]
    assert [each["requirement_ref"] for each in suite["checks"]] == ["R1", "R2"]
    assert "# as agreed" in (tmp_path / "jurat.yaml").read_text()


def test_a_hand_written_pipeline_gains_only_what_it_lacks(generate, script, provider, tmp_path):
    own = {
        "id": "R2",
        "requirement_ref": "requirements.md#R1",
        "cases": [{"id": "c", "input": "hi"}],
        "checks": [{"uses": "pii_absent"}],
    }
    written = json.dumps({"project": "p", "target": provider.target(), "judges": {"j": script.model}, "suites": [own]})
    (tmp_path / "jurat.yaml").write_text(written)
    assert statuses(generate("No PII.", "Be polite.")) == {"R1": "kept", "R2": "built"}
    first, second = generate.pipeline()["suites"]
    assert (first, second["id"], second["checks"][0]["judge"]) == (own, "R2-2", "j")
    assert (tmp_path / "jurat.yaml.old").read_text() == written


def test_an_edit_made_during_the_build_is_not_overwritten(generate, script, tmp_path):
    generate(THREE[0])
    usual = script.replies["cases"][0]
    script.replies["cases"] = [lambda _: edit(tmp_path / "jurat.yaml", "suites:", "# just now\nsuites:") or usual]
    with pytest.raises(jurat.InputError, match="changed during the build"):
        generate(*THREE[:2])
    assert "# just now" in (tmp_path / "jurat.yaml").read_text()


_LEAVES = st.sampled_from(["a", "# not a comment\n\n", "two\n# lines", 1, None, [], {}, ["x", "y"]])
_ITEMS = st.lists(st.fixed_dictionaries({"id": st.sampled_from("abcd"), "v": _LEAVES}, optional={"w": _LEAVES}), unique_by=lambda each: each["id"], min_size=1)  # fmt: skip
_FILES = st.fixed_dictionaries({"project": _LEAVES, "suites": _ITEMS}, optional={"more": _ITEMS | _LEAVES})


@settings(max_examples=300)
@given(_FILES, _FILES, st.sampled_from(["\n", "\r\n"]))
def test_a_patched_file_holds_the_new_value_and_the_old_comments(old, new, ending):
    text = ("# top\n" + yamlfile.dump(old).replace("suites:", "# above\nsuites:")).replace("\n", ending)
    after = patched(text, new)
    assert yamlfile.parse(after, "after").value == new
    assert all(f"# {each}{ending}" in after for each in ("top", "above"))


def test_a_renamed_suite_is_an_edit_and_its_files_are_never_overwritten(generate, tmp_path):
    generate(THREE[1])
    code = tmp_path / "generated/checks/r1_window.py"
    edit(tmp_path / "jurat.yaml", "  - id: R1\n    requirement_ref", "  - id: days\n    requirement_ref")
    edit(code, "looked for", "searched for")
    assert statuses(generate("Name the weeks, by code.")) == {"R1": "stale"}
    assert generate(rebuild=["R1"])["R1"]["checks"][0]["name"] == "r1_window_2"
    assert "searched for" in code.read_text()


def test_a_file_stays_while_anything_names_it_or_nothing_has_read_it(generate, tmp_path):
    generate(*THREE[1:])
    pipeline = generate.pipeline()
    own = {
        "id": "own",
        "cases": [{"id": "c", "input": "hi"}],
        "checks": [{"name": "mine", "uses": "./generated/checks/r1_window.py"}],
    }
    (tmp_path / "jurat.yaml").write_text(yamlfile.dump(pipeline | {"suites": [pipeline["suites"][0], own]}))
    assert statuses(generate(THREE[2], rebuild=["R2"])) == {"R2": "built"}
    assert sorted(path.name for path in tmp_path.glob("generated/*/*")) == [
        "r1_window.py",
        "r2_window.yaml",
        "r2_window_2.yaml",
    ]


def test_a_datasets_suite_keeps_its_settings_when_its_rows_change(generate, tmp_path):
    for name in ("a", "b"):
        (tmp_path / f"{name}.jsonl").write_text('{"input": "How long?"}')
    generate(THREE[0], dataset="a.jsonl")
    edit(tmp_path / "jurat.yaml", "    dataset: a.jsonl\n", "    dataset: a.jsonl\n    repeats: 5\n")
    generate(dataset="b.jsonl")
    assert [(each["dataset"], each["repeats"]) for each in generate.pipeline()["suites"]] == [("b.jsonl", 5)]


def test_a_rewording_that_cannot_be_built_keeps_the_old_check_as_stale(generate, script, tmp_path):
    generate(*THREE)
    script.replies["cases"] = ["nonsense"]
    assert statuses(generate(*THREE[:2], "Always be most polite."))["R3"] == "stale"
    assert (tmp_path / "generated/rubrics/r3_window.yaml").exists()


def test_a_persons_judge_stays_and_broken_notes_are_named(generate, script, tmp_path):
    generate("It leaks no PII.", offline=True)
    edit(tmp_path / "jurat.yaml", "suites:", "judges: {primary: {provider: mock}}\nsuites:")
    generate("Be polite.", builder=script.model)
    assert [each["provider"] for each in generate.pipeline()["judges"].values()] == ["mock", "openai_compat"]
    edit(tmp_path / "jurat.yaml", "build_meta:\n", "build_meta:\n  dataset: [a]\n")
    with pytest.raises(jurat.PipelineError, match=r"build_meta.*dataset"):
        generate()
