"""Storing a dataset once, and reading its rows back."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

from sqlalchemy import Connection, Text, bindparam, cast, func, select, update

from jurat import jsonio
from jurat.datasets import Line, digest, read_rows
from jurat.datasets.ids import SeenIds, case_id
from jurat.errors import Conflict, DatasetError, NotFound, Problems
from jurat.spec.order import Fetch
from jurat_models import projects
from jurat_models.actors import Actor
from jurat_models.dialects import Now, insert_if_new, insert_many
from jurat_models.paging import Page, as_dict, equal, newest, scan
from jurat_models.store import Store
from jurat_models.tables import cases, datasets, holdings

_BATCH_BYTES = 2**18
NO_PROJECT = ""


class Dataset(NamedTuple):
    id: int
    rows: int
    bytes: int
    id_field: str


_DESCRIBE = select(*(datasets.c[name] for name in Dataset._fields))
# One value rather than many rows: SQLite's driver gives up the interpreter lock for each row that it reads.
_FETCH = select(func.aggregate_strings(cast(cases.c.number, Text) + " " + cases.c.fields, "\n")).where(
    cases.c.dataset_id == bindparam("dataset"), cases.c.number.between(bindparam("first"), bindparam("last"))
)


def add(store: Store, stream: IO[bytes], name: str, id_field: str = "id") -> Dataset:
    """Validate and store a file, or find the same bytes stored already."""
    # Spooled and validated first, so that the transaction is short: on SQLite it holds up every run.
    with TemporaryFile() as file, TemporaryFile() as clean:
        copyfileobj(stream, file)
        identity = {"sha256": digest(file), "id_field": id_field}
        with store.read() as db:
            if stored := db.execute(_DESCRIBE.filter_by(**identity)).first():
                return Dataset(*stored)
        values = identity | {"name": name, "rows": _validate(file, clean, name, id_field), "bytes": clean.tell()}
        clean.seek(0)
        with store.write() as work:
            creation = insert_if_new(work.db, datasets).values(values | {"created_at": Now()})
            new_id = work.db.scalar(creation.returning(datasets.c.id))
            while new_id and (batch := clean.readlines(_BATCH_BYTES)):
                parts = (line.decode().split(" ", 2) for line in batch)
                insert_many(work.db, cases, [(new_id, int(n), int(line), text[:-1]) for n, line, text in parts])
            return Dataset(*work.db.execute(_DESCRIBE.filter_by(**identity)).one())


def _validate(file: IO[bytes], clean: IO[bytes], name: str, id_field: str) -> int:
    """Write each row to `clean` after its number and line, and give the count."""
    problems = Problems(DatasetError)
    count = 0
    with closing(SeenIds()) as seen:
        for count, line, fields in read_rows(file, name, problems):
            try:
                seen.add(case_id(fields, id_field, count), line)
            except ValueError as error:
                problems.add(f"{name}, line {line}: {error}")
            clean.write(b"%d %d %s\n" % (count, line, jsonio.dumps(fields)))
    problems.raise_any()
    return count


def describe(db: Connection, dataset_id: int) -> Dataset:
    row = db.execute(_DESCRIBE.add_columns(datasets.c.erased_at).where(datasets.c.id == dataset_id)).first()
    if row is None:
        raise no_such_dataset(dataset_id)
    if row.erased_at:
        raise erased(dataset_id)
    return Dataset(*row[:-1])


def erased(dataset_id: int) -> Conflict:
    return Conflict(f"The rows of dataset {dataset_id} were erased. Upload others, and name those.")


def no_such_dataset(dataset_id: int, project: str | None = None) -> NotFound:
    place = f' in the project "{project}"' if project else ""
    return NotFound(f"There is no dataset {dataset_id}{place}. Upload it with POST /api/v1/datasets.")


def give(db: Connection, project: str, named: Mapping[str, int]) -> None:
    """Make the project an owner of these datasets. The same bytes are stored once, whoever owns them."""
    if project != NO_PROJECT:
        projects.ensure(db, project)
    for name, dataset_id in sorted(named.items(), key=lambda item: item[1]):
        # This holds its row, so it cannot be pruned or erased under whatever is about to name it.
        db.execute(update(datasets).filter_by(id=dataset_id).values(used_at=Now()))
        describe(db, dataset_id)
        db.execute(insert_if_new(db, holdings).values(project=project, dataset_id=dataset_id, name=name))


def check_owner(db: Connection, actor: Actor, project: str, dataset_id: int) -> None:
    """An upload that named no project is open to callers who see all projects."""
    owners = [project, *([NO_PROJECT] if actor.sees(None) else [])]
    if not db.scalar(select(func.count()).where(holdings.c.dataset_id == dataset_id, holdings.c.project.in_(owners))):
        raise no_such_dataset(dataset_id, project)


def listed(store: Store, actor: Actor, page: Page, project: str | None) -> list[dict[str, Any]]:
    visible = (actor.scope(holdings.c.project), *equal(holdings, project=project))
    name = select(func.min(holdings.c.name)).where(holdings.c.dataset_id == datasets.c.id, *visible).scalar_subquery()
    columns = (datasets.c[each] for each in ("id", "rows", "sha256", "id_field"))
    with store.read() as db:
        return list(
            map(
                as_dict,
                newest(
                    db,
                    select(*columns, name.label("name")).where(name.is_not(None), datasets.c.erased_at.is_(None)),
                    datasets.c.id,
                    page,
                ),
            )
        )


def lines(store: Store, dataset_id: int) -> Iterator[bytes]:
    """The rows as JSONL."""
    query = select(cases.c.number, cases.c.fields).where(cases.c.dataset_id == dataset_id)
    return (f"{fields}\n".encode() for _, fields in scan(store, query, cases.c.number))


def sha256_of(store: Store, dataset_id: int) -> str:
    with store.read() as db:
        return str(db.scalar(select(datasets.c.sha256).where(datasets.c.id == dataset_id)))


def all_rows(store: Store, dataset_id: int) -> Iterator[Line]:
    query = select(cases.c.number, cases.c.line, cases.c.fields).where(cases.c.dataset_id == dataset_id)
    for number, line, fields in scan(store, query, cases.c.number):
        yield Line(number, line, jsonio.trusted(fields))


def fetcher(store: Store, ids: Mapping[str, int]) -> Fetch:
    def fetch(path: str, numbers: Sequence[int]) -> dict[int, dict[str, Any]]:
        scattered = numbers[-1] - numbers[0] >= len(numbers)
        query = _FETCH.where(cases.c.number.in_(numbers)) if scattered else _FETCH
        with store.read() as db:
            joined = db.scalar(query, {"dataset": ids[path], "first": numbers[0], "last": numbers[-1]})
        if not joined:
            raise erased(ids[path])
        pairs = (line.partition(" ") for line in joined.split("\n"))
        return {int(number): jsonio.trusted(fields) for number, _, fields in pairs}

    return fetch
