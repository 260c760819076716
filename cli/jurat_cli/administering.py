"""Commands for projects' settings, the operator's list and webhooks."""

from typing import Any

import click

from jurat_cli.connection import POSITIVE, RUN, connect, json_option, server_option
from jurat_cli.printing import one_action, say, tabulate


@click.command()
@click.option("--set", "name", metavar="NAME", help="Create this project, or change it with the options below.")
@click.option("--max-cost", type=POSITIVE, metavar="USD", help="Cap all its runs together.")
@click.option("--no-max-cost", is_flag=True)
@click.option("--separate-duties/--no-separate-duties", default=None, help="A run's starter may not rule on it.")
@click.option("--binding-assignment/--no-binding-assignment", default=None, help="Only a report's assignee may.")
@json_option
@server_option
def projects(name: str | None, no_max_cost: bool, as_json: bool, **given: Any) -> int:
    """List projects, or change one's settings."""
    from jurat.reports.figures import dollars

    one_action(max_cost=given["max_cost"], no_max_cost=no_max_cost or None)
    settings = {key: value for key, value in given.items() if value is not None} | (
        {"max_cost": None} if no_max_cost else {}
    )
    if settings and name is None:
        raise click.UsageError("Name the project to change, with --set NAME.")
    with connect(in_person=name is not None) as client:
        if name is not None and name not in [each["name"] for each in client.items("/projects")]:
            click.echo("This is a new project.", err=True)
        found = (
            list(client.items("/projects"))
            if name is None
            else [client.call("POST", "/projects", name=name, **settings)]
        )
    columns: dict[str, Any] = {"Project": "name", "Spent": lambda each: dollars(each["spent_usd"])}
    columns |= {"Cap": lambda each: each["max_cost"] and dollars(each["max_cost"])}
    columns |= {"Separate duties": "separate_duties", "Binding assignment": "binding_assignment"}
    return tabulate(found, as_json, "There are no projects. The first run or import makes one.", columns)


@click.command()
@click.option("--endpoint", metavar="HOST", help="Let targets and judges call it, such as *.example.com.")
@click.option("--key-env", "key_envs", multiple=True, metavar="NAME", help="With this key variable. Repeatable.")
@click.option("--webhook", metavar="HOST", help="Let webhooks and callbacks go to it.")
@click.option("--adapter", metavar="NAME", help="Let pipelines use this plugin's adapter or provider.")
@click.option("--project", metavar="NAME", help="Only for this project [all].")
@click.option("--remove", type=RUN, metavar="ID")
@json_option
@server_option
def allow(
    key_envs: tuple[str, ...], project: str | None, remove: int | None, as_json: bool, **kinds: str | None
) -> int:
    """Show or change what pipelines sent to an enforced server may reach. It takes effect at once."""
    one_action(remove=remove, **kinds)
    kind = next((name for name, pattern in kinds.items() if pattern is not None), None)
    if (key_envs or project) and not kind:
        raise click.UsageError("Say what to allow, with --endpoint, --webhook or --adapter.")
    with connect() as client:
        if remove:
            gone = client.call("DELETE", f"/permits/{remove}")
            return say(gone, as_json, "The {kind} {pattern} is off the list.".format(**gone))
        new = {"kind": kind, "pattern": kinds.get(kind or ""), "project": project, "key_envs": key_envs}
        found = [client.call("POST", "/permits", **new)] if kind else client.call("GET", "/permits")["items"]
    columns: dict[str, Any] = {"Id": "id", "Kind": "kind", "Allowed": "pattern", "With keys": "key_envs"}
    return tabulate(
        found, as_json, "Nothing is allowed yet.", columns | {"Project": lambda each: each["project"] or "all"}
    )


@click.command()
@click.option("--add", metavar="URL", help="Subscribe it, and print its secret, which is never shown again.")
@click.option("--project", metavar="NAME", help="Only this project's events [all].")
@click.option("--event", "events", multiple=True, metavar="NAME", help="Only this event, such as report.approved.")
@click.option("--slack", is_flag=True, help="The URL is a Slack incoming webhook.")
@click.option("--remove", type=RUN, metavar="ID")
@click.option("--deliveries", type=RUN, metavar="ID", help="Show its latest messages.")
@click.option("--retry", type=RUN, metavar="ID", help="Switch it back on, and send what has not arrived.")
@click.option("--run", type=RUN, metavar="RUN", help="Show this run's callback.")
@click.option("--callback-secret", metavar="PROJECT", help="Print the secret that signs its runs' callbacks.")
@json_option
@server_option
def webhooks(project: str | None, events: tuple[str, ...], slack: bool, as_json: bool, **actions: Any) -> int:
    """List webhooks, or add, inspect or remove one."""
    one_action(**actions)
    if (events or slack) and not actions["add"]:
        raise click.UsageError("--event and --slack go with --add.")
    with connect() as client:
        if url := actions["add"]:
            made = client.call(
                "POST", "/webhooks", url=url, project=project, events=events, format="slack" if slack else "standard"
            )
            click.echo(
                f"Its links begin {made['base_url']}, unless the server and workers have JURAT_PUBLIC_URL.", err=True
            )
            return say(made, as_json, f"Webhook {made['id']} posts to Slack." if slack else made["secret"])
        if name := actions["callback_secret"]:
            found = client.call("GET", "/callback-secret", project=name)
            return say(found, as_json, found["secret"])
        if hook := actions["remove"]:
            return say(client.call("DELETE", f"/webhooks/{hook}"), as_json, f"Webhook {hook} is removed.")
        if hook := actions["retry"]:
            found = client.call("POST", f"/webhooks/{hook}/retry")
            return say(found, as_json, f"Webhook {hook} has {found['pending']:,} to send.")
        if hook := actions["deliveries"]:
            columns: dict[str, Any] = {
                "Event": "event",
                "When (UTC)": "created_at",
                "State": "state",
                "Tries": "attempts",
                "Last error": "error",
            }
            return tabulate(
                client.call("GET", f"/webhooks/{hook}/deliveries")["items"], as_json, "It has had no message.", columns
            )
        columns = {"Id": "id", "Host": "host", "Format": "format", "Project": lambda each: each["project"] or "all"}
        columns |= {
            "Events": lambda each: each["events"] or "all",
            "Pending": "pending",
            "Failed": "failed",
            "State": _state,
        }
        listed = client.items("/webhooks", project=project, run_id=actions["run"])
        return tabulate(listed, as_json, "There are no such webhooks. Add one: jurat webhooks --add URL", columns)


def _state(webhook: dict[str, Any]) -> str:
    return "off, after a 410" if webhook["disabled"] else "on" if webhook["has_key"] else "under another secret key"


COMMANDS = (projects, allow, webhooks)
