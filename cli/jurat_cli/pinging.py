"""`jurat target ping`."""

from pathlib import Path
from typing import Any

import click

from jurat_cli.connection import connect, json_option, server_option, target_option
from jurat_cli.exits import COULD_NOT_RUN, PASSED, printable, stdout_kept_clean
from jurat_cli.printing import print_json
from jurat_cli.running import pipeline_file


@click.group()
def target() -> None:
    """Commands about targets."""


@target.command()
@click.argument("spec", required=False)
@target_option
@click.option("--adapter", help="Ping this kind of target, in place of a pipeline's.")
@click.option("--endpoint")
@click.option("--model")
@click.option("--key-env", metavar="NAME")
@json_option
@server_option
def ping(spec: str | None, targets: tuple[str, ...], as_json: bool, **settings: str | None) -> int:
    """Call each target and judge of a pipeline [jurat.yaml] once, and show what it says."""
    pipeline: Path | dict[str, Any]
    if given := {name: value for name, value in settings.items() if value is not None}:
        case = {"id": "ping", "input": {"prompt": "Reply with the word OK."}, "checks": [{"uses": "valid_json"}]}
        pipeline = {
            "project": "ping",
            "target": {"adapter": "openai_compat"} | given,
            "suites": [{"id": "ping", "cases": [case]}],
        }
    else:
        pipeline = pipeline_file(spec)
    with connect() as client, stdout_kept_clean():
        results = client.ping(pipeline, targets=targets)
    if as_json:
        print_json(results)
    for each in () if as_json else results:
        facts = ", ".join(filter(None, [each["model"], each["latency_ms"] and f"{each['latency_ms']:,.0f} ms"]))
        said = f"{each['name']}{facts and f' ({facts})'}: {each['error'] or each['output'] or ''}"
        click.echo(f"{'ok    ' if each['ok'] else 'FAILED'} {printable(said)}")
    return PASSED if all(each["ok"] for each in results) else COULD_NOT_RUN
