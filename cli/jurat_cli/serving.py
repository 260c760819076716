"""Commands for the long-lived processes and their database."""

import logging

import click


def _log_as_a_service() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    for name in ("jurat_api", "jurat_workers"):
        logging.getLogger(name).setLevel(logging.INFO)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
def serve(host: str, port: int) -> None:
    """Serve the HTTP API. Without a broker it also executes the runs."""
    from jurat_api import server
    from jurat_workers.deployment import Deployment

    _log_as_a_service()
    server.check_exposure(host)
    with Deployment.from_environment().open("all") as store:
        server.serve(store, host, port)


@click.command()
def worker() -> None:
    """Execute runs from the broker's queue. It is one process: start more to scale."""
    from jurat_workers.deployment import Deployment

    _log_as_a_service()
    Deployment.from_environment().work()


@click.command()
def migrate() -> None:
    """Bring the database's schema up to date."""
    from jurat_workers.deployment import Deployment

    Deployment.from_environment().migrate()
    click.echo("The schema is up to date.")


COMMANDS = (serve, worker, migrate)
