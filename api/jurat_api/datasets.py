"""Routes for datasets."""

from flask import Blueprint, Response, request

from jurat.errors import InputError
from jurat.spec.validation import Filled, Name, Settings
from jurat_api.replies import as_json, parse, store
from jurat_models import datasets

MAX_UPLOAD = 20 * 2**30
routes = Blueprint("datasets", __name__)


class Upload(Settings):
    name: Filled = "dataset"
    id_field: Name = "id"


@routes.post("/datasets")
def upload() -> Response:
    query = parse(Upload, request.args.to_dict(), "query")
    if request.mimetype == "multipart/form-data":
        raise InputError("Send the file itself as the body, not a form: curl --data-binary @rows.jsonl")
    dataset = datasets.add(store(), request.stream, query.name, query.id_field)
    return as_json({"id": dataset.id, "rows": dataset.rows}, 201)
