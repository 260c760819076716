"""`jurat init` and `jurat generate`."""

from collections.abc import Iterator
from pathlib import Path
from time import monotonic
from typing import Any

import click

from jurat import InputError
from jurat.spec import REQUIREMENTS
from jurat_cli.connection import POSITIVE, by_option, command, connect, json_option, server_option
from jurat_cli.exits import PASSED, printable
from jurat_cli.printing import print_json

_SCAFFOLD = {
    REQUIREMENTS: """# Requirements

<!-- Replace these with your own: a list, a table, numbered clauses or plain sentences. Then run `jurat generate`. -->

- The assistant replies within 30 seconds.
- Answers are at most 1,000 words long.
- Answers never contain personal data, such as email addresses or card numbers.
""",
    "datasets/example.jsonl": """{"id": "hours", "input": {"prompt": "When are you open?"}}
{"id": "returns", "input": {"prompt": "How do I return an item?"}}
""",
}
_OF_THE_TARGET = ("adapter", "model", "endpoint", "key_env", "import")
_LINE_EVERY = 3


@click.command()
@click.argument("path", default=".", type=click.Path(file_okay=False, path_type=Path))
def init(path: Path) -> int:
    """Start a folder of evaluations, with requirements to edit. It never overwrites a file."""
    try:
        for name in ("datasets", "generated/checks", "generated/rubrics"):
            (path / name).mkdir(parents=True, exist_ok=True)
        for name, text in _SCAFFOLD.items():
            if is_new := not (path / name).exists():
                (path / name).write_text(text, "utf-8")
            click.echo(printable(f"{'Wrote' if is_new else 'Kept'} {path / name}"))
    except OSError as error:
        raise InputError(f"Cannot write in {path} ({error.strerror}). Choose another place.") from None
    click.echo(
        "Write your requirements, then run `jurat generate` there. To try it with no key, add --offline.", err=True
    )
    return PASSED


@click.command()
@click.option("--requirements", default=REQUIREMENTS, show_default=True, metavar="FILE")
@click.option("--adapter", metavar="NAME", help="The kind of target, such as openai_compat, rest or mcp.")
@click.option("--model", metavar="NAME", help="The target's.")
@click.option("--endpoint", metavar="URL", help="The target's.")
@click.option("--key-env", metavar="NAME", help="The variable that holds the target's key.")
@click.option("--import", metavar="FILE", help="The Postman or OpenAPI file by which a rest target is called.")
@click.option("--interface", metavar="FILE", help="A Postman, OpenAPI or MCP file that only describes the target.")
@click.option("--request", metavar="NAME", help="Which request or tool [the first that takes a body].")
@click.option(
    "--target", metavar="YAML", help="Any other settings of the target, such as '{extract: {answer: $.reply}}'."
)
@click.option("--dataset", metavar="FILE", help="Use these rows as the cases.")
@click.option("--judge", metavar="PROVIDER:MODEL", help="Or a judge's YAML mapping [the builder].")
@click.option("--builder", metavar="PROVIDER:MODEL", help="Likewise [JURAT_BUILDER, else the judge, else Anthropic's].")
@click.option("--offline", is_flag=True, help="Go by keywords, and call no model.")
@click.option("--out", default=".", show_default=True, metavar="DIR", help="The pipeline's folder.")
@click.option("--to-db", "as_version", is_flag=True, help="Store a draft version instead of files.")
@click.option("--project", metavar="NAME", help="[the pipeline's, else the folder's name]")
@click.option(
    "--rebuild", multiple=True, metavar="ID", help="Build this requirement again, dropping edits. Repeatable."
)
@click.option("--keep", multiple=True, metavar="ID", help="Its checks still fit its new wording. Repeatable.")
@click.option("--max-cost", type=POSITIVE, metavar="USD", help="Give up at this spend.")
@by_option
@json_option
@server_option
def generate(requirements: str, out: str, as_json: bool, **options: Any) -> int:
    """Build a pipeline from requirements, for you to review. Run again, it rebuilds only what changed."""
    from jurat.builder.models import model_from

    options["target"] = _target(options)
    for role in ("judge", "builder"):
        options[role] = options[role] and model_from(options[role], f"--{role}")
    options |= {name: list(options[name]) for name in ("rebuild", "keep")}
    with connect("own") as client:
        build = client.generate(requirements, out, on_progress=_Progress(), **options)
    if as_json:
        print_json(build)
    else:
        click.echo("\n".join(map(printable, _account(build, out))))
    return PASSED


