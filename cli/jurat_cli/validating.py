"""`jurat validate`."""

import sys
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from jurat_cli.connection import config_option, json_option
from jurat_cli.exits import NOT_PASSED, PASSED, printable
from jurat_cli.scoring import adapter_option, dataset_of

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
    from jurat.saving import save
    from jurat.sdk import documents

    settings = load_config(config)
    report = validate_dataset(dataset_of(settings, dataset, adapter), strict, settings, on_disk=True)
    if out:
        save(Path(out), documents.pieces(report.document()))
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
