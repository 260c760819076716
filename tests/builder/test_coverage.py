"""Coverage by requirement, for any pipeline."""

import csv
import json

import pytest

import jurat
from tests.support.team import WINDOW, recorded


def suite(name, reference, *answers, **more):
    return recorded(*answers)["suites"][0] | {"id": name, "requirement_ref": reference} | more


def figures(summary):
    return {each.pop("id"): tuple(each.values()) for each in summary["targets"]["recorded"]["requirements"]}


def test_it_is_in_the_summary_and_in_every_report(client, tmp_path):
    (tmp_path / "requirements.md").write_text("- State the <b>window</b>.\n- Be brief.\n- Be kind.\n")
    optional = {"uses": "valid_json", "required": False, "requirement_ref": "R3"}
    brief = {"uses": "length_bound", "with": {"max": 3}, "requirement_ref": "r2", "only": "c2"}
    suites = [suite("a", "requirements.md#R1", "30 days", "no", None, checks=[WINDOW, optional, brief]), suite("b", "R1", repeats=2), suite("c", "R9")]  # fmt: skip
    (tmp_path / "jurat.yaml").write_text(json.dumps(recorded(suites=suites)))
    summary = client.run(tmp_path / "jurat.yaml")
    assert figures(summary) == {"R1": (3, 1, 1, 5), "R2": (1, 0, 0, 1), "R9": (1, 0, 0, 1)}
    assert [summary["coverage"][key] for key in ("share", "untested", "unlisted")] == [0.6667, ["R3"], ["R9"]]

    client.override(1, "pass", "near enough", id="0-1", by="ann")
    assert figures(client.summary(1))["R1"] == (4, 0, 1, 5)
    text = {
        kind: b"".join(client.export(1, kind)).decode("utf-8-sig") for kind in ("md", "html", "junit", "csv", "jsonl")
    }
    for kind in ("md", "html", "junit"):
        assert all(each in text[kind] for each in ("4/5", "untested", "&lt;b&gt;window")), kind
    assert [row["requirements"] for row in csv.DictReader(text["csv"].splitlines())][:2] == ['["R1"]', '["R1","R2"]']
    assert json.loads(text["jsonl"].splitlines()[-1])["requirements"] == ["R9"]


def test_a_missing_list_is_said_to_be_missing(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert client.run(recorded())["coverage"] is None
    summary = client.run(recorded(suites=[suite("a", "R1")]))
    assert (summary["coverage"]["share"], figures(summary)) == (None, {"R1": (1, 0, 0, 1)})
    assert b"list of requirements is missing" in b"".join(client.export(2, "md"))
    assert client.run(recorded(suites=[suite("a", "R1")], requirements="One.\nTwo."))["coverage"]["untested"] == ["R2"]


def test_an_optional_case_decides_nothing_and_a_glob_must_match(client):
    pipeline = recorded("30 days", "no")
    pipeline["suites"][0]["cases"][1]["required"] = False
    assert client.run(pipeline)["decision"] == "PASS"
    for checks in ([WINDOW | {"only": "c1"}], [WINDOW, WINDOW | {"only": "d*"}]):
        with pytest.raises(jurat.PipelineError):
            client.start(recorded("a", "b", checks=checks))
