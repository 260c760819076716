"""Choosing the database and the queue from the environment. Two URLs are all that scaling out needs."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sqlalchemy import URL

from jurat.errors import InputError
from jurat_models import schema
from jurat_models.store import Store
from jurat_workers.courier import Courier
from jurat_workers.local import LocalQueue
from jurat_workers.runner import Capacity

# Without a broker, which runs does this process execute?
Executes = Literal["all", "own", "none"]


@dataclass(frozen=True)
class Deployment:
    home: Path
    db_url: str
    broker_url: str | None

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> "Deployment":
        home = Path(environment.get("JURAT_HOME") or ".jurat").expanduser().absolute()
        embedded = URL.create("sqlite", database=str(home / "jurat.db")).render_as_string()
        return cls(home, environment.get("JURAT_DB_URL") or embedded, environment.get("JURAT_BROKER_URL") or None)

    @contextmanager
    def open(self, executes: Executes, *, lasting: bool = False) -> Iterator[Store]:
        """A `lasting` process sends webhooks as they come due, and any other only as it ends."""
        with ExitStack() as stack:
            store = stack.enter_context(
                closing(Store(self.db_url, standalone=not self.broker_url and executes != "all"))
            )
            schema.prepare(store)
            store.home = self.home
            courier = stack.enter_context(closing(Courier(store)))
            if lasting:
                courier.start()
            if self.broker_url:
                from jurat_workers.broker import CeleryQueue

                store.broker_url = self.broker_url
                store.publish = stack.enter_context(closing(CeleryQueue(self.broker_url))).publish
            elif executes != "none":
                store.publish = stack.enter_context(closing(LocalQueue(store))).publish
            yield store

    def work(self, capacity: Capacity) -> None:
        """Serve the `runs` queue."""
        if not self.broker_url:
            raise InputError("A worker needs JURAT_BROKER_URL, and the same JURAT_DB_URL as the server.")
        from jurat_workers.broker import CeleryQueue

        with self.open("none", lasting=True) as store:
            CeleryQueue(self.broker_url).serve(store, capacity)

    def migrate(self) -> None:
        with closing(Store(self.db_url)) as store:
            schema.prepare(store, upgrade=True)
