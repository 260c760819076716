"""What a signature covers, and checking it offline."""

import io
import json
import zipfile

import pytest

import jurat
from jurat import bundles, signing
from jurat.signing import NotVerified
from tests.support.pipelines import HAS_WINDOW, HELPFUL, write_pipeline
from tests.support.provider import votes
from tests.support.team import calling, recorded


def members(client, run=1):
    with zipfile.ZipFile(io.BytesIO(b"".join(client.export(run, "bundle")))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items() if isinstance(files, dict) else files:
            archive.writestr(name, content)
    return path


def test_the_record_holds_all_that_the_verdict_rests_on(team_on_each_db, provider, tmp_path, monkeypatch):
    team, alice = team_on_each_db, team_on_each_db.person("alice")
    monkeypatch.setenv("MODEL_KEY", "sk-a-key-of-twenty-four-chars")
    provider.models["judge"] = votes(1)
    pipeline = write_pipeline(
        tmp_path, provider.target(key_env="MODEL_KEY"), [HAS_WINDOW, HELPFUL], judges={"j": provider.judge()}
    )
    version = alice.activate(team.operator.import_pipeline(pipeline)["id"])
    team.bot().run(pipeline_version=1, trigger="ci", limit=3)
    with pytest.raises(jurat.Conflict, match="no signed report"):
        members(alice)
    alice.override(1, "fail", "too curt", id="0-1", dimensions=["helpful"])
    report = alice.approve(1, "one is tolerable")
    files = members(alice)
    record, signature = bundles.verify(
        packed(tmp_path / "b.zip", files), signing.load_public_keys(alice.signing_keys()[0]["public_key"])
    )

    assert signature == report["signature"]
    wanted = {"verdict": "pass", "by": "alice", "identified_by": "password", "covers": ["target"], "decision": "FAIL", "trigger": "ci",
              "triggered_by": "bot", "self_test": False, "sample": {"cases": 3, "of": 4, "seed": 0}, "audit": report["audit"], "overrides": report["overrides"]}  # fmt: skip
    assert {key: record[key] for key in wanted} == wanted
    assert record["version"]["sha256"] == version["sha256"]
    assert (
        record["datasets"]["rows.jsonl"]["sha256"] == signing.sha256((tmp_path / "rows.jsonl").read_bytes()).hexdigest()
    )
    assert record["files"]["pipeline.json"] == record["summary"]["spec_hash"]
    assert {label: (each["url"], each["key_envs"]) for label, each in record["endpoints"].items()} == {
        'target "target"': (f"{provider.url}/chat/completions", ["MODEL_KEY"]),
        'judge "j"': (f"{provider.url}/chat/completions", []),
    }
    assert [json.loads(line)["status"] for line in files["trials.jsonl"].splitlines()] == ["PASS", "FAIL", "PASS"]
    assert not bundles.approves(record)
    assert "sk-a-key" not in repr(files) + team.everything_stored()


def test_changing_any_byte_of_a_result_is_found(client, tmp_path):
    client.run(recorded("30 days é\0"))
    client.approve(1, by="ann")
    files = members(client)
    bundles.verify(packed(tmp_path / "b.zip", files), None)
    for name, step in (("trials.jsonl", 1), ("pipeline.json", 3), ("record.json", 11), ("record.sig.json", 5)):
        for place in range(0, len(files[name]), step):
            changed = bytearray(files[name])
            changed[place] ^= 1
            with pytest.raises(NotVerified):
                bundles.verify(packed(tmp_path / "b.zip", files | {name: changed}), None)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_nothing_can_be_added_to_a_bundle_or_taken_out(client, tmp_path):
    client.run(recorded())
    client.approve(1, by="ann")
    files = list(members(client).items())
    for changed in ([("trials.jsonl", b"{}"), *files], [*files, ("report.html", b"PASS")], files[:-1], files[1:]):
        with pytest.raises(NotVerified):
            bundles.verify(packed(tmp_path / "b.zip", changed), None)


def test_a_change_in_the_database_shows_in_the_next_export(team, tmp_path):
    team.operator.run(recorded("no"))
    alice = team.person("alice")
    alice.approve(1, "in haste")
    with team.store.write() as work:
        work.db.exec_driver_sql("UPDATE trials SET body = replace(body, 'FAIL', 'PASS')")
    for then in (lambda: alice.withdraw(1, "which must not sign the change"), lambda: None):
        with pytest.raises(NotVerified, match=r"trials\.jsonl has changed"):
            bundles.verify(packed(tmp_path / "b.zip", members(alice)), None)
        then()


def test_old_reports_verify_after_the_key_is_rotated(site):
    (site.folder / "jurat.yaml").write_text(json.dumps(recorded()))
    for run, variables in (
        (1, {}),
        (2, {"JURAT_SIGNING_KEY": "jurat-private.pem", "JURAT_SECRET_KEY": "quite another secret"}),
    ):
        site.env |= variables
        site.jurat("run")
        site.jurat("approve", run, "--by", "ann")
        site.jurat("keygen") if run == 1 else None
    assert (site.folder / ".jurat/keys/signing.pem").stat().st_mode & 0o777 == 0o600
    (site.folder / "trusted.txt").write_text(site.jurat("keys").stdout)
    for run in (1, 2):
        site.jurat("export", run, "--out", f"{run}.zip")
    site.env["JURAT_DB_URL"] = "postgresql://nowhere"
    assert "Approved by ann" in site.jurat("verify", "1.zip", "--public-key", "trusted.txt", "--approved").stdout
    site.jurat("verify", "2.zip", "--public-key", "jurat-public.txt")
    assert "another key" in site.jurat("verify", "1.zip", "--public-key", "jurat-public.txt", exits=1).stdout

    zipfile.ZipFile(site.folder / "1.zip").extractall(site.folder / "unpacked")
    site.jurat("verify", "unpacked")
    assert "--public-key" in site.jurat("verify", "1.zip", "--approved", exits=2).stderr
    site.jurat("verify", "1.zip", "--public-key", "trusted.txt", "--approved", "--target", "other", exits=1)
    site.jurat("verify", "unpacked/record.json", exits=1)
    (site.folder / "1.zip").write_bytes((site.folder / "1.zip").read_bytes()[:-30])
    assert "damaged" in site.jurat("verify", "1.zip", exits=1).stdout


def test_a_mock_run_and_a_withdrawal_are_on_the_record(client, tmp_path, monkeypatch):
    monkeypatch.setenv("JURAT_ALLOW_MOCK", "1")
    client.run(calling({"adapter": "mock"}))
    first = client.approve(1, "a rehearsal", by="ann")["signature"]
    record, _ = bundles.verify(packed(tmp_path / "b.zip", members(client)), None)
    assert (record["self_test"], bundles.approves(record)) == (True, False)
    assert "evidence of nothing" in bundles.described(record)[-1]
    client.withdraw(1, "it was a mock", by="bob")
    record, _ = bundles.verify(packed(tmp_path / "b.zip", members(client)), None)
    assert (record["verdict"], record["by"], record["replaces"]) == ("withdrawn", "bob", first)


def test_nothing_is_concluded_without_a_signature(client, monkeypatch):
    client.run(recorded())
    monkeypatch.setenv("JURAT_SIGNING_KEY", "missing.pem")
    with pytest.raises(jurat.Unavailable, match="cannot sign"):
        client.approve(1, by="ann")
    assert client.report(1)["state"] == "ready_for_review"


def test_a_run_with_other_rows_or_targets_says_so_to_its_reviewer_and_on_the_record(client, tmp_path):
    client.activate(client.import_pipeline(write_pipeline(tmp_path, {"adapter": "recorded", "field": "input"}))["id"])
    (tmp_path / "one.jsonl").write_text('{"said": "30 days"}')
    client.run(pipeline_version=1, datasets={"rows.jsonl": tmp_path / "one.jsonl"}, targets={"m": {"field": "said"}})
    client.approve(1, by="ann")
    record, _ = bundles.verify(packed(tmp_path / "b.zip", members(client)), None)
    assert not bundles.approves(record)
    for text in (" ".join(bundles.described(record)), (tmp_path / "reports/run_1/report.md").read_text()):
        assert all(
            each in text for each in ("version 1", "the pipeline's: m.", "1 in place of rows.jsonl, which has 4")
        )
