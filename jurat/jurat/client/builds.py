"""Building a pipeline from requirements, into a folder or as a draft version."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from jurat.client.http import Json
from jurat.client.pipelines import Pipelines
from jurat.errors import Conflict, Refused
from jurat.spec import REQUIREMENTS


class Builds(Pipelines):
    def generate(
        self,
        requirements: str | Path = REQUIREMENTS,
        out: str | Path = ".",
        *,
        on_progress: Callable[[Json], None] | None = None,
        **options: Any,
    ) -> Json:
        """Build or rebuild the pipeline in `out`, and give the build. The options are those of `POST /builds`.

        Paths are from the working directory. With `as_version`, a draft is stored and nothing is written.
        """
        from jurat.builder.folder import Folder

        given = {name: value for name, value in options.items() if value is not None}
        folder = Folder(out, fresh=given.get("as_version", False))
        body, dataset = folder.request(requirements, given, self._newest)
        if dataset and (folder.place(dataset).exists() or not given.get("as_version")):
            project = body.get("project") or body["name"]
            body["datasets"] = {dataset: self.upload(folder.place(dataset), name=dataset, project=project)["id"]}
        build = self._send("POST", "/builds", body)
        build = self._await_build(build, on_progress)
        if build["state"] != "complete":
            raise Refused(build["error"] or f"Build {build['id']} was cancelled.")
        return build if given.get("as_version") else build | folder.write(build["result"])

    def _newest(self, project: str, name: str) -> Json | None:
        found = next(self.versions(project=project, name=name, limit=1), None)
        return found and self.version(found["id"])

    def _await_build(self, build: Json, on_progress: Callable[[Json], None] | None) -> Json:
        """Ctrl-C cancels it, since nothing would be there to take its result."""
        began = time.monotonic()
        try:
            while build["state"] in ("queued", "running"):
                if on_progress:
                    on_progress(build)
                time.sleep(min(0.02 + (time.monotonic() - began) / 30, 0.25))
                build = self._call("GET", f"/builds/{build['id']}")
        except KeyboardInterrupt:
            with suppress(Conflict):
                self._post(f"/builds/{build['id']}/cancel")
            raise
        return build
