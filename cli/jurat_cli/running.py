"""Commands that start and stop runs."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jurat import Conflict, InputError
from jurat.spec import USUAL_NAMES
from jurat_cli import run_options, scoring
from jurat_cli.connection import RUN, command, connect, json_option, mounted, server, server_option
from jurat_cli.exits import PASSED, status_of, stdout_kept_clean
from jurat_cli.printing import print_json

if TYPE_CHECKING:
    from jurat import Client, Config


@dataclass
class Output:
    """How a run is followed and shown."""

    detach: bool
    as_json: bool
    quiet: bool
    pass_k: int | None
    config: Callable[[], "Config"] | None = None  # for a dataset's run
    again: str = ""  # its options that a resume needs too

    @classmethod
    def take(cls, options: dict[str, Any]) -> "Output":
        return cls(*(options.pop(name) for name in ("detach", "as_json", "quiet", "pass_k")))


@click.command()
@click.argument("spec", required=False)
@click.option("--spec", "spec_option", metavar="FILE", help="The same as SPEC.")
@click.option("--resume", type=RUN, metavar="RUN", help="Finish a run: do what is missing, and retry its errors.")
@run_options.shared
@scoring.dataset_options
def run(spec: str | None, spec_option: str | None, resume: int | None, **options: Any) -> int:
    """Run a pipeline [jurat.yaml], or score a --dataset of recorded rows, and print the scorecards.

    The options from --dataset on override .jurat.yml. Of them, a pipeline takes only the two for a baseline.
    """
    given = {name: options.pop(name, None) for name in (*scoring.TERMS, *scoring.AFTERWARDS)}
    used = {name for name, value in given.items() if value not in (None, ())}
    output, spec_given = Output.take(options), spec or spec_option
    stored = options["pipeline_version"] or options["pipeline_name"]
    switches = ("review", "early_stopping")
    fixed = {name for name, value in options.items() if value or (value is False and name in switches)}
    fixed = (fixed - {"max_cost", "trigger", "by", "seed", "labels"}) | (used & set(scoring.TERMS))
    if sum(map(bool, (spec, spec_option, resume, stored))) > 1 or (resume and fixed):
        raise click.UsageError("Give one pipeline, or --resume alone: only a run's --max-cost can be changed.")
    for_a_dataset = used - {"gate", "baseline", "fail_on_regression"}
    if (spec_given or stored) and for_a_dataset:
        raise click.UsageError("Give a pipeline, or --dataset and its options. A pipeline has its own settings.")
    given["label"] = options["labels"][-1] if options["labels"] else None
    output.again = scoring.repeated(given)
    output.config = cache(lambda: scoring.configured(given, output.pass_k))
    if resume:
        return see_through(partial(_resume, resume, options, output.config), output)
    if spec_given or stored or (not for_a_dataset and (_usual_pipeline(Path()) or not output.config().get("dataset"))):
        gate = {True: "last_done", False: "none", None: None}[given["fail_on_regression"]]
        options["regression_against"], output.config, output.again = given["baseline"] or gate, None, ""
        return _start(None if stored else pipeline_file(spec_given), output, options)
    options["labels"] = [
        each for each in options["labels"] if re.fullmatch(r"\w[\w./-]{0,62}=.{0,200}", each, re.ASCII)
    ]
    return _start(scoring.pipeline_of(output.config(), given["dataset"], given["adapter"]), output, options)


@click.command()
@click.argument("run_id", metavar="RUN", type=RUN)
@click.argument("spec", required=False)
@click.option("--spec", "spec_option", metavar="FILE", help="The same as SPEC.")
@run_options.shared
def rescore(run_id: int, spec: str | None, spec_option: str | None, **options: Any) -> int:
    """Score a run's stored answers with a pipeline's checks [jurat.yaml]. No target is called."""
    stored = not (spec or spec_option) and (options["pipeline_version"] or options["pipeline_name"])
    output = Output.take(options)
    return _start(None if stored else pipeline_file(spec, spec_option), output, options | {"rescore_of": run_id})


def _resume(run_id: int, options: dict[str, Any], config: Callable[[], "Config"], client: "Client") -> dict[str, Any]:
    if (summary := client.summary(run_id))["rows"]:
        scoring.check_resume(summary, config())
    elif options["labels"]:
        raise click.UsageError("A run keeps the labels that it began with. Leave --label out.")
    return client.resume(run_id, max_cost=options["max_cost"], by=options["by"])


def _start(pipeline: Path | dict[str, Any] | None, output: Output, given: dict[str, Any]) -> int:
    from jurat_cli import display

    options = run_options.as_request(given)
    if not options.pop("dry_run"):
        commit = _commit(pipeline.parent if isinstance(pipeline, Path) else Path())
        return see_through(lambda client: client.start(pipeline, git_commit=commit, **options), output)
    with connect() as client:
        (print_json if output.as_json else display.print_estimate)(client.estimate(pipeline, **options))
    return PASSED


def see_through(begin: Callable[["Client"], dict[str, Any]], output: Output) -> int:
    with connect("none" if output.detach else "own") as client:
        if output.detach:
            return _detach(begin(client), output.as_json)
        with stdout_kept_clean():
            summary = follow(client, begin(client))
            if output.config and summary["rows"] and summary["state"] == "complete":
                status = scoring.conclude(client, summary, output.config())
            else:
                status = status_of(summary)
                scoring.append_step_summary(lambda: b"".join(client.export(summary["id"], "md")))
        if output.quiet and not output.as_json:
            click.echo(summary["decision"])
        else:
            show(client, summary, output.as_json, output.pass_k, output.again)
    return status


@click.command()
@click.argument("run_id", metavar="RUN", type=RUN)
@json_option
@server_option
def cancel(run_id: int, as_json: bool) -> int:
    """Stop a run. Its results are kept, and it can be resumed."""
    with connect() as client:
        summary = client.cancel(run_id)
    if as_json:
        print_json(summary)
    else:
        click.echo(f"Run {run_id} is cancelled. `{command(f'run --resume {run_id}')}` would finish it.")
    return PASSED


@click.command()
@click.option("--out-dir", type=click.Path(file_okay=False, path_type=Path), help="For its pipeline and reports.")
@click.option("--wait", is_flag=True, help="Keep the service up until Ctrl-C, so that its pipeline can be run again.")
def demo(out_dir: Path | None, wait: bool) -> int:
    """Evaluate three versions of a bundled service. It needs no key and no server."""
    from jurat_cli.demo import run_demo

    run_demo(out_dir, wait=wait)
    return PASSED


def follow(client: "Client", summary: dict[str, Any]) -> dict[str, Any]:
    """Show progress until the run stops. Ctrl-C pauses it."""
    from jurat_cli.progress import Progress

    try:
        with Progress(summary) as progress:
            return client.wait(summary["id"], on_progress=progress.update)
    except KeyboardInterrupt:
        try:
            return client.pause(summary["id"])
        except Conflict:  # it finished first
            return client.summary(summary["id"])


def show(client: "Client", summary: dict[str, Any], as_json: bool, pass_k: int | None = None, again: str = "") -> None:
    from jurat_cli import display

    card = next(iter(summary["targets"].values()))
    repeated = "reliability" not in card and any(each["repeated"] for each in card["dimensions"])
    if summary["decision"] and (repeated or summary["pairwise"]):
        summary = client.summary(summary["id"], pass_k=pass_k or 2)
    if as_json:
        print_json(summary)
    else:
        display.print_run(client, summary)
    display.print_next_step(summary, with_reason=as_json, options=again)


def pipeline_file(given: str | None, again: str | None = None) -> Path:
    if given and again:
        raise click.UsageError("Give one pipeline: SPEC or --spec.")
    path = Path(given or again or ".")
    if not path.is_dir():
        return path
    if found := _usual_pipeline(path):
        return found
    raise InputError(f"There is no jurat.yaml in {path.absolute()}. Name a pipeline or --dataset, or try `jurat demo`.")


def _usual_pipeline(folder: Path) -> Path | None:
    return next((folder / name for name in USUAL_NAMES if (folder / name).exists()), None)


def _commit(folder: Path) -> str | None:
    try:
        found = subprocess.run(
            ["git", "rev-parse", "--verify", "-q", "HEAD"], cwd=folder, capture_output=True, text=True
        )
    except OSError:
        return None
    return found.stdout.strip() or None


def _detach(summary: dict[str, Any], as_json: bool) -> int:
    run_id = summary["id"]
    if not server() and not os.environ.get("JURAT_BROKER_URL"):
        _run_in_background(run_id)
    if as_json:
        print_json(summary)
    else:
        click.echo(run_id)
    click.echo(f"Run {run_id} is queued. Follow it with `{command(f'status {run_id} --wait')}`.", err=True)
    return PASSED


def _run_in_background(run_id: int) -> None:
    """With no worker to hand the run to, start a process that outlives this one."""
    from jurat_workers.deployment import Deployment

    logs = Deployment.from_environment().home / "logs"
    logs.mkdir(parents=True, exist_ok=True)
    with (logs / f"run_{run_id}.log").open("ab") as log:
        arguments = [sys.executable, "-P", "-m", "jurat_cli", "execute", str(run_id)]
        subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)


@click.command(hidden=True)
@click.argument("run_id", type=RUN)
def execute(run_id: int) -> None:
    """The background half of `run --detach`. Unlike a resume, it respects a cancel that came first."""
    from jurat_models import runs
    from jurat_workers.deployment import Deployment

    with Deployment.from_environment().open("own") as store, mounted(store) as client:
        runs.take_up(store, run_id)
        show(client, follow(client, client.summary(run_id)), as_json=False)


COMMANDS = (run, rescore, cancel, demo, execute)
