"""Commands that hold a judge to people's labels."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jurat import InputError
from jurat_cli.connection import (
    RUN,
    by_option,
    command,
    config_option,
    connect,
    json_option,
    server_option,
    stacked,
    target_option,
)
from jurat_cli.exits import NOT_PASSED, PASSED, printable
from jurat_cli.printing import one_action, print_json
from jurat_cli.scoring import JUDGE_OPTIONS, dataset_of

if TYPE_CHECKING:
    from jurat import Client

_USUAL_SIZE = 100
_dimensions = click.option("--dimension", "dimensions", multiple=True, metavar="NAME", help="Only these. Repeatable.")


@click.command()
@click.argument("report_id", metavar="REPORT", type=RUN)
@click.option(
    "--size", type=click.IntRange(min=1), metavar="N", help="Draw this many for each target and dimension [100]."
)
@_dimensions
@target_option
@click.option("--out", metavar="FILE", help="Write the sample as a CSV sheet, for people to fill in.")
@click.option("--from", "sheet", metavar="FILE", help="Read the labels from such a sheet.")
@by_option
@server_option
def label(report_id: int, size: int | None, out: str | None, sheet: str | None, by: str | None, **which: Any) -> int:
    """Label a blind random sample of a run's judged results, here or in a sheet."""
    from jurat import sheets
    from jurat.reports import judging
    from jurat.saving import save

    one_action(out=out, **{"from": sheet})
    if out and Path(out).is_file():
        raise InputError(f"{out} is there already, and may hold labels. Choose another name.")
    with connect(in_person=True) as client:
        if size or any(which.values()) or not (sheet or client.calibration(report_id)["drawn"]):
            client.draw_sample(report_id, size or _USUAL_SIZE, by=by, **which)
        if out:
            save(Path(out), sheets.write(client.sample(report_id)))
            click.echo(f"Write pass or fail in its `label` column. Then: {command(f'label {report_id} --from {out}')}")
            return PASSED
        if sheet and (labels := sheets.read(sheet, client.sample(report_id))):
            client.label(report_id, labels, by=by)
        elif not sheet:
            _ask(client, report_id, by)
        found = client.calibration(report_id)
    click.echo(
        "{labelled:,} of {drawn:,} are labelled. What they show: ".format(**found) + command(f"calibrate {report_id}")
    )
    for line in judging.of_the_sample(found):
        click.echo(line)
    return PASSED


def _ask(client: "Client", report_id: int, by: str | None) -> None:
    """Each label is saved as it is given."""
    from jurat.jsonio import as_text

    if not (by or client.call("GET", "/me")["name"]):
        raise InputError("A label needs a name. Say who you are, with `--by NAME`.")
    for item in client.sample(report_id, unlabelled=True):
        click.secho(printable(f"\nItem {item['id']}: {item['dimension']}"), bold=True)
        for name, text in {
            "input": item["input"],
            **item["material"],
            "answer": item["answer"],
            "question": item["question"],
        }.items():
            if text is not None:
                click.echo(click.style(printable(f"{name}: "), dim=True) + printable(as_text(text), keep="\n"))
        said = click.prompt("Pass, fail or quit", type=click.Choice("pfq", case_sensitive=False))
        if said == "q":
            return
        client.label(report_id, {item["id"]: said == "p"}, by=by)


@click.command()
@click.argument("report_id", metavar="[REPORT]", type=RUN, required=False)
@click.option("--dataset", metavar="FILE", help="Judge these labelled rows, in place of a report's.")
@config_option
@stacked(*JUDGE_OPTIONS)
@click.option("--label-field", metavar="FIELD", help="Where the rows have their labels [human_label, for a dataset].")
@click.option("--target", metavar="NAME", help="Whose answers a report's rows label.")
@_dimensions
@click.option(
    "--bar",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="KAPPA",
    help="What a judge needs [0.85]. A report keeps it.",
)
@click.option("--out", metavar="FILE", help="Also write the JSON there.")
@by_option
@json_option
@server_option
def calibrate(report_id: int | None, out: str | None, as_json: bool, **options: Any) -> int:
    """Say whether a judge agrees with people, and correct its rates. Exits 1 unless every dimension meets the bar."""
    from jurat.reports import judging
    from jurat.saving import save
    from jurat.sdk import documents
    from jurat_cli import display

    of_rows = {
        name: options.pop(name) for name in ("dataset", "config", "judge_provider", "judge_model", "judge_panel")
    }
    if any(of_rows.values()) if report_id else options["target"] or options["dimensions"]:
        raise click.UsageError(
            "--dataset and the judge's options are for rows, and --target and --dimension for a REPORT."
        )
    found = (
        _of_a_report(report_id, options) if report_id else _of_rows(options["label_field"], options["bar"], **of_rows)
    )
    if out:
        save(Path(out), [documents.as_json(found, 2), "\n"])
    if as_json:
        print_json(found)
    else:
        if rows := [judging.row(name, each) for name, each in found["per_dimension"].items() if "n" in each]:
            display.print_table(judging.HEADINGS, rows, right=range(1, 6))
        display.print_lines(
            found["sentences"]
            or ["No judge passed or failed anything in this run. For a pairwise judge, see `jurat rank --label-field`."]
        )
    return PASSED if found["trustworthy"] else NOT_PASSED


def _of_a_report(report_id: int, terms: dict[str, Any]) -> dict[str, Any]:
    changes = terms["label_field"] or terms["bar"]
    with connect(in_person=True) as client:
        return client.calibrate(report_id, **terms) if changes else client.calibration(report_id)


def _of_rows(
    field: str | None, bar: float | None, dataset: str | None, config: str | None, **judge: Any
) -> dict[str, Any]:
    from jurat import calibrate, load_config

    settings = load_config(config)
    rows = dataset_of(settings, dataset, None)
    return calibrate(dataset=rows, config=settings, label_field=field, bar=bar, **judge).to_dict()


COMMANDS = (label, calibrate)
