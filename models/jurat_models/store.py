"""The database, and the unit of work: commit first, publish second."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import URL, Connection, exc, make_url

from jurat.errors import InputError, Unavailable
from jurat_models import dialects

log = logging.getLogger(__name__)


class Wake(NamedTuple):
    """A call for some worker to claim a chunk, or a build. Losing or repeating one does no harm."""

    id: int
    urgent: bool = False
    is_build: bool = False


@dataclass
class Work:
    db: Connection
    wakes: list[Wake] = field(default_factory=list)


class Store:
    def __init__(self, url: str, *, standalone: bool = False) -> None:
        """With `standalone`, the runs started here are this process's own, and workers leave them alone."""
        self.url = _parse(url)
        self.standalone = standalone
        self.home = Path(".jurat").absolute()  # where report files and this machine's keys are kept
        self.has_written = False
        self.own_runs: set[int] = set()
        self.check_schema: Callable[[Connection], None] = lambda db: None
        self.broker_url: str | None = None
        self.publish: Callable[[Sequence[Wake]], None] = lambda wakes: None
        # SQLite has one writer anyway, and its own wait for the lock is a poll with long sleeps.
        self._one_writer = threading.Lock() if self.url.get_backend_name() == "sqlite" else nullcontext()
        try:
            self._engine = dialects.open_engine(self.url)
        except OSError as error:
            raise Unavailable(f"Cannot create the database's folder ({error}). Check JURAT_HOME.") from None

    @property
    def has_broker(self) -> bool:
        """And so sandbox workers. Otherwise generated checks are jailed on this machine."""
        return self.broker_url is not None

    @property
    def place(self) -> str:
        return self.url.set(query={}).render_as_string(hide_password=True)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._transaction(writing=False) as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[Work]:
        with self._one_writer, self._transaction(writing=True) as db:
            self.check_schema(db)
            work = Work(db)
            yield work
        self.has_written = True
        if work.wakes:
            try:
                self.publish(work.wakes)
            except Exception as error:  # the chunks are committed, so a sweep will send them again
                log.warning("Cannot reach the broker (%s). The work starts when it is back.", error)

    def adopt(self, run_id: int) -> None:
        if self.standalone:
            self.own_runs.add(run_id)

    def scrub(self) -> None:
        with self._one_writer:
            dialects.scrub(self._engine)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[Connection]:
        try:
            with self._engine.begin() as db:
                dialects.begin(db, writing=writing)
                yield db
        except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError, self._driver_fault) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise Unavailable(f"Cannot use the database at {self.place}: {cause}") from error

    @property
    def _driver_fault(self) -> type[Exception]:
        """What the driver raises during a COPY, which SQLAlchemy does not see."""
        return self._engine.dialect.loaded_dbapi.OperationalError


def _parse(text: str) -> URL:
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        url = None
    if url and url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url and url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise InputError("JURAT_DB_URL must look like postgresql://user@host/name or sqlite:///path/to/file.db.")
