"""Commands that read runs."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jurat import InputError
from jurat_cli.connection import (
    RUN,
    connect,
    json_option,
    label_filter,
    limit_option,
    pairs,
    project_option,
    server_option,
)
from jurat_cli.exits import PASSED, status_of
from jurat_cli.printing import print_json
from jurat_cli.running import show

if TYPE_CHECKING:
    from jurat import Client


@click.command()
@project_option
@click.option("--state", help="Only runs in this state.")
@click.option("--decision", help="Only runs with this decision.")
@label_filter
@limit_option
@json_option
@server_option
def runs(labels: tuple[str, ...], as_json: bool, **filters: Any) -> int:
    """List runs, newest first."""
    from jurat_cli import display

    with connect() as client:
        found = list(client.runs(labels=pairs("--label", labels), **filters))
    if as_json:
        print_json(found)
    else:
        display.print_runs(found)
    return PASSED


@click.command()
@click.argument("run_id", metavar="RUN", type=RUN)
@click.option("--wait", is_flag=True, help="Follow it to its end, and exit as `run` would. Ctrl-C leaves it going.")
@json_option
@server_option
def status(run_id: int, wait: bool, as_json: bool) -> int:
    """Show a run's progress and scorecards."""
    from jurat_cli.progress import Progress

    with connect() as client:
        summary = client.summary(run_id)
        if wait:
            with Progress(summary) as progress:
                summary = client.wait(run_id, on_progress=progress.update)
        show(client, summary, as_json)
    return status_of(summary) if wait else PASSED


@click.command()
@click.argument("run_id", metavar="RUN", type=RUN)
@click.option(
    "--format",
    "kind",
    metavar="jsonl|csv|parquet|json|md|html|junit|bundle",
    help="[what --out's ending suggests, else jsonl]",
)
@click.option("--out", metavar="FILE", default="-", help="Where to write it [stdout].")
@server_option
def export(run_id: int, kind: str | None, out: str) -> int:
    """Write a run's results."""
    with connect() as client:
        blocks = _blocks(client, run_id, kind or _format_for(Path(out).suffix.lower()))
        first = next(blocks, b"")  # a refusal comes now, before an existing file is overwritten
        try:
            Path(out).parent.mkdir(parents=True, exist_ok=True)
            with click.open_file(out, "wb") as file:
                file.writelines(chain([first], blocks))
                file.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise InputError(f"Cannot write {out} ({error.strerror}). Choose another --out.") from None
    return PASSED


def _format_for(suffix: str) -> str:
    if suffix in ("", ".jsonl", ".txt"):
        return "jsonl"
    from jurat.registry import load_plugins
    from jurat.reports import FORMATS

    load_plugins()
    return "bundle" if suffix == ".zip" else next((name for name in FORMATS if FORMATS[name].suffix == suffix), "jsonl")


def _blocks(client: "Client", run_id: int, kind: str) -> Iterator[bytes]:
    if kind != "jsonl":
        from jurat.registry import load_plugins
        from jurat.sdk.registries import REPORTERS

        load_plugins()
        if kind in REPORTERS:
            return iter([REPORTERS[kind](client.scorecard(run_id)).encode()])
    return client.export(run_id, kind)


COMMANDS = (runs, status, export)
