"""Reading reports, and ruling on them. `by` names the reviewer where there is no login."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from jurat.client.http import Http, Json
from jurat.client.runs import with_labels


class Review(Http):
    def reports(
        self, *, labels: Mapping[str, str] | None = None, limit: int | None = None, **filters: str | None
    ) -> Iterator[Json]:
        """Newest first. The filters are those of `GET /reports`."""
        return self._items("/reports", limit, **with_labels(filters, labels))

    def report(self, report_id: int) -> Json:
        return self._call("GET", f"/reports/{report_id}")

    def submit(self, report_id: int, *, by: str | None = None) -> Json:
        return self._post(f"/reports/{report_id}/submit", by=by)

    def assign(self, report_id: int, reviewer: str | None, *, by: str | None = None) -> Json:
        return self._send("POST", f"/reports/{report_id}/assign", {"reviewer": reviewer, "by": by})

    def send_back(self, report_id: int, reason: str, *, by: str | None = None) -> Json:
        return self._post(f"/reports/{report_id}/send-back", reason=reason, by=by)

    def override(
        self, report_id: int, verdict: Literal["pass", "fail"] | None, reason: str | None = None, **which: Any
    ) -> Json:
        """`which` has the trial's `id` or its `case`, and perhaps `target`, `dimensions` and `by`. None clears it."""
        return self._send("POST", f"/reports/{report_id}/overrides", {"verdict": verdict, "reason": reason, **which})

    def approve(
        self,
        report_id: int,
        reason: str | None = None,
        *,
        targets: Sequence[str] = (),
        revision: int | None = None,
        by: str | None = None,
    ) -> Json:
        targets = [targets] if isinstance(targets, str) else targets
        return self._post(f"/reports/{report_id}/approve", reason=reason, targets=targets, revision=revision, by=by)

    def reject(self, report_id: int, reason: str, *, revision: int | None = None, by: str | None = None) -> Json:
        return self._post(f"/reports/{report_id}/reject", reason=reason, revision=revision, by=by)

    def withdraw(self, report_id: int, reason: str, *, by: str | None = None) -> Json:
        return self._post(f"/reports/{report_id}/withdraw", reason=reason, by=by)

    def audit(self, *, limit: int | None = None, **filters: str | int | None) -> Iterator[Json]:
        return self._items("/audit", limit, **filters)

    def signing_keys(self) -> list[Json]:
        return list(self._call("GET", "/signing-keys")["items"])
