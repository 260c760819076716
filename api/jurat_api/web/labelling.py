"""Labelling the blind sample, an item at a time."""

from flask import Response

from jurat_api import labelling
from jurat_api.fields import Id, Request
from jurat_api.replies import store
from jurat_api.web.base import Pages, field, form, see, show
from jurat_api.web.cases import MOST_TEXT
from jurat_models import labelling as sample
from jurat_models import review, summaries

pages = Pages("labelling")


class Place(Request):
    item: Id | None = None  # by default, the first without a label
    whole: bool = False


@pages.page("/reports/<id:report_id>/sample")
def item(report_id: int, query: Place) -> Response:
    review.check_exists(store(), report_id)
    found = sample.blind(store(), report_id, (query.item or 1) - 1, 1, unlabelled=query.item is None)
    run, progress = summaries.summary(store(), report_id), sample.progress(store(), report_id)
    return show(
        "sample.html", run=run, item=next(found, None), progress=progress, most=None if query.whole else MOST_TEXT
    )


@pages.action("/reports/<id:report_id>/sample", labelling.draw)
def draw(report_id: int) -> Response:
    labelling.draw(report_id, form(labelling.Drawing))
    return see(f"/reports/{report_id}/sample")


@pages.action("/reports/<id:report_id>/labels", labelling.label)
def label(report_id: int) -> Response:
    labelling.label(report_id, form(labelling.Labels, labels=[{"id": field("item"), "label": field("label")}]))
    return see(f"/reports/{report_id}/sample")
