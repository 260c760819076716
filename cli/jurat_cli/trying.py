"""`jurat check try` and `jurat check test`."""

import sys
from itertools import islice
from typing import Any

import click

from jurat_cli.connection import json_option
from jurat_cli.exits import NOT_PASSED, PASSED, printable
from jurat_cli.printing import say
from jurat_cli.running import pipeline_file

_FIELD = "agent_output"


@click.group()
def check() -> None:
    """Try a generated check, or run the checks' own tests."""


@check.command("try")
@click.argument("file")
@click.option("--answer", "answers", multiple=True, metavar="TEXT", help="A sample answer. Repeatable.")
@click.option("--dataset", metavar="FILE", help="Rows that hold sample answers.")
@click.option("--field", default=_FIELD, show_default=True, help="Where the dataset's rows hold their answers.")
@click.option(
    "--limit", type=click.IntRange(1, 10_000), default=20, show_default=True, help="Rows of the dataset to try."
)
@click.option("--row", default="{}", metavar="JSON", help='Fields for each --answer, such as {"input": "Hi"}.')
@click.option("--with", "settings", default="{}", metavar="JSON", help="The check's settings.")
@json_option
def try_out(file: str, answers: tuple[str, ...], dataset: str | None, field: str, limit: int, **options: Any) -> int:
    """Run the check in FILE on sample answers, in the jail. With none given, the answer is read from stdin.

    It shows what the check prints. Exits 0 if every answer passes, 1 if not, and 2 if the check cannot run.
    """
    from jurat import jsonio
    from jurat.reports.records import record
    from jurat.sdk.files import each_row
    from jurat.trying import try_check

    if not (answers or dataset):
        answers = (sys.stdin.read().removesuffix("\n"),) if not sys.stdin.isatty() else ()
        if not any(answers):
            raise click.UsageError("Give a sample answer: with --answer, with --dataset, or on stdin.")
    rows = [_object(options["row"], "--row") | {field: text} for text in answers]
    rows += islice(each_row(dataset, None), limit) if dataset else ()
    trials = try_check(file, rows, field, _object(options["settings"], "--with"))
    if options["as_json"]:
        click.echo(jsonio.as_text([record(trial) | {"status": trial.checks[0].status} for trial in trials]))
    for trial in () if options["as_json"] else trials:
        _show(trial)
    return PASSED if all(trial.checks[0].status == "PASS" for trial in trials) else NOT_PASSED


@check.command("test")
@click.argument("spec", required=False)
@json_option
def test(spec: str | None, as_json: bool) -> int:
    """Put each check of a pipeline [jurat.yaml] to the examples in its `tests`. A judged check calls its judge.

    Exits 0 if every example gets the verdict that it expects, and 1 if one does not or there are none.
    """
    from jurat.errors import clip
    from jurat.jsonio import as_text
    from jurat.spec.plan import Plan
    from jurat.spec.source import Source
    from jurat.trying import put_to_their_tests

    tested = put_to_their_tests(Plan(Source.on_disk(pipeline_file(spec))))
    results = [
        {"check": name, "expect": test.expect, "answer": test.answer, "status": found.status, "detail": found.detail}
        | {"ok": found.status == test.expect.upper()}
        for name, pairs in tested
        for test, found in pairs
    ]
    wrong, untested = [each for each in results if not each["ok"]], [name for name, pairs in tested if not pairs]
    lines = [
        line
        for each in wrong
        for line in (
            "{check}: expected to {expect}, but got {status}: {detail}".format(**each),
            f"  > {clip(as_text(each['answer']))}",
        )
    ]
    lines += [f"These checks have no tests: {clip(', '.join(untested), 600)}."] if untested else []
    lines.append(f"{len(results) - len(wrong)} of {len(results)} examples got the verdict that they expect.")
    say({"results": results, "untested": untested}, as_json, "\n".join(map(printable, lines)))
    return PASSED if results and not wrong else NOT_PASSED


def _object(written: str, option: str) -> dict[str, Any]:
    from jurat import jsonio

    try:
        if isinstance(value := jsonio.loads(written), dict):
            return value
    except ValueError:
        pass
    raise click.UsageError(f'{option} takes a JSON object, such as {{"name": "value"}}.')


def _show(trial: Any) -> None:
    from jurat.errors import clip
    from jurat.jsonio import as_text

    [verdict] = trial.checks
    evidence = dict(verdict.evidence or {})
    printed = str(evidence.pop("printed", "")).splitlines()
    score = "" if verdict.score is None else f" (score {verdict.score:g})"
    click.secho(f"{verdict.status:<6}", fg={"PASS": "green", "FAIL": "red"}.get(verdict.status, "yellow"), nl=False)
    lines = [f"{trial.case}: {verdict.detail}{score}", f"      > {clip(trial.answer.text or '', 160)}"]
    lines += [f"      evidence: {clip(as_text(evidence), 500)}"] if evidence else []
    click.echo("\n".join(map(printable, [*lines, *(f"      printed: {line}" for line in printed)])))
