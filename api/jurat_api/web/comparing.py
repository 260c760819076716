"""Two targets side by side, and starting a pairwise run."""

from flask import Response

from jurat.reports import comparisons as words
from jurat_api import comparisons
from jurat_api.replies import store
from jurat_api.web.base import Pages, data, form, see, show
from jurat_models import recipes, summaries

pages = Pages("comparing")


@pages.page("/runs/<id:run_id>/compare")
def compare(run_id: int, query: comparisons.Pairing) -> Response:
    """The figures follow the page, since a huge run's take a moment."""
    run, pipeline = summaries.summary(store(), run_id), recipes.load(store(), run_id).plan.pipeline
    if (names := list(run["targets"]))[1:] and query.against is None:
        query.a = query.a or names[0]
        query.b = query.b or next(each for each in names if each != query.a)
    judges = [*pipeline.panels, *(name for name, each in pipeline.judges.items() if not each.embeds)]
    return show("compare.html", run=run, query=query, kept=query.model_dump(exclude_defaults=True), judges=judges)


@pages.page("/runs/<id:run_id>/difference")
def difference(run_id: int, query: comparisons.Pairing) -> Response:
    return show("difference.html", found=data(comparisons.compare(run_id, query)), words=words)


@pages.action("/runs/<id:run_id>/pairwise", comparisons.pairwise)
def pairwise(run_id: int) -> Response:
    return see(f"/runs/{data(comparisons.pairwise(run_id, form(comparisons.NewContest)))['id']}")
