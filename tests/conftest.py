import os
from contextlib import contextmanager

import pytest
from hypothesis import settings

from jurat.calls import endpoint
from jurat_cli.connection import mounted
from jurat_workers.deployment import Deployment
from tests.support.pipelines import write_pipeline
from tests.support.processes import Site
from tests.support.provider import Provider, Reply
from tests.support.services import Postgres, Redis
from tests.support.team import SECRET, Team

Site.forks = True
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    for name in list(os.environ):
        if (
            name.startswith(("JURAT_", "ASSEVRA_", "GITHUB_STEP"))
            or name.lower().endswith("_proxy")
            or name.endswith("_API_KEY")
        ):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def postgres():
    with Postgres("fsync=off") as server:
        yield server


@pytest.fixture
def broker():
    with Redis() as server:
        yield server


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def db_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/jurat.db"
    return request.getfixturevalue("postgres").new_database()


@contextmanager
def _in_process(tmp_path, db_url):
    with Deployment(tmp_path, db_url, None).open("own") as store, mounted(store) as client:
        yield client


@pytest.fixture
def client(tmp_path):
    """The API and the embedded runner, in this process, on SQLite."""
    with _in_process(tmp_path, f"sqlite:///{tmp_path}/jurat.db") as client:
        yield client


@pytest.fixture
def client_on_each_db(tmp_path, db_url):
    with _in_process(tmp_path, db_url) as client:
        yield client


@pytest.fixture
def run(client, tmp_path):
    """Write a pipeline, run it, and give its summary and trials."""

    def run(*arguments, **options):
        summary = client.run(write_pipeline(tmp_path, *arguments, **options))
        return summary, list(client.results(summary["id"]))

    return run


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@pytest.fixture
def cluster(tmp_path, postgres, broker):
    """`jurat serve` and two `jurat worker` processes, on Postgres and Redis."""
    with Site(tmp_path, JURAT_DB_URL=postgres.new_database(), JURAT_BROKER_URL=broker.url) as site:
        yield site.serve(workers=2)


@pytest.fixture(params=["site", "cluster"])
def anywhere(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(endpoint, "_back_off", lambda fault, spent: 0.01)


@contextmanager
def _team(tmp_path, db_url, monkeypatch):
    monkeypatch.setenv("JURAT_SECRET_KEY", SECRET)
    with Deployment(tmp_path / "home", db_url, None).open("all", lasting=True) as store:
        yield Team(store, tmp_path)


@pytest.fixture
def team(tmp_path, monkeypatch):
    """An enforced server in this process, on SQLite."""
    with _team(tmp_path, f"sqlite:///{tmp_path}/home/jurat.db", monkeypatch) as team:
        yield team


@pytest.fixture
def team_on_each_db(tmp_path, db_url, monkeypatch):
    with _team(tmp_path, db_url, monkeypatch) as team:
        yield team


@pytest.fixture
def receiver():
    """Takes webhooks, and answers as its `service` says."""
    with Provider() as server:
        server.service = Reply()
        yield server
