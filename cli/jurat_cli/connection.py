"""Reaching the API: over HTTP if a server is named, else inside this process."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jurat_cli import logins

if TYPE_CHECKING:
    from jurat import Client
    from jurat_models.store import Store
    from jurat_workers.deployment import Executes


def _remember(context: click.Context, _: click.Parameter, url: str | None) -> None:
    if url:
        context.meta["jurat.server"] = url


# Accepted before the command's name or after it.
server_option = click.option(
    "--server", metavar="URL", expose_value=False, callback=_remember, help="A Jurat server [JURAT_SERVER]."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
target_option = click.option(
    "--target", "targets", multiple=True, metavar="GLOB", help="Only these targets. Repeatable."
)
config_option = click.option(
    "--config", metavar="FILE", help='The config [.jurat.yml, here or above]; "none" for none.'
)
by_option = click.option("--by", metavar="NAME", help="Who you are, where there is no login.")
project_option = click.option("--project", metavar="NAME", help="Only this project's.")
limit_option = click.option("--limit", type=click.IntRange(min=1), default=20, show_default=True)
label_filter = click.option("--label", "labels", multiple=True, metavar="NAME=VALUE", help="Only those with it.")
RUN = click.IntRange(min=1)
POSITIVE = click.FloatRange(0, min_open=True)
FILE = click.Path(dir_okay=False, path_type=Path)


def stacked(*options: Callable[[Any], Any]) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """Several options as one decorator."""
    return lambda command: reduce(lambda wrapped, option: option(wrapped), reversed(options), command)


def pairs(option: str, written: Iterable[str]) -> dict[str, str]:
    if wrong := [each for each in written if "=" not in each]:
        raise click.UsageError(f'{option} takes NAME=VALUE, not "{wrong[0]}".')
    return dict(each.partition("=")[::2] for each in written)


def server() -> str | None:
    return click.get_current_context().meta.get("jurat.server") or os.environ.get("JURAT_SERVER") or None


def command(words: str) -> str:
    """A command for the user to type next, aimed at the same place as this one."""
    url = click.get_current_context().meta.get("jurat.server")
    return f"jurat {words}" + (f" --server {url}" if url else "")


@contextmanager
def connect(executes: "Executes" = "none", *, in_person: bool = False) -> Iterator["Client"]:
    """JURAT_TOKEN comes before a saved login, except for what only a person may do."""
    if url := server():
        from jurat import Client

        login = logins.saved(url) if in_person or not os.environ.get("JURAT_TOKEN") else None
        with Client(url, login) as client:
            yield client
    else:
        from jurat_workers.deployment import Deployment

        with Deployment.from_environment().open(executes) as store, mounted(store) as client:
            yield client


def mounted(store: "Store") -> "Client":
    from jurat import Client
    from jurat_api.app import create_app
    from jurat_api.mode import Mode
    from jurat_cli.mount import Mount

    return Client(
        "http://localhost", "operator", transport=Mount(create_app(store, Mode.from_environment(operator=True)))
    )
