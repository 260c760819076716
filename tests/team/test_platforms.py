"""The API as a platform meets it: its document, idempotency, paging and the incoming hook."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

import jurat
from jurat_api.mode import Mode
from jurat_api.server import whole_app
from tests.support.pipelines import write_pipeline
from tests.support.provider import slowly
from tests.support.services import schemathesis
from tests.support.team import PASSWORD, calling, recorded


def test_twenty_requests_at_once_with_one_key_make_one_run(anywhere):
    url, body = (anywhere.url or anywhere.serve().url) + "/api/v1/runs", {"pipeline": recorded()}
    with httpx.Client(trust_env=False, timeout=60) as http, ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(lambda _: http.post(url, json=body, headers={"Idempotency-Key": "k"}), range(20)))
        assert {(each.status_code, each.json()["id"]) for each in replies} == {(202, 1)}
        assert (
            http.post(url, content=json.dumps(body, sort_keys=True), headers={"Idempotency-Key": '"k"'}).json()["id"]
            == 1
        )
        assert http.post(url, json=body | {"cache": True}, headers={"Idempotency-Key": "k"}).status_code == 422
        assert len(http.get(url).json()["items"]) == 1


def test_a_key_is_each_accounts_own_and_a_refusal_does_not_use_it_up(team):
    team.operator.import_pipeline(recorded())
    with pytest.raises(jurat.Conflict):
        team.bot("a").start(pipeline_version=1, idempotency_key="k")
    team.person("alice").activate(1)
    assert [team.bot(name).start(pipeline_version=1, idempotency_key="k")["id"] for name in "aba"] == [1, 2, 1]
    assert team.bot("a", projects=["q"]).start(recorded(project="q"), idempotency_key="k")["id"] == 3


@pytest.mark.parametrize("path", ["runs", "reports", "versions", "audit", "projects", "datasets"])
def test_a_list_can_be_paged(client, tmp_path, path):
    for name in "abc":
        pipeline = write_pipeline(tmp_path, {"adapter": "recorded"}, rows=[{"agent_output": name}], project=name)
        client.import_pipeline(pipeline)
        client.run(pipeline)
    found, cursor = [], {}
    while cursor is not None:
        page = client.call("GET", f"/{path}", limit=2, **cursor)
        found, cursor = found + page["items"], page["next"] and {"cursor": page["next"]}
    assert found == client.call("GET", f"/{path}")["items"]
    assert len(found) >= 3


def test_the_hook_answers_before_the_run_is_done(team, provider, tmp_path):
    provider.models["target"] = slowly(1)
    (tmp_path / "evals").mkdir()
    write_pipeline(tmp_path / "evals", provider.target())
    reply = team.http(team.token("bot")).post("/hooks/run", json={"spec": "evals/jurat.yaml", "labels": {"pr": 7}})
    wanted = {"ok": True, "run_id": 1, "report_id": None, "decision": None, "trigger": "auto", "labels": {"pr": "7"}}
    assert (reply.status_code, {key: reply.json()[key] for key in wanted}) == (202, wanted)
    assert team.operator.wait(1)["decision"] == "PASS"
    for token in (team.token("bot"), team.token("bot", projects=["q"])):
        assert team.http(token).post("/hooks/run", json={"spec": "evals/jurat.yaml", "project": "q"}).status_code == 403


def test_the_hook_reads_only_inside_the_operators_folder(team, tmp_path):
    inside, token = tmp_path / "inside", team.token("bot")
    inside.mkdir()
    outside = write_pipeline(tmp_path, {"adapter": "recorded", "field": "input"})
    (inside / "link.yaml").symlink_to(outside)
    (inside / "notes.txt").write_text("hush: hush")
    (inside / "rows.yaml").write_text(outside.read_text().replace("rows.jsonl", "../rows.jsonl"))
    (inside / "code.yaml").write_text(json.dumps(recorded(checks=[{"uses": "../check.py"}])))
    (inside / "command.yaml").write_text(json.dumps(calling({"adapter": "command", "command": "true"})))
    team.app = whole_app(team.store, Mode(enforced=True, spec_dir=inside))
    for spec, status in [("../jurat.yaml", 400), (str(outside), 400), ("link.yaml", 400), ("a\0.yaml", 400), ("é" * 200 + ".yaml", 400), ("missing.yaml", 404), ("notes.txt", 404),
                         (None, 404), ("rows.yaml", 422), ("code.yaml", 422), ("command.yaml", 403)]:  # fmt: skip
        reply = team.http(token).post("/hooks/run", json={"spec": spec})
        assert reply.status_code == status, (spec, reply.text)
        assert spec == str(outside) or str(tmp_path) not in reply.text
    team.app = whole_app(team.store, Mode(enforced=True))
    assert "JURAT_SPEC_DIR" in team.http(token).post("/hooks/run", json={"spec": "rows.yaml"}).text


def test_schemathesis_finds_no_fault(site, postgres):
    site.env["JURAT_DB_URL"] = postgres.new_database()
    site.jurat("users", "--add", "root", "--role", "admin")
    site.jurat("users", "--password", "root", input=PASSWORD)
    pipeline = write_pipeline(
        site.folder, {"adapter": "recorded", "field": "input"}, gating={"regression_against": "last_done"}
    )
    with jurat.Client(site.serve(enforced=True).url) as root:
        token = root.log_in("root", PASSWORD)["token"]
        root.activate(root.import_pipeline(pipeline)["id"])
        for run in (1, 2, 3):
            root.run(pipeline_version=1, labels={"a": "b"})
            root.override(run, "pass", "why", id="0-0")
        root.approve(1, "why")
        root.run(pipeline_version=1, labels={"a": "b"})
    # No host is allowed, so nothing that it makes up is ever called.
    command = [
        schemathesis(),
        "--config-file",
        Path(__file__).with_name("schemathesis.toml"),
        "run",
    ]
    found = subprocess.run([*command, f"{site.url}/api/v1/openapi.json", "-H", f"Authorization: Bearer {token}"], cwd=site.folder, capture_output=True, text=True)  # fmt: skip
    assert found.returncode == 0, found.stdout[-12000:] + found.stderr
    assert "Traceback" not in (site.folder / "services.log").read_text()
