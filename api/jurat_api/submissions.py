"""From what a request names to a recipe: finding the pipeline, and checking all that it would touch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from io import BytesIO
from typing import Annotated, Any

from pydantic import Field, field_validator

from jurat.adapters import Target
from jurat.errors import PipelineError, Refused, suggest
from jurat.spec.plan import Plan
from jurat.spec.retargeting import retargeted
from jurat.spec.source import Source
from jurat_api.fields import Acted, Id, Word
from jurat_api.guard import actor
from jurat_api.replies import mode, store
from jurat_models import datasets, permits, projects, recipes, versions
from jurat_models.permits import Arrival, least_trusted
from jurat_models.recipes import Recipe

Written = Annotated[Any, Field(json_schema_extra={"type": ["string", "object", "null"]})]


class Sent(Acted):
    pipeline: Written = Field(None, description="YAML text, or its mapping.")
    files: dict[str, str] = Field(default_factory=dict, description="The files that it names: path to text.")
    datasets: dict[str, Id] = Field(default_factory=dict, description="The datasets that it names: path to id.")
    project: Word | None = Field(None, description="By default, the pipeline's own.")
    folder: str | None = Field(None, description="Ignored over HTTP.")

    @field_validator("pipeline")
    @classmethod
    def _text_or_mapping(cls, pipeline: object) -> object:
        if not isinstance(pipeline, str | dict | None):
            raise ValueError("must be the pipeline's YAML text, or its mapping.")
        return pipeline


class Submission(Sent):
    pipeline_version: Id | None = Field(None, description="A stored version, which must be active.")
    pipeline_name: Word | None = Field(None, description="A stored pipeline, whose active version is used.")
    targets: list[str] | dict[Word, dict[str, Any]] = Field(
        default_factory=list, description="Globs that keep some targets, or name to settings, in place of its own."
    )

    @property
    def is_stored(self) -> bool:
        return self.pipeline_version is not None or self.pipeline_name is not None


@dataclass
class Found:
    """A pipeline, and where it came from."""

    source: Source
    arrival: Arrival
    project: str | None = None
    version_id: int | None = None
    folder: str | None = None
    own_dataset: Callable[[str, str], int] | None = None  # by its path and its field of ids
    own_rows: Mapping[str, int] = field(default_factory=dict)  # a version's counts, by path
    own_targets: list[str] = field(default_factory=list)
    vouched: Callable[[Target], bool] = field(default=lambda _: False)  # for the endpoints that are the operator's own


def sent(body: Sent) -> Found:
    if body.pipeline is None:
        raise Refused("Give a `pipeline`. A run may name a stored one instead: `pipeline_version` or `pipeline_name`.")
    source = Source.sent(body.pipeline, "pipeline", body.files)
    return Found(source, mode().arrival, body.project, folder=body.folder if mode().operator else None)


def find(body: Submission) -> Found:
    if not body.is_stored:
        return sent(body)
    if body.pipeline is not None:
        raise Refused("Give a `pipeline`, or name a stored one, but not both.")
    version = versions.runnable(store(), actor(), body.pipeline_version, body.pipeline_name, body.project)
    ids = versions.dataset_ids(version)
    # Whoever runs it, a version is trusted no more than its importer was.
    arrival = least_trusted(version["arrival"], mode().arrival)
    found = Found(versions.source_of(version), arrival, version["project"], version["id"], version["folder"])
    found.own_rows = {path: each["rows"] for path, each in version["datasets"].items()}
    found.own_dataset, found.vouched = lambda path, _: ids[path], lambda _: version["arrival"] == "operator"
    return found


def prepare(found: Found, body: Sent, targets: list[str] | Mapping[str, Any], *, remember: bool = False) -> Recipe:
    """It also settles `found.project` and `found.own_targets`."""
    plan, own = _plans(found, body.files, targets)
    found.own_targets = list(own.pipeline.targets)
    found.project = project = found.project or plan.pipeline.project
    actor().must_see(project)
    vetted, doubted = vet(plan, project, found.arrival, list(filter(found.vouched, own.endpoints.values())))
    imported = plan.source.files.keys() - own.source.files.keys()
    for path in (*body.datasets, *body.files) if found.own_dataset else ():
        if path not in plan.datasets and path not in imported:
            raise Refused(f'The pipeline has no dataset "{path}" to replace. {suggest(path, plan.datasets)}')
    ids = {path: _dataset_id(found, body, path, id_field) for path, id_field in plan.datasets.items()}
    recipe = recipes.prepare(store(), plan, ids, remember=remember or bool(found.own_dataset), doubted=doubted)
    recipe.setup.folder, recipe.setup.vetted = found.folder, vetted
    recipe.setup.cache_scope = project if mode().enforced else ""
    return recipe


def vet(plan: Plan, project: str, arrival: Arrival, vouched: list[Target]) -> tuple[list[str], list[str]]:
    """Refuse what the caller may not reach. Gives the endpoints that must stay allowed, and the doubted ones."""
    reaches, tariffs = list(map(_reach, vouched)), list(map(_tariff, vouched))
    vetted = {label: spec for label, spec in plan.endpoints.items() if _reach(spec) not in reaches}
    permits.check_endpoints(store(), project, vetted, arrival)
    if arrival != "enforced":
        return [], []
    with store().read() as db:
        capped = projects.cap(db, project) is not None
    return list(vetted), [label for label, spec in plan.endpoints.items() if capped and _tariff(spec) not in tariffs]


def replaced(found: Found, body: Submission, recipe: Recipe) -> dict[str, Any] | None:
    """What the run has in place of the pipeline's own, so that a reviewer is told."""
    given = [path for path in recipe.setup.datasets if found.own_dataset and path in (*body.datasets, *body.files)]
    rows = {path: {"rows": recipe.setup.datasets[path].rows, "of": found.own_rows.get(path)} for path in given}
    targets = list(body.targets) if isinstance(body.targets, dict) else []
    return {"targets": targets, "datasets": rows} if targets or rows else None


def _plans(found: Found, files: dict[str, str], targets: list[str] | Mapping[str, Any]) -> tuple[Plan, Plan]:
    """The plan to run, and the pipeline's own."""
    own = Plan(found.source, targets if isinstance(targets, list) else [])
    if isinstance(targets, Mapping):
        own.requirements()
    if isinstance(targets, list) or not targets:
        return own, own
    # Other targets get the files that were sent or already read, and can name no more of the server's.
    changed = Source.sent(retargeted(own.source.document.value, targets), "request", files | own.source.files)
    return Plan(changed), own


def _reach(spec: Target) -> Any:
    """Its settings, less those that pick a model, which a run may change even where the endpoint is not listed."""
    free = ("model",) if permits.Reach.of(spec).plugin else ("model", "params", "tools")  # a plugin's may mean anything
    return spec.behaviour() | dict.fromkeys(free), spec.key_names()


def _tariff(spec: Target) -> Any:
    return _reach(spec), spec.model, spec.price


def _dataset_id(found: Found, body: Sent, path: str, id_field: str) -> int:
    if path in body.datasets:
        with store().read() as db:
            datasets.check_owner(db, actor(), str(found.project), body.datasets[path])
        return body.datasets[path]
    if path in body.files:
        return datasets.add(store(), BytesIO(body.files[path].encode()), path, id_field).id
    if found.own_dataset:
        return found.own_dataset(path, id_field)
    raise PipelineError(
        f'The dataset "{path}" was not sent. Upload it to /api/v1/datasets, and give its id in `datasets`.'
    )
