"""`jurat demo`: three versions of a small help-desk service, of which one has regressed."""

import json
import shutil
import sys
from pathlib import Path

import click

from jurat_cli.connection import mounted
from jurat_cli.demo import helpdesk
from jurat_cli.running import follow, show
from jurat_models.filing import folder_of
from jurat_workers.deployment import Deployment


def run_demo() -> None:
    # Always embedded: a server or worker elsewhere could not reach this process's service.
    deployment = Deployment.from_environment({"JURAT_HOME": str(Deployment.from_environment().home)})
    with deployment.open("own") as store, mounted(store) as client, helpdesk.serving() as endpoint:
        folder = deployment.home / "demo"
        folder.mkdir(exist_ok=True)
        (folder / "questions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in helpdesk.questions()))
        pipeline = Path(__file__).with_name("jurat.yaml").read_text()
        (folder / "jurat.yaml").write_text(pipeline.replace("http://127.0.0.1:8000/v1", endpoint))
        click.echo("Evaluating three versions of a bundled, rule-based help desk over HTTP.", err=True)
        summary = follow(client, client.start(folder / "jurat.yaml"))
        show(client, summary, as_json=False)
        page = folder_of(store, run_id := summary["id"]) / "report.html"
    if summary["state"] != "complete":
        raise click.Abort
    program = "jurat" if shutil.which("jurat") else sys.argv[0]
    failed = [name for name, card in summary["targets"].items() if card["decision"] != "PASS"]
    click.echo(f"\nThe demo found a regression in {', '.join(failed)}, which `jurat run` would report by exiting 1.")
    click.echo(f"  The pipeline:  {folder / 'jurat.yaml'}")
    click.echo(f"  The report:    {page.as_uri()}")
    click.echo(f"  To explore it: run `{program} serve`, and open http://127.0.0.1:8000/reports/{run_id}")
