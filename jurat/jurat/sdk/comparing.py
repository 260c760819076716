"""`compare`: two scorecards, paired on the rows that they share."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from jurat.analysis import comparing, matching
from jurat.analysis.outcomes import ABSENT, Layout, Measure, Side, mean_of
from jurat.errors import BadArgument
from jurat.scorecard import MARKS
from jurat.sdk.card import Scorecard


def compare(a: Scorecard, b: Scorecard, *, names: tuple[str, str] = ("A", "B"), flips: int = 100) -> dict[str, Any]:
    """A minus B, as `jurat compare --json` gives it. Rows are matched by dimension and `input`."""
    if not (isinstance(a, Scorecard) and isinstance(b, Scorecard)):
        raise BadArgument("Give two scorecards, as `evaluate` makes them. For runs, use `Client.compare`.")
    matched = matching.match(partial(_contents, a), partial(_contents, b))
    return comparing.compare(_side(a, names[0]), _side(b, names[1]), matched, flips)


def _contents(card: Scorecard) -> Iterator[tuple[str, matching.Row]]:
    for each in card.dimensions:
        for row in each.rows:
            yield f"{each.name}/{row.case_id or row.row_id}", {"dimension": each.name, "input": row.input}


def _side(card: Scorecard, name: str) -> Side:
    rows = [(place, row) for place, each in enumerate(card.dimensions) for row in each.rows]
    layout = Layout.of(
        (case, f"{place} {row.unit}", 1) for (case, _), (place, row) in zip(_contents(card), rows, strict=True)
    )
    qualified = layout.names
    layout.names = lambda cases: [each.partition("/")[2] for each in qualified(cases)]
    places, marks = (
        np.array([place for place, _ in rows], int),
        np.full((len(rows), len(card.dimensions)), ABSENT, np.uint8),
    )
    marks[np.arange(len(rows)), places] = [ord(MARKS[row.status]) for _, row in rows]
    raw = np.array([row.raw_score if row.status in ("PASS", "FAIL") else None for _, row in rows], float)
    scored = {each.name: (place, each.scale) for place, each in enumerate(card.dimensions) if not each.skipped}
    means = {key: mean_of(place, scale) for key, (place, scale) in scored.items() if scale}
    scores = {key: np.where(places == measure.place, raw, np.nan) for key, measure in means.items()}
    return Side(name, layout, marks, scores, {key: Measure(place) for key, (place, _) in scored.items()}, means)
