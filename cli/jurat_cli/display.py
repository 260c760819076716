"""Results, on stdout."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import click
from msgspec import convert
from rich.console import Console
from rich.table import Table
from rich.text import Text

from jurat import Client
from jurat.errors import clip
from jurat.reports import review, wording
from jurat.reports.figures import dollars
from jurat.results import Verdict
from jurat_cli.connection import command
from jurat_cli.exits import printable

_FAILURES = 6
_COUNTS = ("calls", "input_tokens", "output_tokens")
_COLOURS = {
    "pass": "green",
    "fail": "red",
    "incomplete": "yellow",
    "undecided": "yellow",
    "self_test": "yellow",
    "triage": "yellow",
}


def print_runs(runs: Sequence[dict[str, Any]]) -> None:
    if not runs:
        click.echo("There are no such runs. Start one with `jurat run`, or try `jurat demo`.", err=True)
        return
    table = _table(("Run", "Project", "State", "Decision", "Trials", "Started (UTC)"), right=(0, 4))
    for run in runs:
        progress = "{done:,}/{total:,}".format(**run["progress"])
        started = run["created_at"][:19].replace("T", " ")
        table.add_row(str(run["id"]), _text(run["project"]), run["state"], _result(run["decision"]), progress, started)
    _console().print(table)


def print_run(client: Client, summary: dict[str, Any]) -> None:
    console = _console()
    table = _table(wording.HEADINGS, right=(1, 2, 3, 4, 5))
    for target, card in wording.scorecards(summary).items():
        table.add_row(_text(target, "bold"), *[""] * 5, _result(card["decision"], "bold"))
        for dimension in card["dimensions"]:
            name, *figures, result = wording.cells(dimension)
            table.add_row(_text(f"  {name}"), *figures, _result(result))
    if table.rows:
        console.print()
        console.print(table)
    # A leaderboard has a command of its own.
    for _, headings, rows in (wording.leading_tables(summary) if summary["pairwise"] else []) + wording.tables(summary):
        console.print()
        console.print(_filled(headings, rows, right=range(1, 8) if headings == wording.USE_HEADINGS else ()))
    lines = list(_first_failures(client, summary))
    if lines:
        lines = [Text(), Text("First failures", "bold"), *lines]
    lines += [Text(), *(_text(remark, "yellow") for remark in wording.remarks(summary))]
    lines += map(_text, wording.reasons(summary) + (wording.findings(summary) if summary["pairwise"] else []))
    lines.append(Text.assemble(_result(summary["decision"], "bold"), "  ", _text(wording.headline(summary))))
    lines += map(_text, review.standing(summary))
    for line in lines:
        console.print(line, soft_wrap=True)


def print_table(headings: Iterable[str], rows: Iterable[Sequence[str]], right: Sequence[int]) -> None:
    _console().print(_filled(map(printable, headings), rows, right))


def print_lines(lines: Iterable[str]) -> None:
    click.echo("".join(f"\n{printable(line)}" for line in lines))


def print_estimate(estimate: dict[str, Any]) -> None:
    rows = [
        (
            name if role == "target" else f"{name}, judges",
            *(f"{part[key]:,}" for key in _COUNTS),
            dollars(part["usd"]),
        )
        for name, parts in estimate["targets"].items()
        for role, part in parts.items()
        if part["calls"]
    ]
    if rows:
        _console().print(_filled(("Target", "Calls", "Tokens in", "Tokens out", "Cost"), rows, right=range(1, 5)))
    cost = "at an unknown cost" if estimate["cost_usd"] is None else f"for about {dollars(estimate['cost_usd'])}"
    click.echo(f"It is valid. {estimate['trials']:,} trials would make {estimate['calls']:,} calls, {cost}.")
    if estimate["unpriced"]:
        click.echo(printable(f"No price is known for {', '.join(estimate['unpriced'])}. Give each a `price`."))


def print_next_step(summary: dict[str, Any], *, with_reason: bool, options: str = "") -> None:
    resume = command(f"run --resume {summary['id']}{options}")
    if "--max-cost" in (summary["reason"] or ""):
        resume += " --max-cost USD"
    if with_reason and summary["reason"]:
        click.echo(printable(summary["reason"], keep="\n"), err=True)
    if summary["state"] in ("paused", "cancelled", "error"):
        click.echo(f"Nothing is lost. To go on: {resume}", err=True)
    elif summary["state"] == "complete" and _is_open(summary) and any(map(_has_errors, summary["targets"].values())):
        click.echo(f"To retry only the errors: {resume}", err=True)
    if summary["state"] == "complete" and len(wording.scorecards(summary)) > 1 and not with_reason:
        click.echo("To see which is better: " + command(f"compare {summary['id']}"), err=True)


def _is_open(summary: dict[str, Any]) -> bool:
    findings = (each for card in summary["targets"].values() for each in card["calibration"])
    labelled = any(each.get("run") == summary["id"] and each.get("source") == "sample" for each in findings)
    return summary["review"]["state"] != "done" and not (summary["review"]["override_count"] or labelled)


def _has_errors(card: dict[str, Any]) -> bool:
    """Other than the rows of a skipped dimension, which no retry would score."""
    return bool(card["trials"]["ERROR"] > sum(each["attempted"] for each in card["dimensions"] if each["skipped"]))


def _first_failures(client: Client, summary: dict[str, Any]) -> Iterator[Text]:
    """A few from each target, and first from those that did not pass."""
    cards = sorted(wording.scorecards(summary).items(), key=lambda item: item[1]["decision"] == "PASS")
    kinds = [
        (name, status)
        for name, card in cards
        for status in ("FAIL", "ERROR", "ABSTAIN")
        if (_has_errors(card) if status == "ERROR" else card["trials"][status])
    ]
    for target, status in kinds[:_FAILURES]:
        for trial in client.results(
            summary["id"], target=target, status=status, limit=max(1, min(3, _FAILURES // len(kinds)))
        ):
            repeat = f" #{trial['trial']}" if trial["trial"] > 1 else ""
            yield _text(f"  {target}, case {clip(trial['case'], 80)}{repeat}")
            checks = wording.sayable(convert(trial["checks"], list[Verdict]))
            reasons = {check.detail: check for check in reversed(checks) if check.status != "PASS"}
            for check in reversed(reasons.values()):
                yield Text.assemble("    ", _result(check.status), _text(f" {check.name}: {clip(check.detail, 300)}"))
            if trial["output"] and not wording.is_private(checks):
                yield _text(f"    > {wording.safe(' '.join(trial['output'][:2000].split()), 160)}", "dim")


def _console() -> Console:
    # In a pipe or a log there is no edge to wrap at.
    return Console(width=None if sys.stdout.isatty() else 1000, markup=False, highlight=False, emoji=False)


def _table(headings: Iterable[str], right: Sequence[int]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if index in right else "left", overflow="fold")
    return table


def _filled(headings: Iterable[str], rows: Iterable[Sequence[str]], right: Sequence[int]) -> Table:
    table = _table(headings, right)
    for row in rows:
        table.add_row(*map(_text, row))
    return table


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _result(word: str | None, style: str = "") -> Text:
    return Text(word or "...", f"{style} {_COLOURS.get((word or '').lower(), '')}".strip())
