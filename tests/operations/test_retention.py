"""Pruning and erasure."""

import hashlib
import time

import pytest

import jurat
from jurat_models import trials
from tests.support.pipelines import HELPFUL, SAYS_YES, write_pipeline, write_results
from tests.support.provider import refuses, votes
from tests.support.services import until
from tests.support.team import recorded

FORMATS = ("json", "jsonl", "csv", "html", "md", "junit")


def prune(team, **terms):
    time.sleep(0.1)
    return team.operator.call("POST", "/prune", **{"older_than_days": 1e-6} | terms)


def test_pruning_spares_what_is_signed_or_a_baseline_and_frees_no_budget(team_on_each_db, provider, tmp_path):
    team, client = team_on_each_db, team_on_each_db.operator
    team.login("ann")
    for number, marks in enumerate(("PF", "PPF", "PP", "PPP"), 1):
        client.run(write_results(tmp_path, {"a": marks}))
        assert number > 1 or client.reject(1, "poor", by="ann")
    client.run(write_pipeline(tmp_path, provider.target(price={"input": 100, "output": 100}), [SAYS_YES]), cache=True)
    spent = client.call("GET", "/projects")["items"][0]["spent_usd"]
    assert prune(team, older_than_days=1)["runs"] == []
    with pytest.raises(jurat.NotFound, match='no project "other"'):
        prune(team, project="other")
    expected = {"runs": [2, 3, 5], "datasets": [2, 3, 5], "spared": {"signed": [1], "a baseline": [4]}}
    assert (prune(team, dry_run=True), len(list(client.runs()))) == (expected, 5)
    assert (prune(team), [each["id"] for each in client.runs()]) == (expected, [4, 1])
    assert client.call("GET", "/projects")["items"][0]["spent_usd"] == pytest.approx(spent) != 0
    assert b"".join(client.export(1, "bundle"))
    assert sorted(each.name for each in (tmp_path / "home/reports").iterdir()) == ["run_1", "run_4"]
    assert client.run(write_results(tmp_path, {"a": "PP"}))["id"] == 6


def test_a_run_whose_baseline_was_pruned_still_opens(team, tmp_path):
    team.login("ann")
    for marks in ("PP", "PPP", "PPPP"):
        team.operator.run(write_results(tmp_path, {"a": marks}), regression_against="last_done")
    team.operator.approve(2, by="ann")
    assert prune(team)["runs"] == [1]
    assert all(b"".join(team.operator.export(2, each)) for each in (*FORMATS, "bundle"))
    http = team.http(team.login("bob"))
    assert {
        http.get(path).status_code for path in ("/reports/2", "/runs/2/cases?show=changed", "/project?project=p")
    } == {200}


@pytest.fixture
def holding_secrets(team_on_each_db, provider, tmp_path):
    """Run 1 is approved, 2 rescores it and has an override, and 3 is of other rows."""
    team, client = team_on_each_db, team_on_each_db.operator
    provider.models["target"] = lambda call: refuses(400, "bad hush-said") if "3" in call.text else "yes, hush-said"
    provider.models["judge"] = votes(1, ["hush-said"])
    rows = [{"input": f"hush-asked {n}"} for n in range(4)]
    pipeline = write_pipeline(tmp_path, provider.target(), [SAYS_YES, HELPFUL], rows, judges={"j": provider.judge()})
    team.login("ann")
    client.run(pipeline, cache=True)
    client.approve(1, "fine", by="ann")
    client.run(pipeline, rescore_of=1)
    client.override(2, "fail", "rude", id="0-0", by="ann")
    client.call("POST", "/reports/2/sample", by="ann")
    client.run(recorded())
    assert "hush-said" in team.everything_stored()
    return team


def on_disk(folder):
    return b"".join(each.read_bytes() for each in (folder / "home").rglob("*") if each.is_file()).decode("latin-1")


def test_an_erased_run_keeps_its_figures_and_hashes_and_no_copy_of_its_text(holding_secrets, tmp_path):
    team, client = holding_secrets, holding_secrets.operator
    before, digest = client.summary(1), hashlib.sha256(b"".join(trials.lines(team.store, 1))).hexdigest()
    for _ in range(2):
        assert client.call("POST", "/runs/1/erase", reason="a request", by="ann") == {"runs": [1, 2]}
    assert "hush-said" not in team.everything_stored() + on_disk(tmp_path)
    after, entry = client.summary(1), client.report(1)["audit"][-1]
    assert after["targets"]["target"]["dimensions"] == before["targets"]["target"]["dimensions"]
    assert (after["erased"]["sha256"], after["review"]["verdict"], client.summary(3)["erased"]) == (
        digest,
        "pass",
        None,
    )
    assert (entry["action"], entry["actor"], entry["detail"]["sha256"]) == ("run.erased", "ann", digest)
    assert len({each["erased_sha256"] for each in client.results(1)}) == 4
    assert b"hush" not in b"".join(part for each in FORMATS for part in client.export(2, each))
    for refused in (
        lambda: client.resume(2),
        lambda: client.approve(2, "why", by="ann"),
        lambda: client.override(2, "pass", "why", id="0-1", by="ann"),
        lambda: client.start(tmp_path / "jurat.yaml", rescore_of=1),
        lambda: client.call("GET", "/reports/2/sample"),
        lambda: list(client.export(1, "bundle")),
    ):
        with pytest.raises(jurat.Conflict, match="erased"):
            refused()


