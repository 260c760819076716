"""A build on a server: a queued job, under the operator's list."""

import json

import pytest

import jurat
from jurat import hosts
from jurat.builder import proving
from jurat_workers.sandbox import NO_WORKER
from tests.support.services import until

THREE = "- State the window.\n- Name days, by code.\n- Be polite.\n"


def ended(client, build):
    return until(lambda: (found := client.call("GET", f"/builds/{build['id']}"))["state"] not in ("queued", "running") and found, seconds=60)  # fmt: skip


def test_workers_build_a_draft_through_the_sandbox_queue_and_outlast_a_kill(cluster, script, provider):
    body = {
        "requirements": THREE,
        "name": "p",
        "target": provider.target(),
        "judge": script.model | {"limits": {"concurrency": 2}},
    }
    script.delay = 0.05
    with jurat.Client(cluster.url) as client:
        build = client.call("POST", "/builds", as_version=True, **body)
        waiting = until(lambda: (found := client.call("GET", "/builds/1"))["waiting"] == NO_WORKER and found["progress"]["done"] == 2 and found)  # fmt: skip
        assert (waiting["progress"]["total"], provider.peak) == (3, 2)
        for worker in cluster.workers:
            worker.kill()
        cluster.service("worker")
        cluster.sandbox_worker()
        build = ended(client, build)
        assert (build["state"], build["attempt"], client.version(build["version_id"])["status"]) == (
            "complete",
            2,
            "draft",
        )
        client.activate(1)
        summary = client.run(pipeline_version=1)
    assert (summary["decision"], summary["coverage"]["share"]) == ("PASS", 1)

    (cluster.folder / "requirements.md").write_text(THREE + "- Say goodbye.\n")
    again = cluster.json("generate", "--to-db", "--project", "p")
    assert [each["status"] for each in again["result"]["report"]["requirements"]] == ["kept"] * 3 + ["built"]
    assert [each["path"] for each in cluster.json("pipeline", "diff", 1, 2)] == ["jurat.yaml", "requirements.md"]
    assert not (cluster.folder / "jurat.yaml").exists()


def test_a_build_waits_for_the_sandbox_only_so_long(generate, monkeypatch):
    monkeypatch.setattr(proving, "SANDBOX_DEADLINE", 0)
    monkeypatch.setattr("jurat.generated.sandbox.LocalSandbox.waiting", NO_WORKER)
    with pytest.raises(jurat.InputError, match="jurat sandbox-worker"):
        generate("Name days, by code.")


def test_a_cancelled_build_makes_no_more_calls(team_on_each_db, script, provider):
    client, script.delay = team_on_each_db.operator, 1
    build = client.call(
        "POST", "/builds", requirements=THREE, name="p", target=provider.target(), judge=script.model, as_version=True
    )
    until(lambda: provider.calls)
    assert client.call("POST", "/builds/1/cancel")["state"] == "cancelled"
    until(lambda: script.asked and not provider.in_flight)
    assert (ended(client, build)["state"], len(provider.calls), list(client.versions())) == ("cancelled", 1, [])


def test_a_build_reaches_only_what_is_listed_and_stores_no_credential(team, script, provider, monkeypatch):
    request = {"method": "POST", "url": f"{provider.url}/ask", "header": [{"key": "X-Api-Key", "value": "hush-hush"}]}
    files = {"c.json": json.dumps({"item": [{"name": "ask", "request": request}]}), "unused.txt": "hush-hush"}
    body = {"requirements": "- State the window.", "name": "p", "target": {"adapter": "rest", "import": "c.json"}, "files": files, "as_version": True}  # fmt: skip
    script.replies["cases"][0] |= dict.fromkeys(("nominal", "boundary", "hostile"), "{}")
    bot = team.bot()
    with pytest.raises(jurat.Forbidden, match="builder model"):
        bot.call("POST", "/builds", judge=script.model, **body)
    with pytest.raises(jurat.PipelineError, match="was not sent"):
        bot.call("POST", "/builds", **body | {"interface": "pyproject.toml", "offline": True})
    monkeypatch.setenv("JURAT_BUILDER", json.dumps(script.model))
    assert ended(bot, bot.call("POST", "/builds", **body))["version_id"] == 1
    assert "hush-hush" not in team.everything_stored() + repr(provider.calls)
    team.person("alice").activate(1)
    with pytest.raises(jurat.Forbidden, match=hosts.origin(provider.url)):
        bot.start(pipeline_version=1)
