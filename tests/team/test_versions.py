"""Stored versions: importing, activating, running, comparing and exporting them."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

import jurat
from jurat.spec import unpacking, yamlfile
from jurat_models import datasets
from tests.support.pipelines import HAS_WINDOW, write_pipeline
from tests.support.provider import Reply
from tests.support.team import recorded

SHAPE = {"name": "shape", "uses": "json_schema", "with": {"schema_ref": "schemas/shape.json"}}


@pytest.fixture
def spec(tmp_path):
    folder = tmp_path / "source"
    (folder / "schemas").mkdir(parents=True)
    (folder / "schemas/shape.json").write_text('{"type": "object"}')
    (folder / "requirements.md").write_text("- Answers are JSON.\n")
    return write_pipeline(folder, {"adapter": "recorded"}, [SHAPE], [{"agent_output": "{}"}] * 3)


def test_only_the_active_version_runs_and_it_needs_no_file(client_on_each_db, spec):
    client = client_on_each_db
    first = client.import_pipeline(spec, project="team", by="ann")
    assert (first["id"], first["project"], first["name"], first["status"]) == (1, "team", "p", "draft")
    for which in ({"pipeline_version": 1}, {"pipeline_name": "p"}):
        with pytest.raises(jurat.Conflict, match="jurat pipeline activate"):
            client.start(**which)
    (spec.parent / "schemas/shape.json").write_text('{"type": "array"}')
    second = client.import_pipeline(spec, project="team")
    shutil.rmtree(spec.parent)

    for version, decision in ((first, "PASS"), (second, "FAIL"), (first, "PASS")):
        client.activate(version["id"], by="ann")
        summary = client.run(pipeline_name="p")
        assert (summary["decision"], summary["pipeline_version"], summary["project"]) == (
            decision,
            version["id"],
            "team",
        )
    assert [(each["number"], each["status"]) for each in client.versions()] == [(2, "archived"), (1, "active")]
    assert len(list(client.runs(pipeline_version=1))) == 2
    assert len(list(client.audit(action="version.activated", actor="ann"))) == 3
    with pytest.raises(jurat.Conflict, match="Only a draft"):
        client.delete_draft(2)


def test_the_hash_follows_every_edit_and_nothing_else(client, spec, tmp_path):
    seen = [client.import_pipeline(spec)["sha256"]]
    moved = Path(shutil.copytree(spec.parent, tmp_path / "moved")) / "jurat.yaml"
    moved.write_text("# reworded\n" + json.dumps(json.loads(spec.read_text()), sort_keys=True))
    (moved.parent / "rows.jsonl").write_bytes(b"\xef\xbb\xbf" + b'{ "agent_output":"{}" }\r\n\r\n' * 3)
    assert client.import_pipeline(moved)["id"] == 1
    for path, old, new in [("schemas/shape.json", "object", "array"), ("requirements.md", "JSON", "XML"), ("rows.jsonl", "{}", "[]"), ("jurat.yaml", '"shape"', '"form"')]:  # fmt: skip
        (spec.parent / path).write_text((spec.parent / path).read_text().replace(old, new))
        version = client.import_pipeline(spec)
        assert version["sha256"] not in seen
        seen.append(version["sha256"])
        [change] = client.diff(version["id"] - 1, version["id"])
        assert (change["path"], change["change"]) == (path, "changed")
        assert path == "rows.jsonl" or new.strip('"') in change["diff"].rpartition("\n+")[2]


def test_an_import_validates_every_row_and_file(client, spec):
    (spec.parent / "rows.jsonl").write_text('{"agent_output": "{}"}\n{"answer": "{}"}')
    with pytest.raises(jurat.DatasetError, match="line 2"):
        client.import_pipeline(spec)
    with pytest.raises(jurat.PipelineError, match="was not sent"):
        client.call("POST", "/versions", pipeline=spec.read_text())
    with pytest.raises(jurat.PipelineError, match="regression_against"):
        client.import_pipeline(recorded(gating={"regression_against": "last_dne"}))
    assert list(client.versions()) == []


def test_an_export_imports_as_the_same_version(client, spec, tmp_path):
    client.import_pipeline(spec)
    written = client.export_version(1, tmp_path / "out")
    assert {str(path.relative_to(tmp_path / "out")) for path in written} == {
        "jurat.yaml",
        "rows.jsonl",
        "requirements.md",
        "schemas/shape.json",
    }
    assert client.import_pipeline(tmp_path / "out/jurat.yaml")["id"] == 1
    with pytest.raises(jurat.InputError, match="nothing was written"):
        client.export_version(1, spec.parent)


def test_an_export_brings_outside_files_in_and_runs_the_same(client, spec, tmp_path):
    (tmp_path / "rows.csv").write_text("id;agent_output\na;{}\nb;[]\n")
    pipeline = json.loads(spec.read_text())
    pipeline["suites"][0]["dataset"] = "../rows.csv"
    pipeline["suites"][0]["checks"][0]["with"]["schema_ref"] = str(spec.parent / "schemas/shape.json")
    spec.write_text(json.dumps(pipeline))
    client.import_pipeline(spec)
    assert all(
        path.resolve().is_relative_to(tmp_path / "a/out") for path in client.export_version(1, tmp_path / "a/out")
    )
    before = client.run(spec)["targets"]
    shutil.rmtree(spec.parent)
    assert client.run(tmp_path / "a/out/jurat.yaml")["targets"] == before


@given(st.lists(st.text("./\\a:C", max_size=7), unique=True, max_size=6), st.integers(0, 6))
def test_no_path_is_exported_outside_the_folder_or_twice(paths, split):
    places = list(unpacking.places(paths[:split], paths[split:]).values())
    assert len({Path(each.casefold()) for each in places}) == len(paths)
    assert not any(PureWindowsPath(each).anchor or ".." in PureWindowsPath(each).parts for each in places)


_TEXT = st.text(st.characters(exclude_categories=["Cs"])) | st.sampled_from(
    ["1e5", "no", "null", "007", "<<", "1.0", "~", "a\n b\n"]
)
_VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | _TEXT,
                       lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_TEXT, inner, max_size=3))  # fmt: skip


@given(_VALUES)
def test_yaml_that_is_written_reads_back_the_same(value):
    assert json.dumps(yamlfile.parse(yamlfile.dump({"a": value}), "f").value) == json.dumps({"a": value})


def test_a_platform_points_one_version_at_each_new_model(client, provider, tmp_path, monkeypatch):
    provider.models["next"] = "No."
    client.import_pipeline(write_pipeline(tmp_path, provider.target(params={"seed": 3}, price={"call": 1})))
    client.activate(1)
    with monkeypatch.context() as patch:
        patch.setattr(datasets, "all_rows", None)  # the rows were tried when it was imported
        summary = client.run(
            pipeline_version=1, targets={"target": {}, "v2": {"model": "next", "params": {"top_p": 0.5}}}
        )
    assert {name: (card["decision"], card["cost_usd"]) for name, card in summary["targets"].items()} == {
        "target": ("PASS", 4),
        "v2": ("FAIL", None),
    }
    assert [provider.to("next")[0].body[key] for key in ("seed", "top_p")] == [3, 0.5]
    with pytest.raises(jurat.DatasetError, match="agent_output"):
        client.start(pipeline_version=1, targets={"old": {"adapter": "recorded"}})

    (tmp_path / "more.csv").write_text("input\none\ntwo\n")
    assert client.run(pipeline_name="p", datasets={"rows.jsonl": tmp_path / "more.csv"})["progress"]["total"] == 2
    for given_as in (1, tmp_path / "more.csv"):
        with pytest.raises(jurat.InputError, match=r'Did you mean "rows\.jsonl"'):
            client.start(pipeline_version=1, datasets={"row.jsonl": given_as})
    (tmp_path / "bad.csv").write_text("question\none\n")
    with pytest.raises(jurat.DatasetError, match="input"):
        client.start(pipeline_version=1, datasets={"rows.jsonl": tmp_path / "bad.csv"})


def test_imports_and_activations_at_once_leave_one_active(client_on_each_db):
    client = client_on_each_db
    with ThreadPoolExecutor(6) as pool:
        made = list(pool.map(lambda n: client.import_pipeline(recorded(f"answer {n}", checks=[HAS_WINDOW])), range(6)))
        list(pool.map(client.activate, [each["id"] for each in made]))
    assert sorted(each["number"] for each in made) == [1, 2, 3, 4, 5, 6]
    assert len(list(client.versions(status="active"))) == 1


def test_a_name_in_two_projects_must_be_told_apart(client):
    for project in "ab":
        client.activate(client.import_pipeline(recorded(), project=project)["id"])
    with pytest.raises(jurat.InputError, match="Name the `project`"):
        client.start(pipeline_name="p")
    assert client.run(pipeline_name="p", project="b")["pipeline_version"] == 2


def test_another_target_may_import_a_file_from_this_machine(client, provider, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    provider.service = Reply("30 days")
    request = {"method": "POST", "url": f"{provider.url}/ask", "header": [{"key": "X-Api-Key", "value": "hush"}]}
    (tmp_path / "c.json").write_text(json.dumps({"item": [{"name": "ask", "request": request}]}))
    client.activate(client.import_pipeline(recorded())["id"])
    for which in ({"pipeline": recorded()}, {"pipeline_version": 1}):
        assert client.run(**which, targets={"live": {"adapter": "rest", "import": "c.json"}})["decision"] == "PASS"