def test_an_erased_dataset_leaves_nothing_and_can_be_uploaded_again(holding_secrets, tmp_path):
    team, client = holding_secrets, holding_secrets.operator
    assert client.call("POST", "/datasets/1/erase", reason="a request", by="ann") == {"runs": [1, 2]}
    assert "hush" not in team.everything_stored() + on_disk(tmp_path)
    http = team.http(team.login("bob"))
    pages = ("/reports/1", "/reports/2", "/runs/2", "/runs/2/cases?show=changed", "/runs/2/trial?id=0-0", "/datasets")
    assert [path for path in pages if http.get(path).status_code != 200] == []
    assert client.run(tmp_path / "jurat.yaml")["progress"]["done"] == 4


def test_from_the_command_line(site):
    site.jurat("run", write_results(site.folder, {"a": "PF"}), exits=1)
    assert "rows.jsonl" in site.jurat("datasets").stdout
    site.jurat("erase", "--run", 1, "--reason", "a request", input="n\n", exits=2)
    assert site.export(1)[0]["output"] == "yes"
    assert "It is erased" in site.jurat("erase", "--run", 1, "--reason", "a request", "--yes").stdout
    assert site.export(1)[0]["output"] is None
    assert "Deleted 1 run and 1 dataset" in site.jurat("prune", "--older-than", 1e-7).stdout


def test_pruning_spares_the_baseline_of_each_target(team, tmp_path):
    for results in ({"a": "PP", "b": "PP"}, {"a": "PP", "b": "PP"}, {"a": "PP"}):
        team.operator.run(write_results(tmp_path, results))
    assert prune(team)["spared"] == {"a baseline": [2, 3]}


def test_erasure_follows_copies_past_a_pruned_run(team, tmp_path):
    client, pipeline = team.operator, write_results(tmp_path, {"a": "PF"})
    team.login("ann")
    for source in (None, 1, 2):
        client.run(pipeline, rescore_of=source)
    for run in (1, 3):
        client.approve(run, "fine", by="ann")
    assert prune(team)["runs"] == [2]
    with pytest.raises(jurat.Conflict, match="answers of run 1"):
        client.call("POST", "/runs/3/erase", reason="a request", by="ann")
    assert client.call("POST", "/runs/1/erase", reason="a request", by="ann") == {"runs": [1, 3]}


def test_a_row_is_erased_from_faults_messages_builds_and_other_uploads(team_on_each_db, provider, receiver, tmp_path):
    team, client = team_on_each_db, team_on_each_db.operator
    team.login("ann")
    provider.models["target"] = lambda call: refuses(401, f"not {call.text}")
    for kind in ("standard", "slack"):
        client.call("POST", "/webhooks", url=receiver.url, format=kind)
    rows = [{"input": f"hush {n}", "key": n} for n in range(3)]
    assert "hush" in client.run(write_pipeline(tmp_path, provider.target(), rows=rows))["reason"]
    client.run(write_pipeline(tmp_path, provider.target(), rows=rows, suite={"columns": {"id": "key"}}))
    terms = {"name": "p", "offline": True, "dataset": "rows.jsonl", "datasets": {"rows.jsonl": 2}}
    client.call("POST", "/builds", requirements="Answers are JSON.", **terms)
    until(lambda: client.call("GET", "/builds/1")["result"])
    assert client.call("POST", "/datasets/1/erase", reason="a request", by="ann") == {"runs": [1, 2]}
    assert "hush" not in team.everything_stored()
    assert client.call("GET", "/builds")["items"] == []


def test_a_server_deletes_its_files_of_a_run_that_was_pruned_elsewhere(site, tmp_path):
    site.env["JURAT_DB_URL"] = f"sqlite:///{tmp_path}/shared.db"
    site.serve().jurat("run", write_results(tmp_path, {"a": "PF"}), exits=1)
    until((folder := tmp_path / ".jurat/reports/run_1").joinpath(".stamp").exists)
    site.jurat("prune", "--older-than", 1e-7, env={"JURAT_SERVER": "", "JURAT_HOME": str(tmp_path / "other")})
    assert until(lambda: not folder.exists())
