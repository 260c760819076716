"""A client of the HTTP API."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

import httpx

from jurat import errors, jsonio
from jurat.errors import DatasetError, InputError, JuratError, PipelineError, Unavailable
from jurat.hosts import is_loopback

if TYPE_CHECKING:
    from jurat.sdk.card import Scorecard

Summary = dict[str, Any]
Pipeline = str | Path | Mapping[str, Any]
_JSON = {"Content-Type": "application/json"}
_ERRORS = {kind.slug: kind for kind in vars(errors).values() if isinstance(kind, type) and issubclass(kind, JuratError)}
_BLOCK = 2**18
_SLOWEST_POLL = 0.25


class RunOptions(TypedDict, total=False):
    max_cost: float | None
    limit: int | None
    seed: int
    cache: bool
    rescore_of: int | None
    trigger: str
    by: str | None
    git_commit: str | None


class Client:
    """Starts runs on a Jurat server, follows them and fetches their results."""

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 600,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        """`server` and `token` default to JURAT_SERVER and JURAT_TOKEN."""
        self.server = (server or os.environ.get("JURAT_SERVER") or "").rstrip("/")
        try:
            url = httpx.URL(self.server)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise InputError("Give the server's URL, such as http://127.0.0.1:8000, or set JURAT_SERVER.")
        token = token or os.environ.get("JURAT_TOKEN")
        self._http = httpx.Client(
            base_url=f"{self.server}/api/v1",
            headers={"Authorization": f"Bearer {token}"} if token else None,
            timeout=httpx.Timeout(timeout, connect=10),
            transport=transport,
            trust_env=not is_loopback(url.host),
            verify=url.scheme == "https",  # plain HTTP has no use for the CA store, which is slow to load
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def upload(self, path: str | Path, *, name: str | None = None, id_field: str = "id") -> dict[str, int]:
        """Stream a dataset to the server. Gives its `id` and `rows`."""
        query = {"name": name or Path(path).name, "id_field": id_field}
        try:
            with Path(path).open("rb") as file:
                return self._call("POST", "/datasets", params=query, content=iter(partial(file.read, _BLOCK), b""))
        except OSError as error:
            raise DatasetError(f"{path}: cannot read the dataset ({error.strerror}). Check the path.") from None

    def start(self, pipeline: Pipeline, *, targets: Sequence[str] = (), **options: Unpack[RunOptions]) -> Summary:
        """Queue a run of a pipeline file, or of its mapping, sending the files and datasets that it names.

        `targets` holds globs: only the targets that match one are run.
        """
        return self._submit("/runs", pipeline, targets, options)

    def estimate(
        self, pipeline: Pipeline, *, targets: Sequence[str] = (), **options: Unpack[RunOptions]
    ) -> dict[str, Any]:
        """Validate everything, and estimate the calls, tokens and cost of a run, without starting it."""
        return self._submit("/runs", pipeline, targets, {**options, "dry_run": True})

    def ping(self, pipeline: Pipeline, *, targets: Sequence[str] = ()) -> list[dict[str, Any]]:
        """Call each target and judge once, from the server."""
        return list(self._submit("/pings", pipeline, targets, {})["items"])

    def _submit(
        self, route: str, pipeline: Pipeline, targets: Sequence[str], options: Mapping[str, Any]
    ) -> dict[str, Any]:
        from jurat.spec.plan import Plan
        from jurat.spec.source import Source
        from jurat.spec.yamlfile import read_text

        _check_cap(options.get("max_cost"))
        content: str | Mapping[str, Any]
        if isinstance(pipeline, Mapping):
            folder, name, content = Path(), "pipeline", pipeline
        else:
            folder, name = Path(pipeline).parent, str(pipeline)
            try:
                content = read_text(Path(), name)
            except ValueError as error:
                raise PipelineError(str(error)) from None
        targets = [targets] if isinstance(targets, str) else list(targets)
        plan = Plan(Source(content, name, partial(read_text, folder)), targets)
        datasets = {
            path: self.upload(folder / path, name=path, id_field=id_field)["id"]
            for path, id_field in plan.datasets.items()
        }
        body = {"pipeline": plan.source.document.value, "files": plan.source.files, "datasets": datasets}
        if any(spec.program() for spec in plan.endpoints.values()):
            body["folder"] = str(folder.absolute())
        return self._call("POST", route, content=jsonio.dumps({**body, "targets": targets, **options}), headers=_JSON)

    def run(self, pipeline: Pipeline, **options: Any) -> Summary:
        """`start`, then `wait`."""
        return self.wait(self.start(pipeline, **options)["id"])

    def wait(
        self, run_id: int, *, timeout: float | None = None, on_progress: Callable[[Summary], None] | None = None
    ) -> Summary:
        """The summary, once the run is neither queued nor running. It outlasts a server's restart."""
        began = heard = time.monotonic()
        while True:
            try:
                summary = self.summary(run_id)
            except Unavailable:
                if heard == began or time.monotonic() - heard > 60:
                    raise
            else:
                heard = time.monotonic()
                if on_progress:
                    on_progress(summary)
                if summary["state"] not in ("queued", "running"):
                    return summary
            waited = time.monotonic() - began
            if timeout is not None and waited > timeout:
                raise TimeoutError(f"Run {run_id} is still going after {timeout:g} s.")
            time.sleep(min(0.02 + waited / 30, _SLOWEST_POLL))

    def summary(self, run_id: int, *, pass_k: int | None = None) -> Summary:
        """With `pass_k`, each target also has its `reliability`, for which the run's trials are read."""
        return self._call("GET", f"/runs/{run_id}", params=None if pass_k is None else {"pass_k": pass_k})

    def scorecard(self, run_id: int) -> "Scorecard":
        """A finished run of a dataset, as `evaluate` would give it."""
        from jurat.sdk.from_run import scorecard_of

        return scorecard_of(self.summary(run_id), self.export(run_id))

    def runs(
        self, *, project: str | None = None, state: str | None = None, limit: int | None = None
    ) -> Iterator[Summary]:
        """Summaries, newest first."""
        return self._items("/runs", limit, project=project, state=state)

    def results(
        self, run_id: int, *, target: str | None = None, status: str | None = None, limit: int | None = None
    ) -> Iterator[dict[str, Any]]:
        """The run's trials, fetched a page at a time."""
        return self._items(f"/runs/{run_id}/results", limit, target=target, status=status)

    def export(self, run_id: int, format: str = "jsonl") -> Iterator[bytes]:  # noqa: A002
        """The export, as a stream of blocks."""
        with self._request("GET", f"/runs/{run_id}/export", params={"format": format}) as response:
            yield from response.iter_bytes()

    def pause(self, run_id: int) -> Summary:
        return self._call("POST", f"/runs/{run_id}/pause")

    def cancel(self, run_id: int) -> Summary:
        return self._call("POST", f"/runs/{run_id}/cancel")

    def resume(self, run_id: int, *, max_cost: float | None = None) -> Summary:
        """Go on with what is missing, and try again what ended in ERROR."""
        _check_cap(max_cost)
        return self._call("POST", f"/runs/{run_id}/resume", json={"max_cost": max_cost})

    def _items(self, path: str, limit: int | None, **filters: str | None) -> Iterator[dict[str, Any]]:
        def items() -> Iterator[dict[str, Any]]:
            query = {name: value for name, value in filters.items() if value is not None}
            query["limit"] = str(min(limit or 1000, 1000))
            while True:
                page = self._call("GET", path, params=query)
                yield from page["items"]
                if page["next"] is None:
                    return
                query["cursor"] = page["next"]

        return islice(items(), limit)

    def _call(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        with self._request(method, path, **options) as response:
            try:
                return jsonio.trusted(response.read())  # type: ignore[no-any-return]
            except ValueError:
                raise self._not_jurat(response) from None

    @contextmanager
    def _request(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as response:
                if response.is_success:
                    yield response
                    return
                if response.headers.get("content-type") != "application/problem+json":
                    raise self._not_jurat(response)
                problem = jsonio.trusted(response.read())
                raise _ERRORS.get(problem["type"].rpartition(":")[2], JuratError)(problem["detail"])
        except httpx.TransportError as error:
            raise Unavailable(f"Cannot reach {self.server} ({error}). Check that `jurat serve` runs there.") from None

    def _not_jurat(self, response: httpx.Response) -> Unavailable:
        return Unavailable(f"{self.server} answered HTTP {response.status_code}, but not as Jurat does. Check the URL.")


def _check_cap(max_cost: float | None) -> None:
    if max_cost is not None and not isfinite(max_cost):  # JSON would carry it as null, which means no cap
        raise InputError("The cap on cost must be a number of dollars.")
