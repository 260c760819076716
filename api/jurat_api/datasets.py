"""Routes for datasets."""

from typing import IO, Annotated

from flask import Response, request
from pydantic import Field

from jurat.errors import InputError
from jurat_api.fields import InProject, Request, Word
from jurat_api.guard import actor
from jurat_api.replies import as_download, as_json, as_page, store
from jurat_api.routing import RUNNER, VIEWER, Routes
from jurat_models import datasets

MAX_UPLOAD = 20 * 2**30
routes = Routes("datasets")


class Upload(Request):
    name: Annotated[str, Field(min_length=1, max_length=1000)] = Field(
        "dataset", description="Its ending gives the format."
    )
    id_field: Word = "id"
    project: Word | None = Field(None, description="Its owner. By default, the projects that the token is tied to.")


@routes.post("/datasets", RUNNER, {201: "Upload"}, upload=True, most_bytes=MAX_UPLOAD)
def upload(query: Upload) -> Response:
    """Store a dataset. The file is the body."""
    if request.mimetype == "multipart/form-data":
        raise InputError("Send the file itself as the body, not a form: curl --data-binary @rows.jsonl")
    return keep(query, request.stream)


def keep(query: Upload, file: IO[bytes]) -> Response:
    if query.project:
        actor().must_see(query.project)
    dataset = datasets.add(store(), file, query.name, query.id_field)
    with store().write() as work:
        for owner in [query.project] if query.project else sorted(actor().projects or [datasets.NO_PROJECT]):
            datasets.give(work.db, owner, {query.name: dataset.id})
    return as_json({"id": dataset.id, "rows": dataset.rows}, 201)


@routes.get("/datasets", VIEWER, "Page[Dataset]")
def newest(query: InProject) -> Response:
    """List datasets."""
    return as_page(datasets.listed(store(), actor(), query.page, query.project), query.limit)


@routes.get("/datasets/<id:dataset_id>/rows", VIEWER, "application/x-ndjson")
def rows(dataset_id: int) -> Response:
    """Stream a dataset's rows."""
    with store().read() as db:
        datasets.describe(db, dataset_id)
    return as_download(datasets.lines(store(), dataset_id), "application/x-ndjson", f"dataset_{dataset_id}.jsonl")
