"""Printing what the API gives: as JSON, or as a plain table or sentence."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import click

from jurat_cli.exits import PASSED, printable

Item = Mapping[str, Any]


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def say(item: Item, as_json: bool, sentence: str) -> int:
    if as_json:
        print_json(item)
    else:
        click.echo(printable(sentence, keep="\n"))
    return PASSED


def tabulate(
    items: Iterable[Item], as_json: bool, if_none: str, columns: Mapping[str, str | Callable[[Item], Any]]
) -> int:
    """`columns` maps each heading to an item's key, or to a function of the item."""
    if as_json:
        print_json(list(items))
    elif rows := [[_cell(key, item) for key in columns.values()] for item in items]:
        from jurat_cli.display import print_table

        print_table(columns, rows, right=())
    else:
        click.echo(if_none, err=True)
    return PASSED


def _cell(key: str | Callable[[Item], Any], item: Item) -> str:
    value = key(item) if callable(key) else item[key]
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value and isinstance(key, str) and (key == "at" or key.endswith("_at")):
        return str(value)[:19].replace("T", " ")
    if isinstance(value, dict):
        value = [f"{name}={each}" for name, each in value.items()]
    return "-" if value in (None, []) else ", ".join(value) if isinstance(value, list) else str(value)


def one_action(**given: Any) -> None:
    if len(chosen := [f"--{name.replace('_', '-')}" for name, value in given.items() if value is not None]) > 1:
        raise click.UsageError(f"Give only one of {' and '.join(chosen)}.")
