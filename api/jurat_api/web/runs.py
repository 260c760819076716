"""The list of runs, and a run as it goes."""

import time
from collections import Counter
from datetime import datetime
from typing import Annotated

from flask import Response
from pydantic import Field

from jurat_api import runs
from jurat_api.fields import Acted, Id, Request
from jurat_api.replies import store
from jurat_api.web.base import Json, Pages, data, form, is_partial, see, show
from jurat_api.web.projects import project_names
from jurat_models import summaries
from jurat_models.tables import ACTIVE

_WINDOW = 10  # seconds over which the rate is taken, roughly
pages = Pages("runs")


class Listing(runs.RunsPage):
    limit: Annotated[int, Field(ge=1, le=100)] = 30


class Glance(Request):
    """What the page last saw, from which the rate follows."""

    done: Id | None = None
    at: float | None = None
    since: float | None = None
    rate: Annotated[float, Field(ge=0)] | None = None


@pages.page("/runs")
def listed(query: Listing) -> Response:
    kept = query.model_dump(exclude_defaults=True, exclude={"cursor"})
    return show("runs.html", found=data(runs.newest(query)), query=query, kept=kept, projects=project_names())


@pages.page("/runs/<id:run_id>")
def live(run_id: int, query: Glance) -> Response:
    run, now = summaries.summary(store(), run_id), time.time()
    if is_partial() and run["state"] not in ACTIVE:
        return Response("", 200, {"HX-Refresh": "true"})  # its buttons change too
    causes = sum((Counter(card["errors"]) for card in run["targets"].values()), Counter[str]())
    rate, left = _rate(run, query, now), run["progress"]["total"] - run["progress"]["done"]
    return show(
        "run_progress.html" if is_partial() else "run.html",
        run=run,
        active=run["state"] in ACTIVE,
        seen={
            "done": run["progress"]["done"],
            "at": round(now, 2),
            "since": query.since or round(now, 2),
            "rate": rate,
        },
        remaining=_duration(left / rate) if rate else None,
        causes=causes.most_common(20),
    )


def _rate(run: Json, last: Glance, now: float) -> float | None:
    """While it runs, only what the page has watched counts, since it may have stood still before."""
    done = run["progress"]["done"]
    if run["state"] == "complete":
        start, end = (datetime.fromisoformat(run[key]).timestamp() for key in ("created_at", "finished_at"))
        return round(done / max(0.01, end - start), 3)  # type: ignore[no-any-return]
    if last.done is None or last.at is None or now <= last.at:
        return None
    lately, watched = max(0, done - last.done) / (now - last.at), now - min(last.since or last.at, last.at)
    weight = min(1, (now - last.at) / min(_WINDOW, watched))
    return round((last.rate or 0) * (1 - weight) + lately * weight, 3)


def _duration(seconds: float) -> str:
    size, unit = (3600, "h") if seconds > 5400 else (60, "min") if seconds > 90 else (1, "s")
    return f"{seconds / size:,.0f} {unit}"


@pages.action("/runs/<id:run_id>/pause", runs.pause)
def pause(run_id: int) -> Response:
    runs.pause(run_id, form(Acted))
    return see(f"/runs/{run_id}")


@pages.action("/runs/<id:run_id>/cancel", runs.cancel)
def cancel(run_id: int) -> Response:
    runs.cancel(run_id, form(Acted))
    return see(f"/runs/{run_id}")


@pages.action("/runs/<id:run_id>/resume", runs.resume)
def resume(run_id: int) -> Response:
    runs.resume(run_id, form(runs.Resumption))
    return see(f"/runs/{run_id}")
