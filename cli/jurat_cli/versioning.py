"""`jurat pipeline`: stored versions."""

from pathlib import Path
from typing import Any

import click

from jurat_cli.connection import RUN, by_option, command, connect, json_option, project_option, server_option
from jurat_cli.exits import PASSED, printable
from jurat_cli.printing import print_json, say, tabulate
from jurat_cli.running import pipeline_file

_version = click.argument("version_id", metavar="VERSION", type=RUN)


@click.group()
def pipeline() -> None:
    """Store versions of a pipeline, and choose the one that runs."""


def _named(version: dict[str, Any]) -> str:
    return "Version {id} ({name} v{number} in {project})".format(**version)


@pipeline.command("import")
@click.argument("spec", required=False)
@click.option("--spec", "spec_option", metavar="FILE", help="The same as SPEC.")
@click.option("--project", metavar="NAME", help="[the file's `project`]")
@by_option
@json_option
@server_option
def import_(spec: str | None, spec_option: str | None, project: str | None, by: str | None, as_json: bool) -> int:
    """Validate a pipeline [jurat.yaml], and store it with its files and datasets as a draft."""
    with connect() as client:
        version = client.import_pipeline(pipeline_file(spec, spec_option), project=project, by=by)
    step = (
        f"pipeline activate {version['id']}"
        if version["status"] != "active"
        else f"run --pipeline-version {version['id']}"
    )
    state = "a draft" if version["status"] == "draft" else version["status"]
    return say(version, as_json, f"{_named(version)} is {state}. Next: {command(step)}")


@pipeline.command("list")
@project_option
@click.option("--status", type=click.Choice(["draft", "active", "archived"]))
@json_option
@server_option
def list_(project: str | None, status: str | None, as_json: bool) -> int:
    """List versions, newest first."""
    with connect() as client:
        found = list(client.versions(project=project, status=status))
    columns: dict[str, Any] = {"Version": "id", "Project": "project", "Pipeline": "{0[name]} v{0[number]}".format}
    columns |= {
        "Status": "status",
        "Hash": lambda each: each["sha256"][:12],
        "By": "created_by",
        "Imported (UTC)": "created_at",
    }
    return tabulate(found, as_json, "There are no such versions. Store one with `jurat pipeline import`.", columns)


@pipeline.command()
@_version
@json_option
@server_option
def show(version_id: int, as_json: bool) -> int:
    """Show a version."""
    from jurat.spec.yamlfile import dump

    with connect() as client:
        version = client.version(version_id)
    facts = [f"{_named(version)}: {version['status']}", f"SHA-256 {version['sha256']}"]
    facts += [
        f"{verb.title()} {version[f'{key}_at']} by {version[f'{key}_by'] or 'no one named'}"
        for verb, key in (("imported", "created"), ("activated", "activated"))
        if version[f"{key}_at"]
    ]
    facts += [f"File {path}" for path in version["files"]]
    facts += [f"Dataset {path}: {each['rows']:,} rows, id {each['id']}" for path, each in version["datasets"].items()]
    return say(
        version, as_json, "".join(f"# {printable(each)}\n" for each in facts) + dump(version["pipeline"]).rstrip()
    )


@pipeline.command()
@_version
@by_option
@json_option
@server_option
def activate(version_id: int, by: str | None, as_json: bool) -> int:
    """Let a version run, and archive the one that was active."""
    with connect(in_person=True) as client:
        version = client.activate(version_id, by=by)
    return say(
        version, as_json, f"{_named(version)} is active. Next: {command(f'run --pipeline-version {version_id}')}"
    )


@pipeline.command()
@_version
@by_option
@json_option
@server_option
def archive(version_id: int, by: str | None, as_json: bool) -> int:
    """Keep a version from running."""
    with connect(in_person=True) as client:
        version = client.archive(version_id, by=by)
    return say(version, as_json, f"{_named(version)} is archived.")


@pipeline.command()
@_version
@json_option
@server_option
def delete(version_id: int, as_json: bool) -> int:
    """Delete a draft."""
    with connect() as client:
        version = client.delete_draft(version_id)
    return say(version, as_json, f"{_named(version)} is deleted.")


@pipeline.command()
@click.argument("before", type=RUN)
@click.argument("after", type=RUN)
@json_option
@server_option
def diff(before: int, after: int, as_json: bool) -> int:
    """Show what differs between two versions."""
    with connect() as client:
        changes = client.diff(before, after)
    if as_json:
        print_json(changes)
    else:
        click.echo(printable("\n".join(each["diff"] for each in changes) or "They are the same.", keep="\n\t"))
    return PASSED


@pipeline.command()
@_version
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="[version_N]")
@server_option
def export(version_id: int, out: Path | None) -> int:
    """Write a version back to files. It never overwrites one."""
    with connect() as client:
        for path in client.export_version(version_id, out or f"version_{version_id}"):
            click.echo(printable(str(path)))
    return PASSED
