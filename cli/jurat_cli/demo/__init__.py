"""`jurat demo`: three versions of a small help-desk service, of which one has regressed."""

import json
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from threading import Event

import click

from jurat import InputError
from jurat_cli.connection import mounted
from jurat_cli.demo import helpdesk
from jurat_cli.running import follow, show
from jurat_models.filing import folder_of
from jurat_workers.deployment import Deployment


def run_demo(out_dir: Path | None, *, wait: bool) -> None:
    with helpdesk.serving() as endpoint:
        pipeline = _run(endpoint, out_dir)
        click.echo(f"  The pipeline:  {pipeline}" + ("" if wait else " (to run it yourself: `jurat demo --wait`)"))
        if wait:
            click.echo(f"The service is up until Ctrl-C. In another terminal: jurat run {pipeline}")
            with suppress(KeyboardInterrupt):
                Event().wait()


def _run(endpoint: str, out_dir: Path | None) -> Path:
    # Always embedded: a server or worker elsewhere could not reach this process's service.
    deployment = Deployment.from_environment({"JURAT_HOME": str(Deployment.from_environment().home)})
    with deployment.open("own") as store, mounted(store) as client:
        folder = out_dir or deployment.home / "demo"
        if out_dir and (out_dir / "jurat.yaml").exists():
            raise InputError(f"{out_dir} has a jurat.yaml already. Choose another --out-dir.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "questions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in helpdesk.questions()))
        pipeline = Path(__file__).with_name("jurat.yaml").read_text()
        (folder / "jurat.yaml").write_text(pipeline.replace("http://127.0.0.1:8000/v1", endpoint))
        click.echo("Evaluating three versions of a bundled, rule-based help desk over HTTP.", err=True)
        summary = follow(client, client.start(folder / "jurat.yaml"))
        show(client, summary, as_json=False)
        page = folder_of(store, run_id := summary["id"]) / "report.html"
    if summary["state"] != "complete":
        raise click.Abort
    if out_dir:
        page = Path(shutil.copytree(page.parent, out_dir, dirs_exist_ok=True), page.name).absolute()
    program = "jurat" if shutil.which("jurat") else sys.argv[0]
    failed = [name for name, card in summary["targets"].items() if card["decision"] != "PASS"]
    click.echo(f"\nThe demo found a regression in {', '.join(failed)}, which `jurat run` would report by exiting 1.")
    click.echo(f"  The report:    {page.as_uri()}")
    click.echo(f"  To explore it: run `{program} serve`, and open http://127.0.0.1:8000/reports/{run_id}")
    return folder / "jurat.yaml"
