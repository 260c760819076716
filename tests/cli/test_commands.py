import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.pipelines import write_pipeline
from tests.support.provider import slowly

RECORDED = {"adapter": "recorded"}


def test_the_demo_finds_the_regression(site):
    assert "regression in helpdesk-v2," in site.jurat("demo").stdout
    decisions = {name: card["decision"] for name, card in site.json("status", 1)["targets"].items()}
    assert decisions == {"helpdesk-v1": "PASS", "helpdesk-v2": "FAIL", "helpdesk-mini": "PASS"}


def test_run_prints_scorecards_and_first_failures_as_plain_text(site):
    rows = [{"agent_output": "30 days"}] * 9 + [{"id": "[bold]odd", "agent_output": "\x1b[2J[red]never"}]
    write_pipeline(site.folder, RECORDED, rows=rows)
    printed = site.jurat("run", exits=1).stdout
    assert "window 90.0% 59.6% to 98.2% 9/10 0 100% fail" in " ".join(printed.split())
    assert "case [bold]odd" in printed
    assert "[red]never" in printed
    assert "\x1b" not in printed


def test_one_failure_in_thousands_is_not_shown_as_perfect(site):
    write_pipeline(site.folder, RECORDED, rows=[{"agent_output": "30 days"}] * 2999 + [{"agent_output": ""}])
    assert "window 99.9% " in " ".join(site.jurat("run", exits=1).stdout.split())


def test_a_terminal_gets_a_bar_with_rate_errors_and_time_left(site, provider):
    provider.models["target"] = slowly(0.05)
    write_pipeline(site.folder, provider.target(limits={"concurrency": 2}), rows=80)
    ours, theirs = pty.openpty()
    process = site.spawn("run", "--json", stderr=theirs, env={"TERM": "xterm", "COLUMNS": "100"})
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while block := os.read(ours, 4096):
            shown += block
    os.close(ours)
    assert json.loads(process.communicate()[0])["decision"] == "PASS"
    assert all(part in shown.decode() for part in ("━", "/80", "/s", "0 errors", "0:00:0", "left"))


def test_a_detached_run_finishes_without_the_command_that_started_it(anywhere, provider):
    write_pipeline(anywhere.folder, provider.target())
    assert anywhere.jurat("run", "--detach", "--by", "nightly", "--trigger", "ci").stdout == "1\n"
    summary = anywhere.json("status", 1, "--wait")
    assert (summary["decision"], summary["triggered_by"], summary["trigger"]) == ("PASS", "nightly", "ci")
    assert "complete" in anywhere.jurat("runs").stdout


def test_paths_resolve_from_the_pipeline_and_the_same_content_has_one_hash(site):
    (site.folder / "evals").mkdir()
    path = write_pipeline(site.folder / "evals", RECORDED, rows=[{"agent_output": "30 days"}])
    first = site.json("run", "--spec", "evals/jurat.yaml")
    path.rename(path.with_name("assay.yaml")).write_text(
        "# a comment\n" + json.dumps(json.loads(path.with_name("assay.yaml").read_text()))
    )
    assert site.json("run", "evals")["spec_hash"] == first["spec_hash"]
    assert [each["id"] for each in site.json("runs")] == [2, 1]


def test_export_writes_a_file_and_a_refusal_leaves_it_alone(site):
    write_pipeline(site.folder, RECORDED, rows=[{"agent_output": "30 days"}])
    site.jurat("run")
    site.jurat("export", 1, "--out", "out/report.md")
    site.jurat("export", 2, "--out", "out/report.md", exits=2)
    assert (site.folder / "out/report.md").read_text().startswith("# PASS: p")


def test_the_server_may_be_named_before_or_after_the_command(site):
    write_pipeline(site.folder, RECORDED, rows=[{"agent_output": "30 days"}])
    url = site.serve().env.pop("JURAT_SERVER")
    site.env["JURAT_HOME"] = "unused"
    assert site.json("--server", url, "run")["id"] == 1
    assert site.json("run", "--server", url)["id"] == 2
    assert not (site.folder / "unused").exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["run"], "There is no jurat.yaml"),
        (["run", "nope.yaml"], 'cannot read "nope.yaml"'),
        (["run", "x.yaml", "--resume", "1"], "--resume alone"),
        (["run", "--resume", "7"], "There is no run 7"),
        (["status", "seven"], "not a valid integer"),
        (["runs", "--server", "localhost:8000"], "such as http://"),
        (["worker"], "needs JURAT_BROKER_URL"),
    ],
)
def test_what_cannot_run_exits_2_with_the_reason(site, arguments, said):
    done = site.jurat(*arguments, exits=2)
    assert said in done.stderr
    assert done.stdout == ""


def test_help_and_import_load_nothing_heavy():
    code = "import sys, jurat, jurat_cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pydantic", "sqlalchemy", "flask", "httpx", "aiohttp", "celery", "rich"} & set(loaded)


def test_the_demos_pipeline_runs_again_while_it_waits(site):
    demo = site.spawn("demo", "--wait", "--out-dir", "out")
    next(line for line in demo.stdout if "until Ctrl-C" in line)
    assert site.json("run", "out/jurat.yaml", "--limit", 20, "--target", "*-v1")["state"] == "complete"
    demo.terminate()
    assert (demo.wait(), (site.folder / "out/report.html").exists()) == (0, True)
