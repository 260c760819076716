"""Assay's quickstarts, typed as they are written but for the names."""

import json
import subprocess

import httpx
import pytest

from tests.support.team import PASSWORD, calling


@pytest.fixture
def spec(site, provider):
    gating = {"fail_run_if": "any required check fails", "regression_against": "last_done"}
    (site.folder / "assay.yaml").write_text(json.dumps(calling(provider.target(), gating=gating)))


def typed(site, line, **options):
    return site.jurat(*line.split(), **options).stdout


def test_the_database_quickstart(site, spec):
    typed(site, "pipeline import --spec assay.yaml --project my-project")
    typed(site, "pipeline activate 1 --by you")
    assert "Report 1 awaits review" in typed(site, "run --pipeline-version 1")
    assert "my-project" in httpx.get(site.serve().url, trust_env=False).text
    assert "PASS" in httpx.get(f"{site.url}/reports/1", trust_env=False).text
    assert "active" in typed(site, "pipeline list")
    assert "adapter: openai_compat" in typed(site, "pipeline show 1")
    assert "same" in typed(site, "pipeline diff 1 1")
    assert typed(site, "pipeline export 1") == "version_1/jurat.yaml\n"
    summary = site.json(
        "run", "--pipeline-name", "p", "--with-target", "again={model: target}", "--label", "a=b=c", "--no-review"
    )
    assert (list(summary["targets"]), summary["labels"], summary["review"]["state"]) == (
        ["again"],
        {"a": "b=c"},
        "pending",
    )


def test_the_file_quickstart(site, spec):
    typed(site, "run --by alice")
    typed(site, "users --add you --role reviewer")
    assert "ready_for_review" in typed(site, "report")
    typed(site, "approve 1 --approver someone", exits=2)
    typed(site, "approve 1 --approver you")
    folder = site.folder / ".jurat/reports/run_1"
    filed = json.loads((folder / "report.json").read_text())
    assert (filed["state"], filed["approved_by"], filed["triggered_by"]) == ("done", "you", "alice")
    assert all("Approved by you" in text for text in (typed(site, "report 1"), *((folder / f"report.{kind}").read_text() for kind in ("md", "html"))))  # fmt: skip
    assert "report.approved" in typed(site, "audit --run 1")


def test_the_team_section(site, spec):
    typed(site, "users --add alice --role reviewer")
    typed(site, "users --password alice", input=f"{PASSWORD}\r\n")
    typed(site, "users --add ci-bot")
    site.env |= {"JURAT_SPEC_DIR": ".", "JURAT_API_TOKEN": typed(site, "tokens --add ci-bot").strip()}
    curl = f"""curl -X POST {site.serve(enforced=True).url}/hooks/run \\
      -H "X-Assay-User: ci-bot" -H "X-Assay-Token: $JURAT_API_TOKEN" \\
      -d '{{"spec": "assay.yaml"}}'"""
    assert (
        json.loads(subprocess.run(curl, shell=True, env=site.env, capture_output=True, check=True).stdout)["run_id"]
        == 1
    )

    assert "jurat login" in site.jurat("runs", exits=2).stderr
    site.env["JURAT_TOKEN"] = site.env["JURAT_API_TOKEN"]
    typed(site, "status 1 --wait")
    typed(site, "approve 1 --approver alice", exits=2)
    typed(site, "login alice", input="wrong", exits=2)
    typed(site, "login alice", input=PASSWORD)
    [saved] = (site.folder / "settings/jurat/logins").iterdir()
    assert saved.stat().st_mode & 0o777 == 0o600
    assert "Approved by alice" in typed(site, "approve 1")
    typed(site, "logout")
    typed(site, "withdraw 1 --reason no", exits=2)

    operator = {"env": {"JURAT_SERVER": ""}}
    typed(site, "tokens --revoke 1", **operator)
    assert "revoked" in site.jurat("runs", exits=2).stderr
    assert "disabled" in typed(site, "users --disable alice", **operator)
