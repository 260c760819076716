"""The options that `run` and `rescore` share, and what they become in a request."""

from collections.abc import Iterable
from typing import Any

import click

from jurat_cli.connection import POSITIVE, RUN, json_option, pairs, server_option, stacked, target_option

shared = stacked(
    click.option("--pipeline-version", type=RUN, metavar="VERSION", help="Run this stored, active version."),
    click.option("--pipeline-name", metavar="NAME", help="Run this stored pipeline's active version."),
    click.option("--project", metavar="NAME", help="[the pipeline's own]"),
    target_option,
    click.option(
        "--with-target",
        multiple=True,
        metavar="NAME=YAML",
        help="Run this in place of its targets, such as 'next={model: m2}'.",
    ),
    click.option("--with-dataset", multiple=True, metavar="PATH=FILE", help="Use FILE where it names PATH."),
    click.option(
        "--label",
        "labels",
        multiple=True,
        metavar="NAME=VALUE",
        help="Repeatable. With --history, any text names the run there.",
    ),
    click.option("--review/--no-review", default=None, help="Whether its report joins the review queue."),
    click.option("--callback-url", metavar="URL", help="Send this run's webhooks there."),
    click.option("--idempotency-key", metavar="KEY", help="A repeat with this key starts no second run."),
    click.option("--max-cost", type=POSITIVE, metavar="USD", help="Pause at this spend."),
    click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Run a seeded sample of N cases."),
    click.option(
        "--early-stopping/--no-early-stopping", default=None, help="Stop a target once its decision is settled."
    ),
    click.option("--seed", type=int, default=0, help="The seed for --limit and --early-stopping [0]."),
    click.option("--cache", is_flag=True, help="Reuse replies from earlier runs that had --cache."),
    click.option("--dry-run", is_flag=True, help="Validate, and estimate calls and cost, without running."),
    click.option("--detach", is_flag=True, help="Print the run's id and return at once."),
    click.option("--trigger", type=click.Choice(["manual", "auto", "ci"]), default="manual", help="What started it."),
    click.option("--by", metavar="NAME", help="Who started it."),
    click.option("--pass-k", type=click.IntRange(min=1), metavar="K", help="The k of pass^k and pass@k [2]."),
    click.option("--quiet", is_flag=True, help="Print only the decision."),
    json_option,
    server_option,
)


def as_request(options: dict[str, Any]) -> dict[str, Any]:
    targets = settings_by_name("--with-target", options["with_target"])
    if targets and options["targets"]:
        raise click.UsageError("--with-target replaces all the targets, so --target has none to choose from.")
    return {name: value for name, value in options.items() if not name.startswith("with_")} | {
        "targets": targets or options["targets"],
        "datasets": pairs("--with-dataset", options["with_dataset"]),
        "labels": pairs("--label", options["labels"]),
    }


def settings_by_name(option: str, written: Iterable[str]) -> dict[str, dict[str, Any]]:
    from jurat.spec import yamlfile

    found = {
        name: yamlfile.parse(text or "{}", f"{option} {name}").value for name, text in pairs(option, written).items()
    }
    if not all(isinstance(each, dict) for each in found.values()):
        raise click.UsageError(f"{option} takes a name and settings, such as 'next={{model: m2}}'.")
    return found
