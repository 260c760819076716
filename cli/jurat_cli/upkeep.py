"""Commands for whoever keeps the system."""

import os
from contextlib import closing
from typing import Any

import click

from jurat_cli.connection import (
    POSITIVE,
    RUN,
    by_option,
    command,
    connect,
    json_option,
    project_option,
    server,
    server_option,
)
from jurat_cli.exits import NOT_PASSED, PASSED, printable
from jurat_cli.printing import one_action, print_json, say, tabulate


@click.command()
@json_option
@server_option
def doctor(as_json: bool) -> int:
    """Check the database, schema, broker, workers and sandbox, and name each fix. Exits 1 on a fault."""
    if server():
        with connect() as client:
            found = client.call("GET", "/doctor")["items"]
    else:
        from jurat_models.store import Store
        from jurat_workers.deployment import Deployment
        from jurat_workers.doctor import examine

        deployment = Deployment.from_environment()
        with closing(Store(deployment.db_url)) as store:
            store.broker_url = deployment.broker_url
            found = [each._asdict() for each in examine(store)]
    if as_json:
        print_json(found)
    for each in () if as_json else found:
        click.secho(f"{each['status']:9}", fg={"ok": "green", "fault": "red"}.get(each["status"], "yellow"), nl=False)
        click.echo(
            printable(f"{each['check']:10}{each['detail']}") + (f"\n{'':19}{each['fix']}" if each["fix"] else "")
        )
    return NOT_PASSED if any(each["status"] == "fault" for each in found) else PASSED


@click.command()
@click.argument("run_id", metavar="RUN", type=RUN)
@json_option
@server_option
def pause(run_id: int, as_json: bool) -> int:
    """Have a run start no more calls."""
    with connect() as client:
        found = client.pause(run_id)
    return say(found, as_json, f"Run {run_id} is {found['state']}. To go on: {command(f'run --resume {run_id}')}")


@click.command()
@click.argument("pattern", metavar="[HOST]", required=False)
@click.option("--model", metavar="GLOB", help="Only these models [each one].")
@click.option("--concurrency", type=click.IntRange(min=1), metavar="N")
@click.option("--requests-per-minute", type=POSITIVE, metavar="N")
@click.option("--tokens-per-minute", type=POSITIVE, metavar="N")
@click.option("--halt", "halted", metavar="REASON", help="Let no call be made. Runs that need it pause.")
@click.option("--lift", type=RUN, metavar="ID")
@by_option
@json_option
@server_option
def curb(lift: int | None, as_json: bool, by: str | None, **terms: Any) -> int:
    """Cap or halt an endpoint at once, over any pipeline's limits. Alone, it lists those in force."""
    given = {name: value for name, value in terms.items() if value is not None}
    if given and (lift or "pattern" not in given):
        raise click.UsageError("Give a HOST with its limits, or --lift alone.")
    with connect() as client:
        if lift:
            return say(
                client.call("DELETE", f"/curbs/{lift}"), as_json, "It is lifted. Resume the runs that it paused."
            )
        found = [client.call("POST", "/curbs", by=by, **given)] if given else client.call("GET", "/curbs")["items"]
    if given and not server() and not os.environ.get("JURAT_DB_URL"):
        click.echo(
            "This holds only the runs of this JURAT_HOME. For a deployment, set JURAT_DB_URL or --server.", err=True
        )
    columns = {"Id": "id", "Host": "pattern", "Model": "model", "Halted": "halted", "At once": "concurrency"}
    columns |= {"Requests a minute": "requests_per_minute", "Tokens a minute": "tokens_per_minute"}
    return tabulate(found, as_json, "No endpoint is capped or halted.", columns)


@click.command()
@click.option("--older-than", "older_than_days", type=POSITIVE, metavar="DAYS", required=True)
@project_option
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@by_option
@json_option
@server_option
def prune(as_json: bool, **terms: Any) -> int:
    """Delete old runs, and the datasets that nothing uses. Signed reports are spared."""
    from jurat.errors import counted
    from jurat.reports.figures import some

    with connect() as client:
        found = client.call("POST", "/prune", **terms)
    gone = f"{counted(len(found['runs']), 'run')} and {counted(len(found['datasets']), 'dataset')}"
    lines = [f"{'This would delete' if terms['dry_run'] else 'Deleted'} {gone}."]
    lines += [
        f"{kind.title()}: {some(list(map(str, found[kind])), 200)}." for kind in ("runs", "datasets") if found[kind]
    ]
    lines += [f"Spared as {why}: {some(list(map(str, ids)), 20)}." for why, ids in found["spared"].items()]
    return say(found, as_json, "\n".join(lines))


@click.command()
@click.option("--run", type=RUN, metavar="RUN", help="Its inputs, answers and reasons, and their copies in other runs.")
@click.option("--dataset", type=RUN, metavar="ID", help="Its rows, and the text of every run of it.")
@click.option("--reason", metavar="TEXT", required=True, help="It goes in the audit trail.")
@click.confirmation_option(prompt="This cannot be undone. Erase it?")
@by_option
@json_option
@server_option
def erase(run: int | None, dataset: int | None, as_json: bool, **terms: Any) -> int:
    """Erase a run's or a dataset's text. Hashes, figures and the audit trail remain."""
    one_action(run=run, dataset=dataset)
    if not (run or dataset):
        raise click.UsageError("Say what to erase, with --run or --dataset.")
    with connect(in_person=True) as client:
        found = client.call("POST", f"/runs/{run}/erase" if run else f"/datasets/{dataset}/erase", **terms)
    erased = (
        f" So is the text of these runs: {', '.join(map(str, found['runs']))}."
        if found["runs"] not in ([], [run])
        else ""
    )
    return say(found, as_json, f"It is erased.{erased}")


@click.command()
@project_option
@json_option
@server_option
def datasets(project: str | None, as_json: bool) -> int:
    """List the stored datasets."""
    with connect() as client:
        found = list(client.items("/datasets", project=project))
    return tabulate(
        found, as_json, "There are none.", {"Id": "id", "Name": "name", "Rows": "rows", "SHA-256": "sha256"}
    )


COMMANDS = (doctor, pause, curb, datasets, prune, erase)
