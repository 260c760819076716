"""Comparing targets, ranking them by a judge's preference, and calibrating judges."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jurat.client.http import Http, Json


def _listed(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


class Statistics(Http):
    def compare(
        self,
        run_id: int,
        a: str | None = None,
        b: str | None = None,
        *,
        against: int | None = None,
        ignore: Sequence[str] = (),
        flips: int | None = None,
    ) -> Json:
        """Target A minus target B, which is of the run that it is `against`, if any."""
        query = {"a": a, "b": b, "against": against, "ignore": _listed(ignore), "flips": flips}
        return self._call("GET", f"/runs/{run_id}/comparison", params={k: v for k, v in query.items() if v is not None})

    def leaderboard(self, run_id: int, targets: Sequence[str] = ()) -> Json:
        """The targets in order, with ties. For a pairwise run, their ratings."""
        return self._call("GET", f"/runs/{run_id}/leaderboard", params={"target": _listed(targets)})

    def start_pairwise(
        self, run_id: int, *, targets: Sequence[str] = (), idempotency_key: str | None = None, **terms: Any
    ) -> Json:
        """Queue a run that judges this one's answers in pairs. The terms are those of `POST /runs/{id}/pairwise`."""
        body = {name: value for name, value in terms.items() if value is not None} | {"targets": _listed(targets)}
        return self._send("POST", f"/runs/{run_id}/pairwise", body, self._once(idempotency_key))

    def draw_sample(
        self,
        report_id: int,
        size: int = 100,
        *,
        dimensions: Sequence[str] = (),
        targets: Sequence[str] = (),
        by: str | None = None,
    ) -> Json:
        """Bring the blind sample up to `size` for each target and judged dimension."""
        which = {"dimensions": _listed(dimensions), "targets": _listed(targets)}
        return self._post(f"/reports/{report_id}/sample", size=size, by=by, **which)

    def sample(self, report_id: int, *, unlabelled: bool = False, limit: int | None = None) -> Iterator[Json]:
        return self._items(f"/reports/{report_id}/sample", limit, unlabelled=unlabelled)

    def label(self, report_id: int, labels: Mapping[int, bool | str], *, by: str | None = None) -> Json:
        """`labels` maps an item's id to "pass" or "fail", or to True or False."""
        words: dict[Any, str] = {True: "pass", False: "fail"}
        given = [{"id": item, "label": words.get(label, label)} for item, label in labels.items()]
        return self._post(f"/reports/{report_id}/labels", labels=given, by=by)

    def calibration(self, report_id: int) -> Json:
        return self._call("GET", f"/reports/{report_id}/calibration")

    def calibrate(self, report_id: int, *, dimensions: Sequence[str] = (), **terms: Any) -> Json:
        """With a `label_field`, against the labels in the rows. The others are `target`, `bar` and `by`."""
        return self._post(f"/reports/{report_id}/calibration", dimensions=_listed(dimensions), **terms)
