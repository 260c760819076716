"""The incoming webhook, which can also run a file from the operator's own folder."""

from pathlib import Path
from typing import Annotated, Any, Literal

from flask import Response
from pydantic import Field

from jurat.datasets import opened
from jurat.errors import Forbidden, InputError, NotFound, PipelineError, Refused
from jurat.spec import USUAL_NAMES, yamlfile
from jurat.spec.source import Source
from jurat_api import submissions
from jurat_api.mode import SPEC_DIR
from jurat_api.replies import MAX_BODY, mode, store
from jurat_api.routing import RUNNER, Routes
from jurat_api.starting import NewRun, launch, prepare
from jurat_api.submissions import Found
from jurat_models import datasets

routes = Routes("hooks", prefix="")


class Hook(NewRun):
    spec: Annotated[str, Field(min_length=1, max_length=250)] | None = Field(
        None, description=f"A pipeline file inside {SPEC_DIR} [jurat.yaml, else assay.yaml]."
    )
    trigger: Literal["manual", "auto", "ci"] = "auto"


@routes.post("/hooks/run", RUNNER, {202: "Hooked", 200: "Estimate"}, most_bytes=MAX_BODY, idempotent=True)
def run(body: Hook) -> Response:
    """Queue a run of a file on the server, or of anything that POST /api/v1/runs takes."""
    other = body.is_stored or body.pipeline is not None
    if other and body.spec:
        raise Refused("Give a `spec`, or another pipeline, but not both.")
    body.by = body.by or (None if mode().enforced else "webhook")
    return launch(body, lambda: prepare(body, (submissions.find if other else _on_disk)(body)), _as_assay_has_it)


def _as_assay_has_it(summary: dict[str, Any]) -> dict[str, Any]:
    return {"ok": True, "run_id": summary["id"], **summary}


def _on_disk(body: Hook) -> Found:
    if (root := mode().spec_dir) is None:
        raise Forbidden(
            f"This server runs none of its own files. Its operator can set {SPEC_DIR}, or use `pipeline_name`."
        )
    name = body.spec or next((each for each in USUAL_NAMES if (root / each).exists()), USUAL_NAMES[0])
    try:
        path = _inside(root, root, name)
    except ValueError as error:
        raise InputError(f"spec: {error}") from None
    # Any other file's content could show in the message that refuses it.
    if path.suffix.lower() not in (".yaml", ".yml", ".json") or not path.is_file():
        raise NotFound(f'The server\'s folder has no pipeline file "{name}". Check `spec`.')

    def read(named: str) -> str:
        return yamlfile.read_text(Path(), str(_inside(root, path.parent, named)), shown=named)

    def own_dataset(named: str, id_field: str) -> int:
        try:
            place = _inside(root, path.parent, named)
            if not place.is_file():
                raise ValueError(f'there is no dataset "{named}". Check the path.')
        except ValueError as error:
            raise PipelineError(f"{name}: {error}") from None
        with opened(place) as file:
            return datasets.add(store(), file, named, id_field).id

    try:
        source = Source(read(path.name), name, read)
    except ValueError as error:
        raise PipelineError(str(error)) from None
    own = source.document.value.get("project") if isinstance(source.document.value, dict) else None
    if mode().enforced and body.project not in (None, own):
        raise Forbidden("A file on the server runs in its own project. Leave `project` out.")
    found = Found(source, mode().arrival, body.project, folder=str(path.parent), own_dataset=own_dataset)
    found.vouched = lambda spec: not spec.program()
    return found


def _inside(root: Path, folder: Path, name: str) -> Path:
    """Where the name leads, links followed, or ValueError."""
    try:
        path = (folder / name).resolve()
        path.exists()  # which raises for a name that is too long
    except (OSError, RuntimeError, ValueError):
        path = None
    if path is None or not path.is_relative_to(root):
        raise ValueError(f'"{name}" is outside the folder that the server may read. Move it there.')
    return path
