"""Commands that need no run: validating rows, and listing the history, the schemas and the checks."""

import sys
from collections import deque
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jurat import ConfigError
from jurat_cli.connection import json_option
from jurat_cli.exits import NOT_PASSED, PASSED, printable
from jurat_cli.scoring import adapter_option, config_option, dataset_of

if TYPE_CHECKING:
    from jurat import ValidationReport


@click.command()
@click.argument("dataset", required=False)
@adapter_option
@config_option
@click.option("--strict", is_flag=True, help="Count a row with no answer key as a fault.")
@click.option("--all", "every", is_flag=True, help="List the rows that are fine, too.")
@click.option("--out", metavar="FILE", help="Also write the JSON report there.")
@json_option
def validate(
    dataset: str | None,
    adapter: str | None,
    config: str | None,
    strict: bool,
    every: bool,
    out: str | None,
    as_json: bool,
) -> int:
    """Find the rows of a dataset that are invalid or have no answer key. Exits 1 if it is not fit to score."""
    from jurat import load_config, validate_dataset
    from jurat.sdk import documents

    settings = load_config(config)
    report = validate_dataset(dataset_of(settings, dataset, adapter), strict, settings, on_disk=True)
    if out:
        documents.save(Path(out), documents.pieces(report.document()))
    if as_json:
        sys.stdout.buffer.writelines(chain(documents.pieces(report.document()), [b"\n"]))
    else:
        _print_report(report, every)
    return PASSED if report.ok else NOT_PASSED


def _print_report(report: "ValidationReport", every: bool) -> None:
    from jurat_cli.display import print_table

    for row in report.rows:
        if every or row.messages:
            named = f" ({row.row_id})" if row.row_id else ""
            said = [f"  {each.level} {each.code}: {each}" for each in row.messages]
            click.echo("\n".join(map(printable, [f"{report.dataset}, line {row.line}{named}: {row.state}", *said])))
    counts = islice(report.by_dimension().items(), 100)
    rows = [(name, *(f"{count:,}" for count in states.values())) for name, states in counts]
    print_table(("Dimension", "Labelled", "Unlabelled", "Invalid"), rows, right=(1, 2, 3))
    totals = "{labeled:,} labelled, {unlabeled:,} unlabelled, {invalid:,} invalid.".format(**report.counts)
    advice = " A release also needs every row labelled." if report.ok and report.count("UNLABELED") else ""
    click.echo(f"\n{'OK' if report.ok else 'NOT OK'}  {totals}{advice}")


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
        display.print_json(list(found))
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
@click.argument("name", required=False, type=click.Choice(["scorecard", "dataset", "validation"]))
@click.option("--list", "listing", is_flag=True, help="List the schemas and their ids.")
@click.option("--out-dir", metavar="DIR", help="Write them there, as NAME.schema.json.")
def schema(name: str | None, listing: bool, out_dir: str | None) -> int:
    """Print the JSON Schema of a scorecard, a dataset's row or a validation report."""
    from jurat.sdk import documents, schemas

    for each in [name] if name else schemas.SHAPES:
        text = documents.as_json(schemas.schema(each), 2)
        if out_dir:
            click.echo(documents.save(Path(out_dir, f"{each}.schema.json"), [text, "\n"]))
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
    from jurat_cli.display import print_json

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


COMMANDS = (validate, history, schema, checks)
