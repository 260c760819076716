"""Commands for the long-lived processes and their database."""

import os

import click

from jurat import InputError

_host = click.option("--host", default="127.0.0.1", show_default=True)
_port = click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)


@click.command()
@_host
@_port
def serve(host: str, port: int) -> None:
    """Serve the API and the web app. Without a broker it also executes the runs."""
    from jurat import logs
    from jurat_api import server
    from jurat_api.mode import Mode
    from jurat_workers.deployment import Deployment

    logs.as_a_service("api")
    mode = Mode.from_environment()
    server.check_exposure(mode, host)
    with Deployment.from_environment().open("all", lasting=True) as store:
        server.serve(store, mode, host, port)


@click.command()
@click.option("--slots", type=click.IntRange(1, 1024), help="Chunks to hold at once [128, or to suit --max-calls].")
@click.option("--max-calls", type=click.IntRange(min=1), metavar="N", help="Calls in flight, shared among its models.")
def worker(slots: int | None, max_calls: int | None) -> None:
    """Execute runs from the broker's queue. It is one process: start more to scale."""
    from jurat import logs
    from jurat_workers.deployment import Deployment
    from jurat_workers.runner import Capacity

    logs.as_a_service("worker")
    Deployment.from_environment().work(Capacity(slots, max_calls) if slots else Capacity.for_calls(max_calls))


@click.command("sandbox-worker")
@click.option("--concurrency", type=click.IntRange(1, 256), help="Batches at once [the number of cores, at least 2].")
def sandbox_worker(concurrency: int | None) -> None:
    """Run generated checks from the broker's sandbox queue. It takes JURAT_BROKER_URL, and no other secret."""
    from jurat import logs
    from jurat_sandbox import worker

    logs.as_a_service("sandbox-worker")
    try:
        worker.serve(os.environ.get("JURAT_BROKER_URL"), concurrency)
    except worker.CannotStart as error:
        raise InputError(str(error)) from None


@click.command()
@_host
@_port
@click.option("--workers", type=click.IntRange(1, 256), default=2, show_default=True)
@click.option("--sandbox-workers", type=click.IntRange(0, 256), default=1, show_default=True)
def up(host: str, port: int, workers: int, sandbox_workers: int) -> int:
    """Migrate, then keep the server and its workers running on this machine. It needs the two URLs."""
    from jurat import logs
    from jurat_api.mode import Mode
    from jurat_api.server import check_exposure
    from jurat_cli import supervising
    from jurat_workers.deployment import Deployment

    if missing := [name for name in ("JURAT_DB_URL", "JURAT_BROKER_URL") if not os.environ.get(name)]:
        raise InputError(f"Set {' and '.join(missing)}. To do without Postgres and Redis, use `jurat serve`.")
    logs.as_a_service("up")
    check_exposure(Mode.from_environment(), host)
    Deployment.from_environment().migrate()
    return supervising.keep_running(supervising.services(host, port, workers, sandbox_workers))


@click.command()
def migrate() -> None:
    """Bring the database's schema up to date."""
    from jurat_workers.deployment import Deployment

    Deployment.from_environment().migrate()
    click.echo("The schema is up to date.")


COMMANDS = (up, serve, worker, sandbox_worker, migrate)
