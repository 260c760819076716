"""Reaching the API: over HTTP if a server is named, else inside this process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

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
RUN = click.IntRange(min=1)


def server() -> str | None:
    return click.get_current_context().meta.get("jurat.server") or os.environ.get("JURAT_SERVER") or None


def command(words: str) -> str:
    """A command for the user to type next, aimed at the same place as this one."""
    url = click.get_current_context().meta.get("jurat.server")
    return f"jurat {words}" + (f" --server {url}" if url else "")


@contextmanager
def connect(executes: "Executes" = "none") -> Iterator["Client"]:
    if server():
        from jurat import Client

        with Client(server()) as client:
            yield client
    else:
        from jurat_workers.deployment import Deployment

        with Deployment.from_environment().open(executes) as store, mounted(store) as client:
            yield client


def mounted(store: "Store") -> "Client":
    from jurat import Client
    from jurat_api.app import create_app
    from jurat_cli.mount import Mount

    return Client("http://localhost", transport=Mount(create_app(store, operator=True)))
