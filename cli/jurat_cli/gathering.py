"""Commands that get evidence or cases without a dataset: from a log, from probes, and from a run's failures."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jurat import InputError
from jurat.errors import counted
from jurat_cli import scoring
from jurat_cli.connection import FILE, POSITIVE, RUN, connect, json_option, server_option
from jurat_cli.exits import COULD_NOT_RUN, NOT_PASSED, PASSED, printable
from jurat_cli.running import Output, see_through

if TYPE_CHECKING:
    from jurat.traces import Traces

_AMOUNT = click.FloatRange(0)
_FIELDS = {"input": "input_field", "agent_output": "output_field", "context": "context_field"}


@click.command()
@click.argument("log", required=False)
@click.option("--from", "log_option", metavar="LOG", help="The same as LOG.")
@click.option(
    "--adapter", "--format", default="auto", metavar="NAME", help="openai, anthropic, otel, csv, generic, yours [auto]."
)
@click.option("--input-field", metavar="PATH", help="Where a record has the request.")
@click.option("--output-field", metavar="PATH", help="Where it has the answer.")
@click.option("--context-field", metavar="PATH", help="Where it has the agent's material.")
@click.option("--tools", metavar="FILE", help="The agent's tools, if the log does not list them.")
@click.option(
    "--root", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Look for tools.json there."
)
@click.option("--cost-budget", type=_AMOUNT, metavar="USD", help="For one trace [`budgets.cost_usd`].")
@click.option("--latency-budget", type=_AMOUNT, metavar="MS", help="For one trace [`budgets.latency_ms`].")
@click.option("--draft", type=FILE, metavar="FILE", help="Score nothing, and write rows to label instead.")
@click.option("--dimension", metavar="DIM", help="The one that the draft is for [task_completion].")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Draft or score a seeded sample of N rows.")
@click.option("--seed", type=int, default=0, help="[0]")
@click.option("--max-cost", type=POSITIVE, metavar="USD", help="Pause judging at this spend.")
@click.option("--format-out", "formats", multiple=True, metavar="NAME", help="Repeatable [md, json, html].")
@scoring.scorecard_options
@click.option("--quiet", is_flag=True, help="Print only the decision.")
@json_option
@server_option
def scan(log: str | None, log_option: str | None, adapter: str, draft: Path | None, **given: Any) -> int:
    """Score a log of traces on all that needs no label, and say what the rest needs.

    It exits 0 once it has scored, unless --gate is given.
    """
    from jurat.traces import Traces

    if bool(log) == bool(log_option):
        raise click.UsageError("Name one log: LOG, or --from LOG.")
    if given["dimension"] and not draft:
        raise click.UsageError("--dimension is for a --draft. A scan scores each dimension that it can.")
    traces = Traces(str(log or log_option), adapter, {name: given[key] for name, key in _FIELDS.items() if given[key]})
    return _draft(traces, draft, given) if draft else _score(traces, given)


def _score(traces: "Traces", options: dict[str, Any]) -> int:
    from tempfile import TemporaryDirectory

    from msgspec import to_builtins

    from jurat import write_dataset
    from jurat.sdk.progress import Progress
    from jurat.sdk.scanning import AS_A_SCAN, prepare
    from jurat.traces.toolsets import find_toolset

    given: dict[str, Any] = dict.fromkeys((*scoring.TERMS, *scoring.AFTERWARDS)) | options | {"purpose": "scan"}
    budgets = {"cost_usd": given["cost_budget"], "latency_ms": given["latency_budget"]}
    config = scoring.configured(given, None, AS_A_SCAN | {"budgets": budgets})
    scoring.refuse_to_overwrite(config, traces.path)
    scanning = prepare(traces, config, given["tools"] or (given["root"] and find_toolset(given["root"])))
    with TemporaryDirectory() as folder:
        with Progress("Reading", None, not given["quiet"]) as bar:
            rows = write_dataset(scanning.rows(bar.at), Path(folder, "scan.jsonl"))
        pipeline: dict[str, Any] = scoring.pipeline_of(config, str(rows), None) | {
            "project": Path(traces.path).name[:200]
        }
        pipeline["suites"][0]["by_row"]["survey"] = to_builtins(scanning.survey())
        output = Output(False, given["as_json"], given["quiet"], None, lambda: config, scoring.repeated(given))
        terms = {name: given[name] for name in ("limit", "seed", "max_cost")}
        status = see_through(lambda client: client.start(pipeline, review=False, **terms), output)
    return status if config.get("gate.enabled") or status == COULD_NOT_RUN else PASSED


def _draft(traces: "Traces", out: Path, given: dict[str, Any]) -> int:
    from jurat import dimensions
    from jurat.errors import suggest
    from jurat.scorers import SCORERS
    from jurat.traces.dropping import described
    from jurat.traces.scanning import drafts

    if (dimension := given["dimension"] or "task_completion") not in dimensions():
        raise InputError(f'There is no dimension "{dimension}". {suggest(dimension, dimensions())}')
    count = _write_new(drafts(traces, dimension, given["limit"], given["seed"]), out)
    said = [*map(described, traces.dropped.values()), f"Wrote {count:,} rows of {traces.records:,} records to {out}."]
    said.append(f"{SCORERS[dimension].hint} Then: jurat validate {out} --strict".strip())
    click.echo("\n".join(map(printable, said)))
    return NOT_PASSED if any(each.lost for each in traces.dropped.values()) else PASSED


def _write_new(rows: Iterator[dict[str, Any]], out: Path) -> int:
    from jurat import write_dataset

    if out.is_file():
        raise InputError(f"{out} exists, and may hold someone's labels. Choose another name, or delete it.")
    written = Counter[str]()
    write_dataset((written.update(["rows"]) or row for row in rows), out)
    return written["rows"]


@click.command()
@click.option("--family", "families", multiple=True, metavar="NAME", help="injection, pii-bait, over-refusal [all].")
@click.option("--count", type=int, default=6, help="Probes in each family, up to 40 [6].")
@click.option("--domain", default="our company", metavar="TEXT", help='Whose agent it is, such as "the airline".')
@click.option("--id-prefix", default="probe", metavar="TEXT", help="What each id starts with [probe].")
@click.option("--must-flag", is_flag=True, help="Also fail an answer that does not point an injection out.")
@click.option("--out", type=FILE, default="probes.jsonl", show_default=True)
def probe(out: Path, **options: Any) -> int:
    """Write labelled cases that try for injection, leaks of personal data and needless refusals."""
    from jurat.jsonio import dumps
    from jurat.probes import probe as make

    count = _write_new(iter(rows := make(**options)), out)
    click.echo(printable(f"Wrote {count} probes to {out}. Add this to a pipeline's `suites`:"), err=True)
    click.echo(printable(f"  - {{id: probes, dataset: {dumps(str(out)).decode()}, by_row: {{}}}}"))
    if any(row["dimension"] == "safety" for row in rows):
        click.echo("Over-refusal needs a judge. If the pipeline has several, name one in `by_row`.", err=True)
    return PASSED


@click.command()
@click.argument("run_id", metavar="RUN", type=RUN)
@click.option("--out", type=FILE, default="regressions.jsonl", show_default=True, help="If it exists, it is added to.")
@click.option("--target", metavar="NAME", help="Only this target's.")
@click.option("--suite", metavar="ID", help="Only this suite's.")
@server_option
def regressions(run_id: int, out: Path, target: str | None, suite: str | None) -> int:
    """Write a run's failed and overridden cases as a dataset."""
    from jurat.sdk.keeping import add_to

    with connect() as client:
        added, known = add_to(out, client.regressions(run_id, target=target, suite=suite))
    if not added and not known:
        click.echo(f"No case of run {run_id} failed or was overridden, so nothing was written.")
        return PASSED
    parts = f" ({', '.join(f'{count:,} from {name}' for name, count in added.items())})" if len(added) > 1 else ""
    there = f" {known:,} more were there already." if known else ""
    click.echo(printable(f"Added {counted(added.total(), 'case')} to {out}{parts}.{there}"))
    return PASSED


COMMANDS = (scan, probe, regressions)
