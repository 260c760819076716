"""Sending pipelines and datasets, and working with stored versions."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jurat.client.http import Http, Json
from jurat.errors import DatasetError, InputError, suggest

if TYPE_CHECKING:
    from jurat.spec.source import Source

Pipeline = str | Path | Mapping[str, Any]
Targets = Sequence[str] | Mapping[str, Mapping[str, Any]]
Datasets = Mapping[str, int | str | Path]
_BLOCK = 2**18


def _read_imports(source: "Source", targets: Targets, folder: Path) -> dict[str, str]:
    """Add to its files the interfaces on this machine that other targets name."""
    from jurat.interfaces.stored import load_operation

    for settings in targets.values() if isinstance(targets, Mapping) else ():
        if isinstance(path := settings.get("import"), str) and (folder / path).exists():
            with source.at(("targets",)):
                load_operation(source, path, settings.get("request"))
    source.problems.raise_any()
    return source.files


class Pipelines(Http):
    def upload(
        self, path: str | Path, *, name: str | None = None, id_field: str = "id", project: str | None = None
    ) -> dict[str, int]:
        """Stream a dataset to the server. Gives its `id` and `rows`."""
        query = {"name": name or Path(path).name, "id_field": id_field} | ({"project": project} if project else {})
        try:
            with Path(path).open("rb") as file:
                return self._call("POST", "/datasets", params=query, content=iter(partial(file.read, _BLOCK), b""))
        except OSError as error:
            raise DatasetError(f"{path}: cannot read the dataset ({error.strerror}). Check the path.") from None

    def import_pipeline(self, pipeline: Pipeline, *, project: str | None = None, by: str | None = None) -> Json:
        """Store it, with its files and datasets, as a draft version."""
        return self._post("/versions", **self._packed(pipeline, [], {}, project), by=by)

    def versions(
        self,
        *,
        project: str | None = None,
        name: str | None = None,
        status: str | None = None,
        limit: int | None = None,
    ) -> Iterator[Json]:
        return self._items("/versions", limit, project=project, name=name, status=status)

    def version(self, version_id: int) -> Json:
        return self._call("GET", f"/versions/{version_id}")

    def activate(self, version_id: int, *, by: str | None = None) -> Json:
        return self._post(f"/versions/{version_id}/activate", by=by)

    def archive(self, version_id: int, *, by: str | None = None) -> Json:
        return self._post(f"/versions/{version_id}/archive", by=by)

    def delete_draft(self, version_id: int) -> Json:
        return self._call("DELETE", f"/versions/{version_id}")

    def diff(self, before: int, after: int) -> list[Json]:
        return list(self._call("GET", f"/versions/{before}/diff", params={"to": after})["items"])

    def export_version(self, version_id: int, folder: str | Path) -> list[Path]:
        """Write it as files, into a folder that has none of their names."""
        from jurat.saving import save
        from jurat.spec import unpacking, yamlfile

        version = self.version(version_id)
        places = unpacking.places(version["files"], version["datasets"])
        contents: dict[str, Any] = {unpacking.SPEC: [yamlfile.dump(unpacking.relocated(version["pipeline"], places))]}
        contents |= {places[path]: [text] for path, text in version["files"].items()}
        contents |= {
            places[path]: self._stream(f"/datasets/{each['id']}/rows") for path, each in version["datasets"].items()
        }
        if taken := [path for name in contents if (path := Path(folder, name)).exists()]:
            raise InputError(f"{taken[0]} is there already, and nothing was written. Choose an empty folder.")
        return [save(Path(folder, name), content) for name, content in contents.items()]

    def _packed(self, pipeline: Pipeline, targets: Targets, datasets: Datasets, project: str | None) -> Json:
        """A request's body, once the pipeline is found valid here, where its faults have lines."""
        from jurat.spec.plan import Plan
        from jurat.spec.source import Source

        folder = Path() if isinstance(pipeline, Mapping) else Path(pipeline).parent
        plan = Plan(Source.on_disk(pipeline), [] if isinstance(targets, Mapping) else targets)
        plan.requirements()
        _read_imports(plan.source, targets, folder)
        project = project or plan.pipeline.project
        own = {path: folder / path for path in plan.datasets if path not in datasets}
        ids = {
            path: self.upload(own[path], name=path, id_field=plan.datasets[path], project=project)["id"] for path in own
        }
        body = {"pipeline": plan.source.document.value, "files": plan.source.files, "project": project}
        body["datasets"] = ids | self._replacements(datasets, plan.datasets, project)
        if isinstance(targets, Mapping) or any(spec.program() for spec in plan.endpoints.values()):
            body["folder"] = str(folder.absolute())
        return body

    def _stored(self, datasets: Datasets, options: Mapping[str, Any]) -> Json:
        """A request's body for a stored version."""
        body: Json = {"datasets": datasets}
        if isinstance(targets := options["targets"], Mapping):
            from jurat.spec.source import Source

            body["files"] = _read_imports(Source.on_disk({}), targets, Path())
        if all(isinstance(each, int) for each in datasets.values()):
            return body
        named = self.versions(name=options.get("pipeline_name"), project=options.get("project"), status="active")
        version_id = options.get("pipeline_version") or next((each["id"] for each in named), None)
        if version_id is None:
            return {}  # the server says why
        version = self.version(version_id)
        suites = [each for each in reversed(version["pipeline"]["suites"]) if each.get("dataset")]
        id_fields = {each["dataset"]: each.get("columns", {}).get("id", "id") for each in suites}
        return body | {"datasets": self._replacements(datasets, id_fields, version["project"])}

    def _replacements(self, datasets: Datasets, id_fields: Mapping[str, str], project: str) -> dict[str, int]:
        for path in datasets.keys() - id_fields.keys():
            raise InputError(f'The pipeline has no dataset "{path}" to replace. {suggest(path, id_fields)}')
        return {
            path: given
            if isinstance(given, int)
            else self.upload(given, id_field=id_fields[path], project=project)["id"]
            for path, given in datasets.items()
        }
