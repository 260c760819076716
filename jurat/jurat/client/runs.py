"""Starting runs, following them and fetching their results."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from jurat import jsonio
from jurat.client.http import Json
from jurat.client.pipelines import Datasets, Pipeline, Pipelines, Targets
from jurat.errors import Unavailable

if TYPE_CHECKING:
    from jurat.sdk.card import Scorecard

Summary = Json
_SLOWEST_POLL = 0.25


class RunOptions(TypedDict, total=False):
    targets: Targets
    datasets: Datasets
    pipeline_version: int | None
    pipeline_name: str | None
    project: str | None
    labels: Mapping[str, str]
    callback_url: str | None
    review: bool | None
    regression_against: str | None
    idempotency_key: str | None
    max_cost: float | None
    limit: int | None
    early_stopping: bool | None
    seed: int
    cache: bool
    rescore_of: int | None
    trigger: str
    by: str | None
    git_commit: str | None


def with_labels(filters: Mapping[str, Any], labels: Mapping[str, str] | None) -> dict[str, Any]:
    given = filters.get("label") or []
    written = [f"{name}={value}" for name, value in (labels or {}).items()]
    return {**filters, "label": [*([given] if isinstance(given, str) else given), *written]}


class Runs(Pipelines):
    def start(self, pipeline: Pipeline | None = None, **options: Unpack[RunOptions]) -> Summary:
        """Queue a run of a pipeline file or mapping, with the files and datasets that it names, or of a stored one.

        `targets` holds globs that keep some targets, or maps names to settings. `datasets` maps a path in the
        pipeline to a file or an id.
        """
        return self._submit("/runs", pipeline, options)

    def estimate(self, pipeline: Pipeline | None = None, **options: Unpack[RunOptions]) -> Json:
        """Validate everything, and estimate the calls, tokens and cost of a run, without starting it."""
        return self._submit("/runs", pipeline, {**options, "dry_run": True})

    def ping(self, pipeline: Pipeline | None = None, **options: Unpack[RunOptions]) -> list[Json]:
        """Call each target and judge once, from the server."""
        return list(self._submit("/pings", pipeline, options)["items"])

    def _submit(self, route: str, pipeline: Pipeline | None, options: Mapping[str, Any]) -> Json:
        body = {name: value for name, value in options.items() if value is not None}
        key, datasets, targets = body.pop("idempotency_key", ""), body.pop("datasets", {}), body.get("targets", ())
        once = self._once(key)
        body["targets"] = (
            [targets] if isinstance(targets, str) else dict(targets) if isinstance(targets, Mapping) else list(targets)
        )
        if pipeline is None:
            body |= self._stored(datasets, body)
        else:
            body |= self._packed(pipeline, body["targets"], datasets, body.get("project"))
        return self._send("POST", route, body, once)

    def run(self, pipeline: Pipeline | None = None, **options: Unpack[RunOptions]) -> Summary:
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
        self, *, labels: Mapping[str, str] | None = None, limit: int | None = None, **filters: str | int | None
    ) -> Iterator[Summary]:
        """Summaries, newest first. The filters are those of `GET /runs`."""
        return self._items("/runs", limit, **with_labels(filters, labels))

    def results(
        self, run_id: int, *, target: str | None = None, status: str | None = None, limit: int | None = None
    ) -> Iterator[dict[str, Any]]:
        """The run's trials, fetched a page at a time."""
        return self._items(f"/runs/{run_id}/results", limit, target=target, status=status)

    def export(self, run_id: int, format: str = "jsonl") -> Iterator[bytes]:  # noqa: A002
        """The export, as a stream of blocks."""
        return self._stream(f"/runs/{run_id}/export", format=format)

    def regressions(self, run_id: int, *, target: str | None = None, suite: str | None = None) -> Iterator[Json]:
        """The rows of the cases that failed or were overridden, for `write_dataset`."""
        query = {name: value for name, value in (("target", target), ("suite", suite)) if value is not None}
        for block in jsonio.whole_lines(self._stream(f"/runs/{run_id}/regressions", **query)):
            yield from map(jsonio.trusted, block.splitlines())

    def pause(self, run_id: int) -> Summary:
        return self._post(f"/runs/{run_id}/pause")

    def cancel(self, run_id: int) -> Summary:
        return self._post(f"/runs/{run_id}/cancel")

    def resume(self, run_id: int, *, max_cost: float | None = None, by: str | None = None) -> Summary:
        """Go on with what is missing, and try again what ended in ERROR."""
        return self._post(f"/runs/{run_id}/resume", max_cost=max_cost, by=by)
