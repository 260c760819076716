"""The reference of the commands, as Markdown. `scripts/docs` writes it to docs/cli.md."""

from collections.abc import Iterator

import click

from jurat_cli.main import SECTIONS, jurat


def markdown() -> Iterator[str]:
    yield "# Command reference\n\n`scripts/docs` makes this page from the commands' own help.\n"
    root = click.Context(jurat, info_name="jurat", terminal_width=120)
    for title, commands in SECTIONS.items():
        yield f"\n## {title}\n"
        for command in commands:
            yield from _described(command, root)


def _described(command: click.Command, parent: click.Context) -> Iterator[str]:
    context = click.Context(command, parent, command.name, help_option_names=[])
    if isinstance(command, click.Group):
        for each in command.commands.values():
            yield from _described(each, context)
    elif not command.hidden:
        yield f"\n### {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"


if __name__ == "__main__":
    click.echo("".join(markdown()), nl=False)
