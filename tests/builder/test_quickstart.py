"""From `init` to `approve`, and the worked example, as they are typed."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from tests.support.processes import ROOT
from tests.support.services import free_port, until


def typed(site, line, **options):
    return site.jurat(*line.split(), **options).stdout


def test_with_a_builder_model(site, script, provider):
    typed(site, "init my-evals")
    site.folder /= "my-evals"
    (site.folder / "requirements.md").write_text("- State the window.\n- Name days, by code.\n- Be polite.\n")
    assert "Kept requirements.md" in typed(site, "init")
    assert (
        "ANTHROPIC_API_KEY"
        in site.jurat("generate", "--requirements", "requirements.md", "--adapter", "mock", exits=2).stderr
    )
    target = f"--adapter openai_compat --model target --endpoint {provider.url}".split()
    said = site.jurat(
        "generate", "--requirements", "requirements.md", *target, "--judge", json.dumps(script.model)
    ).stdout
    assert f"3 of 3 requirements have checks. It took {len(script.asked)} model calls, at $0.0" in said
    typed(site, "run")
    typed(site, "users --add you --role reviewer")
    assert "ready_for_review" in typed(site, "report")
    typed(site, "approve 1 --approver you")
    assert "3 of 3 tested" in (site.folder / ".jurat/reports/run_1/report.md").read_text()


def test_offline_with_the_mock(site):
    typed(site, "init my-evals")
    site.folder /= "my-evals"
    typed(site, "generate --requirements requirements.md --adapter mock --offline")
    typed(site, "check test")
    assert "JURAT_ALLOW_MOCK" in site.jurat("run", exits=2).stderr
    assert "SELF_TEST" in typed(site, "run", env={"JURAT_ALLOW_MOCK": "1"}, exits=1)
    typed(site, "users --add you --role reviewer")
    typed(site, "approve 1 --approver you", exits=2)
    assert "Approved by you" in typed(site, "approve 1 --approver you --note rehearsal")

    typed(site, "generate --offline --dataset datasets/example.jsonl --out bound")
    summary = site.json("run", "bound", env={"JURAT_ALLOW_MOCK": "1"}, exits=1)
    assert (summary["progress"]["total"], summary["coverage"]["share"]) == (2, 1)


def test_the_worked_example_finds_its_defect(site):
    shutil.copytree(ROOT / "examples/refunds", site.folder, dirs_exist_ok=True)
    port = free_port()
    for path in (site.folder / "service.py", site.folder / "openapi.yaml"):
        path.write_text(path.read_text().replace("8700", str(port)))
    assert "Nothing needed to change" in typed(site, "generate")
    env = site.env | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with subprocess.Popen([sys.executable, "service.py"], cwd=site.folder) as service:
        try:
            until(lambda: socket.create_connection(("127.0.0.1", port)).close() or True, ignoring=OSError)
            for block in re.findall(r"^```sh\n(.*?)^```", (site.folder / "README.md").read_text(), re.S | re.M):
                subprocess.run(["sh", "-ec", block], cwd=site.folder, env=env, check=True)
        finally:
            service.kill()
    report = site.json("report", 1)
    assert (report["machine"]["decision"], report["decision"], report["approved_by"]) == ("FAIL", "PASS", "ana")
    assert [(each["case"], each["machine"]) for each in report["overrides"]] == [("r2_within_total-boundary", "FAIL")]
