"""`jurat demo`: two versions of a small help-desk service, of which the newer has regressed."""

import json
from pathlib import Path

import click

from jurat_cli.connection import mounted
from jurat_cli.demo import helpdesk
from jurat_cli.running import follow, show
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
        click.echo("Evaluating two versions of a bundled, rule-based help desk over HTTP.", err=True)
        summary = follow(client, client.start(folder / "jurat.yaml"))
        show(client, summary, as_json=False)
    if summary["state"] != "complete":
        raise click.Abort
    failed = [name for name, card in summary["targets"].items() if card["decision"] != "PASS"]
    click.echo(f"\nThe demo found a regression in {', '.join(failed)}, which `jurat run` would report by exiting 1.")
    click.echo(f"  The pipeline:  {folder / 'jurat.yaml'}")
    click.echo(f"  The report:    jurat export {summary['id']} --format md")
