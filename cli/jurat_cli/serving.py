"""Commands for the long-lived processes and their database."""

import logging
import os

import click

from jurat import InputError


def _log_as_a_service() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    for name in ("jurat_api", "jurat_workers", "jurat_sandbox"):
        logging.getLogger(name).setLevel(logging.INFO)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
def serve(host: str, port: int) -> None:
    """Serve the HTTP API. Without a broker it also executes the runs."""
    from jurat_api import server
    from jurat_api.mode import Mode
    from jurat_workers.deployment import Deployment

    _log_as_a_service()
    mode = Mode.from_environment()
    server.check_exposure(mode, host)
    with Deployment.from_environment().open("all", lasting=True) as store:
        server.serve(store, mode, host, port)


@click.command()
def worker() -> None:
    """Execute runs from the broker's queue. It is one process: start more to scale."""
    from jurat_workers.deployment import Deployment

    _log_as_a_service()
    Deployment.from_environment().work()


@click.command("sandbox-worker")
@click.option("--concurrency", type=click.IntRange(1, 256), help="Batches at once [the number of cores, at least 2].")
def sandbox_worker(concurrency: int | None) -> None:
    """Run generated checks from the broker's sandbox queue. It takes JURAT_BROKER_URL, and no other secret."""
    from jurat_sandbox import worker

    _log_as_a_service()
    try:
        worker.serve(os.environ.get("JURAT_BROKER_URL"), concurrency)
    except worker.CannotStart as error:
        raise InputError(str(error)) from None


@click.command()
def migrate() -> None:
    """Bring the database's schema up to date."""
    from jurat_workers.deployment import Deployment

    Deployment.from_environment().migrate()
    click.echo("The schema is up to date.")


COMMANDS = (serve, worker, sandbox_worker, migrate)