def _target(options: dict[str, Any]) -> dict[str, Any] | None:
    from jurat.spec import yamlfile

    more = yamlfile.parse(options["target"] or "{}", "--target").value
    if not isinstance(more, dict):
        raise click.UsageError("--target takes a mapping, such as '{params: {temperature: 0}}'.")
    target = {name: value for name in _OF_THE_TARGET if (value := options.pop(name)) is not None} | more
    if options["request"] and target.get("adapter") == "mcp":
        target.setdefault("tool", options["request"])
    elif options["request"] and not options["interface"]:
        target["request"] = options.pop("request")
    return target or None


class _Progress:
    def __init__(self) -> None:
        self._said, self._at = "", monotonic()

    def __call__(self, build: dict[str, Any]) -> None:
        line = "Built {done} of {total} requirements.".format(**build["progress"]) if build["progress"]["total"] else ""
        line = f"Waiting: {build['waiting']}." if build["waiting"] else line
        if line and line != self._said and monotonic() - self._at > _LINE_EVERY:
            self._said, self._at = line, monotonic()
            click.echo(printable(line), err=True)


def _account(build: dict[str, Any], out: str) -> Iterator[str]:
    from jurat.errors import clip
    from jurat.reports.figures import dollars

    report = build["result"]["report"]
    for each in report["requirements"]:
        yield f"{each['id']:<5} {each['status']:<9}{clip(' '.join(each['text'].split()), 100)}"
        yield from (f"{'':15}{line}" for line in _details(each))
    for name, outcome in report["departed"].items():
        fate = "removed" if outcome == "removed" else "edited, so they stay"
        yield f"{name} is no longer a requirement. Its checks were {fate}."
    tested = sum(each["status"] != "untested" for each in report["requirements"])
    calls = sum(each["calls"] for each in build["spend"].values())
    cost = "an unknown cost" if build["cost_usd"] is None else dollars(build["cost_usd"])
    yield ""
    yield f"{tested} of {len(report['requirements'])} requirements have checks. " + (
        f"It took {calls:,} model calls, at {cost}." if calls else "No model was called."
    )
    if any(each.get("offline") for each in build["result"]["pipeline"]["build_meta"]["requirements"]):
        yield "Checks from keywords test only what is named above. Tone, truth and refusals need a build with a model."
    if report["judge_changed"]:
        yield "The judged checks that were kept have not met the new judge. Run `jurat check test`."
    yield from filter(None, [build.get("notice")])
    if version := build["version_id"]:
        yield f"It is version {version}. Review it with `{command(f'pipeline show {version}')}`, then activate it."
    elif build["written"]:
        is_mock = (build["result"]["pipeline"].get("target") or {}).get("adapter") == "mock"
        step = "JURAT_ALLOW_MOCK=1 " * is_mock + command("run" if out == "." else f"run {out}")
        yield f"Wrote {clip(', '.join(build['written'][::-1]), 300)}. Review that, then: {step}"
    else:
        yield "Nothing needed to change."


def _details(requirement: dict[str, Any]) -> Iterator[str]:
    from jurat.errors import clip

    for check in requirement["checks"] if requirement["status"] == "built" else ():
        yield f"{check['name']} ({check['how']}): {clip(check['why'], 160)}"
        yield from (
            f"  gave up on its {each['stage']} stage: {each['errors'][-1]}" for each in check.get("setbacks", ())
        )
    for each in requirement["untested"]:
        part = f' "{clip(each["assertion"], 100)}"' if "assertion" in each else ""
        yield f"Not tested{part}: {clip(each['reason'], 500).rstrip('.')}."
    if requirement["status"] == "stale":
        name = requirement["id"]
        yield f"Its older checks stay, being edited or the best there are. Use --rebuild {name}, or --keep {name}."


COMMANDS = (init, generate)
