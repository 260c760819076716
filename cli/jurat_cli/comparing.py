"""Commands that say which target is better."""

from typing import Any

import click

from jurat_cli.connection import POSITIVE, RUN, by_option, connect, json_option, pairs, server_option, target_option
from jurat_cli.exits import PASSED, printable
from jurat_cli.printing import print_json
from jurat_cli.run_options import settings_by_name
from jurat_cli.running import Output, see_through

_FLIPS_SHOWN = 10


@click.command()
@click.argument("run_id", metavar="RUN", type=RUN)
@click.argument("a", metavar="[TARGET_A]", required=False)
@click.argument("b", metavar="[TARGET_B]", required=False)
@click.option("--against", type=RUN, metavar="RUN", help="Take B from this run, and match the cases by content.")
@click.option("--ignore", multiple=True, metavar="FIELD", help="A field that is no part of that content. Repeatable.")
@click.option(
    "--flips", type=click.IntRange(min=0), metavar="N", help="How many flipped cases to name [10; 100 in JSON]."
)
@target_option
@json_option
@server_option
def compare(run_id: int, a: str | None, b: str | None, targets: tuple[str, ...], as_json: bool, **terms: Any) -> int:
    """Say which of two targets or runs is better. With only RUN, show its leaderboard."""
    from jurat.reports import comparisons
    from jurat_cli import display

    if (paired := a is not None or terms["against"]) and targets:
        raise click.UsageError("--target chooses the targets of a leaderboard. Leave it out, or give only RUN.")
    with connect() as client:
        found = client.compare(run_id, a, b, **terms) if paired else client.leaderboard(run_id, targets)
    if as_json:
        print_json(found)
    elif paired:
        click.echo(
            printable(f"A is {found['a']}, in run {run_id}. B is {found['b']}, in run {found['against']}.") + "\n"
        )
        display.print_table(comparisons.HEADINGS, comparisons.rows(found), right=range(1, 7))
        display.print_lines(comparisons.lines(found, _FLIPS_SHOWN if terms["flips"] is None else terms["flips"]))
    else:
        _print_standings(found)
    return PASSED


def _print_standings(found: dict[str, Any]) -> None:
    from jurat.reports import wording
    from jurat_cli import display

    summary = {"leaderboard": found, "pairwise": found["kind"] == "pairwise"}
    for index, (title, headings, rows) in enumerate(wording.leading_tables(summary)):
        click.echo("\n" * bool(index) + printable(title))
        display.print_table(headings, rows, right=range(2, 8))
    display.print_lines(wording.findings(summary) + found["remarks"])


@click.command()
@click.argument("run_id", metavar="RUN", type=RUN)
@click.option("--criterion", metavar="TEXT", help="What the judge is asked [which does better what was asked].")
@click.option("--judge", metavar="NAME", help="A judge or a panel of the run's pipeline [its only one].")
@click.option("--with-judge", multiple=True, metavar="NAME=YAML", help="A judge that it lacks. Several make a panel.")
@click.option("--short-circuit", is_flag=True, help="Ask only as many of those as a majority needs.")
@target_option
@click.option("--against", metavar="TARGET", help="Pair each target with this one, and not with every other.")
@click.option("--label-field", metavar="FIELD", help="The rows' field that says which answer people prefer.")
@click.option("--label", "labels", multiple=True, metavar="NAME=VALUE", help="A label for the new run. Repeatable.")
@click.option("--max-cost", type=POSITIVE, metavar="USD", help="Pause at this spend.")
@click.option("--cache", is_flag=True, help="Reuse replies from earlier runs that had --cache.")
@click.option("--dry-run", is_flag=True, help="Estimate calls and cost, without running.")
@click.option("--detach", is_flag=True, help="Print the new run's id and return at once.")
@by_option
@json_option
@server_option
def rank(
    run_id: int, with_judge: tuple[str, ...], short_circuit: bool, as_json: bool, detach: bool, **terms: Any
) -> int:
    """Have a judge compare a run's answers in pairs, in both orders, and rank its targets."""
    from jurat_cli import display

    terms |= {"judges": settings_by_name("--with-judge", with_judge), "labels": pairs("--label", terms["labels"])}
    if len(terms["judges"]) > 1:
        terms["panels"] = {
            " + ".join(terms["judges"]): {"judges": list(terms["judges"]), "short_circuit": short_circuit}
        }
    elif short_circuit:
        raise click.UsageError("--short-circuit needs several --with-judge. A pipeline's panel has its own setting.")
    if not terms["dry_run"]:
        return see_through(lambda client: client.start_pairwise(run_id, **terms), Output(detach, as_json, False, None))
    with connect() as client:
        (print_json if as_json else display.print_estimate)(client.start_pairwise(run_id, **terms))
    return PASSED


COMMANDS = (compare, rank)
