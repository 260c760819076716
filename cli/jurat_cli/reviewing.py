"""Commands that review reports and conclude them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from jurat_cli.connection import (
    RUN,
    command,
    connect,
    json_option,
    label_filter,
    limit_option,
    pairs,
    project_option,
    server_option,
)
from jurat_cli.exits import PASSED, printable
from jurat_cli.printing import print_json, say, tabulate

if TYPE_CHECKING:
    from jurat import Client

Report = dict[str, Any]
_revision = click.option(
    "--revision", type=click.IntRange(min=0), metavar="N", help="Refuse if the evidence is no longer this."
)
_OUTCOMES = {"pass": "approved", "fail": "rejected"}


def _reason(*, required: bool = True) -> Callable[[Callable[..., int]], Callable[..., int]]:
    return click.option("--reason", "--note", metavar="TEXT", required=required, help="Why. It goes on the record.")


def _of_a_report(function: Callable[..., int]) -> Callable[..., int]:
    who = click.option("--by", "--approver", metavar="NAME", help="Who you are, where there is no login.")
    return click.argument("report_id", metavar="REPORT", type=RUN)(who(json_option(server_option(function))))


def _as_summary(report: Report) -> dict[str, Any]:
    return {**report["run"], "review": report}


def _act(act: Callable[["Client"], Report], as_json: bool, *, in_person: bool = True) -> int:
    from jurat.reports.review import standing

    with connect(in_person=in_person) as client:
        found = act(client)
    lines = standing(_as_summary(found))
    if found["state"] == "done":
        lines.append("The signed bundle: " + command(f"export {found['id']} --out report.zip"))
    return say(found, as_json, "\n".join(map(printable, lines)))


@click.command()
@click.argument("report_id", metavar="[REPORT]", type=RUN, required=False)
@project_option
@click.option("--state", type=click.Choice(["pending", "ready_for_review", "done"]))
@click.option("--assignee", metavar="NAME")
@label_filter
@limit_option
@json_option
@server_option
def report(report_id: int | None, as_json: bool, labels: tuple[str, ...], **filters: Any) -> int:
    """List reports, newest first, or show one with its overrides and audit trail."""
    with connect(in_person=True) as client:
        if report_id is None:
            columns: dict[str, Any] = {"Report": "id", "Project": "project", "Decision": "decision", "State": "state"}
            columns |= {"Outcome": lambda each: _OUTCOMES.get(each["verdict"], each["verdict"]), "By": "by"}
            columns |= {"Assignee": "assignee", "Labels": "labels"}
            found = client.reports(labels=pairs("--label", labels), **filters)
            return tabulate(found, as_json, "There are no such reports. A run has one once it is complete.", columns)
        shown = client.report(report_id)
        if as_json:
            print_json(shown)
        else:
            from jurat_cli.display import print_run

            print_run(client, _as_summary(shown))
    return PASSED


@click.command()
@_of_a_report
def submit(report_id: int, by: str | None, as_json: bool) -> int:
    """Put a pending report in the review queue."""
    return _act(lambda client: client.submit(report_id, by=by), as_json, in_person=False)


@click.command()
@_of_a_report
@click.argument("reviewer", required=False)
@click.option("--clear", is_flag=True, help="Leave it to anyone.")
def assign(report_id: int, reviewer: str | None, clear: bool, by: str | None, as_json: bool) -> int:
    """Give a report to a reviewer."""
    if clear == (reviewer is not None):
        raise click.UsageError("Name a reviewer, or give --clear.")
    return _act(lambda client: client.assign(report_id, reviewer, by=by), as_json)


@click.command()
@_of_a_report
@click.argument("case")
@click.argument("verdict", type=click.Choice(["pass", "fail", "clear"], case_sensitive=False))
@_reason(required=False)
@click.option("--id", "is_id", is_flag=True, help="CASE is a result's id, such as 0-17.")
@click.option("--target", metavar="NAME", help="Which target's trial, if there are several.")
@click.option("--suite", metavar="ID")
@click.option("--trial", type=click.IntRange(min=1), metavar="N", help="Which repeat.")
@click.option("--dimension", "dimensions", multiple=True, metavar="NAME", help="Only this dimension. Repeatable.")
def override(
    report_id: int, case: str, verdict: Any, reason: str | None, is_id: bool, as_json: bool, **which: Any
) -> int:
    """Rule on one trial. The machine's verdict is kept beside yours."""
    with connect(in_person=True) as client:
        named = {"id" if is_id else "case": case}
        found = client.override(report_id, None if verdict == "clear" else verdict, reason, **named, **which)
    trial, now = found["trial"], found["report"]
    return say(
        found,
        as_json,
        printable(
            f"{trial['target']}, case {trial['case']} is now {trial['status']}, and the decision is {now['decision']}."
        ),
    )


@click.command("send-back")
@_of_a_report
@_reason()
def send_back(report_id: int, reason: str, by: str | None, as_json: bool) -> int:
    """Take a report out of the queue, until it is submitted again."""
    return _act(lambda client: client.send_back(report_id, reason, by=by), as_json)


@click.command()
@_of_a_report
@_reason(required=False)
@click.option("--target", "targets", multiple=True, metavar="NAME", help="Approve only this target. Repeatable.")
@_revision
def approve(report_id: int, reason: str | None, as_json: bool, **options: Any) -> int:
    """Sign a report off. Unless what it covers passed, that takes a reason."""
    return _act(lambda client: client.approve(report_id, reason, **options), as_json)


@click.command()
@_of_a_report
@_reason()
@_revision
def reject(report_id: int, reason: str, as_json: bool, **options: Any) -> int:
    """Conclude that a report does not pass."""
    return _act(lambda client: client.reject(report_id, reason, **options), as_json)


@click.command()
@_of_a_report
@_reason()
def withdraw(report_id: int, reason: str, by: str | None, as_json: bool) -> int:
    """Take an approval back, on the record."""
    return _act(lambda client: client.withdraw(report_id, reason, by=by), as_json)


@click.command()
@project_option
@click.option("--run", "run_id", type=RUN, metavar="RUN", help="Only this run's, and its report's.")
@click.option("--actor", metavar="NAME")
@limit_option
@json_option
@server_option
def audit(as_json: bool, **filters: Any) -> int:
    """Show who did what, newest first."""
    from jurat.reports.review import audit_row

    with connect() as client:
        found = list(client.audit(**filters))
    columns: dict[str, Any] = {"When (UTC)": "at", "Who": lambda each: audit_row(each)[1], "Project": "project"}
    columns |= {"Run": "run_id", "What": "action", "Detail": lambda each: audit_row(each)[3]}
    return tabulate(found, as_json, "Nothing of the kind is on record.", columns)


COMMANDS = (report, submit, assign, override, send_back, approve, reject, withdraw, audit)
