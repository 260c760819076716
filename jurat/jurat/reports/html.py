"""The report as one HTML file, with no script and nothing to fetch. Its size does not grow with the run."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from jurat.errors import clip
from jurat.reports import review, wording
from jurat.reports.digest import MOST_TAGS, Digest
from jurat.reports.records import Summary, Trials
from jurat.scorecard import rate_ci

if TYPE_CHECKING:
    from jinja2 import Template

ROWS_EACH = 24
_ROWS_IN_ALL = 240
_TAGS_EACH = 20
_TAG_CELLS = 2000


def write(summary: Summary, trials: Trials, *, whole_page: bool = True) -> Iterator[str]:
    cards = wording.scorecards(summary)
    pairs = sum(len(card["dimensions"]) for card in cards.values()) or 1
    quota = max(1, min(ROWS_EACH, _ROWS_IN_ALL // pairs))
    digests = {name: Digest(trials(name, None), quota, suites=summary["suites"] != 1) for name in cards}
    dimensions: dict[str, dict[str, Any]] = {}
    for target, card in cards.items():
        for each in card["dimensions"]:
            dimensions.setdefault(each["name"], {})[target] = each
    shown = max(1, min(_TAGS_EACH, _TAG_CELLS // pairs))
    counted = () if summary.get("abridged") else dimensions
    page = _template().render(
        summary=summary,
        cards=cards,
        dimensions=dimensions,
        digests=digests,
        tags={name: table for name in counted if (table := _by_tag(name, digests, dimensions[name], shown))},
        most_tags=MOST_TAGS if any(each.more_tags for each in digests.values()) else None,
        whole_page=whole_page,
        wording=wording,
        standing=review.standing(summary),
    )
    yield page.replace("\0", "\ufffd")


def _by_tag(name: str, digests: dict[str, Digest], wholes: dict[str, Any], shown: int) -> dict[str, Any] | None:
    """The tags with the most trials that did not pass, each with a cell for every target."""
    lost = Counter[str]()
    for digest in digests.values():
        lost.update({tag: counts.total() - counts["PASS"] for tag, counts in digest.tags[name].items()})
    rows = [
        (
            clip(tag, 60),
            [_cell(digest.tags[name].get(tag, Counter()), wholes[target]) for target, digest in digests.items()],
        )
        for tag, _ in lost.most_common(shown)
    ]
    return {"rows": rows, "of": len(lost)} if rows else None


def _cell(counts: Counter[str], whole: dict[str, Any]) -> dict[str, Any]:
    passes, size = counts["PASS"], counts["PASS"] + counts["FAIL"]
    figures = {"passes": passes, "sample_size": size, "evaluation_errors": counts.total() - size}
    # A tag's trials are taken to be as clustered as the dimension's.
    share = whole["effective_size"] / whole["sample_size"] if whole["sample_size"] else 1
    return figures | {"ci_95": rate_ci(passes, size, size * share)}


@cache
def _template() -> "Template":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("jurat.reports", "templates")
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters["count"] = "{:,}".format
    return jinja.get_template("report.html")
