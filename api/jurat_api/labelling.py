"""Routes for the blind sample, people's labels on it, and what they show of the judge."""

from itertools import islice
from typing import Annotated, Any, Literal

from flask import Response
from pydantic import Field

from jurat import jsonio
from jurat.analysis.calibration import KAPPA_BAR
from jurat.reports import judging
from jurat_api import guard
from jurat_api.fields import Acted, Id, Paged, Request, Word
from jurat_api.replies import MAX_BODY, as_json, store
from jurat_api.routing import IN_PERSON, REVIEWER, VIEWER, Routes
from jurat_models import filing, labelling, review, summaries

routes = Routes("labelling")
_PAGE_BYTES = 8 * 2**20


class Drawing(Acted):
    size: Annotated[int, Field(ge=1, le=labelling.MOST_ITEMS)] = Field(
        100, description="For each target and dimension."
    )
    dimensions: list[str] = Field([], description="By default, every judged one.")
    targets: list[str] = Field([], description="Globs that keep some targets.")


class SamplePage(Paged):
    unlabelled: bool = False


class Label(Request):
    id: Id
    label: Literal["pass", "fail"]


class Labels(Acted):
    labels: Annotated[list[Label], Field(min_length=1, max_length=labelling.MOST_ITEMS)]


class Calibrating(Acted):
    label_field: Word | None = Field(None, description="Take the labels from this field of the rows, not the sample.")
    target: str | None = Field(None, description="Whose answers the rows' labels are of.")
    dimensions: list[str] = Field([])
    bar: Annotated[float, Field(gt=0, le=1)] = Field(KAPPA_BAR, description="The kappa that a judge needs.")


@routes.post("/reports/<id:report_id>/sample", REVIEWER, "Sample")
def draw(report_id: int, body: Drawing) -> Response:
    """Draw a random sample of the judged results, or enlarge it."""
    review.check_exists(store(), report_id)
    labelling.draw(store(), guard.named(body.by), report_id, body.size, body.dimensions, body.targets)
    return as_json(labelling.progress(store(), report_id))


@routes.get("/reports/<id:report_id>/sample", VIEWER, "Page[SampleItem]")
def items(report_id: int, query: SamplePage) -> Response:
    """The sample, in the order in which to label it. It hides the judge's verdict and the target."""
    review.check_exists(store(), report_id)
    found = labelling.blind(store(), report_id, query.cursor or 0, query.limit + 1, unlabelled=query.unlabelled)
    page, size = [], 0
    for item in islice(found, query.limit):
        page.append(item)
        if (size := size + len(jsonio.dumps(item))) > _PAGE_BYTES:
            break
    return as_json({"items": page, "next": str(page[-1]["id"]) if next(found, None) else None})


@routes.post("/reports/<id:report_id>/labels", IN_PERSON, "Sample", most_bytes=MAX_BODY)
def label(report_id: int, body: Labels) -> Response:
    """Label some of the sample. This overrides nothing."""
    reviewer = guard.reviewer(body.by)
    review.check_exists(store(), report_id)
    labelling.give(store(), reviewer, report_id, {each.id: each.label == "pass" for each in body.labels})
    return as_json(labelling.progress(store(), report_id))


@routes.post("/reports/<id:report_id>/calibration", IN_PERSON, "Calibration")
def calibrate(report_id: int, body: Calibrating) -> Response:
    """Calibrate against the labels in the rows, or for another bar."""
    reviewer = guard.reviewer(body.by)
    review.check_exists(store(), report_id)
    labelling.calibrate(store(), reviewer, report_id, body.model_dump())
    return calibration(report_id)


@routes.get("/reports/<id:report_id>/calibration", VIEWER, "Calibration")
def calibration(report_id: int) -> Response:
    """How the judges agree with people, and each target's corrected rates."""
    review.check_exists(store(), report_id)
    filing.refresh(store(), report_id)
    summary = summaries.summary(store(), report_id)
    dimensions: dict[str, dict[str, Any]] = {}
    for target, card in summary["targets"].items():
        for each in card["calibration"]:
            rates = dimensions.setdefault(each["dimension"], each | {"corrected": {}})["corrected"]
            rates |= {target: each["corrected"]} if each["corrected"] else {}
    trustworthy = bool(dimensions) and all(each["trustworthy"] for each in dimensions.values())
    found = {"report": report_id, "trustworthy": trustworthy, "per_dimension": dimensions}
    found |= (progress := labelling.progress(store(), report_id))
    return as_json(found | {"sentences": [*judging.remarks(summary), *judging.of_the_sample(progress)]})
