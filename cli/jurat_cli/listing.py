"""Commands that list what there is: earlier scorecards, the schemas and the checks."""

from collections import deque
from pathlib import Path
from typing import Any

import click

from jurat import ConfigError
from jurat_cli.connection import config_option, json_option
from jurat_cli.exits import PASSED, printable
from jurat_cli.printing import print_json


@click.command()
@config_option
@click.option("--history", "path", metavar="FILE", help="[`history.path` in the config]")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the last N runs.")
@json_option
def history(config: str | None, path: str | None, limit: int | None, as_json: bool) -> int:
    """List the scorecards in a history file, oldest first."""
    from msgspec import Raw, to_builtins
    from msgspec.structs import asdict

    from jurat import load_config
    from jurat.reports.wording import rate
    from jurat.sdk.history import records
    from jurat_cli import display

    place = Path(path) if path else load_config(config).place("history.path")
    if place is None or not place.exists():
        raise ConfigError(
            f"There is no history{f' at {place}' if place else ''}. `jurat run --history FILE` starts one."
        )
    found = deque[dict[str, Any]](maxlen=limit)
    for _, record in records(place):
        dimensions = [{k: v for k, v in asdict(each).items() if not isinstance(v, Raw)} for each in record.dimensions]
        found.append(to_builtins(asdict(record) | {"dimensions": dimensions}))
    if as_json:
        print_json(list(found))
        return PASSED
    names = list(dict.fromkeys(each["name"] for run in found for each in run["dimensions"]))
    rows = []
    for run in found:
        rates = {each["name"]: rate(each | {"sample_size": each["n"]}) for each in run["dimensions"]}
        when = run["timestamp"][:19].replace("T", " ")
        rows.append((when, run["label"] or "-", run["decision"] or "-", *(rates.get(name, "-") for name in names)))
    display.print_table(("When (UTC)", "Label", "Decision", *names), rows, right=range(3, 3 + len(names)))
    return PASSED


@click.command()
@click.argument(
    "name", required=False, type=click.Choice(["pipeline", "scorecard", "dataset", "validation", "calibration"])
)
@click.option("--list", "listing", is_flag=True, help="List the schemas and their ids.")
@click.option("--out-dir", metavar="DIR", help="Write them there, as NAME.schema.json.")
def schema(name: str | None, listing: bool, out_dir: str | None) -> int:
    """Print the JSON Schema of a pipeline, a scorecard, a dataset's row, a validation or a calibration."""
    from jurat.saving import save
    from jurat.sdk import documents, schemas

    for each in [name] if name else schemas.NAMES:
        text = documents.as_json(schemas.schema(each), 2)
        if out_dir:
            click.echo(save(Path(out_dir, f"{each}.schema.json"), [text, "\n"]))
        else:
            click.echo(text if name and not listing else f"{each:<12}{documents.schema_id(each)}")
    return PASSED


@click.command()
@click.argument("name", required=False)
@json_option
def checks(name: str | None, as_json: bool) -> int:
    """List the checks, with their settings and what each cannot detect."""
    from jurat.checks.catalogue import catalogue
    from jurat.errors import NotFound, suggest

    known = {each["name"]: each for each in catalogue()}
    if name and name not in known:
        raise NotFound(f'There is no check called "{name}". {suggest(name, known)}')
    shown = [known[name]] if name else list(known.values())
    if as_json:
        print_json(shown)
        return PASSED
    for each in shown:
        click.secho(printable(each["name"]), bold=True, nl=False)
        click.echo(f"  ({each['kind']})")
        settings = ", ".join(f"{key} [{default}]" if default else key for key, default in each["settings"].items())
        for title, text in (("Passes", each["passes"]), ("With", settings), ("Misses", each["misses"])):
            if text:
                click.echo(click.wrap_text(printable(text), 100, f"  {title + ':':<8}", " " * 10))
        click.echo()
    return PASSED


COMMANDS = (history, schema, checks)
