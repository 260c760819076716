"""A build's two ends on the user's machine: reading a pipeline's folder, and writing the result into it."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from jurat.builder.commission import Commission, Json
from jurat.builder.site import Site
from jurat.errors import InputError, PipelineError
from jurat.saving import save
from jurat.spec import USUAL_NAMES, yamlfile
from jurat.spec.patching import patched
from jurat.spec.plan import Plan
from jurat.spec.source import Source

_OWN = ("generated/checks", "generated/rubrics")


class Folder:
    def __init__(self, path: str | Path, *, fresh: bool = False) -> None:
        """A `fresh` one has no pipeline of its own, whatever is there."""
        self.path = Path(path)
        self.spec = next(
            (each for name in USUAL_NAMES if (each := self.path / name).exists()), self.path / USUAL_NAMES[0]
        )
        self._read: dict[str, str] = {}
        self._text = self.text(self.spec.name) if self.spec.exists() and not fresh else None

    def place(self, path: str) -> Path:
        """The folder need not exist yet for a path to lead out of it."""
        return self.path / path if self.path.exists() else Path(os.path.normpath(self.path / path))

    def text(self, path: str) -> str:
        try:
            return self._text_of(path)
        except ValueError as error:
            raise PipelineError(str(error)) from None

    def _text_of(self, path: str) -> str:
        self._read[path] = yamlfile.read_text(Path(), str(self.place(path)))
        return self._read[path]

    def _relative(self, path: str | Path) -> str:
        """A path from the working directory, as the pipeline must name it."""
        return Path(os.path.relpath(Path(path).parent.resolve() / Path(path).name, self.path.resolve())).as_posix()

    def request(
        self, requirements: str | Path, given: Json, newest: Callable[[str, str], Json | None]
    ) -> tuple[Json, str | None]:
        """The body of a request, checked here, with no credential left in its files. Also its dataset's path."""
        body: Json = given | {key: self._relative(given[key]) for key in ("interface", "dataset") if key in given}
        if "import" in body.get("target", ()):
            body["target"] = body["target"] | {"import": self._relative(body["target"]["import"])}
        body["requirements_path"] = self._relative(requirements)
        body["requirements"] = self.text(body["requirements_path"])
        body["taken"] = [f"{place}/{each.name}" for place in _OWN for each in (self.path / place).glob("*")]
        if self._text is not None:
            Plan(source := Source(self._text, str(self.spec), self._text_of))  # here, where a fault has its line
            body["previous"] = source.document.value
        body.setdefault(
            "name",
            body.get("previous", {}).get("project") or body.get("project") or self.path.resolve().name or "pipeline",
        )
        body["name"] = str(body["name"])
        stored = newest(body.get("project") or body["name"], body["name"]) if body.get("as_version") else None
        known = {key: value for key, value in body.items() if key in Commission.model_fields}
        site = Site(
            Commission(**known | ({"previous": stored["pipeline"]} if stored else {})), partial(self._either, stored)
        )
        return body | {"files": site.source.files, "folder": str(self.path.absolute())}, site.dataset

    def _either(self, stored: Json | None, path: str) -> str:
        """A version has its own checks and rubrics, whatever this folder holds."""
        is_own = path.startswith(_OWN) or not self.place(path).exists()
        return str(stored["files"][path]) if stored and is_own and path in stored["files"] else self._text_of(path)

    def write(self, result: Json) -> Json:
        """Gives the paths that were `written`, and a `notice` if there is something that the user must know."""
        touched = [*result["files"], *result["removed"]]
        for path in touched:
            if str(PurePosixPath(path).parent) not in _OWN or "\\" in path:
                raise InputError(f'The build would touch "{path}", which is not under generated/. Nothing was written.')
        for path in (self.spec.name, *touched):
            if (self.path / path).exists() and self._read.get(path) != yamlfile.read_text(self.path, path):
                raise InputError(f"{self.path / path} changed during the build, so nothing was written. Build again.")
        changed = [save(self.path / path, [text]) for path, text in result["files"].items()]
        text, notice = self._rewritten(result["pipeline"])
        changed += [save(self.spec, [text])] if text != self._text else []
        for path in result["removed"]:
            (self.path / path).unlink(missing_ok=True)
        return {"written": list(map(str, changed)), "notice": notice}

    def _rewritten(self, pipeline: Any) -> tuple[str, str | None]:
        if self._text is None:
            return yamlfile.dump(pipeline), None
        if (text := patched(self._text, pipeline)) is not None:
            return text, None
        old = save(self.spec.with_name(f"{self.spec.name}.old"), [self._text])
        return yamlfile.dump(
            pipeline
        ), f"Its layout could not be kept. The file as it was, with its comments, is {old}."
